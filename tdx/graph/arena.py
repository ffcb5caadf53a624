"""Giving a function's buffers offsets in one allocation, where those not alive together overlap.

    %a = memref.alloc()  ...  memref.dealloc %a         %arena = memref.alloc() : memref<4096xi8>
    %b = memref.alloc()  ...  memref.dealloc %b    ->   %a = memref.view %arena[0]
                                                        %b = memref.view %arena[0]

The working set is then as small as the lifetimes allow, so it stays in cache from op to op.
"""

from dataclasses import dataclass

from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import MemRefType, i8
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.dialects.dlti_target import ScopeOp
from tdx.graph.arrays import (
    ALIGNMENT_BYTES,
    FREED_BY_HAND,
    ArrayBuilder,
    array_of,
    dense_memref,
    is_plain_element,
    is_static,
    size_bytes,
)
from tdx.graph.deallocation import free_after_last_use
from tdx.graph.symbols import functions_in


@dataclass
class _Slot:
    allocation: memref.AllocOp
    release: memref.DeallocOp
    start: int
    stop: int
    """The positions of those two ops."""
    size_bytes: int
    offset_bytes: int = 0


def plan_buffers(root: Operation) -> None:
    for function in functions_in(root):
        slots = _slots(function) if len(function.body.blocks) == 1 else []
        if len(slots) < 2:
            continue
        total_bytes = _place(slots)
        builder = ArrayBuilder(InsertPoint.before(_top(slots[0].allocation, function)), function)
        arena = builder.allocate(MemRefType(i8, [total_bytes]))
        arena.name_hint = "arena"
        for slot in slots:
            builder = ArrayBuilder.before(slot.allocation)
            old = slot.allocation.memref
            view = builder.result(
                memref.ViewOp(arena, builder.index(slot.offset_bytes), [], old.type)
            )
            view.name_hint = old.name_hint
            Rewriter.erase_op(slot.release)
            Rewriter.replace_op(slot.allocation, [], [view])
        assert isinstance(arena.owner, memref.AllocOp)
        free_after_last_use([arena.owner])


def _top(op: Operation, function: func.FuncOp) -> Operation:
    return function.body.block.find_ancestor_op_in_block(op) or op


def _slots(function: func.FuncOp) -> list[_Slot]:
    """The static buffers that tdx frees, but for those that several threads each allocate."""
    positions = {op: n for n, op in enumerate(function.walk())}
    slots: list[_Slot] = []
    for op in positions:
        if not isinstance(op, memref.DeallocOp) or FREED_BY_HAND not in op.attributes:
            continue
        allocation, type, parent = op.memref.owner, array_of(op.memref), op.parent_op()
        while isinstance(parent, scf.ForOp | scf.IfOp | ScopeOp):
            parent = parent.parent_op()
        if (
            isinstance(allocation, memref.AllocOp)
            and allocation.parent is op.parent
            and parent is function
            and is_static(type)
            and type == dense_memref(type)
            and (allocation.alignment is None or allocation.alignment.value.data <= ALIGNMENT_BYTES)
            and is_plain_element(type.element_type)
        ):
            size = -(-size_bytes(type) // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
            slots.append(_Slot(allocation, op, positions[allocation], positions[op], size))
    return sorted(slots, key=lambda slot: slot.start)


def _place(slots: list[_Slot]) -> int:
    """Give each slot, the largest first, the lowest offset that is free. Returns the total size."""
    neighbours: list[list[_Slot]] = [[] for _ in slots]
    alive: list[int] = []
    for number, slot in enumerate(slots):
        alive = [other for other in alive if slots[other].stop > slot.start]
        for other in alive:
            first, second = sorted((other, number), key=lambda n: (-slots[n].size_bytes, n))
            neighbours[second].append(slots[first])
        alive.append(number)
    for number in sorted(range(len(slots)), key=lambda n: (-slots[n].size_bytes, n)):
        slot = slots[number]
        for other in sorted(neighbours[number], key=lambda other: other.offset_bytes):
            if slot.offset_bytes + slot.size_bytes <= other.offset_bytes:
                break
            slot.offset_bytes = max(slot.offset_bytes, other.offset_bytes + other.size_bytes)
    return max(slot.offset_bytes + slot.size_bytes for slot in slots)
