"""Freeing a buffer after the last op that uses it or a view of it."""

from collections.abc import Iterable

from xdsl.dialects import bufferization, func, memref
from xdsl.dialects.builtin import MemRefType, UnitAttr, UnrankedMemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from tdx.graph.arrays import FREED_BY_HAND, ArrayBuilder
from tdx.xdsl_gaps.linalg_ops import is_structured


def is_memref(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType)


def users_through_views(buffer: SSAValue) -> list[tuple[Operation, int]]:
    """Each op and operand that uses `buffer`, or a memref that an op has derived from it."""
    users: list[tuple[Operation, int]] = []
    pending, seen = [buffer], {buffer}
    while pending:
        for use in pending.pop().uses:
            users.append((use.operation, use.index))
            derived = [v for v in use.operation.results if is_memref(v) and v not in seen]
            pending += derived
            seen.update(derived)
    return users


def free_after_last_use(allocations: Iterable[memref.AllocOp]) -> None:
    """Free each allocation that cannot outlive its block. The others are left as they are."""
    positions: dict[Operation, int] = {}
    for allocation in allocations:
        block = allocation.parent
        assert block is not None
        users = [op for op, _ in users_through_views(allocation.memref)]
        holders = [block.find_ancestor_op_in_block(op) for op in (allocation, *users)]
        if None in holders or not all(map(_keeps_nothing, users)):
            continue
        if allocation not in positions:
            positions |= {op: n for n, op in enumerate(block.ops)}
        last = max(filter(None, holders), key=positions.__getitem__)
        allocation.attributes[FREED_BY_HAND] = UnitAttr()
        ArrayBuilder(InsertPoint.after(last), last).free(allocation.memref)


def _keeps_nothing(op: Operation) -> bool:
    """Whether `op` is done with a memref once it has run, apart from the views that it gives."""
    if isinstance(op, memref.DeallocOp | bufferization.ToTensorOp) or op.has_trait(IsTerminator):
        return False
    if isinstance(op, memref.StoreOp):
        return not is_memref(op.value)
    return (
        is_structured(op)
        or isinstance(op, func.CallOp)
        or (op.dialect_name() in ("memref", "vector") and "pointer" not in op.name)
    )
