"""Devicetree source and blobs, read through a library each, as one kind of node."""

import os
import re
import struct
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tdx.interfaces.errors import TdxError
from tdx.sources.files import MAX_SMALL_FILE_BYTES

BLOB_MAGIC = b"\xd0\x0d\xfe\xed"
MAX_INCLUDES = 256

_BEGIN_NODE, _PROPERTY, _NOP, _END = 1, 3, 4, 9


@dataclass(frozen=True, eq=False)
class Node:
    """A node, with its properties as the bytes that a blob would hold."""

    name: str
    properties: dict[str, bytes]
    children: list["Node"]

    def strings(self, name: str) -> list[str]:
        text = self.properties.get(name, b"").decode(errors="replace")
        return [item for item in text.split("\0") if item]

    def cells(self, name: str) -> list[int]:
        value = self.properties.get(name, b"")
        if len(value) % 4:
            raise TdxError(f"{name} of node {self.name!r} is not a list of 32-bit cells")
        return [int.from_bytes(value[start : start + 4]) for start in range(0, len(value), 4)]

    def number(self, *names: str) -> int | None:
        """The first of the properties `names` that the node has, as a 32- or 64-bit number."""
        for name in names:
            if value := self.properties.get(name):
                if len(value) not in (4, 8):
                    raise TdxError(f"{name} of node {self.name!r} is not a 32- or 64-bit number")
                return int.from_bytes(value)
        return None

    def child(self, name: str) -> "Node | None":
        return next((child for child in self.children if child.name == name), None)

    def walk(self) -> list["Node"]:
        """This node and all beneath it."""
        nodes: list[Node] = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise TdxError("reading Devicetree needs: pip install 'xdsl-tdx[devicetree]'") from None


def parse_source(text: str, path: Path) -> Node:
    """The root of the .dts `text`, whose `/include/` files are beside `path`."""
    dtlib = _library("devicetree.dtlib")
    if re.search(r"^[ \t]*#[ \t]*(include|define)\b", text, re.MULTILINE):
        raise TdxError(
            "the file needs the C preprocessor first: "
            "cpp -nostdinc -undef -x assembler-with-cpp -I INCLUDE_FOLDER FILE"
        )

    open_included = dtlib.DT._open
    included_bytes: list[int] = []

    class BoundedTree(dtlib.DT):
        def _register_aliases(self) -> None:
            """Vendors' files have aliases that dtc accepts and the library does not."""

        def _open(self, filename: str, *mode: str, **options: str) -> Any:
            """The library's own check misses a file that includes itself."""
            with open_included(self, filename, *mode, **options) as file:
                included_bytes.append(os.fstat(file.fileno()).st_size)
            if len(included_bytes) > MAX_INCLUDES:
                raise TdxError(
                    f"more than {MAX_INCLUDES} includes; does {filename!r} include itself?"
                )
            if sum(included_bytes) > MAX_SMALL_FILE_BYTES:
                raise TdxError(f"the includes pass the limit of {MAX_SMALL_FILE_BYTES >> 20} MiB")
            return open_included(self, filename, *mode, **options)

    def convert(node: Any) -> Node:
        properties = {name: prop.value for name, prop in node.props.items()}
        return Node(node.name, properties, [convert(child) for child in node.nodes.values()])

    # The library reads only files, and takes no byte order mark.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_text(text, encoding="utf-8", newline="")
        try:
            return convert(BoundedTree(str(copy), [str(path.parent)]).root)
        except Exception as error:  # Bad input also ends in Python's own errors there.
            cause = str(error).replace(f"{copy}:", "line ").replace(str(copy), path.name)
            raise TdxError(f"not valid Devicetree source: {' '.join(cause.split())}") from None


def parse_blob(content: bytes) -> Node:
    """The root of the .dtb `content`."""
    fdt = _library("fdt")
    if not content.startswith(BLOB_MAGIC):
        raise TdxError(f"not a Devicetree blob, which starts with {BLOB_MAGIC.hex(' ')}")
    declared_bytes = int.from_bytes(content[4:8])
    if len(content) < declared_bytes:
        raise TdxError(f"the blob is cut short: {len(content)} of {declared_bytes} bytes")

    def raw(prop: Any) -> bytes:
        # The library guesses a type for each value, and takes <1500000000> for the text "Yh/".
        if isinstance(prop, fdt.PropStrings):
            return b"".join(text.encode() + b"\0" for text in prop.data)
        if isinstance(prop, fdt.PropWords):
            return b"".join(word.to_bytes(4) for word in prop.data)
        return bytes(prop.data) if isinstance(prop, fdt.PropBytes) else b""

    def convert(node: Any) -> Node:
        properties = {prop.name: raw(prop) for prop in node.props}
        return Node(node.name, properties, [convert(child) for child in node.nodes])

    try:
        return convert(fdt.parse_dtb(_with_nops_last(content)).root)
    except Exception as error:  # The library raises `Exception` itself.
        raise TdxError(f"not a valid Devicetree blob: {error}") from None


def _with_nops_last(blob: bytes) -> bytes:
    """`blob` with its NOP tokens moved past the end token, as the library refuses them.

    Boot loaders and QEMU leave one wherever they delete a word.
    """
    (start,) = struct.unpack_from(">I", blob, 8)
    kept, position, token = bytearray(), start, None
    while token != _END:
        (token,) = struct.unpack_from(">I", blob, position)
        end = position + 4
        if token == _BEGIN_NODE:
            end = blob.index(0, end) + 1
        elif token == _PROPERTY:
            end += 8 + struct.unpack_from(">I", blob, end)[0]
        end += -end % 4
        if token != _NOP:
            kept += blob[position:end]
        position = end
    return blob[:start] + kept.ljust(position - start, b"\0") + blob[position:]
