"""Keeps as text the attributes and types that xDSL lacks, rejects or would change."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    LocationAttr,
    StringAttr,
    UnknownLoc,
    UnregisteredAttr,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.utils.lexer import Position
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.opaque import RESOURCE_USE, OpaqueAttribute, OpaqueType
from tdx.xdsl_gaps.reader.aliases import SKIPPED, AliasParser
from tdx.xdsl_gaps.reader.constants import ExactConstants
from tdx.xdsl_gaps.reader.source import STAND_IN, CertainError
from tdx.xdsl_gaps.reader.wide_floats import with_bit_patterns

OWN_DIALECT = "dlti_target"
"""A name in it that is not known is a mistake, and nothing in it is upstream's to judge."""

_T = TypeVar("_T")
_HELD = re.compile(r"#tdx\.held\d+")
_BRACKET = re.compile(rf"{SKIPPED}|->|[<>]=|[][<>(){{}},]")


@cache
def _unregistered(name: str, is_type: bool) -> type[UnregisteredAttr]:
    """One class for each name, so that equal text is equal in every context."""
    return UnregisteredAttr.with_name_and_type(name, is_type)


class UnknownSyntax(ExactConstants, AliasParser):
    """What no dialect of xDSL defines is always kept."""

    is_vouched_for = False
    """Whether upstream wrote the text. Then whatever xDSL fails on is valid, and is kept too."""

    held: Mapping[str, Attribute] = {}
    """Attributes that were kept from upstream, by the name that stands in for each."""

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: Position | None
    ) -> Any:
        if (held := self.held.get(f"#{attr_name}")) is not None:
            return held
        lookup = self.ctx.get_optional_type if is_type else self.ctx.get_optional_attr
        known = lookup(attr_name)
        if attr_name.startswith(f"{OWN_DIALECT}.") or not (
            known is None or issubclass(known, UnregisteredAttr)
        ):
            return super()._parse_dialect_type_or_attribute_body(
                attr_name, is_type, is_opaque, starting_opaque_pos
            )
        start = starting_opaque_pos
        body = ""
        if start is not None:
            self._resume_from(self._end_of_item(start, commas=False))
            body = self._text_between(start, self.pos)
        elif self._current_token.kind == MLIRTokenKind.LESS:
            start = self.pos + 1
            self._resume_from(self._end_of_item(start, commas=False))
            body = self._text_between(start, self.pos)
            self.parse_punctuation(">")
        attr = _unregistered(attr_name, is_type)(attr_name, is_type, is_opaque, body)
        return self._opaque(str(attr), is_type) if RESOURCE_USE.search(body) else attr

    def parse_optional_type(self) -> TypeAttribute | None:
        start = self._current_token.span
        if not self.is_vouched_for or start.text == "(":
            return super().parse_optional_type()

        def keep() -> Any:
            end = start.end
            if self.lexer.input.content.startswith("<", end):
                end = self._end_of_item(end + 1, commas=False) + 1
            self._resume_from(end)
            return self._opaque(self._text_between(start.start, end), is_type=True)

        return self._parse_or(super().parse_optional_type, keep)

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        start = self.pos
        parse = super()._parse_attribute_entry

        def parse_whole() -> tuple[str, Attribute]:
            entry = parse()
            if self._current_token.text == ":":  # Upstream lets a type follow many attributes.
                self.raise_error("xDSL takes no type after this attribute")
            return entry

        def keep() -> tuple[str, Attribute]:
            self._resume_from(start)
            key = self.expect(self.parse_optional_identifier_or_str_literal, "expected a key")
            self.parse_punctuation("=")
            return key, self._keep_value()

        return self._parse_or(parse_whole, keep)

    def _parse_alias_value(self) -> Attribute:
        start = self.pos

        def keep() -> Attribute:
            # Upstream prints one definition a line.
            end = self.lexer.input.get_end_of_line(start)
            self._resume_from(end)
            return self._opaque(self._text_between(start, end).strip(), is_type=False)

        return self._parse_or(self.parse_attribute, keep)

    def _keep_value(self) -> Attribute:
        start = self.pos
        self._resume_from(self._end_of_item(start, commas=True))
        return self._opaque(self._text_between(start, self.pos).strip(), is_type=False)

    def _parse_or(self, parse: Callable[[], _T], keep: Callable[[], _T]) -> _T:
        first = self._current_token
        try:
            return parse()
        except (CertainError, TdxError, RecursionError):
            raise
        except Exception:
            if not self.is_vouched_for:
                raise
        self._resume_from(first.span.start)
        return keep()

    def parse_optional_location(self) -> LocationAttr | None:
        """xDSL has no ranges of columns, and no metadata on fused locations. They go."""
        start = self._current_token.span
        if start.text != "loc" or not self.is_vouched_for:
            return super().parse_optional_location()

        def skip() -> LocationAttr:
            self._resume_from(self._end_of_item(start.end + 1, commas=False) + 1)
            return UnknownLoc()

        return self._parse_or(super().parse_optional_location, skip)

    def _end_of_item(self, start: int, *, commas: bool) -> int:
        """The place of the first closing bracket, or comma, that is not nested."""
        depth = 0
        for match in _BRACKET.finditer(self.lexer.input.content, start):
            token = match[0]
            depth += (token in "<([{") - (token in ">)]}")
            if depth < 0 or (commas and token == "," and depth == 0):
                return match.start()
        self.raise_error("this bracket is never closed", max(0, start - 1))

    def _text_between(self, start: int, end: int) -> str:
        def restore(match: re.Match[str]) -> str:
            return (
                f"0x{self.weights[match[0]].hex().upper()}"
                if match[0] in self.weights
                else match[0]
            )

        text = STAND_IN.sub(restore, self.without_aliases(self.lexer.input.content[start:end]))
        return _HELD.sub(lambda match: str(self.held.get(match[0], match[0])), text)

    def _opaque(self, text: str, is_type: bool) -> OpaqueAttribute | OpaqueType:
        resources = [self.resource(name.strip('"')) for name in RESOURCE_USE.findall(text)]
        text = with_bit_patterns(text) if self.is_vouched_for and not is_type else text
        kind = OpaqueType if is_type else OpaqueAttribute
        return kind(StringAttr(text), ArrayAttr(map(StringAttr, resources)))
