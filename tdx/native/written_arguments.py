"""Which of its memrefs a function may write to."""

from xdsl.dialects import bufferization, func, memref
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from tdx.graph.deallocation import is_memref, users_through_views
from tdx.graph.operands import viewed_as_generic
from tdx.xdsl_gaps.linalg_ops import is_structured

_READS = (
    "func.return",
    "memref.dim",
    "memref.load",
    "affine.load",
    "vector.gather",
    "vector.load",
    "vector.maskedload",
    "vector.transfer_read",
)


def may_write(argument: SSAValue, seen: set[SSAValue] | None = None) -> bool:
    """False only if every use of `argument`, through views and calls, is known to be a read."""
    seen = set() if seen is None else seen
    if argument in seen:
        return False
    seen.add(argument)
    return any(_writes(op, number, seen) for op, number in users_through_views(argument))


def _writes(op: Operation, number: int, seen: set[SSAValue]) -> bool:
    if isinstance(op, func.CallOp):
        callee = SymbolTable.lookup_symbol(op, op.callee)
        if not isinstance(callee, func.FuncOp) or callee.is_declaration:
            return True
        return may_write(callee.body.blocks[0].args[number], seen)
    if is_structured(op):
        with viewed_as_generic(op) as generic:
            return number >= len(generic.inputs)
    if isinstance(op, bufferization.ToTensorOp):
        return "writable" in op.properties
    is_view = op.dialect_name() == "memref" and any(map(is_memref, op.results))
    return not (is_view or op.name in _READS or (isinstance(op, memref.CopyOp) and number == 0))
