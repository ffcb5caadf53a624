"""Turn tensors into buffers with upstream's passes."""

import re

from xdsl.dialects.builtin import MemRefType

from tdx.native.generic_form import FunctionText, defined_functions, to_generic_form

BUFFERIZE = (
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map",
    "--canonicalize",
    "--cse",
    "--canonicalize",
)

_ALLOC_OR_DEALLOC = re.compile(r'("memref\.(?:de)?alloc"\([^)]*\)(?: <\{.*\}>)?) :')
_PUBLIC = re.compile(r'("func\.func".*sym_name = "[^"]*")(?:, sym_visibility = "public")?\}> \(')


def _returns_memref(function: FunctionText) -> bool:
    return any(isinstance(type_, MemRefType) for type_ in function.type.outputs)


def needs_bufferizing(generic_text: str) -> bool:
    """Whether there are tensors, or returned buffers whose ownership has to be settled."""
    return "tensor<" in generic_text or any(map(_returns_memref, defined_functions(generic_text)))


def bufferize(generic_text: str) -> str:
    """The module on buffers, ready for `tdx.native.deallocation`."""
    # Deallocation refuses a module that frees buffers itself, unless it marks them as its own.
    for function in reversed(list(defined_functions(generic_text))):
        if re.search(r'"memref\.dealloc"\([^)]*\) :', function.body):
            start, end = function.body_span
            body = _ALLOC_OR_DEALLOC.sub(r"\1 {bufferization.manual_deallocation} :", function.body)
            generic_text = generic_text[:start] + body + generic_text[end:]
    # Only private functions lose results. In LLVM IR they are exported all the same.
    return _PUBLIC.sub(
        r'\1, sym_visibility = "private"}> (', to_generic_form(generic_text, *BUFFERIZE)
    )
