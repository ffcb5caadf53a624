"""Shapes and strides of memrefs and tensors."""

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, ShapedType, TensorType
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Attribute, SSAValue

from tdx.loops.refusal import Refusal

Array = MemRefType[Attribute] | TensorType[Attribute]
Bounds = list[SSAValue | int]


def array_type(value: SSAValue) -> Array | None:
    """The type of a memref or tensor, or `None` for a scalar."""
    return value.type if isinstance(value.type, MemRefType | TensorType) else None  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def element_type(value: SSAValue) -> Attribute:
    array = array_type(value)
    return value.type if array is None else array.element_type


def shape_of(value: SSAValue) -> tuple[int | None, ...]:
    array = array_type(value)
    sizes = () if array is None else array.get_shape()
    return tuple(None if size == DYNAMIC_INDEX else size for size in sizes)


def strides_of(value: SSAValue) -> tuple[int | None, ...]:
    """Strides in elements. Those of a tensor are what in-place bufferization will give it."""
    array = array_type(value)
    if array is None:
        return ()
    if isinstance(array, MemRefType):
        strides = array.get_strides()
        if strides is None:
            raise Refusal(f"the layout of {array} is not strided")
        return tuple(strides)
    if not isinstance(array.encoding, NoneAttr):
        raise Refusal(f"{array} has an encoding")
    if isinstance(view := value.owner, tensor.ExtractSliceOp):
        outer, steps = strides_of(view.source), view.static_strides.get_values()
        return tuple(
            None if stride is None or steps[axis] == DYNAMIC_INDEX else stride * steps[axis]
            for axis in kept_axes(view)
            for stride in [outer[axis]]
        )
    return ShapedType.strides_for_shape(array.get_shape())


def slice_bounds(view: tensor.ExtractSliceOp) -> tuple[Bounds, Bounds, Bounds]:
    """The offsets, sizes and steps of a slice."""
    return (
        get_dynamic_index_list(view.static_offsets.get_values(), view.offsets, DYNAMIC_INDEX),
        get_dynamic_index_list(view.static_sizes.get_values(), view.sizes, DYNAMIC_INDEX),
        get_dynamic_index_list(view.static_strides.get_values(), view.strides, DYNAMIC_INDEX),
    )


def kept_axes(view: tensor.ExtractSliceOp) -> list[int]:
    """The axes of its source that a slice, which may drop unit axes, still has."""
    wanted = [DYNAMIC_INDEX if size is None else size for size in shape_of(view.result)]
    kept: list[int] = []
    for axis, size in enumerate(view.static_sizes.get_values()):
        if len(kept) < len(wanted) and size == wanted[len(kept)]:
            kept.append(axis)
    return kept


def memory_order(value: SSAValue) -> list[int]:
    """The axes of `value` from the slowest in memory to the fastest, as far as its type tells."""
    strides = strides_of(value)
    return sorted(range(len(strides)), key=lambda n: -abs(strides[n] or float("inf")))
