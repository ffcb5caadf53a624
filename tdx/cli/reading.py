"""How every `tdx` command reads a file."""

from os import PathLike

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException, ParseError

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.linalg_ops import written_name
from tdx.xdsl_gaps.positions import describe_parse_error, op_at_fault
from tdx.xdsl_gaps.reader import Reader, Source, SourceError, new_context


def verifier_error(source: Source, error: Exception) -> SourceError:
    """What to raise when the module, as it was read, does not verify."""
    op = op_at_fault(error)
    op_name = "the module" if op is None else written_name(op)
    # xDSL's verifiers meet some bad input with an assertion or the like.
    is_worded = isinstance(error, DiagnosticException | TdxError)
    message = f"{op_name} does not verify" + (f": {error}" if is_worded else "")
    return source.error_at_op(error, message)


def read_file(path: str | PathLike[str]) -> tuple[Context, ModuleOp]:
    """Parse and verify the file at `path`, or standard input if that is `-`."""
    source = Source.load(path)
    ctx = new_context()
    try:
        module = Reader.of(ctx, source).parse_module()
    except ParseError as error:
        raise SourceError(describe_parse_error(error)) from None
    try:
        module.verify()
    except Exception as error:
        raise verifier_error(source, error) from None
    return ctx, module
