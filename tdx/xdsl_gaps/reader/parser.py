"""xDSL's parser with its gaps filled."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BytesAttr,
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
    UnregisteredOp,
)
from xdsl.ir import AttributeInvT, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind, StringLiteral

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.generic_syntax import print_generically
from tdx.xdsl_gaps.linalg.bodies import MeaninglessOpError
from tdx.xdsl_gaps.linalg.table import NAMED_OPS
from tdx.xdsl_gaps.linalg_ops import set_written_name
from tdx.xdsl_gaps.opaque import opaque_op_class
from tdx.xdsl_gaps.reader.dlti import DltiSyntax
from tdx.xdsl_gaps.reader.limits import LimitError
from tdx.xdsl_gaps.reader.linalg import linalg_syntax
from tdx.xdsl_gaps.reader.mlir_opt import INPUT_NAME
from tdx.xdsl_gaps.reader.source import Source
from tdx.xdsl_gaps.reader.unknown import OWN_DIALECT, UnknownSyntax
from tdx.xdsl_gaps.strings import text_of

# Where xDSL's syntax for an op differs from upstream's, the writer knows it for these alone.
_CHECKED_DIALECTS = (
    *("arith", "builtin", "cf", "func", "linalg", "math", "memref", "scf", "tensor", "vector"),
    OWN_DIALECT,
)


class UndefinedValueError(ParseError):
    """A value is used, and defined nowhere."""


class Reader(DltiSyntax, UnknownSyntax):
    """Parses one text. An op without a `loc` gets its place in the text."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self._name = StringAttr(name)
        self._first_line = self._line = 1
        self._line_start = 0
        self._counted_to = 0
        self._first_uses: dict[str, Span] = {}
        self._open_ops: list[str] = []
        """The names of the ops being read, outermost first. An error leaves them in place."""

    @classmethod
    def of(cls, ctx: Context, source: Source) -> Self:
        reader = cls(ctx, source.text, source.name)
        reader._first_line = reader._line = source.first_line
        reader.weights = source.weights
        reader.is_vouched_for = source.is_from_upstream
        return reader

    @contextmanager
    def locating_errors(self) -> Generator[None]:
        """Turn whatever goes wrong into a `ParseError`, at its line in the whole file."""
        try:
            try:
                yield
            except RecursionError:
                raise LimitError(self._current_token.span, "the input nests too deeply") from None
            except ParseError:
                raise
            except Exception as cause:
                # Many of xDSL's parsers meet bad input with an assertion or the like.
                is_worded = isinstance(cause, DiagnosticException | TdxError | ValueError)
                subject = self._open_ops[-1] if self._open_ops else "the file"
                message = str(cause) if is_worded else f"xDSL cannot read this part of {subject}"
                raise ParseError(self._current_token.span, message) from cause
        except ParseError as error:
            error.span = replace(error.span, line_offset=self._first_line - 1)
            raise

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        with self.locating_errors():
            return self._parse_module(allow_implicit_module)

    def _parse_module(self, allow_implicit_module: bool) -> ModuleOp:
        ops = self._parse_top_level()
        for name in self.forward_ssa_references:
            raise UndefinedValueError(self._first_uses[name], f"%{name} is not defined")
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        if not allow_implicit_module:
            self.raise_error("builtin.module operation expected", 0)
        return ModuleOp(ops)

    def _parse_top_level(self) -> list[Operation]:
        ops: list[Operation] = []
        while (kind := self._current_token.kind) != MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            elif kind == MLIRTokenKind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an op or an alias"))
        return ops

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

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self._open_ops.append(name)
        stack = self._parser_state.dialect_stack
        known = linalg_syntax(name) or self.ctx.get_optional_op(name, dialect_stack=stack)
        if known is not None and not issubclass(known, UnregisteredOp):
            return known
        # xDSL would point at whatever follows the name.
        text = self.lexer.input.content
        start = max(0, text.rfind(name, 0, self.pos))
        if name.startswith(f"{OWN_DIALECT}.") or text[start - 1 : start] != '"':
            self.raise_error(f"Operation {name} is not registered", start)
        return opaque_op_class(name)

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        if op.dialect_name() not in _CHECKED_DIALECTS:
            print_generically(op)
        return op

    def _parse_location(self) -> LocationAttr:
        at = super()._parse_location()
        if (
            self.is_vouched_for
            and isinstance(at, FileLineColLoc)
            and at.filename.data == INPUT_NAME
        ):
            return FileLineColLoc(self._name, at.line, at.column) if at.line.data else UnknownLoc()
        return at

    def parse_operation(self) -> Operation:
        start, location = self._current_token.span, self._location_here()
        try:
            op = super().parse_operation()
        except MeaninglessOpError as error:
            self.raise_error(str(error), start)
        if isinstance(op.location, UnknownLoc) and not self.is_vouched_for:
            op.location = location
        if (name := self._open_ops.pop()) in NAMED_OPS:
            set_written_name(op, name)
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
