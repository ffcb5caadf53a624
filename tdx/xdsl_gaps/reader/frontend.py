"""Our reader as a frontend for stock `xdsl-opt`."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend.mlir import MLIRFrontend
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span

from tdx.xdsl_gaps.diagnostics import parse_error
from tdx.xdsl_gaps.reader import Reader, Source, SourceError


@dataclass(frozen=True)
class ReaderFrontend(MLIRFrontend):
    """`xdsl-opt -f tdx`."""

    name = "tdx"

    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        try:
            reader = Reader.of(ctx, Source.from_stream(input, input_name))
            return reader.parse_module(not self.no_implicit_module)
        except SourceError as error:
            message = str(error).removeprefix(f"{input_name}: error: ")
            raise parse_error(Span(0, 0, Input("", input_name)), message) from None
        except ParseError as error:
            raise parse_error(error.span, error.msg) from None
