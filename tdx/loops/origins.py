"""Where the memory of a memref comes from, through views, control flow and calls.

    %a = memref.alloc()                      the allocation
    %v = memref.subview %a[...]              the same
    %x = arith.select %flag, %v, %argument   the allocation, or the function's argument
    %y = func.call @make()                   whatever @make returns, made anew by this call

Ops are told by name, as xDSL lacks some of them.
"""

from dataclasses import dataclass

from xdsl.dialects import bufferization, func, memref
from xdsl.dialects.builtin import (
    FunctionType,
    MemRefType,
    TensorType,
    UnrankedMemRefType,
    UnregisteredOp,
)
from xdsl.ir import BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.traits import SymbolTable

_ALLOCATIONS = {"memref.alloc", "memref.alloca", "bufferization.clone", "gpu.alloc"}
_VIEWS = {
    "bufferization.to_buffer",
    "bufferization.to_tensor",
    "memref.assume_alignment",
    "memref.cast",
    "memref.collapse_shape",
    "memref.expand_shape",
    "memref.extract_strided_metadata",
    "memref.memory_space_cast",
    "memref.realloc",
    "memref.reinterpret_cast",
    "memref.reshape",
    "memref.subview",
    "memref.transpose",
    "memref.view",
}
_COUNTED_LOOPS = {"affine.for", "scf.for"}
_YIELDING = {
    "affine.if",
    "dlti_target.scope",
    "memref.alloca_scope",
    "scf.execute_region",
    "scf.if",
    "scf.index_switch",
}
_BUFFERS = (MemRefType, UnrankedMemRefType, TensorType)
_DEEPEST_CALL = 64


@dataclass(frozen=True)
class CalleeAllocation:
    """Memory that `call` allocates, and may return as any of these `results`."""

    call: Operation
    results: frozenset[int]


Origin = SSAValue | CalleeAllocation | str | None
"""An allocation, a function's argument, the name of a global, or `None` for any memory at all."""


class Origins:
    """Finds origins, and looks at what each function returns only once."""

    def __init__(self) -> None:
        self._returned: dict[Operation, list[set[Origin]] | None] = {}
        self._depth = 0

    def of(self, value: SSAValue) -> set[Origin]:
        origins: set[Origin] = set()
        pending, seen = [value], {value}
        while pending:
            current = pending.pop()
            if isinstance(current, OpResult) and isinstance(current.op, func.CallOp):
                sources, found = self._through_call(current.op, current.index)
            elif (sources := _sources(current)) is None:
                sources, found = [], {_origin(current)}
            else:
                found = set[Origin]()
            origins |= found
            pending += [source for source in sources if source not in seen]
            seen.update(sources)
        return origins

    def _through_call(self, call: func.CallOp, index: int) -> tuple[list[SSAValue], set[Origin]]:
        """The operands that result `index` may come from, and its other origins."""
        returned = self._returned_by(call)
        if returned is None:
            return [], {None}
        operands: list[SSAValue] = []
        others: set[Origin] = set()
        for origin in returned[index]:
            if isinstance(origin, BlockArgument):
                operands.append(call.arguments[origin.index])
            elif origin is None or isinstance(origin, str):
                others.add(origin)
            elif isinstance(origin, OpResult) and _is_never_written(origin.op):
                others.add(None)  # The caller may write to it.
            else:
                results = frozenset(n for n, each in enumerate(returned) if origin in each)
                others.add(CalleeAllocation(call, results))
        return operands, others

    def _returned_by(self, call: func.CallOp) -> list[set[Origin]] | None:
        """The origins of each of the callee's results, in its own terms; None if unknown."""
        try:
            callee = SymbolTable.lookup_symbol(call, call.callee)
        except ValueError:  # The caller is in no module.
            return None
        if not isinstance(callee, func.FuncOp) or callee.is_declaration:
            return None
        if callee.function_type != FunctionType.from_lists(call.arguments.types, call.result_types):
            return None
        if callee not in self._returned and self._depth < _DEEPEST_CALL:
            self._returned[callee] = None  # What a recursive call finds.
            self._depth += 1
            self._returned[callee] = [
                {origin for value in _exits(callee.body, n) for origin in self.of(value)}
                for n in range(len(call.results))
            ]
            self._depth -= 1
        return self._returned.get(callee)


def name_of(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def _exits(region: Region, index: int) -> list[SSAValue]:
    """Operand `index` of each terminator that leaves `region`."""
    ends = (block.last_op for block in region.blocks)
    return [end.operands[index] for end in ends if end is not None and not end.successors]


def _sources(value: SSAValue) -> list[SSAValue] | None:
    """The values that `value` is a view of or a choice among.

    Loops put what they carry last among operands, block arguments and results, so positions
    count from the end.
    """
    if isinstance(value, BlockArgument):
        block, op = value.block, value.block.parent_op()
        if op is None or block.parent is None:
            return None
        if block is not block.parent.first_block:
            return _branch_operands([use.operation for use in block.uses])
        index, region = value.index - len(block.args), block.parent
    else:
        assert isinstance(value, OpResult)
        op, region = value.op, None
        index = value.index - len(op.results)
    name = name_of(op)
    if name in _VIEWS and not _is_never_written(op):
        return [op.operands[0]]
    if name == "arith.select":
        return list(op.operands[1:])
    if name in _COUNTED_LOOPS:
        return [op.operands[index], *_exits(op.regions[0], index)]
    if name == "scf.while":
        before, after = op.regions
        is_entering = region is before
        return [op.operands[index], *_exits(after, index)] if is_entering else _exits(before, index)
    if name in _YIELDING and region is None:
        return [source for each in op.regions for source in _exits(each, index)]
    return None


def _branch_operands(branches: list[Operation]) -> list[SSAValue] | None:
    """Every buffer that these branches pass on, to any block."""
    if not all(name_of(branch).startswith("cf.") for branch in branches):
        return None
    operands = (operand for branch in branches for operand in branch.operands)
    return [each for each in operands if isinstance(each.type, _BUFFERS)]


def _origin(value: SSAValue) -> Origin:
    if isinstance(value, BlockArgument):
        function = value.block.parent_op()
        is_entry = isinstance(function, func.FuncOp) and function.body.first_block is value.block
        return value if is_entry else None
    assert isinstance(value, OpResult)
    if isinstance(value.op, memref.GetGlobalOp):
        return value.op.name_.string_value()
    return value if name_of(value.op) in _ALLOCATIONS or _is_never_written(value.op) else None


def _is_never_written(op: Operation) -> bool:
    """Whether `op` gives the buffer of a tensor that is only read, which no output can share."""
    if not isinstance(op, bufferization.ToBufferOp):
        return False
    views = (use.operation for use in op.tensor.uses)
    return not isinstance(op.tensor.owner, bufferization.ToTensorOp) and all(
        "read_only" in view.properties
        for view in views
        if isinstance(view, bufferization.ToBufferOp)
    )
