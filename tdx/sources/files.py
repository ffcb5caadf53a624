"""Reading a user's file, within the size limits."""

from pathlib import Path

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.strings import decode_text

MAX_FILE_BYTES = 64 << 20
"""The limit for hwloc XML and archives. hwloc writes about 1 KiB for each CPU."""

MAX_SMALL_FILE_BYTES = 4 << 20
"""The limit for TOML, JSON and Devicetree, whose parsers are slower."""


class FileError(TdxError):
    """A mistake in a file, whose name starts the message."""


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    """The content of a file that is neither blank nor larger than `limit_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_bytes + 1)
    except OSError as error:
        raise TdxError(f"cannot read the file: {error.strerror}") from None
    if len(content) > limit_bytes:
        raise TdxError(f"the file is larger than the limit of {limit_bytes >> 20} MiB")
    if not content.strip():
        raise TdxError("the file is empty")
    return content


def read_text(path: Path, limit_bytes: int) -> str:
    """The text of a UTF-8 file, with or without a byte order mark."""
    return decode_text(read_bytes(path, limit_bytes))
