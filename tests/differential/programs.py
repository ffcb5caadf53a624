"""A random function round a random structured op."""

from dataclasses import dataclass
from math import prod
from string import Template

from tests.differential import families, named_ops
from tests.differential.arguments import (
    Argument,
    dense_argument,
    dense_strides,
    shaped_type,
    strided,
    strided_argument,
)
from tests.differential.bodies import ULPS, is_float
from tests.differential.data import FLAVOURS
from tests.differential.nest import generic_text, random_sizes

_WEIGHTS = {
    families.contraction: 20,
    families.convolution: 12,
    families.reduction: 12,
    families.transpose: 6,
    families.elementwise: 12,
    families.twisted: 12,
    families.several_results: 6,
    families.side_effect: 2,
    named_ops.named_elementwise: 5,
    named_ops.named_layout: 3,
    named_ops.named_reduce: 3,
    named_ops.named_matmul: 4,
    named_ops.named_convolution: 5,
}
_NESTS = {family.__name__: family for family in _WEIGHTS}
FAMILIES = {family.__name__: weight for family, weight in _WEIGHTS.items()}
REPEATS = 2


@dataclass(frozen=True)
class Use:
    """An SSA value."""

    name: str
    type: str


def _names(uses):
    return ", ".join(use.name for use in uses)


def _types(uses):
    return ", ".join(use.type for use in uses)


def _typed(uses):
    return f"{_names(uses)} : {_types(uses)}" if uses else ""


