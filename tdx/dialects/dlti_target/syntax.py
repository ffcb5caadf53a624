"""The syntax that all our attributes share, `<key = value, ...>`, with errors at their source."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from xdsl.dialects.builtin import BytesAttr, StringAttr, UnitAttr
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from tdx.dialects.dlti_target.limits import MAX_DEPTH
from tdx.dialects.dlti_target.values import TOO_DEEP, show
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.xdsl_gaps.diagnostics import DescriptionParseError, parse_error
from tdx.xdsl_gaps.foreign import keeping_unregistered
from tdx.xdsl_gaps.strings import text_of

_T = TypeVar("_T")

# xDSL calls each nested attribute's parser afresh. This tells it where in the description it is.
_PATH: ContextVar[KeyPath] = ContextVar("path", default=())


class _EntriesParser:
    """Reads one attribute's entries as dictionaries, lists and attributes."""

    def __init__(self, parser: AttrParser) -> None:
        self.parser = parser
        self.positions: dict[KeyPath, int] = {}

    def error(self, error: DescriptionError) -> ParseError:
        """Points at the wrong value, or at the nearest enclosing one if an alias supplied it."""
        path = error.path
        while path and path not in self.positions:
            path = path[:-1]
        return self.error_at(self.positions.get(path, self.parser.pos), str(error))

    def error_at(self, position: int, message: str) -> ParseError:
        return parse_error(Span(position, position + 1, self.parser.lexer.input), message)

    def entries(self, path: KeyPath, closer: str) -> dict[str, object]:
        parser = self.parser
        entries: dict[str, object] = {}
        if parser.parse_optional_characters(closer):
            return entries
        while True:
            start = parser.pos
            key = self._key(path)
            self.positions[*path, key] = start
            if key in entries:
                raise DescriptionError((*path, key), "expected each key once, got this one twice")
            has_value = parser.parse_optional_punctuation("=")
            entries[key] = self.value((*path, key)) if has_value else UnitAttr()
            if self._at_end((*path, key), closer):
                return entries

    def _at_end(self, path: KeyPath, closer: str) -> bool:
        if self.parser.parse_optional_punctuation(","):
            return False
        if self.parser.parse_optional_characters(closer):
            return True
        raise self._unexpected(path, f"',' or '{closer}'")

    def _unexpected(self, path: KeyPath, expected: str) -> ParseError:
        start = self.parser.pos
        rest = self.parser.lexer.input.content[start : start + 20].split()
        found = show(rest[0]) if rest else "the end of the input"
        error = DescriptionError(path, f"expected {expected}, got {found}")
        return self.error_at(start, str(error))

    def _key(self, path: KeyPath) -> str:
        key = self.parser.parse_optional_identifier_or_str_literal()
        if key is None and (escaped := self.parser.parse_optional_bytes_literal()):
            key = text_of(BytesAttr(escaped))
        if key is None:
            raise self._unexpected(path, "a key")
        return key

    def value(self, path: KeyPath) -> object:
        parser = self.parser
        start = parser.pos
        self.positions.setdefault(path, start)
        if len(path) > MAX_DEPTH:
            raise DescriptionError(path, TOO_DEEP)
        if parser.parse_optional_punctuation("{"):
            return self.entries(path, "}")
        if parser.parse_optional_punctuation("["):
            items: list[object] = []
            done = parser.parse_optional_punctuation("]")
            while not done:
                items.append(self.value((*path, str(len(items)))))
                done = self._at_end(path, "]")
            return items
        if (text := parser.parse_optional_str_literal()) is not None:
            return StringAttr(text)
        token = _PATH.set(path)
        try:
            value = parser.parse_optional_attribute()
        except ParseError:
            raise
        except Exception as error:  # other dialects' parsers fail in every way, without a position
            problem = TOO_DEEP if isinstance(error, RecursionError) else str(error)
            raise DescriptionError(path, f"cannot read the value: {problem}") from None
        finally:
            _PATH.reset(token)
        if value is None:
            raise self._unexpected(path, "a value (text needs double quotes)")
        return value


@contextmanager
def _reading(parser: AttrParser, path: KeyPath) -> Generator[_EntriesParser]:
    reader = _EntriesParser(parser)
    reader.positions[path] = parser.pos
    try:
        with keeping_unregistered(parser):
            yield reader
    except DescriptionError as error:
        raise reader.error(error) from None
    except DescriptionParseError:
        raise
    except ParseError as error:
        raise parse_error(error.span, error.msg) from None


def parse_entries(parser: AttrParser, check: Callable[[dict[str, object], KeyPath], _T]) -> _T:
    """Parse `<key = value, ...>` and `check` it. A mistake is reported where it was written."""
    path = _PATH.get()
    with _reading(parser, path) as reader:
        parser.parse_punctuation("<", " before the keys")
        return check(reader.entries(path, ">"), path)


def parse_value(parser: AttrParser, path: KeyPath) -> object:
    """Parse the value of the key at `path`, as dictionaries, lists and attributes."""
    with _reading(parser, path) as reader:
        return reader.value(path)
