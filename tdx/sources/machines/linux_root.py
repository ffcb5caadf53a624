"""A Linux machine's `/`: the real one, or a copy of one."""

import os
from pathlib import Path
from typing import Protocol

from tdx.interfaces.errors import TdxError
from tdx.sources.files import MAX_FILE_BYTES


class Root(Protocol):
    """Files by their path from `/`. What is missing or unreadable is empty."""

    def read(self, path: str) -> str: ...

    def list(self, path: str) -> list[str]: ...


def kernel_text(content: bytes) -> str:
    """A file's text. Some capture tools pad it with NULs to the 4 KiB that `stat` reports."""
    return content.decode(errors="replace").strip("\0 \t\r\n")


class FolderRoot:
    """A folder in place of `/`."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)

    def read(self, path: str) -> str:
        try:
            with open(os.path.join(self._folder, path), "rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                    raise TdxError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
                return kernel_text(file.read())
        except OSError:
            return ""

    def list(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(os.path.join(self._folder, path)))
        except OSError:
            return []
