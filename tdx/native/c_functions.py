"""The C functions of a library: their names, their definitions in LLVM IR, and their header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from tdx.native import runtime_calls
from tdx.native.entry_points import scalar_type
from tdx.native.signature import Parameter, Signature
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

_C_TYPES = {
    "i1": "bool",
    "index": "int64_t",
    "f16": "_Float16",
    "bf16": "__bf16",
    "f32": "float",
    "f64": "double",
} | {f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)}
_TAKEN = re.compile(
    r"main|defined|madvise|sched_yield|(_|tdx_|TDX_|pthread_).*|.*_t|[^A-Za-z].*|"
    r"|(and|or|xor|not)(_eq)?|bitand|bitor|compl"
)
"""Names that the runtime uses, that C or C++ reserves, or that are no identifier."""
_STATUS_CODES = {
    "TDX_ASSERTION_FAILED": (runtime_calls.ASSERTION_FAILED, "such as an index past a table's end"),
    "TDX_SIZES_DISAGREE": (runtime_calls.BAD_SIZES, "the sizes given do not fit the function"),
    "TDX_NO_MEMORY": (runtime_calls.NO_MEMORY, "an allocation failed"),
    "TDX_ARGUMENTS_OVERLAP": (
        runtime_calls.ARGUMENTS_OVERLAP,
        "an array to write overlaps another",
    ),
}


class _Role(IntEnum):
    """As in runtime/c_arguments.c."""

    END = 0
    SCALAR = 1
    INPUT = 2
    OUTPUT = 3
    SCALAR_RESULT = 4
    BUFFER_RESULT = 5


@dataclass(frozen=True)
class _CParameter:
    name: str
    parameter: Parameter
    role: _Role
    word: int

    @property
    def size_names(self) -> list[str]:
        shape = self.parameter.shape
        return [f"{self.name}_size{axis}" for axis, size in enumerate(shape) if size is None]


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def _failing(names: Sequence[str], language: str, test: str) -> set[int]:
    """The positions of the names that are keywords or macros, or for which `test` holds."""
    cases = (
        f"#if !__is_identifier({name}) || defined({name}) || {test.format(name)}\n{n}\n#endif\n"
        for n, name in enumerate(names)
        if not _TAKEN.fullmatch(name)
    )
    command = (find_toolchain().clang, "-E", "-P", "-x", language, "-")
    return set(map(int, run_tool(*command, text="#include <stdbool.h>\n" + "".join(cases)).split()))


def c_names(signatures: Sequence[Signature], library_name: str) -> list[str]:
    """A name that C cannot have, such as `main` or `exp`, gets the library's in front of it."""
    wanted = [_identifier(signature.name) for signature in signatures]
    # C++ has built-in functions of its own, such as `forward`, but in a namespace.
    reserved = _failing(wanted, "c", "__has_builtin({0})") | _failing(wanted, "c++", "0")
    stem = _identifier(library_name)
    stem = f"lib_{stem}" if _TAKEN.fullmatch(f"{stem}_") else stem
    names: list[str] = []
    for n, name in enumerate(wanted):
        name = f"{stem}_{name}" if n in reserved or _TAKEN.fullmatch(name) else name
        while name in names or (
            name != signatures[n].name and any(name == s.name for s in signatures)
        ):
            name += "_"
        names.append(name)
    return names


def _c_parameters(signature: Signature) -> Iterator[_CParameter]:
    count, starts = len(signature.arguments), signature.starts
    for n, argument in enumerate(signature.arguments):
        role = _Role.OUTPUT if argument.written else _Role.INPUT
        yield _CParameter(
            f"arg{n}", argument, _Role.SCALAR if argument.kind == "scalar" else role, starts[n]
        )
    passed, returned = iter(starts[count:]), iter(starts[len(signature.passed) :])
    for n, result in enumerate(signature.results):
        if n in signature.outputs:
            yield _CParameter(f"result{n}", result, _Role.OUTPUT, next(passed))
        else:
            role = _Role.SCALAR_RESULT if result.kind == "scalar" else _Role.BUFFER_RESULT
            yield _CParameter(f"result{n}", result, role, next(returned))


