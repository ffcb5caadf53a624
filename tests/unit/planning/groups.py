"""Programs of a fill, a reduction and an epilogue, each in several forms."""

from dataclasses import dataclass

import numpy as np

SUM_OF_PRODUCTS = "%p = arith.mulf %x0, %x1 : f32\n%y = arith.addf %x2, %p : f32"
SUM = "%y = arith.addf %x1, %x0 : f32"
BYTES = """%u = arith.extsi %x0 : i8 to i32\n%v = arith.extsi %x1 : i8 to i32
    %p = arith.muli %u, %v : i32\n%y = arith.addi %x2, %p : i32"""
HALVES = SUM_OF_PRODUCTS.replace("f32", "f16")

REDUCTIONS = {
    # The subscripts of each input, the body, and the types of the inputs and of the sum.
    "matmul": (["i,k", "k,j"], SUM_OF_PRODUCTS, "f32", "f32"),
    "rows": (["i,j,k"], SUM, "f32", "f32"),
    "convolution": (["i+w,k", "w,k,j"], SUM_OF_PRODUCTS, "f32", "f32"),
    "depthwise": (["i+w,j", "w,j"], SUM_OF_PRODUCTS, "f32", "f32"),
    "planes": (["k,i,j"], "%y = arith.maximumf %x1, %x0 : f32", "f32", "f32"),
    "bytes": (["i,k", "k,j"], BYTES, "i8", "i32"),
    "halves": (["i,k", "k,j"], HALVES, "f16", "f16"),
}
FILLS = ("none", "scalar", "bias", "scaled", "transposed")
EPILOGUES = (
    "none",
    "in place",
    "apart",
    "padded",
    "transposed",
    "residual",
    "wide",
    "heavy",
    "index",
)
DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i8": np.int8, "i32": np.int32}


