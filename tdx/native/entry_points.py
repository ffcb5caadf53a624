"""Give every function one calling convention: a pointer to a frame of 64-bit words.

The frame holds the arguments and then the results, laid out as `Signature.starts` says. Python, C
and the emulator's driver can then call any signature, f16 scalars and several results included.
An entry point returns the status of the call.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict

from tdx.native.lowering import Entry, LoweredModule
from tdx.native.signature import Parameter

ENTRY_TABLE, FINISH, INTERFACE = "tdx_entries", "tdx_finish_call", "tdx_interface"
INTERFACE_FORMAT = 1

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def quoted(text: str) -> str:
    """`text` as a string or a name in LLVM IR."""
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


def scalar_type(parameter: Parameter) -> str:
    """How a scalar lies in a frame."""
    return (
        "i64" if parameter.element == "index" else _FLOATS.get(parameter.element, parameter.element)
    )


def entry_points(module: LoweredModule) -> str:
    """LLVM IR that defines `@tdx_entry_N` for each of the module's entries."""
    lines = [
        "declare i32 @tdx_call(ptr, ptr, i32)",
        "declare void @tdx_finish(ptr)",
        "declare void @tdx_keep_result(ptr)",
    ]
    for number, entry in enumerate(module.entries):
        keeps = int(entry.signature.returns_buffers)
        lines += [
            f"define internal void @tdx_body_{number}(ptr %frame) {{",
            *_body(module, entry),
            "}",
            f"define internal i32 @tdx_entry_{number}(ptr %frame) {{",
            f"%status = call i32 @tdx_call(ptr @tdx_body_{number}, ptr %frame, i32 {keeps})",
            "ret i32 %status",
            "}",
        ]
    return "\n".join([*lines, ""])


def entry_table(module: LoweredModule) -> str:
    """LLVM IR that exports the entry points, and their signatures as JSON, for Python."""
    entries = [f"ptr @tdx_entry_{number}" for number in range(len(module.entries))]
    functions = [asdict(signature) for signature in module.signatures]
    text = json.dumps({"format": INTERFACE_FORMAT, "functions": functions}) + "\0"
    return f"""
@{ENTRY_TABLE} = constant [{len(entries)} x ptr] [{", ".join(entries)}]
@{INTERFACE} = constant [{len(text)} x i8] c{quoted(text)}
define void @{FINISH}(ptr %frame) {{
call void @tdx_finish(ptr %frame)
ret void
}}
"""


def _fields(parameter: Parameter, index: str) -> list[tuple[str, str]]:
    """The type of each word, and where it is in the value that a function returns."""
    if parameter.kind == "scalar":
        return [(index if parameter.element == "index" else scalar_type(parameter), "")]
    geometry = [f", {part}, {axis}" for part in (3, 4) for axis in range(len(parameter.shape))]
    return [("ptr", ", 0"), ("ptr", ", 1"), *((index, path) for path in (", 2", *geometry))]


def _result_type(parameter: Parameter, index: str) -> str:
    if parameter.kind == "scalar":
        return _fields(parameter, index)[0][0]
    rank = len(parameter.shape)
    return f"{{ptr, ptr, {index}{f', [{rank} x {index}]' * 2 if rank else ''}}}"


def _body(module: LoweredModule, entry: Entry) -> Iterator[str]:
    signature, index = entry.signature, f"i{module.index_bits}"
    yield from (
        f"%p{n} = getelementptr i64, ptr %frame, i64 {n}" for n in range(signature.starts[-1])
    )
    arguments: list[str] = []
    for parameter, start in zip(signature.passed, signature.starts, strict=False):
        for word, (type, _) in enumerate(_fields(parameter, index), start):
            if (cast := _widening(parameter, type)) is None:
                yield f"%a{word} = load {type}, ptr %p{word}"
            else:
                yield f"%w{word} = load i64, ptr %p{word}"
                narrowing = "inttoptr" if cast == "ptrtoint" else "trunc"
                yield f"%a{word} = {narrowing} i64 %w{word} to {type}"
            arguments.append(f"{type} %a{word}")
    call = f"@{quoted(entry.symbol)}({', '.join(arguments)}) noinline nobuiltin"
    types = [_result_type(result, index) for result in signature.returned]
    types += ["i1" for r in signature.returned if r.kind != "scalar" and module.returns_ownership]
    packed = f"{{{', '.join(types)}}}"
    if not types:
        yield f"call void {call}"
    elif len(types) == 1:
        yield f"%one = call {types[0]} {call}"
        yield f"%all = insertvalue {packed} poison, {types[0]} %one, 0"
    else:
        yield f"%all = call {packed} {call}"
    starts = signature.starts[len(signature.passed) :]
    for n, (result, start) in enumerate(zip(signature.returned, starts, strict=False)):
        for word, (type, path) in enumerate(_fields(result, index), start):
            yield f"%r{word} = extractvalue {packed} %all, {n}{path}"
            if (cast := _widening(result, type)) is None:
                yield f"store {type} %r{word}, ptr %p{word}"
            else:
                yield f"%w{word} = {cast} {type} %r{word} to i64"
                yield f"store i64 %w{word}, ptr %p{word}"
        if result.kind != "scalar":
            yield f"call void @tdx_keep_result(ptr %r{start})"
    yield "ret void"


def _widening(parameter: Parameter, type: str) -> str | None:
    """The cast that makes a pointer or an index fill its word, if one is needed."""
    if type == "i64" or (parameter.kind == "scalar" and parameter.element != "index"):
        return None
    return "ptrtoint" if type == "ptr" else "sext"