class Program:
    """A function of `arguments`, whose values must come from `domain`.

    With `strict_fp` the data is free to round, as the order of the arithmetic may not change.
    """

    expected = None  # Upstream's own code for it is the reference.
    flavours = FLAVOURS

    def __init__(self, rng, family, strict_fp):
        self._rng = rng
        self.family, self.data_seed = family, rng.getrandbits(32)
        self._nest = nest = _NESTS[family](rng)
        self.on_tensors = rng.random() < 0.35
        self._kind = "tensor" if self.on_tensors else "memref"
        self._in_loop = rng.random() < 0.08
        rounds_freely = strict_fp and nest.body.domain in ("small", "signs")
        self.domain = "any" if rounds_freely else nest.body.domain
        self._ulps = "0.0" if strict_fp else "4.0"
        self.tolerance = 0 if strict_fp else nest.body.tolerance
        self.signless_zeros = nest.body.signless_zeros
        exact_terms = None if rounds_freely else nest.body.exact_terms
        terms = nest.points if exact_terms is None else exact_terms // (REPEATS**self._in_loop)
        self._sizes = random_sizes(rng, nest, terms)
        chance = rng.choice([0, 0, 0, 0.5, 1])
        self._dynamic_loops = {loop for loop in range(nest.loops) if rng.random() < chance}
        self.arguments = []
        self._before, self._after, self._returned = [], [], []
        self._sliced = {}
        self._build()

    def text(self, name, attributes="", scope=None):
        """The function. `scope` holds the keys of a `dlti_target.scope` to put its op in."""
        core = self._core("%result" if scope is None else "%scoped")
        if scope is not None:
            yielded = _typed(self._results("%scoped"))
            arrow = f"-> ({_types(self._results(''))})" if self.on_tensors else ""
            core = (
                f"dlti_target.scope <{scope}> {arrow} {{\n{core}\ndlti_target.yield {yielded}\n}}"
            )
            core = self._assign("%result", core)
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        head = f"func.func @{name}({arguments}) -> ({_types(self._returned)})"
        head += f" attributes {{{attributes}}} {{" if attributes else " {"
        end = f"func.return {_typed(self._returned)}"
        return "\n".join([head, *self._before, core, *self._after, end, "}\n"])

    def _build(self):
        rng, nest = self._rng, self._nest
        uses = self._overlapping() if rng.random() < 0.08 else {}
        for n, operand in enumerate(nest.operands):
            if n not in uses:
                uses[n] = self._operand(f"%x{n}", operand)
        self._inputs = [uses[n] for n in range(len(nest.inputs))]
        self._outputs = [uses[n] for n in range(len(nest.inputs), len(nest.operands))]
        for name, element in nest.body.captured.items():
            shape = {"%table": [7], "%trace": []}.get(name)
            scalar = Argument(name, element, element)
            self.arguments.append(
                scalar if shape is None else dense_argument(name, "memref", element, shape)
            )
        self._returned = self._results("%result")
        if self._outputs[0].name in self._sliced:
            whole, window = self._sliced[self._outputs[0].name]
            self._after.append(
                f"%whole = tensor.insert_slice %result0 into {whole.name}{window} "
                f": {self._outputs[0].type} into {whole.type}"
            )
            self._returned[0] = Use("%whole", whole.type)
        elif nest.outputs[0].element != "i1":
            self._surround()

    def _operand(self, name, operand):
        rng, element = self._rng, operand.element
        if operand.axes is None:
            self.arguments.append(Argument(name, element, element))
            return Use(name, element)
        shape = operand.shape(self._sizes)
        dynamic = {
            n
            for n, axis in enumerate(operand.axes)
            if self._dynamic_loops & set(axis.loops) and (self._nest.named or rng.random() < 0.95)
        }
        if shape and not dynamic and all(shape) and rng.random() < 0.1:
            return self._slice(name, element, shape)
        if not self.on_tensors and rng.random() < 0.2:
            is_written = any(operand is output for output in self._nest.outputs)
            argument = strided_argument(rng, name, element, shape, dynamic, is_written)
        else:
            argument = dense_argument(name, self._kind, element, shape, dynamic)
        self.arguments.append(argument)
        return Use(name, argument.type)

    def _slice(self, name, element, shape):
        """An operand that the function cuts out of a larger argument."""
        offsets = self._rng.choices([0, 1, 3], k=len(shape))
        steps = self._rng.choices([1, 1, 1, 2], k=len(shape))
        outer = [o + size * step for o, size, step in zip(offsets, shape, steps, strict=True)]
        whole = dense_argument(f"{name}_whole", self._kind, element, outer)
        self.arguments.append(whole)
        return self._view(name, whole, offsets, shape, steps)

    def _view(self, name, whole, offsets, shape, steps):
        window, layout = f"{offsets} {shape} {steps}", ""
        if self.on_tensors:
            self._sliced[name] = (Use(whole.name, whole.type), window)
        else:
            strides = [stride * step for stride, step in zip(whole.strides, steps, strict=True)]
            layout = strided(strides, sum(map(prod, zip(whole.strides, offsets, strict=True))))
        op = "tensor.extract_slice" if self.on_tensors else "memref.subview"
        type_ = shaped_type(self._kind, shape, (), whole.element, layout)
        self._before.append(f"{name} = {op} {whole.name}{window} : {whole.type} to {type_}")
        return Use(name, type_)

    def _overlapping(self):
        """Make the first output share memory with an input, if their types allow it."""
        rng, nest = self._rng, self._nest
        out, element = len(nest.inputs), nest.outputs[0].element
        peers = [n for n, o in enumerate(nest.inputs) if o.axes and o.element == element]
        # Results feed back into inputs, which then leave their domain.
        feeds_back = self._in_loop or not self.on_tensors
        if not peers or self.domain == "positive" or (feeds_back and self.signless_zeros):
            return {}
        peer = rng.choice(peers)
        shapes = {n: nest.operands[n].shape(self._sizes) for n in (peer, out)}
        if shapes[peer] == shapes[out] and rng.random() < 0.6:
            return dict.fromkeys(shapes, self._operand("%shared", nest.outputs[0]))
        if not all(shapes[peer] + shapes[out]):
            return {}
        if len(shapes[peer]) == len(shapes[out]):
            outer = [max(sizes) + 2 for sizes in zip(*shapes.values(), strict=True)]
            if prod(outer) > 1_000_000:
                return {}
            whole = dense_argument("%shared", self._kind, element, outer)
            self.arguments.append(whole)
            ones = [1] * len(outer)
            return {
                n: self._view(f"%x{n}", whole, rng.choices([0, 1, 2], k=len(outer)), shape, ones)
                for n, shape in shapes.items()
            }
        if self.on_tensors:
            return {}
        whole = dense_argument("%shared", "memref", element, [max(map(prod, shapes.values())) + 2])
        self.arguments.append(whole)
        return {n: self._reinterpret(f"%x{n}", whole, shape) for n, shape in shapes.items()}

    def _reinterpret(self, name, whole, shape):
        offset, strides = self._rng.randint(0, 2), dense_strides(shape)
        type_ = shaped_type("memref", shape, (), whole.element, strided(strides, offset))
        self._before.append(
            f"{name} = memref.reinterpret_cast {whole.name} to offset: [{offset}], "
            f"sizes: {shape}, strides: {strides} : {whole.type} to {type_}"
        )
        return Use(name, type_)

    def _surround(self):
        """Other uses of the first output, as in real programs."""
        rng, nest = self._rng, self._nest
        output, element = self._outputs[0], nest.outputs[0].element
        arrow = f" -> {output.type}" * self.on_tensors
        choice = rng.random()
        if choice < 0.2:
            if self.on_tensors and "?" not in output.type:
                self._before.append(f"%empty = tensor.empty() : {output.type}")
                output = Use("%empty", output.type)
            start = rng.choice([0, 1])
            start = float(start) if is_float(element) else start
            self._before.append(f"%start = arith.constant {start} : {element}")
            fill = f"linalg.fill ins(%start : {element}) outs({_typed([output])}){arrow}"
            self._before.append("%filled = " * self.on_tensors + fill)
            self._outputs[0] = Use("%filled", output.type) if self.on_tensors else output
        # Upstream does not copy an output that the body never reads, even if part of it stays.
        axes = nest.outputs[0].axes
        covered = all(a.is_plain for a in axes) and len(set(axes)) == len(axes) == nest.loops
        if self.on_tensors and (covered or not nest.body.overwrites) and rng.random() < 0.2:
            self._returned.append(self._outputs[0])
        if rng.random() < 0.1:
            result = self._returned[0] if self.on_tensors else output
            double = f"linalg.add ins({_typed([result] * 2)}) outs({_typed([result])}){arrow}"
            self._after.append("%doubled = " * self.on_tensors + double)
            if self.on_tensors:
                self._returned[0] = Use("%doubled", output.type)

    def _results(self, prefix):
        uses = [Use(f"{prefix}{n}", use.type) for n, use in enumerate(self._outputs)]
        return uses if self.on_tensors else []

    def _assign(self, prefix, op):
        return f"{_names(self._results(prefix))} = {op}" if self.on_tensors else op

    def _core(self, prefix):
        if not self._in_loop:
            return self._assign(prefix, self._op(self._outputs))
        carried = self._results("%carried")
        bounds = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, REPEATS)]
        loop = f"scf.for %repeat = %c0 to %c{REPEATS} step %c1"
        if carried:
            pairs = (f"{a.name} = {b.name}" for a, b in zip(carried, self._outputs, strict=True))
            loop += f" iter_args({', '.join(pairs)}) -> ({_types(carried)})"
        op = self._assign("%next", self._op(carried or self._outputs))
        loop += f" {{\n{op}\nscf.yield {_typed(self._results('%next'))}\n}}"
        return "\n".join([*bounds, self._assign(prefix, loop)])

    def _op(self, outputs):
        nest = self._nest
        operands = f"ins({_typed(self._inputs)}) " * bool(self._inputs) + f"outs({_typed(outputs)})"
        results = f"-> {_types(outputs)}" if self.on_tensors else ""
        if nest.named:
            return Template(nest.named).substitute(operands=operands, results=results)
        if self.on_tensors and len(outputs) > 1:
            results = f"-> ({_types(outputs)})"
        text = generic_text(nest.operands, self._sizes, nest.reductions, operands, nest.body)
        text = text.replace(ULPS, self._ulps)
        return f"{text} {results}"