@dataclass(frozen=True)
class Program:
    reduction: str = "matmul"
    fill: str = "scalar"
    epilogue: str = "in place"
    sizes: tuple[int, int, int] = (13, 37, 50)
    dynamic: str = ""
    """The loops whose extents are known only at run time."""
    temporary: bool = False
    """Whether the function allocates the accumulator itself."""

    def mlir(self, name="f"):
        inputs, body, _, sum = REDUCTIONS[self.reduction]
        types = {name: self._type(*array) for name, array in self._arguments().items()}
        arguments = ", ".join(f"%{name}: {type}" for name, type in types.items())
        one = "1" if sum == "i32" else "1.0"
        lines = [f"%one = arith.constant {one} : {sum}"]
        for axis, loop in enumerate("ij"):
            lines.append(f"%c{loop} = arith.constant {axis} : index")
            if loop in self.dynamic:
                lines.append(
                    f'%{loop} = "memref.dim"(%out, %c{loop}) : ({types["out"]}, index) -> index'
                )
        types["sum"] = self._type("i,j", sum)
        if self.temporary:
            sizes = ", ".join(f"%{loop}" for loop in "ij" if loop in self.dynamic)
            lines.append(f"%sum = memref.alloc({sizes}) : {types['sum']}")
        operands = [*zip("ab", inputs, strict=False), ("sum", "i,j")]
        loops = [loop for loop in "ijwk" if loop in "".join(inputs) + "ij"]
        lines += [self._fill(types), self._generic(loops, operands, body, types)]
        lines.append(self._epilogue(types))
        if self.temporary:
            lines.append(f"memref.dealloc %sum : {types['sum']}")
        return f"func.func @{name}({arguments}) {{\n" + "\n".join(lines) + "\nfunc.return\n}\n"

    def arrays(self):
        """Small whole numbers, so that every order of a sum gives the same bits."""
        rng = np.random.default_rng(0)
        return [
            rng.integers(-2, 3, self._shape(subscripts)).astype(DTYPES[element])
            for subscripts, element in self._arguments().values()
        ]

    def _arguments(self):
        inputs, _, element, sum = REDUCTIONS[self.reduction]
        arguments = {name: (each, element) for name, each in zip("ab", inputs, strict=False)}
        arguments |= {"bias": ("j", sum), "out": ("i,j", sum), "other": ("j,i", sum)}
        arguments |= {"turned": ("j,i", sum), "padded": ("i+w,j+w", sum), "wide": ("i,j", "f64")}
        return arguments if self.temporary else {**arguments, "sum": ("i,j", sum)}

    def _shape(self, subscripts):
        extents = dict(zip("ijkw", (*self.sizes, 3), strict=True))
        return [extents[axis[0]] + 2 * ("+" in axis) for axis in subscripts.split(",")]

    def _type(self, subscripts, element):
        axes = zip(subscripts.split(","), self._shape(subscripts), strict=True)
        sizes = ("?" if axis[0] in self.dynamic else size for axis, size in axes)
        return f"memref<{''.join(f'{size}x' for size in sizes)}{element}>"

    def _op(self, name, *operands):
        sum = REDUCTIONS[self.reduction][3]
        name = {"maximumf": "maxsi"}.get(name, name[:-1] + "i") if sum == "i32" else name
        return f"arith.{name} {', '.join(operands)} : {sum}"

    def _fill(self, types):
        sum = REDUCTIONS[self.reduction][3]
        if self.fill == "none":
            return ""
        if self.fill == "scalar":
            return f"linalg.fill ins(%one : {sum}) outs(%sum : {types['sum']})"
        source = {"bias": ("bias", "j"), "scaled": ("sum", "i,j"), "transposed": ("other", "j,i")}
        body = f"%y = {self._op('addf', '%x0', '%x0')}"
        return self._generic("ji", [source[self.fill], ("sum", "i,j")], body, types)

    def _epilogue(self, types):
        sum, kind, before = REDUCTIONS[self.reduction][3], self.epilogue, ""
        if kind == "none":
            return ""
        output = {
            "in place": ("sum", "i,j"),
            "transposed": ("turned", "j,i"),
            "wide": ("wide", "i,j"),
        }
        output = output.get(kind, ("out", "i,j"))
        body = f"%t = {self._op('addf', '%x0', '%x2' if kind == 'residual' else '%x1')}\n"
        if kind == "wide":
            body += f"%y = arith.{'sitofp' if sum == 'i32' else 'extf'} %t : {sum} to f64"
        elif kind == "heavy":
            names = ["%t", *(f"%t{n}" for n in range(30)), "%y"]
            steps = zip(names, names[1:], ("subf", "addf") * 16, strict=False)
            body += "\n".join(f"{new} = {self._op(op, old, '%x1')}" for old, new, op in steps)
        elif kind == "index":
            cast = "arith.addi %m, %m : i32" if sum == "i32" else f"arith.sitofp %m : i32 to {sum}"
            body += "%n = linalg.index 0 : index\n%m = arith.index_cast %n : index to i32\n"
            body += f"%s = {cast}\n%y = {self._op('addf', '%t', '%s')}"
        else:
            body += f"%y = {self._op('maximumf', '%t', '%one')}"
        if kind == "padded":
            row = "?" if "j" in self.dynamic else self.sizes[1] + 2
            start = "?" if "j" in self.dynamic else self.sizes[1] + 3
            types["inner"] = f"{types['sum'][:-1]}, strided<[{row}, 1], offset: {start}>>"
            sizes = [
                f"%{n}" if n in self.dynamic else str(s)
                for n, s in zip("ij", self.sizes[:2], strict=True)
            ]
            before = f"%inner = memref.subview %padded[1, 1] [{', '.join(sizes)}] [1, 1]"
            before += f" : {types['padded']} to {types['inner']}\n"
            output = ("inner", "i,j")
        return before + self._generic("ji", [("sum", "i,j"), ("bias", "j"), output], body, types)

    def _generic(self, loops, operands, body, types):
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({at})>" for _, at in operands)
        kinds = ", ".join('"parallel"' if loop in "ij" else '"reduction"' for loop in loops)
        *inputs, output = (name for name, _ in operands)
        elements = [types[name].split(",")[0].rstrip(">").split("x")[-1] for name, _ in operands]
        return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins({", ".join(f"%{name}" for name in inputs)} : {", ".join(types[n] for n in inputs)})
          outs(%{output} : {types[output]}) {{
          ^bb0({", ".join(f"%x{n}: {element}" for n, element in enumerate(elements))}):
            {body}
            linalg.yield %y : {elements[-1]}
          }}"""


def random_programs(rng, count):
    """Each reduction, fill and epilogue in turn, in random company and at random sizes."""
    forms = [rng.sample(list(kinds), len(kinds)) for kinds in (REDUCTIONS, FILLS, EPILOGUES)]
    for number in range(count):
        reduction, fill, epilogue = (kinds[number % len(kinds)] for kinds in forms)
        sizes = tuple(rng.choice(each) for each in ((1, 5, 12, 29), (3, 16, 37), (2, 33, 64, 131)))
        dynamic = rng.choice(["", "", "", "i", "j", "ij", "k", "ijk"])
        if "k" in dynamic and rng.random() < 0.3:
            sizes = (*sizes[:2], 0)
        may_be_temporary = fill not in ("none", "scaled") and epilogue not in ("none", "in place")
        yield Program(
            reduction, fill, epilogue, sizes, dynamic, may_be_temporary and rng.random() < 0.7
        )
