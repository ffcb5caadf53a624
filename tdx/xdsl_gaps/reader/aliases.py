"""Aliases that are used before their definition, or inside text that xDSL does not parse."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from xdsl.context import Context
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tdx.xdsl_gaps.reader.limits import MAX_ALIAS_CHARS, BoundedParser
from tdx.xdsl_gaps.reader.source import CertainError

SKIPPED = r'//[^\n]*|"(?:[^"\\\n]|\\.)*+"'
"""A comment or a string, for a pattern that must not match inside one."""

_DEFINITION = re.compile(rf"{SKIPPED}|([#!][\w$-]+)\s*=")
_USE = re.compile(rf"{SKIPPED}|([#!][\w$.-]++)(?!<)")


class AliasParser(BoundedParser):
    """Upstream prints the aliases of locations at the end of the file, after their uses."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self._alias_texts: dict[str, str] = {}
        self._read_early: dict[str, int | None] = {}
        """Where each such definition ends, or `None` while it is being read."""

    @cached_property
    def _definitions(self) -> dict[str, int]:
        matches = list(_DEFINITION.finditer(self.lexer.input.content))
        return {match[1]: match.start() for match in reversed(matches) if match[1]}

    @contextmanager
    def at(self, position: int) -> Generator[None]:
        """Parse somewhere else in the text, and then come back."""
        back = self.pos
        self._resume_from(position)
        yield
        self._resume_from(back)

    def _define_early(self, name: str) -> None:
        if name in self.attribute_aliases or name in self._read_early:
            return
        if (position := self._definitions.get(name)) is not None:
            self._read_early[name] = None
            with self.at(position):
                self._define_alias()
                self._read_early[name] = self.pos

    def _define_alias(self) -> None:
        name = self._current_token.span
        super()._parse_alias_def()
        definition = self.lexer.input.content[name.end : self.pos]
        self._alias_texts[name.text] = definition.partition("=")[2]

    def _parse_alias_def(self) -> None:
        name = self._current_token.text
        if (end := self._read_early.get(name)) and self._definitions[name] == self.pos:
            self._resume_from(end)
        else:
            self._define_alias()

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: bool) -> Any:
        name = ("!" if is_type else "#") + attr_or_dialect_name
        if "." not in name and self._current_token.kind != MLIRTokenKind.LESS:
            self._define_early(name)
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)  # pyright: ignore[reportCallIssue, reportArgumentType, reportUnknownVariableType]

    def without_aliases(self, text: str) -> str:
        """`text` with its aliases written out, as the output has no definitions for them."""
        chars = 0

        def expand(match: re.Match[str]) -> str:
            nonlocal chars
            if match[1] is None:
                return "" if match[0].startswith("//") else match[0]
            self._define_early(match[1])
            if (definition := self._alias_texts.get(match[1])) is None:
                return match[0]
            chars += len(definition)
            if chars > MAX_ALIAS_CHARS:
                message = f"these aliases may expand to {MAX_ALIAS_CHARS >> 20} MiB at most"
                raise CertainError(self._current_token.span, message)
            return _USE.sub(expand, definition).strip()

        return _USE.sub(expand, text)
