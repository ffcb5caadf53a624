"""xDSL's parser with its gaps filled."""

import re
import unicodedata
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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
from xdsl.ir import Attribute, AttributeInvT, Operation, SSAValue
from xdsl.parser import ParserState, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.linalg.bodies import MeaninglessOpError
from tdx.xdsl_gaps.linalg.table import NAMED_OPS
from tdx.xdsl_gaps.linalg_ops import is_structured, set_written_name
from tdx.xdsl_gaps.opaque import opaque_op_class
from tdx.xdsl_gaps.reader.dlti import DltiSyntax
from tdx.xdsl_gaps.reader.linalg import linalg_syntax
from tdx.xdsl_gaps.reader.mlir_opt import INPUT_NAME
from tdx.xdsl_gaps.reader.op_syntax import adapt_properties, choose_syntax, dropped_keys
from tdx.xdsl_gaps.reader.source import CertainError, Source
from tdx.xdsl_gaps.reader.unknown import OWN_DIALECT, UnknownSyntax
from tdx.xdsl_gaps.strings import text_of


@dataclass
class _OpenOp:
    name: str
    is_generic: bool = False
    keys: list[str] = field(default_factory=list[str])
    """Of the attribute dictionaries in its text."""


class _Lexer(MLIRLexer):
    # xDSL's pattern takes exponential time over a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')

    def lex(self) -> MLIRToken:
        try:
            return super().lex()
        except ParseError as error:
            # Text that was copied from a web page often has no-break spaces.
            if len(char := error.span.text) == 1 and not char.isprintable():
                name = unicodedata.name(char, "control").lower()
                error.msg = f"unexpected character U+{ord(char):04X} ({name})"
            raise


class Reader(DltiSyntax, UnknownSyntax):
    """Parses one text. An op without a `loc` gets its place in the text."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, "", name)
        self._resume_from(ParserState(_Lexer(Input(text, name))))
        self._name = StringAttr(name)
        self._first_line = self._line = 1
        self._line_start = 0
        self._counted_to = 0
        self._first_uses: dict[str, Span] = {}
        self._open_ops: list[_OpenOp] = []
        """The ops being read, outermost first. An error leaves them in place."""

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
                raise CertainError(self._current_token.span, "the input nests too deeply") from None
            except ParseError:
                raise
            except Exception as cause:
                # Many of xDSL's parsers meet bad input with an assertion or the like.
                is_worded = isinstance(cause, DiagnosticException | TdxError | ValueError)
                subject = self._open_ops[-1].name if self._open_ops else "the file"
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
            raise CertainError(self._first_uses[name], f"%{name} is not defined")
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
        self._open_ops.append(_OpenOp(name))
        stack = self._parser_state.dialect_stack
        known = linalg_syntax(name) or self.ctx.get_optional_op(name, dialect_stack=stack)
        if known is not None and not issubclass(known, UnregisteredOp):
            return known
        # xDSL would point at whatever follows the name.
        text = self.lexer.input.content
        start = max(0, text.rfind(name, 0, self.pos))
        is_ours = name.startswith(f"{OWN_DIALECT}.")
        if is_ours or text[start - 1 : start] != '"':
            span = Span(start, start + len(name), self.lexer.input)
            raise (CertainError if is_ours else ParseError)(
                span, f"Operation {name} is not registered"
            )
        return opaque_op_class(name)

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        self._open_ops[-1].is_generic = True
        return op

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        attributes = super().parse_optional_dictionary_attr_dict()
        if self._open_ops and not self._attribute_depth:
            self._open_ops[-1].keys += attributes
        return attributes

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
            raise ParseError(start, str(error)) from error
        if isinstance(op.location, UnknownLoc) and not self.is_vouched_for:
            op.location = location
        written = self._open_ops.pop()
        if written.name in NAMED_OPS:
            set_written_name(op, written.name)
        elif not written.is_generic and not is_structured(op):
            for key in dropped_keys(op, written.keys):
                self.raise_error(f"xDSL drops the attribute {key} of {op.name}", start)
        adapt_properties(op)
        choose_syntax(op, written.is_generic)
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
