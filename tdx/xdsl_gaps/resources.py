"""The bytes of constants: `dense_resource` weights, dense constants and splats.

xDSL keeps resources as hexadecimal text in one table for the whole process, where files that use
the same name overwrite each other and nothing is ever freed. Here the attribute owns its bytes, so
they go wherever it goes, clones included, and are freed with it.

>>> from xdsl.dialects.builtin import TensorType, i8
>>> weights = resource_attribute("weights", TensorType(i8, [3]), b"abc")
>>> bytes(constant_bytes(weights)), is_splat(weights)
(b'abc', False)
"""

import math
import weakref
from collections.abc import Iterator
from typing import Any, Self, cast

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    CompileTimeFixedBitwidthType,
    ContainerType,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    ShapedType,
)
from xdsl.ir import Attribute

from tdx.interfaces.errors import TdxError

_HEADER_BYTES = 4
"""A blob in a file starts with its alignment, as a little-endian integer."""

_PIECE_BYTES = 1 << 20

_XDSL_TABLE = cast(OpAsmDialectInterface, Builtin.get_interface(OpAsmDialectInterface))


class Resource(str):
    """The handle in a `dense_resource` attribute, with the bytes that it stands for.

    As a string it is unique in the process, so attributes with different bytes are never equal.
    """

    name: str
    """What its file called it."""

    alignment: int
    data: bytes | memoryview | None
    """`None` if the file left the bytes out."""

    def __new__(cls, name: str) -> Self:
        key = _XDSL_TABLE.declare_resource(name)
        self = super().__new__(cls, key)
        self.name, self.alignment, self.data = name, 1, None
        # With this entry, xDSL's own printer finds the bytes too.
        entries = cast(dict[str, object], _XDSL_TABLE._blob_storage)  # pyright: ignore[reportPrivateUsage]
        entries[key] = _TableEntry(self)
        weakref.finalize(self, entries.pop, key, None)
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def set_blob(self, blob: bytes) -> None:
        """Take the alignment and the bytes from `blob`, as a file holds them."""
        self.alignment = int.from_bytes(blob[:_HEADER_BYTES], "little")
        if len(blob) < _HEADER_BYTES or self.alignment.bit_count() > 1:
            raise TdxError(f"the resource {self.name} must start with its alignment, a power of 2")
        self.data = memoryview(blob)[_HEADER_BYTES:]

    def hex_pieces(self) -> Iterator[str]:
        """The blob as a file holds it."""
        yield "0x" + self.alignment.to_bytes(_HEADER_BYTES, "little").hex().upper()
        yield from hex_pieces(self.data or b"")


class _TableEntry:
    """Stands in for the text of a resource in xDSL's table, without keeping it alive."""

    def __init__(self, resource: Resource) -> None:
        self.resource = weakref.ref(resource)

    def __bool__(self) -> bool:
        return (resource := self.resource()) is not None and resource.data is not None

    def __str__(self) -> str:
        return "".join(cast(Resource, self.resource()).hex_pieces())


def hex_pieces(data: bytes | memoryview) -> Iterator[str]:
    """The hexadecimal digits of `data`, a few megabytes at a time."""
    view = memoryview(data)
    for start in range(0, len(view), _PIECE_BYTES):
        yield view[start : start + _PIECE_BYTES].hex().upper()


def resource_named(handle: str) -> Resource:
    """The resource that an attribute's handle stands for, whichever parser made the attribute."""
    if isinstance(handle, Resource):
        return handle
    entry = cast(object, _XDSL_TABLE.lookup(handle))
    if isinstance(entry, _TableEntry) and (resource := entry.resource()) is not None:
        return resource
    resource = Resource(handle)
    if entry and isinstance(entry, str):
        try:
            resource.set_blob(bytes.fromhex(entry[2:]))
        except ValueError:
            raise TdxError(f"the resource {handle} is not hexadecimal") from None
    return resource


def resource_attribute(
    name: str, type: ShapedType, data: bytes | memoryview, alignment: int = 64
) -> DenseResourceAttr:
    """A constant that holds `data` without copying it. `name` need not be unique."""
    resource = Resource(name)
    resource.alignment, resource.data = alignment, memoryview(data).cast("B")
    return DenseResourceAttr.from_params(resource, type)


def constant_bytes(attribute: Attribute) -> bytes | memoryview:
    """The elements of a `dense` or `dense_resource` constant: row-major and little-endian.

    An element takes a whole number of bytes; of an `i1`, only the lowest bit counts. A splat is
    written out, so ask `is_splat` first. Raises `TdxError` if the bytes are missing or do not fit.
    """
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        dense = cast(DenseIntOrFPElementsAttr[Any], attribute)
        return (
            dense.data.data * math.prod(dense.get_shape()) if len(dense) == 1 else dense.data.data
        )
    if not isinstance(attribute, DenseResourceAttr):
        raise TdxError(f"cannot take the bytes of the constant {str(attribute)[:80]}")
    resource, type = resource_named(attribute.resource_handle.data), attribute.type
    if resource.data is None:
        raise TdxError(
            f"the file has no data for dense_resource<{resource.name}>: "
            "it was printed with its weights elided, or its resource section was cut off"
        )
    element_type = cast(ContainerType[Attribute], type).get_element_type()
    if not isinstance(element_type, CompileTimeFixedBitwidthType):
        raise TdxError(f"dense_resource<{resource.name}> has elements of unknown size: {type}")
    size_bytes = math.prod(type.get_shape()) * element_type.compile_time_size
    if len(resource.data) != size_bytes:
        raise TdxError(
            f"dense_resource<{resource.name}> holds {len(resource.data)} bytes, "
            f"but {type} takes {size_bytes}"
        )
    return resource.data


def splat_bytes(attribute: Attribute) -> bytes | None:
    """The one element that a `dense` constant repeats, or `None` for any other attribute.

    The reader stores a large splat as that element alone, so xDSL's `get_values` gives one value.
    """
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        return None
    dense = cast(DenseIntOrFPElementsAttr[Any], attribute)
    data = dense.data.data
    first = data[: dense.get_element_type().compile_time_size]
    # Data that equals itself shifted by one element is that element throughout.
    return first if data and data.startswith(memoryview(data)[len(first) :]) else None


def is_splat(attribute: Attribute) -> bool:
    """Whether `attribute` is a `dense` constant whose elements all have the same bits."""
    return splat_bytes(attribute) is not None
