"""Loads a file, and sets its weights aside so that no parser ever sees them.

Weights are long hexadecimal strings, in `dense<"0x...">` or in the resource section. Each is
decoded as the file streams by, and the text keeps a short string in its place, on the same line.
"""

import binascii
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from itertools import chain, count
from os import PathLike
from typing import IO

from xdsl.utils.exceptions import ParseError

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.positions import describe_op_error, op_at_fault
from tdx.xdsl_gaps.reader.mlir_opt import generic_text
from tdx.xdsl_gaps.resources import hex_pieces
from tdx.xdsl_gaps.strings import decode_text
from tdx.xdsl_gaps.toolchain import ToolError

MAX_IR_BYTES = 256 << 20
"""Of a file's text apart from its weights."""

MAX_WEIGHT_BYTES = 16 << 30
"""Of a file's weights, decoded."""

_PIECE_BYTES = 1 << 17
_BYTECODE_MAGIC = b"ML\xefR"
_MIN_DIGITS = 128
_LONG_HEX = re.compile(rb'"0x[0-9A-Fa-f]{%d}' % _MIN_DIGITS)
_BEFORE_DENSE = re.compile(rb"dense\s*<\s*\Z")
_BEFORE_RESOURCE = re.compile(rb":\s*\Z")

# A valid blob with an alignment of 1, so that it passes through mlir-opt as a resource.
_STAND_IN_PREFIX = "0x010000007464782077656967687473"
STAND_IN = re.compile(_STAND_IN_PREFIX + "[0-9A-F]{16}")
_DENSE_STAND_IN = re.compile(rf'dense\s*<\s*"({STAND_IN.pattern})')
_numbers = count()


class SourceError(TdxError):
    """A mistake in a file. The message starts with the file's name, and the position if known."""


class CertainError(ParseError):
    """A mistake, or input past a limit, that no other parser can clear up."""


@dataclass(frozen=True)
class Source:
    """A file's text, and the name that errors call it by."""

    name: str
    text: str
    weights: Mapping[str, bytes] = field(default_factory=dict[str, bytes], repr=False)
    """By the string that stands in for each in the text."""

    first_line: int = 1

    is_from_upstream: bool = False
    """Whether `mlir-opt` printed the text, and so has verified it."""

    @staticmethod
    def load(path: str | PathLike[str]) -> "Source":
        """Read the file at `path`, or standard input if that is `-`."""
        name = "stdin" if path == "-" else str(path)
        try:
            if path != "-":
                with open(path, "rb") as stream:
                    return Source.from_stream(stream, name)
            if sys.stdin is None:
                raise SourceError("stdin: error: the stream is closed")
            return Source.from_stream(sys.stdin.buffer, name)
        except OSError as error:
            raise SourceError(f"{name}: error: {error.strerror}") from None

    @staticmethod
    def from_stream(stream: IO[bytes], name: str) -> "Source":
        """Read text, or bytecode through `mlir-opt`."""
        first = stream.read(len(_BYTECODE_MAGIC))
        pieces = chain([first], iter(partial(stream.read, _PIECE_BYTES), b""))
        if first != _BYTECODE_MAGIC:
            return _Scanner(pieces, name).scan()
        try:
            with generic_text(_within_limit(pieces, name)) as text:
                return replace(Source.from_stream(text, name), is_from_upstream=True)
        except ToolError as error:
            raise SourceError(f"{name}: error: mlir-opt must read this bytecode: {error}") from None

    @staticmethod
    def from_text(text: str, name: str) -> "Source":
        starts = range(0, len(text), _PIECE_BYTES)
        pieces = (text[at : at + _PIECE_BYTES].encode(errors="surrogatepass") for at in starts)
        return _Scanner(pieces, name).scan()

    def split(self, separator: str) -> Iterator["Source"]:
        """The parts between the separators, which count their lines as the whole file does."""
        first_line = self.first_line
        for text in self.text.split(separator):
            yield replace(self, text=text, first_line=first_line)
            first_line += text.count("\n")

    def with_dense_weights(self) -> Iterator[str]:
        """The text with its `dense` constants put back: upstream checks those, and no resources."""
        copied = 0
        for match in _DENSE_STAND_IN.finditer(self.text):
            if match[1] in self.weights:
                yield self.text[copied : match.start(1)] + "0x"
                yield from hex_pieces(self.weights[match[1]])
                copied = match.end()
        yield self.text[copied:]

    def error_at_op(self, error: Exception, message: str) -> SourceError:
        """`message`, at the op of this source that `error` arose on."""
        text = "" if self.is_from_upstream else "\n" * (self.first_line - 1) + self.text
        return SourceError(describe_op_error(op_at_fault(error), message, self.name, text))


