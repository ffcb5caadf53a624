"""Our reader as a frontend for stock `xdsl-opt`."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend.mlir import MLIRFrontend
from xdsl.utils.exceptions import ParseError

from tdx.xdsl_gaps.diagnostics import driver_error, parse_error
from tdx.xdsl_gaps.reader import Source, SourceError
from tdx.xdsl_gaps.reader.fallback import read_source


@dataclass(frozen=True)
class ReaderFrontend(MLIRFrontend):
    """`xdsl-opt -f tdx`."""

    name = "tdx"

    verify: bool = True
    """Whether to verify, and so to let through the ops that only xDSL's verifier rejects."""

    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        try:
            source = Source.from_stream(input, input_name)
            implicit_module = not self.no_implicit_module
            return read_source(source, ctx, implicit_module=implicit_module, verify=self.verify)
        except SourceError as error:
            raise driver_error(error) from None
        except ParseError as error:
            raise parse_error(error.span, error.msg) from None
