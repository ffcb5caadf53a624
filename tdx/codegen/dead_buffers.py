"""Removing a buffer that nothing reads, as when its values went on in registers."""

from xdsl.dialects import memref, vector
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

_VIEWS = (memref.SubviewOp, memref.CollapseShapeOp)
_WRITES = (memref.DeallocOp, memref.StoreOp, vector.StoreOp, vector.MaskedStoreOp)


def drop_if_never_read(view: SSAValue) -> None:
    """Erase the allocation that `view` is part of, if it is only written, and all those writes."""
    while isinstance(view.owner, _VIEWS):
        view = view.owner.operands[0]
    if not isinstance(allocation := view.owner, memref.AllocOp):
        return
    ops: list[Operation] = [allocation]
    for op in ops:  # The list grows as views are found.
        for use in (use for result in op.results for use in result.uses):
            is_stored_away = isinstance(use.operation, memref.StoreOp) and use.index == 0
            if is_stored_away or not isinstance(use.operation, _VIEWS + _WRITES):
                return
            ops.append(use.operation)
    for op in reversed(ops):
        _erase_with_operands(op)


def _erase_with_operands(op: Operation) -> None:
    """Erase `op`, and the arithmetic that only it used."""
    owners = [value.owner for value in op.operands if isinstance(value.owner, Operation)]
    Rewriter.erase_op(op)
    for owner in owners:
        is_unused = owner.parent is not None and all(r.first_use is None for r in owner.results)
        if is_unused and owner.dialect_name() == "arith":
            _erase_with_operands(owner)
