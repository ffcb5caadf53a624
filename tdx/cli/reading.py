"""How every `tdx` command reads a file."""

import sys
from dataclasses import dataclass
from os import PathLike

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.positions import describe_op_error, op_at_fault
from tdx.xdsl_gaps.reader import SourceError, new_context, read_module, read_text
from tdx.xdsl_gaps.reader.hint import pipe_hint


@dataclass(frozen=True)
class Source:
    """A file's text, and the name that errors call it by."""

    name: str
    text: str

    @staticmethod
    def load(path: str | PathLike[str]) -> "Source":
        """Read the file at `path`, or standard input if that is `-`."""
        if path == "-":
            return Source("stdin", read_text(sys.stdin.buffer, "stdin"))
        try:
            with open(path, "rb") as stream:
                return Source(str(path), read_text(stream, str(path)))
        except OSError as error:
            raise SourceError(f"{path}: error: {error.strerror}") from None

    def error_at_op(self, error: Exception, message: str) -> SourceError:
        """`message`, at the op of this source that `error` arose on."""
        return SourceError(describe_op_error(op_at_fault(error), message, self.name, self.text))

    def verifier_error(self, error: Exception) -> SourceError:
        """What to raise when the module, as it was read, does not verify."""
        op = op_at_fault(error)
        op_name = "the module" if op is None else op.name
        # xDSL's verifiers meet some bad input with an assertion or the like.
        is_worded = isinstance(error, DiagnosticException | TdxError)
        message = f"{op_name} does not verify" + (f": {error}" if is_worded else "")
        return self.error_at_op(error, message + pipe_hint(op_name, message, self.name, self.text))


def read_file(path: str | PathLike[str]) -> tuple[Context, ModuleOp]:
    """Parse and verify the file at `path`, or standard input if that is `-`."""
    source = Source.load(path)
    ctx = new_context()
    module = read_module(source.text, source.name, ctx)
    try:
        module.verify()
    except Exception as error:
        raise source.verifier_error(error) from None
    return ctx, module