def c_functions(signatures: Sequence[Signature], names: Sequence[str]) -> str:
    """LLVM IR in which each C function hands its parameters to the runtime, with their layout."""
    lines = ["declare i32 @tdx_call_from_c(ptr, ptr, ptr, ptr)"]
    for number, (signature, name) in enumerate(zip(signatures, names, strict=True)):
        layout: list[int] = []
        types: list[str] = []
        for each in _c_parameters(signature):
            shape = [-1 if size is None else size for size in each.parameter.shape]
            layout += [
                each.role.value,
                each.word,
                each.parameter.dtype.itemsize,
                len(shape),
                *shape,
            ]
            types.append(scalar_type(each.parameter) if each.role is _Role.SCALAR else "ptr")
            types += ["i64"] * len(each.size_names)
        words = ", ".join(f"i64 {word}" for word in (*layout, _Role.END.value))
        lines += [
            f"@tdx_layout_{number} = internal constant [{len(layout) + 1} x i64] [{words}]",
            f"define i32 @{name}({', '.join(f'{type} %a{n}' for n, type in enumerate(types))}) {{",
            f"%values = alloca i64, i32 {len(types) + 1}",
            f"%frame = alloca i64, i32 {signature.starts[-1]}",
        ]
        for n, type in enumerate(types):
            lines.append(f"%p{n} = getelementptr i64, ptr %values, i32 {n}")
            if type == "ptr":
                lines += [f"%w{n} = ptrtoint ptr %a{n} to i64", f"store i64 %w{n}, ptr %p{n}"]
            else:
                lines += [f"store i64 0, ptr %p{n}", f"store {type} %a{n}, ptr %p{n}"]
        arguments = f"ptr @tdx_entry_{number}, ptr @tdx_layout_{number}, ptr %values, ptr %frame"
        lines += [f"%status = call i32 @tdx_call_from_c({arguments})", "ret i32 %status", "}"]
    return "\n".join([*lines, ""])


def _as_comment(text: str) -> str:
    """Nothing in the result can end a comment, continue a line or be a trigraph."""
    return re.sub(r"[^\w .,<>:\[\]@-]|(?a:[^\x20-\x7e])", lambda m: f"%{ord(m[0]):02X}", text)


def _declaration(signature: Signature, name: str) -> Iterator[str]:
    parameters = list(_c_parameters(signature))
    yield f"/* @{_as_comment(signature.name)}"
    yield from (f"     {each.name}: {each.parameter.mlir_type}" for each in parameters)
    yield "*/"
    declared: list[str] = []
    for each in parameters:
        type = _C_TYPES[each.parameter.element]
        if each.role is _Role.SCALAR:
            declared.append(f"{type} {each.name}")
            continue
        # Arrays of 16-bit floats are given as their bits, which every C compiler has a type for.
        type = "uint16_t" if each.parameter.element in ("f16", "bf16") else type
        declared.append(f"{'const ' * (each.role is _Role.INPUT)}{type} *{each.name}")
        declared += [f"int64_t {size}" for size in each.size_names]
    yield f"int {name}({', '.join(declared) or 'void'});"
    yield ""


def header(signatures: Sequence[Signature], names: Sequence[str]) -> str:
    guard = f"TDX_HEADER_{'_'.join(names[:8])}"
    lines = [
        "/* Made by `tdx compile`. Arrays are dense and row-major. The caller provides results.",
        "   A function returns 0 or a code from below. Several threads may call it at once. */",
        "",
        f"#ifndef {guard}",
        f"#define {guard}",
        "",
        "#include <stdbool.h>",
        "#include <stdint.h>",
        "",
        *(f"#define {name} {code} /* {cause} */" for name, (code, cause) in _STATUS_CODES.items()),
        "",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        "",
        *(line for pair in zip(signatures, names, strict=True) for line in _declaration(*pair)),
        "#ifdef __cplusplus\n}\n#endif",
        "",
        "#endif",
    ]
    return "\n".join([*lines, ""])
