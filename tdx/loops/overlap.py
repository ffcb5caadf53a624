"""Which memrefs may share memory, and whether that ties an op to its order of iterations.

Arguments of a function are taken not to overlap, unless a call in the module shows that they do.
"""

from functools import cached_property

from xdsl.dialects import arith, bufferization, func, memref, scf
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

from tdx.dialects.dlti_target import ScopeOp
from tdx.loops.layout import shape_of, strides_of
from tdx.loops.nest import Nest
from tdx.loops.refusal import Refusal

_VIEWS = (
    memref.SubviewOp,
    memref.CastOp,
    memref.MemorySpaceCastOp,
    memref.ReinterpretCastOp,
    memref.ViewOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ExtractStridedMetaDataOp,
    memref.AssumeAlignmentOp,
    bufferization.ToBufferOp,
    bufferization.ToTensorOp,
)
_FRESH = (memref.AllocOp, memref.AllocaOp, bufferization.CloneOp)

_Root = SSAValue | str | None
"""An allocation, a function argument, the name of a global, or `None` for any buffer at all."""


class Overlaps:
    """Answers for the ops under one root op. It looks at the calls there once, when first asked."""

    def __init__(self, root: Operation | Block | Region) -> None:
        self._root = root

    def check(self, nest: Nest) -> None:
        """Refuse a nest in which one iteration may write what another reaches by another name."""
        if nest.tensors:
            return
        for number, output in enumerate(nest.outputs, nest.body.inputs):
            if _overlaps_itself(output.value):
                raise Refusal(f"elements of operand {number} share memory")
            for other, access in enumerate(nest.accesses[:number]):
                is_input = other < nest.body.inputs
                if is_input and not nest.body.reads(other):
                    continue
                in_place = is_input and access == output and nest.writes_once(output)
                if not in_place and self.may_overlap(access.value, output.value):
                    raise Refusal(f"operands {other} and {number} may overlap")
            if any(self.may_overlap(value, output.value) for value in nest.body.loaded):
                raise Refusal(f"the body loads from memory that may overlap operand {number}")

    def may_overlap(self, first: SSAValue, second: SSAValue) -> bool:
        if not all(isinstance(v.type, MemRefType | UnrankedMemRefType) for v in (first, second)):
            return False
        pending = [(a, b) for a in _roots(first) for b in _roots(second)]
        seen = set(pending)
        while pending:
            a, b = pending.pop()
            if a is None or b is None or a == b:
                return True
            fresh = set(self._in_callers(a, b)) - seen
            seen |= fresh
            pending += fresh
        return False

    def _in_callers(self, a: _Root, b: _Root) -> list[tuple[_Root, _Root]]:
        """What two different roots stand for at each call of the function that they are in."""
        arguments = [root for root in (a, b) if isinstance(root, BlockArgument)]
        if not arguments or isinstance(a, OpResult) or isinstance(b, OpResult):
            return []
        function = arguments[0].block.parent_op()
        assert isinstance(function, func.FuncOp)

        def passed(root: _Root, call: func.CallOp) -> set[_Root]:
            return _roots(call.arguments[root.index]) if isinstance(root, BlockArgument) else {root}

        calls = self._calls.get(function.sym_name.data, [])
        return [
            (x, y)
            for call in calls
            if call.arguments.types == function.function_type.inputs.data
            for x in passed(a, call)
            for y in passed(b, call)
        ]

    @cached_property
    def _calls(self) -> dict[str, list[func.CallOp]]:
        calls: dict[str, list[func.CallOp]] = {}
        for op in self._root.walk():
            if isinstance(op, func.CallOp):
                calls.setdefault(op.callee.string_value(), []).append(op)
        return calls


def _roots(value: SSAValue) -> set[_Root]:
    roots: set[_Root] = set()
    pending, seen = [value], {value}
    while pending:
        current = pending.pop()
        sources = _sources(current)
        if sources is None:
            roots.add(_root(current))
            continue
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return roots


def _sources(value: SSAValue) -> list[SSAValue] | None:
    """The memrefs that `value` is a view of or a choice among."""
    if isinstance(value, BlockArgument):
        loop = value.block.parent_op()
        return _sources(loop.res[value.index - 1]) if isinstance(loop, scf.ForOp) else None
    assert isinstance(value, OpResult)
    op = value.op
    if _is_never_written(op):
        return None
    if isinstance(op, _VIEWS):
        return [op.operands[0]]
    if isinstance(op, arith.SelectOp):
        return [op.lhs, op.rhs]
    if isinstance(op, scf.ForOp | scf.IfOp | ScopeOp):
        ends = [block.last_op for region in op.regions for block in region.blocks]
        yields = [end for end in ends if end is not None and not end.successors]
        initial = [op.iter_args[value.index]] if isinstance(op, scf.ForOp) else []
        return initial + [end.operands[value.index] for end in yields]
    return None


def _root(value: SSAValue) -> _Root:
    if isinstance(value, BlockArgument):
        function = value.block.parent_op()
        is_entry = isinstance(function, func.FuncOp) and function.body.first_block is value.block
        return value if is_entry else None
    if isinstance(value.owner, memref.GetGlobalOp):
        return value.owner.name_.string_value()
    return value if isinstance(value.owner, _FRESH) or _is_never_written(value.owner) else None


def _is_never_written(op: Operation | Block) -> bool:
    """Whether `op` gives the buffer of a tensor that is only read, which no output can share."""
    if not isinstance(op, bufferization.ToBufferOp):
        return False
    views = (use.operation for use in op.tensor.uses)
    return not isinstance(op.tensor.owner, bufferization.ToTensorOp) and all(
        "read_only" in view.properties
        for view in views
        if isinstance(view, bufferization.ToBufferOp)
    )


def _overlaps_itself(value: SSAValue) -> bool:
    """Whether the static strides of a memref bring two of its elements to one address."""
    axes = [(s, n) for s, n in zip(strides_of(value), shape_of(value), strict=True) if n != 1]
    known = sorted((abs(stride), size or 2) for stride, size in axes if stride is not None)
    reach = 1
    for stride, size in known:
        if stride < reach:
            return True
        reach += stride * (size - 1)
    return False
