"""Limits on nesting and on aliases, past which xDSL would overflow the stack or never finish."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.ir import Attribute, Region
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tdx.xdsl_gaps.reader.source import CertainError

MAX_REGION_DEPTH = 64

MAX_ATTRIBUTE_DEPTH = 72
"""Through aliases too. It leaves room for the deepest description, written as DLTI."""

MAX_ALIAS_CHARS = 16 << 20
"""Of the aliases used in one alias's definition, written out. Each line can double this."""


class BoundedParser(Parser):
    """Refuses input past the limits, at the place where it passes them."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self._region_depth = 0
        self._attribute_depth = 0
        # Both count from the start of the latest alias definition.
        self._deepest = 0
        self._expanded_chars = 0
        self._alias_depth_and_chars: dict[str, tuple[int, int]] = {}

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        if (
            self._region_depth == MAX_REGION_DEPTH
            and self._current_token.kind == MLIRTokenKind.L_BRACE
        ):
            raise CertainError(
                self._current_token.span, f"regions may nest {MAX_REGION_DEPTH} deep at most"
            )
        self._region_depth += 1
        try:
            return super().parse_optional_region(arguments)
        finally:
            self._region_depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        depth, chars = self._alias_depth_and_chars.get(self._current_token.text, (1, 0))
        depth += self._attribute_depth
        if depth > MAX_ATTRIBUTE_DEPTH:
            raise CertainError(
                self._current_token.span, f"attributes may nest {MAX_ATTRIBUTE_DEPTH} deep at most"
            )
        self._deepest = max(self._deepest, depth)
        self._expanded_chars += chars
        self._attribute_depth += 1
        try:
            return super().parse_optional_attribute()
        finally:
            self._attribute_depth -= 1

    def _parse_alias_def(self) -> None:
        name = self._current_token.span
        self._deepest = self._expanded_chars = 0
        if name.text in self.attribute_aliases:
            self.raise_error(f"re-declaration of alias '{name.text}'")
        self._consume_token()
        self.parse_punctuation("=", " after an alias")
        self.attribute_aliases[name.text] = self._parse_alias_value()
        if self._expanded_chars > MAX_ALIAS_CHARS:
            limit = f"{MAX_ALIAS_CHARS >> 20} MiB"
            raise CertainError(name, f"the aliases in {name.text} may expand to {limit} at most")
        chars = self._expanded_chars + self.pos - name.end
        self._alias_depth_and_chars[name.text] = (self._deepest, chars)

    def _parse_alias_value(self) -> Attribute:
        return self.parse_attribute()
