"""How every `tdx` command reads a file."""

from os import PathLike

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from tdx.xdsl_gaps.reader import Source, new_context, read_verified


def read_file(path: str | PathLike[str]) -> tuple[Context, ModuleOp]:
    """Parse and verify the file at `path`, or standard input if that is `-`."""
    ctx = new_context()
    return ctx, read_verified(Source.load(path), ctx)
