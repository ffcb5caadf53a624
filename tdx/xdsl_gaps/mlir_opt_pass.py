"""xDSL's `mlir-opt` pass, with our writer and reader on either side of the tool.

The stock pass uses xDSL's own, so it turns -inf into 4286578688.0 and leaves the weights behind.
"""

import subprocess
from dataclasses import dataclass
from tempfile import TemporaryFile

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.transforms.mlir_opt import MLIROptPass
from xdsl.utils.exceptions import ParseError

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.diagnostics import reports_errors
from tdx.xdsl_gaps.positions import describe_parse_error
from tdx.xdsl_gaps.reader.fallback import read_source
from tdx.xdsl_gaps.reader.source import Source
from tdx.xdsl_gaps.writer import WriterTarget


@dataclass(frozen=True)
class ExactMlirOptPass(MLIROptPass):
    name = MLIROptPass.name

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        try:
            result = read_source(self._output(ctx, op), ctx)
        except ParseError as error:
            raise TdxError(describe_parse_error(error)) from None
        op.detach_region(op.body)
        op.add_region(result.detach_region(result.body))
        op.attributes = result.attributes

    def _output(self, ctx: Context, module: ModuleOp) -> Source:
        with TemporaryFile("w+", encoding="utf-8") as given, TemporaryFile() as printed:
            WriterTarget(print_generic_format=self.generic).emit(ctx, module, given)
            given.seek(0)
            command = [self.executable, *self.arguments]
            try:
                done = subprocess.run(
                    command, stdin=given, stdout=printed, stderr=subprocess.PIPE, check=False
                )
            except OSError as error:
                raise TdxError(f"cannot run {self.executable}: {error.strerror}") from None
            if done.returncode:
                problem = done.stderr.decode(errors="replace").strip().partition("\n")[0]
                raise TdxError(f"{self.executable} failed with status {done.returncode}: {problem}")
            printed.seek(0)
            return Source.from_stream(printed, f"<output of {self.executable}>")
