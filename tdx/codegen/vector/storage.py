"""Reading and writing scalars and contiguous vectors, alike for memrefs and tensors."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects import memref, tensor, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    MemRefType,
    StridedLayoutAttr,
)
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Emitter
from tdx.loops.index import Index
from tdx.loops.layout import element_type, is_tensor, memory_order, strides_of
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
    indices = [emitter.value(index) for index in position]
    load = tensor.ExtractOp if is_tensor(array) else memref.LoadOp
    return emitter.result(
        load.create(operands=[array, *indices], result_types=[element_type(array)])
    )


def write_scalar(
    emitter: Emitter, value: SSAValue, array: SSAValue, position: Position
) -> SSAValue:
    """Returns the array as it is afterwards."""
    indices = [emitter.value(index) for index in position]
    if is_tensor(array):
        return emitter.result(tensor.InsertOp(value, array, indices))
    emitter.insert(memref.StoreOp.get(value, array, indices))
    return array


def read_vector(
    emitter: Emitter,
    array: SSAValue,
    position: Position,
    axis: int,
    lanes: int,
    mask: SSAValue | None = None,
) -> SSAValue:
    """`lanes` elements along `axis`, which is contiguous. Lanes that `mask` leaves out are 0."""
    indices = [emitter.value(index) for index in position]
    type = vector_of(element_type(array), lanes)
    if is_tensor(array):
        zero = emitter.number(0, type.element_type)
        in_bounds, along = _transfer(position, axis, mask)
        return emitter.result(
            vector.TransferReadOp(array, indices, zero, type, in_bounds, along, mask)
        )
    if mask is None:
        return emitter.result(vector.LoadOp.create(operands=[array, *indices], result_types=[type]))
    return emitter.result(vector.MaskedLoadOp(array, indices, mask, emitter.number(0, type)))


def write_vector(
    emitter: Emitter,
    value: SSAValue,
    array: SSAValue,
    position: Position,
    axis: int,
    mask: SSAValue | None = None,
) -> SSAValue:
    """Returns the array as it is afterwards."""
    indices = [emitter.value(index) for index in position]
    if is_tensor(array):
        in_bounds, along = _transfer(position, axis, mask)
        op = vector.TransferWriteOp(value, array, indices, in_bounds, mask, along, array.type)  # pyright: ignore[reportArgumentType]
        return emitter.result(op)
    if mask is None:
        emitter.insert(vector.StoreOp.create(operands=[value, array, *indices]))
    else:
        emitter.insert(vector.MaskedStoreOp(array, indices, mask, value))
    return array


def _transfer(
    position: Position, axis: int, mask: SSAValue | None
) -> tuple[ArrayAttr[BoolAttr], AffineMapAttr]:
    along = AffineMap(len(position), 0, (AffineExpr.dimension(axis),))
    return ArrayAttr([BoolAttr.from_bool(mask is None)]), AffineMapAttr(along)
