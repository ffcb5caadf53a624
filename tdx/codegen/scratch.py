"""Heap buffers that the generated code needs for a while."""

from collections.abc import Sequence

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType, UnitAttr
from xdsl.ir import Attribute, SSAValue

from tdx.codegen.emitter import Emitter
from tdx.loops.index import Index
from tdx.loops.layout import is_tensor

# Without this, upstream's deallocation pipeline refuses a function that frees its own buffers.
_FREED_BY_HAND = {"bufferization.manual_deallocation": UnitAttr()}


def allocate(
    emitter: Emitter,
    like: SSAValue,
    element: Attribute,
    sizes: Sequence[Index],
    alignment_bytes: int,
) -> SSAValue:
    """A tensor if `like` is one, which bufferization allocates and frees, or else a memref."""
    shape = [DYNAMIC_INDEX if size.static is None else size.static for size in sizes]
    dynamic = [emitter.value(size) for size in sizes if size.static is None]
    if is_tensor(like):
        return emitter.result(tensor.EmptyOp(dynamic, TensorType(element, shape)))
    op = memref.AllocOp.get(element, alignment_bytes, shape, dynamic)
    op.attributes.update(_FREED_BY_HAND)
    return emitter.result(op)


def free(emitter: Emitter, buffer: SSAValue) -> None:
    if not is_tensor(buffer):
        op = memref.DeallocOp.get(buffer)
        op.attributes.update(_FREED_BY_HAND)
        emitter.insert(op)