def _within_limit(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    size_bytes = 0
    for piece in pieces:
        if (size_bytes := size_bytes + len(piece)) > MAX_WEIGHT_BYTES:
            limit = f"{MAX_WEIGHT_BYTES >> 30} GiB"
            raise SourceError(f"{name}: error: bytecode may take {limit} at most")
        yield piece


class _Scanner:
    def __init__(self, pieces: Iterator[bytes], name: str) -> None:
        self._pieces, self._name = pieces, name
        self._pending = b""
        self._text = bytearray()
        self._weights: dict[str, bytes] = {}
        self._weight_bytes = 0
        self._in_resources = False

    def scan(self) -> Source:
        while True:
            if match := _LONG_HEX.search(self._pending):
                self._keep(match.start())
                if self._starts_weights():
                    self._keep(1)
                    self._set_aside()
                else:
                    self._keep(match.end() - match.start())
            else:
                # The end of this piece may be the start of a match.
                self._keep(max(0, len(self._pending) - _MIN_DIGITS - len('"0x')))
                if not self._read():
                    break
        self._keep(len(self._pending))
        try:
            return Source(self._name, decode_text(self._text), self._weights)
        except TdxError as error:
            raise SourceError(f"{self._name}: error: {error}") from None

    def _read(self) -> bool:
        piece = next(self._pieces, b"")
        self._pending += piece
        return bool(piece)

    def _keep(self, size: int) -> None:
        """Move `size` pending bytes to the text."""
        start = max(0, len(self._text) - 2)
        self._text += self._pending[:size]
        self._pending = self._pending[size:]
        self._in_resources = self._in_resources or self._text.find(b"{-#", start) >= 0
        if len(self._text) > MAX_IR_BYTES:
            raise SourceError(
                f"{self._name}: error: apart from its weights, "
                f"a file may hold {MAX_IR_BYTES >> 20} MiB at most"
            )

    def _starts_weights(self) -> bool:
        before = self._text[-80:]
        is_resource = self._in_resources and _BEFORE_RESOURCE.search(before)
        return bool(is_resource or _BEFORE_DENSE.search(before))

    def _set_aside(self) -> None:
        """Decode the pending string up to its closing quote, or to the end of its line."""
        self._pending = self._pending.removeprefix(b"0x")
        data, is_hex = BytesIO(), True
        while True:
            end = self._pending.find(b'"')
            newline = self._pending.find(b"\n", 0, end if end >= 0 else None)
            end = newline if newline >= 0 else end
            size = end if end >= 0 else len(self._pending) & ~1
            try:
                self._weight_bytes += data.write(binascii.unhexlify(self._pending[:size]))
            except binascii.Error:
                is_hex = False  # The parser reports it, unless this is a comment.
            self._pending = self._pending[size:]
            if self._weight_bytes > MAX_WEIGHT_BYTES:
                limit = f"{MAX_WEIGHT_BYTES >> 30} GiB"
                raise SourceError(f"{self._name}: error: a file's weights may take {limit} at most")
            if end >= 0 or not self._read():
                break
        stand_in = f"{_STAND_IN_PREFIX}{next(_numbers):016X}" if is_hex else "0x..."
        if is_hex:
            self._weights[stand_in] = data.getvalue()
        self._text += stand_in.encode()
