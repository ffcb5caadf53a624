"""Shapes and strides of arrays, and symbolic arrays that no op has made yet."""

from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FixedBitwidthType,
    MemRefType,
    NoneAttr,
    ShapedType,
    StridedLayoutAttr,
    TensorType,
)
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.utils.hints import isa

from tdx.loops.index import AxisSize, Index
from tdx.loops.refusal import Refusal

Array = MemRefType[Attribute] | TensorType[Attribute]


def placeholder(type: Attribute) -> SSAValue:
    """A value that is in no function. A nest may use it, and the emitter says what it is."""
    return Block(arg_types=[type]).args[0]


def array_type(value: SSAValue) -> Array | None:
    """The type of a memref or tensor, or `None` for a scalar."""
    return value.type if isinstance(value.type, MemRefType | TensorType) else None  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


def memref_type(value: SSAValue) -> MemRefType[Attribute]:
    assert isa(value.type, MemRefType)
    return value.type


def element_type(value: SSAValue) -> Attribute:
    array = array_type(value)
    return value.type if array is None else array.element_type


def stored_bytes(element: Attribute) -> int:
    """The size of an array element. Types of no fixed width count as a pointer."""
    size = element.size if isinstance(element, FixedBitwidthType) else 8
    return 1 << (size - 1).bit_length()


def shape_of(value: SSAValue) -> tuple[int | None, ...]:
    array = array_type(value)
    sizes = () if array is None else array.get_shape()
    return tuple(None if size == DYNAMIC_INDEX else size for size in sizes)


def sizes_of(value: SSAValue) -> tuple[Index, ...]:
    """The shape, with a symbol for each size that is known only at run time."""
    shape = enumerate(shape_of(value))
    return tuple(Index.of(AxisSize(value, axis) if size is None else size) for axis, size in shape)


def strides_of(value: SSAValue) -> tuple[int | None, ...]:
    """Strides in elements. A tensor counts as dense."""
    array = array_type(value)
    if array is None:
        return ()
    if isinstance(array, TensorType):
        return ShapedType.strides_for_shape(array.get_shape())
    strides = array.get_strides()
    if strides is None:
        raise Refusal(f"the layout of {array} is not strided")
    return tuple(strides)


def memory_order(value: SSAValue) -> list[int]:
    """The axes of `value` from the slowest in memory to the fastest, as far as its type tells."""
    strides = strides_of(value)
    return sorted(range(len(strides)), key=lambda n: -abs(strides[n] or float("inf")))


def subview_type(
    source: SSAValue,
    offsets: Sequence[int | None],
    sizes: Sequence[int | None],
    axes: Sequence[int],
) -> MemRefType[Attribute]:
    """The type that upstream MLIR infers for a subview in steps of 1. `None` is dynamic.

    xDSL's own inference differs: upstream takes a dynamic offset along a stride of 0 to be 0.
    """
    type, strides = memref_type(source), strides_of(source)
    start = type.get_offset()
    for offset, stride in zip(offsets, strides, strict=True):
        if offset == 0 or stride == 0:
            continue
        if start is None or offset is None or stride is None:
            start = None
        else:
            start += offset * stride
    kept = [strides[n] for n in axes]
    shape = [DYNAMIC_INDEX if (size := sizes[n]) is None else size for n in axes]
    return MemRefType(type.element_type, shape, StridedLayoutAttr(kept, start), type.memory_space)


def may_run_backwards(value: SSAValue) -> list[int]:
    """The axes of a memref whose stride is negative, or could be at run time."""
    source = value
    while isinstance(view := source.owner, memref.SubviewOp):
        # A dynamic step is stored as a negative number too.
        if min(view.static_strides.get_values(), default=0) < 0:
            break
        source = view.source
    is_dense = isinstance(memref_type(source).layout, NoneAttr)
    strides = () if is_dense else strides_of(value)
    return [axis for axis, stride in enumerate(strides) if stride is None or stride < 0]
