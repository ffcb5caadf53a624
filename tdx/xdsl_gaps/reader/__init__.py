"""Reads MLIR text as upstream and its users write it, where stock xDSL fails or misreads it.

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

from io import BytesIO, TextIOWrapper
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BytesAttr,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import AttributeInvT, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import UnresolvedOperand
from xdsl.universe import Universe
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind, StringLiteral

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.positions import describe_parse_error
from tdx.xdsl_gaps.reader.constants import ExactConstants
from tdx.xdsl_gaps.reader.dlti import DltiSyntax
from tdx.xdsl_gaps.reader.hint import pipe_hint
from tdx.xdsl_gaps.reader.limits import BoundedParser
from tdx.xdsl_gaps.reader.linalg import LinalgForms
from tdx.xdsl_gaps.strings import text_of

MAX_FILE_BYTES = 256 << 20


class SourceError(TdxError):
    """A mistake in a file. The message starts with the file's name, and the position if known."""


class Reader(LinalgForms, DltiSyntax, ExactConstants, BoundedParser):
    """xDSL's parser with its gaps filled. An op without a `loc` gets its place in the text."""

    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        super().__init__(ctx, text, name)
        self._name = StringAttr(name)
        self._line = first_line
        self._line_start = 0
        self._counted_to = 0
        self._first_uses: dict[str, Span] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        if self._current_token.kind == MLIRTokenKind.EOF:
            self.raise_error("the input is empty")
        try:
            return super().parse_module(allow_implicit_module)
        except RecursionError:
            raise ParseError(self._current_token.span, "the input nests too deeply") from None
        except ParseError as error:
            if error.msg.startswith("values used but not defined"):  # Reported at the file's end.
                use = self._first_uses[next(iter(self.forward_ssa_references))]
                raise ParseError(use, f"{use.text} is not defined") from None
            self._add_hint(error)
            raise
        except Exception as cause:
            # Many of xDSL's op and attribute parsers meet bad input with an assertion or the like.
            is_worded = isinstance(cause, DiagnosticException | TdxError | ValueError)
            subject = self.open_ops[-1] if self.open_ops else "the file"
            message = str(cause) if is_worded else f"xDSL cannot read this part of {subject}"
            error = ParseError(self._current_token.span, message)
            self._add_hint(error)
            raise error from cause

    def _add_hint(self, error: ParseError) -> None:
        op_name = self.open_ops[-1] if self.open_ops else ""
        error.msg += pipe_hint(op_name, error.msg, self._name.data, self.lexer.input.content)

    def parse_optional_str_literal(self) -> str | None:
        """xDSL prints text outside ASCII with escapes, and reads those back as bytes only."""
        token = self._current_token
        if token.kind != MLIRTokenKind.BYTES_LIT:
            return super().parse_optional_str_literal()
        text = text_of(BytesAttr(StringLiteral.from_span(token.span).bytes_contents))
        if text is not None:
            self._consume_token()
        return text

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        name = operand.operand_name
        if name not in self.ssa_values and name not in self.forward_ssa_references:
            self._first_uses[name] = operand.span
        return super().resolve_operand(operand, type)

    def parse_operation(self) -> Operation:
        location = self._location_here()
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = location
        _drop_unknown_flags(op)
        return op

    def _location_here(self) -> FileLineColLoc:
        text, start = self.lexer.input.content, self.pos
        if newlines := text.count("\n", self._counted_to, start):
            self._line += newlines
            self._line_start = text.rfind("\n", 0, start) + 1
        self._counted_to = start
        return FileLineColLoc(
            self._name, IntAttr(self._line), IntAttr(start - self._line_start + 1)
        )


def _drop_unknown_flags(op: Operation) -> None:
    """Upstream has these on more ops than xDSL does. They only grant freedom, so they can go."""
    for name in ("overflowFlags", "fastmath"):
        if (
            name in op.properties
            and isinstance(op, IRDLOperation)
            and name not in op.get_irdl_definition().properties
        ):
            del op.properties[name]


def new_context() -> Context:
    """A context that knows every dialect that `xdsl-opt` knows."""
    ctx = Context()
    for name, factory in Universe.get_multiverse().all_dialects.items():
        ctx.register_dialect(name, factory)
    return ctx


def read_text(stream: IO[bytes], name: str) -> str:
    """The UTF-8 text of `stream`, without a byte order mark, and with `\\n` between lines."""
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise SourceError(f"{name}: error: a file may hold {MAX_FILE_BYTES >> 20} MiB at most")
    try:
        return TextIOWrapper(BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise SourceError(
            f"{name}: error: not UTF-8 text ({error.reason} at byte {error.start})"
        ) from None


def read_module(
    text: str, name: str = "<input>", ctx: Context | None = None, implicit_module: bool = True
) -> ModuleOp:
    """Parse `text`, without verifying it. Raises `SourceError` at the first mistake."""
    try:
        return Reader(ctx or new_context(), text, name).parse_module(implicit_module)
    except ParseError as error:
        raise SourceError(describe_parse_error(error)) from None
