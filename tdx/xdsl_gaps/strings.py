"""Text outside ASCII: in files, and in literals, which xDSL prints and then reads as bytes."""

from io import BytesIO, TextIOWrapper

from xdsl.dialects.builtin import BytesAttr, StringAttr

from tdx.interfaces.errors import TdxError


def decode_text(content: bytes | bytearray) -> str:
    """The text of a UTF-8 file, without a byte order mark, and with `\\n` between lines."""
    try:
        return TextIOWrapper(BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise TdxError(f"the file is not UTF-8 (byte {error.start}); save it as UTF-8") from None


def text_of(attr: object) -> str | None:
    """The text that a string literal stands for, or `None` if `attr` is not text."""
    if isinstance(attr, StringAttr):
        return attr.data
    if isinstance(attr, BytesAttr):
        try:
            return attr.data.decode()
        except UnicodeDecodeError:
            return None
    return None
