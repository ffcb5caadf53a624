"""Reads MLIR as upstream and its users write it, where stock xDSL fails or misreads it.

>>> module = read_module("%0 = arith.constant dense<0xFF800000> : tensor<2xf32>", "in.mlir")
>>> module.ops.first.value.get_values()
(-inf, -inf)
>>> try:
...     read_module("%0 = arith.constant 1 : f33", "in.mlir")
... except SourceError as error:
...     print(error)
in.mlir:1:25: error: type expected
%0 = arith.constant 1 : f33
                        ^
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError

from tdx.xdsl_gaps.positions import describe_parse_error
from tdx.xdsl_gaps.reader.fallback import read_source
from tdx.xdsl_gaps.reader.parser import Reader
from tdx.xdsl_gaps.reader.source import Source, SourceError

__all__ = ["Reader", "Source", "SourceError", "new_context", "read_module", "read_verified"]


def new_context() -> Context:
    """A context that knows every dialect that `xdsl-opt` knows."""
    ctx = Context()
    for name, factory in Universe.get_multiverse().all_dialects.items():
        ctx.register_dialect(name, factory)
    return ctx


def read_module(
    text: str, name: str = "<input>", ctx: Context | None = None, implicit_module: bool = True
) -> ModuleOp:
    """Parse `text`, without verifying it. Raises `SourceError` at the first mistake."""
    return _read(Source.from_text(text, name), ctx or new_context(), implicit_module, verify=False)


def read_verified(source: Source, ctx: Context) -> ModuleOp:
    """Parse and verify `source`. Raises `SourceError` at the first mistake."""
    return _read(source, ctx, implicit_module=True, verify=True)


def _read(source: Source, ctx: Context, implicit_module: bool, verify: bool) -> ModuleOp:
    try:
        return read_source(source, ctx, implicit_module=implicit_module, verify=verify)
    except ParseError as error:
        raise SourceError(describe_parse_error(error)) from None
