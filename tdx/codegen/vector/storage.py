"""Reading and writing scalars and contiguous vectors."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StridedLayoutAttr
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Emitter
from tdx.codegen.views import Slice
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.layout import element_type, may_run_backwards, memory_order, sizes_of, strides_of
from tdx.loops.nest import Access
from tdx.xdsl_gaps.vector_arithmetic import vector_of

Position = Sequence[Index]


def fastest_axis_last(emitter: Emitter, access: Access) -> Access:
    """`access` through a view whose contiguous axis is its last, as `vector.load` demands."""
    type, strides = access.value.type, strides_of(access.value)
    if not isa(type, MemRefType) or 1 not in strides or strides[-1] == 1:
        return access
    order = memory_order(access.value)
    emitter.insert(parts := memref.ExtractStridedMetaDataOp(access.value))
    shape = [type.get_shape()[n] for n in order]
    view = memref.ReinterpretCastOp.from_dynamic(
        parts.base_buffer,
        [parts.offset],
        [
            parts.sizes[n] if size == DYNAMIC_INDEX else size
            for n, size in zip(order, shape, strict=True)
        ],
        [parts.strides[n] if (stride := strides[n]) is None else stride for n in order],
        MemRefType(
            type.element_type,
            shape,
            StridedLayoutAttr([strides[n] for n in order], None),
            type.memory_space,
        ),
    )
    subscripts = tuple(access.subscripts[n] for n in order)
    return replace(access, value=emitter.result(view), subscripts=subscripts)


def read_scalar(emitter: Emitter, array: SSAValue, position: Position) -> SSAValue:
    operands = _address(emitter, array, position)
    return emitter.result(
        memref.LoadOp.create(operands=operands, result_types=[element_type(array)])
    )


def write_scalar(emitter: Emitter, value: SSAValue, array: SSAValue, position: Position) -> None:
    view, *indices = _address(emitter, array, position)
    emitter.insert(memref.StoreOp.get(value, view, indices))


def read_vector(
    emitter: Emitter, array: SSAValue, position: Position, lanes: int, mask: SSAValue | None = None
) -> SSAValue:
    """`lanes` elements along the last axis. Lanes that `mask` leaves out are 0."""
    view, *indices = _address(emitter, array, position)
    type = vector_of(element_type(array), lanes)
    if mask is None:
        return emitter.result(vector.LoadOp.create(operands=[view, *indices], result_types=[type]))
    return emitter.result(vector.MaskedLoadOp(view, indices, mask, emitter.number(0, type)))


def write_vector(
    emitter: Emitter,
    value: SSAValue,
    array: SSAValue,
    position: Position,
    mask: SSAValue | None = None,
) -> None:
    view, *indices = _address(emitter, array, position)
    if mask is None:
        emitter.insert(vector.StoreOp.create(operands=[value, view, *indices]))
    else:
        emitter.insert(vector.MaskedStoreOp(view, indices, mask, value))


def _address(emitter: Emitter, array: SSAValue, position: Position) -> list[SSAValue]:
    """A memref and its indices, such that the element is not below the memref's first.

    Upstream MLIR lowers a load to an address computation that is undefined if it goes backwards.
    That of a subview may, so a subview takes over each axis whose stride could be negative.
    """
    if backwards := [axis for axis in may_run_backwards(array) if position[axis] != ZERO]:
        whole = sizes_of(array)
        axes = range(len(whole))
        offsets = tuple(position[n] if n in backwards else ZERO for n in axes)
        part = Slice(array, offsets, tuple(ONE if n in backwards else whole[n] for n in axes))
        array = emitter.shared(("all axes", part), lambda: part.subview(emitter, [*axes]))
        position = [index - offset for index, offset in zip(position, offsets, strict=True)]
    return [array, *map(emitter.value, position)]
