"""`load_target`: which reader takes which source. Each reader is imported when it is needed."""

import os
import re
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree
from tdx.interfaces.errors import TdxError
from tdx.sources.files import MAX_FILE_BYTES, MAX_SMALL_FILE_BYTES, FileError, read_bytes, read_text
from tdx.sources.machines.topology import Topology

MAX_BASE_DEPTH = 16

# The other surrogates are allowed: Python uses them for a file name's bytes that are not UTF-8.
_NOT_IN_A_PATH = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_SUFFIXES = (".toml", ".json", ".mlir", ".mlirbc", ".xml", ".dts", ".dtb", *_ARCHIVES)


def load_target(source: str | os.PathLike[str] = "host") -> BaseTargetAttr:
    """The verified description of `source`: `host`, a processor's name, a file or a folder.

    A name wins over a file of that name, unless `source` is a `Path`. Raises `TdxError`.

    >>> load_target("znver5").query("memory", "L1", "size")
    49152
    >>> load_target("absent.toml")
    Traceback (most recent call last):
    tdx.sources.files.FileError: absent.toml: cannot read the file: No such file or directory
    """
    return _Loader().load(source, Path())


class _Loader:
    """Loads one source, and each other that its `base` keys name, once."""

    def __init__(self) -> None:
        self._open: dict[str, Path] = {}
        self._done: dict[str, BaseTargetAttr] = {}

    def load(self, source: str | os.PathLike[str], folder: Path) -> BaseTargetAttr:
        text = os.fspath(source)
        if _NOT_IN_A_PATH.search(text) or not text.strip():
            raise TdxError(f"expected host, a processor's name or a path, got {text!r}")
        path = folder / os.path.expanduser(text)
        if not isinstance(source, str) or _suffix(path) or os.sep in text or "/" in text:
            return self._load_path(path)
        if text.strip().lower() == "host":
            from tdx.sources.machines.host import host_target

            return host_target()
        from tdx.sources import catalog

        if os.path.exists(path) and catalog.find(text) is None:
            return self._load_path(path)
        if text not in self._done:
            self._done[text] = target_from_tree(catalog.lookup(text))
        return self._done[text]

    def _load_path(self, path: Path) -> BaseTargetAttr:
        identity = os.path.realpath(path)
        if identity in self._open:
            cycle = " -> ".join(map(str, (*self._open.values(), path)))
            raise TdxError(f"the bases form a cycle: {cycle}")
        if len(self._open) > MAX_BASE_DEPTH:
            raise TdxError(f"the chain of bases is longer than the limit of {MAX_BASE_DEPTH}")
        if identity not in self._done:
            self._open[identity] = path
            with _naming(path):
                self._done[identity] = _read(path, lambda base: self.load(base, path.parent))
            del self._open[identity]
        return self._done[identity]


@contextmanager
def _naming(path: Path) -> Generator[None]:
    """Put the innermost file's name before an error."""
    try:
        yield
    except FileError:
        raise
    except TdxError as error:
        name = str(path) if str(path).isprintable() else ascii(str(path))
        raise FileError(f"{name}: {error}") from None


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)


def _read(path: Path, load_base: Callable[[str], BaseTargetAttr]) -> BaseTargetAttr:
    suffix = None if os.path.isdir(path) else _suffix(path)
    if suffix in (".toml", ".json"):
        from tdx.sources.config.reading import config_target, parse_json, parse_toml

        parse = parse_toml if suffix == ".toml" else parse_json
        return config_target(parse(read_text(path, MAX_SMALL_FILE_BYTES)), load_base)
    if suffix in (".mlir", ".mlirbc"):
        from tdx.sources.config.mlir_file import mlir_target

        return mlir_target(path)
    from tdx.sources.machines.to_description import description_of

    return target_from_tree(description_of(_topology(path, suffix)))


def _topology(path: Path, suffix: str | None) -> Topology:
    if suffix in _ARCHIVES or os.path.isdir(path):
        from tdx.sources.machines.linux import linux_topology
        from tdx.sources.machines.linux_archive import ArchiveRoot
        from tdx.sources.machines.linux_root import FolderRoot

        if suffix is None:
            return linux_topology(FolderRoot(path))
        return linux_topology(ArchiveRoot(read_bytes(path, MAX_FILE_BYTES)))
    if suffix == ".xml":
        from tdx.sources.machines.hwloc import hwloc_topology

        return hwloc_topology(read_bytes(path, MAX_FILE_BYTES))
    from tdx.sources.machines.devicetree import devicetree_topology
    from tdx.sources.machines.devicetree_nodes import BLOB_MAGIC, parse_blob, parse_source

    if suffix == ".dts":
        return devicetree_topology(parse_source(read_text(path, MAX_SMALL_FILE_BYTES), path))
    content = read_bytes(path, MAX_SMALL_FILE_BYTES)
    # A running system's own blob, /sys/firmware/fdt, has no suffix.
    if suffix is None and not content.startswith(BLOB_MAGIC):
        raise TdxError(f"expected a folder, or a name that ends in {', '.join(_SUFFIXES)}")
    return devicetree_topology(parse_blob(content))
