"""A tar archive of a Linux machine's `/`. Nothing is unpacked to disk."""

import posixpath
import tarfile
import zlib
from collections import defaultdict
from io import BytesIO
from lzma import LZMAError

from tdx.interfaces.errors import TdxError
from tdx.sources.files import MAX_FILE_BYTES
from tdx.sources.machines.linux_root import kernel_text

MAX_ARCHIVE_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 1 << 30

_MAX_LINKS = 40


class ArchiveRoot:
    """A `Root`. `sys/` and `proc/` may lie inside one top folder."""

    def __init__(self, archive: bytes) -> None:
        self._files: dict[str, bytes] = {}
        self._links: dict[str, str] = {}
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        try:
            with tarfile.open(fileobj=BytesIO(archive)) as members:
                self._index(members)
        except (tarfile.TarError, OSError, EOFError, zlib.error, LZMAError) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise TdxError(f"not a whole tar archive: {cause}") from None
        tops = sorted(self._children[""])
        self._top = next((top for top in tops if self._children[top] & {"sys", "proc"}), "")
        if {"sys", "proc"}.intersection(tops):
            self._top = ""

    def _index(self, members: tarfile.TarFile) -> None:
        for count, member in enumerate(members):
            if count >= MAX_ARCHIVE_MEMBERS or member.offset + member.size > MAX_UNPACKED_BYTES:
                raise TdxError(
                    f"the archive is past the limit of {MAX_ARCHIVE_MEMBERS:,} files "
                    f"or {MAX_UNPACKED_BYTES >> 30} GiB unpacked"
                )
            path = posixpath.normpath(member.name).lstrip("/")
            if member.issym():
                self._links[path] = posixpath.join(posixpath.dirname(path), member.linkname)
            elif member.islnk():
                self._links[path] = member.linkname
            elif member.isfile() and (file := members.extractfile(member)):
                self._files[path] = file.read(MAX_FILE_BYTES)
            while path:
                path, name = posixpath.split(path)
                self._children[path].add(name)

    def _follow(self, path: str) -> str:
        reached = self._top
        for name in path.split("/"):
            reached = posixpath.join(reached, name)
            for _ in range(_MAX_LINKS):
                if reached not in self._links:
                    break
                reached = posixpath.normpath(self._links[reached])
        return reached

    def read(self, path: str) -> str:
        return kernel_text(self._files.get(self._follow(path), b""))

    def list(self, path: str) -> list[str]:
        return sorted(self._children.get(self._follow(path), ()))
