"""A reduction with the fill before it and the epilogue after it, which can share its loops.

    for i, j:    c[i, j] = bias[j]                    for i, j:
    for i, j, k: c[i, j] += a[i, k] * b[k, j]    ->     sum = bias[j]
    for i, j:    d[j, i] = max(c[i, j], 0)              for k: sum += a[i, k] * b[k, j]
                                                        d[j, i] = max(sum, 0)

The fill is any elementwise op that writes each element of the accumulator, and the epilogue any
that reads each once. The three ops must follow one another in one block, so a group never crosses
a scope. Only ops that touch no element, such as views and allocations, may stand between them.
"""

from dataclasses import dataclass, replace

from xdsl.dialects import cf, memref
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import is_side_effect_free

from tdx.interfaces.cost_model import cost_model_for
from tdx.loops.index import ONE, ZERO
from tdx.loops.layout import element_type, memory_order, strides_of
from tdx.loops.legality import check_transformable
from tdx.loops.nest import Access, Nest, Subscript, read_nest
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal
from tdx.loops.stages import over_loops
from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured
from tdx.xdsl_gaps.prefetch import prefetched_address

_TOUCH_NO_ELEMENT = (
    cf.AssertOp,
    memref.AllocOp,
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.DeallocOp,
    memref.DimOp,
    memref.ExpandShapeOp,
    memref.ExtractAlignedPointerAsIndexOp,
    memref.GetGlobalOp,
    memref.ReinterpretCastOp,
    memref.SubviewOp,
    memref.ViewOp,
)


@dataclass(frozen=True)
class Member:
    """A fill or an epilogue. Its nest numbers its loops as the reduction does."""

    op: Operation
    nest: Nest


@dataclass(frozen=True)
class Group:
    """The ops that join a reduction."""

    fill: Member | None = None
    epilogue: Member | None = None
    temporary: memref.AllocOp | None = None
    """The allocation of the accumulator, if no op outside the group sees its elements."""
    apart: tuple[str, ...] = ()
    """For each neighbour that uses the accumulator but cannot join, a sentence that says why."""

    @property
    def ops(self) -> tuple[Operation, ...]:
        return tuple(member.op for member in (self.fill, self.epilogue) if member)


def _touches_no_element(op: Operation) -> bool:
    """Whether the accesses of a linalg op may move down past `op`, if that frees nothing."""
    if isinstance(op, _TOUCH_NO_ELEMENT) or prefetched_address(op) is not None:
        return True
    if op.regions or not op.results:
        return False
    return (
        op.dialect_name() in ("arith", "math")
        or (op.dialect_name() != "bufferization" and is_side_effect_free(op))
        or (op.name == "bufferization.to_buffer" and "read_only" in op.properties)
    )


def neighbours(op: Operation) -> tuple[Operation | None, Operation | None]:
    """The nearest ops before and after `op` that may touch an element."""
    before, after = op.prev_op, op.next_op
    while before is not None and _touches_no_element(before):
        before = before.prev_op
    while after is not None and _touches_no_element(after):
        after = after.next_op
    return before, after


def postpone_deallocations(first: Operation, last: Operation) -> None:
    """Move each deallocation between two ops of one block to after the second."""
    op = last
    while op is not first:
        previous = op.prev_op
        assert previous is not None
        if isinstance(previous, memref.DeallocOp):
            previous.detach()
            Rewriter.insert_op(previous, InsertPoint.after(last))
        else:
            op = previous


def group_of(op: Operation, overlaps: Overlaps) -> Group:
    """The group of `op`, which is empty unless `op` is a reduction into one buffer."""
    accumulator = op.operands[-1] if op.operands else None
    before, after = (
        other if other and is_structured(other) and accumulator in other.operands else None
        for other in neighbours(op)
    )
    if before is None and after is None:
        return Group()
    try:
        nest = _read(op, overlaps)
    except Refusal:
        return Group()
    if len(nest.outputs) != 1 or not nest.accumulates(nest.outputs[0]):
        return Group()
    group = Group()
    if before is not None and before.operands[-1] is accumulator:
        try:
            group = Group(fill=_fill(before, nest, overlaps))
        except Refusal as refusal:
            group = Group(apart=(f"the op before it is no fill, as {refusal}",))
    if after is not None:
        try:
            group = replace(group, epilogue=_epilogue(after, nest, group.fill, overlaps))
        except Refusal as refusal:
            reason = f"the op after it is no epilogue, as {refusal}"
            group = replace(group, apart=(*group.apart, reason))
    return replace(group, temporary=_temporary(op, group))


def without_temporary(nest: Nest, group: Group) -> tuple[Nest, Group]:
    """Accumulate in the epilogue's output, if that can stand in for a temporary accumulator."""
    fill, epilogue, old = group.fill, group.epilogue, nest.outputs[0]
    if group.temporary is None or fill is None or epilogue is None:
        return nest, group
    body, new = epilogue.nest.body, epilogue.nest.outputs[0]
    read = [access for n, access in enumerate(epilogue.nest.accesses) if body.reads(n)]
    if (
        old in epilogue.nest.outputs
        or new in read
        or element_type(new.value) != element_type(old.value)
        or _innermost(new) != _innermost(old)
        or not all(s.terms[0][1] == len(s.terms) == 1 for s in new.subscripts if s.terms)
    ):
        return nest, group

    def redirected(each: Nest) -> Nest:
        return replace(each, accesses=tuple(new if a == old else a for a in each.accesses))

    fill, epilogue = (Member(member.op, redirected(member.nest)) for member in (fill, epilogue))
    return redirected(nest), replace(group, fill=fill, epilogue=epilogue)


def _innermost(access: Access) -> object:
    """The loop along the fastest axis, and that axis's stride."""
    axes = [n for n in memory_order(access.value) if access.subscripts[n].terms]
    return axes and (access.subscripts[axes[-1]].terms, strides_of(access.value)[axes[-1]])


def _read(op: Operation, overlaps: Overlaps) -> Nest:
    """The nest of `op`, which keeps no hold on the IR."""
    if any(name.startswith("dlti") for name in op.attributes):
        raise Refusal("it is tiled already, or has a target of its own")
    if cost_model_for(type(op)) is not None:
        raise Refusal("it has a cost model of its own")
    generic = as_generic(op)
    assert generic is not None
    try:
        nest = read_nest(generic)
        check_transformable(nest, overlaps)
        _check_plain(generic, nest)
        body = nest.body.rewritten(nest.body.block.arg_types, lambda _ops, _op, _operands: None)
        return replace(nest, body=body)
    finally:
        if generic is not op:
            generic.erase()


def _check_plain(generic: linalg.GenericOp, nest: Nest) -> None:
    if nest.body.loaded:
        raise Refusal("its body loads from memory")
    for access in nest.accesses:
        if access.nonlinear_loops or any((stride or 0) < 0 for stride in strides_of(access.value)):
            raise Refusal("it has a floordiv, a mod or a negative stride")
    exprs = generic.indexing_maps.data[-1].data.results
    if not all(isinstance(expr, AffineDimExpr | AffineConstantExpr) for expr in exprs):
        raise Refusal("its output has a subscript that is not just a loop")


def _fill(op: Operation, reduction: Nest, overlaps: Overlaps) -> Member:
    nest = _read(op, overlaps)
    if len(nest.outputs) != 1:
        raise Refusal("it has several outputs")
    return Member(op, _renumbered(nest, nest.outputs[0], reduction))


def _epilogue(op: Operation, reduction: Nest, fill: Member | None, overlaps: Overlaps) -> Member:
    nest, accumulator = _read(op, overlaps), reduction.outputs[0]
    reads = [
        access
        for number, access in enumerate(nest.accesses)
        if access.value is accumulator.value and nest.body.reads(number)
    ]
    if len(set(reads)) != 1:
        raise Refusal("it does not read each element of the result once")
    nest = _renumbered(nest, reads[0], reduction)
    # The three ops take turns, so one may touch what another writes only element for element.
    elementwise = [*_used(nest), *(_used(fill.nest) if fill else ())]
    inputs = [access for access in _used(reduction) if access is not accumulator]
    for written in (accumulator, *nest.outputs):
        for other in (*inputs, *(access for access in elementwise if access != written)):
            if overlaps.may_overlap(other.value, written.value):
                raise Refusal("its operands may overlap those of the ops before it")
    return Member(op, nest)


def _used(nest: Nest) -> list[Access]:
    return [a for n, a in enumerate(nest.accesses) if n >= nest.body.inputs or nest.body.reads(n)]


def _renumbered(nest: Nest, shared: Access, reduction: Nest) -> Nest:
    """`nest` in the loops of `reduction`, such that `shared` becomes the accumulator's access."""
    accumulator = reduction.outputs[0]
    if not all(map(nest.writes_once, nest.outputs)):
        raise Refusal("it is not elementwise")
    if (obstacle := nest.body.vector_obstacle) is not None:
        raise Refusal(obstacle)
    numbers = {
        ours.terms[0][0]: theirs.terms[0][0]
        for ours, theirs in zip(shared.subscripts, accumulator.subscripts, strict=True)
        if ours.terms and theirs.terms
    }

    def renumber(subscript: Subscript) -> Subscript:
        terms = sorted((numbers[loop], coefficient) for loop, coefficient in subscript.terms)
        return replace(subscript, terms=tuple(terms))

    moving = {loop for loop, extent in enumerate(nest.extents) if extent != ONE}
    if (
        numbers.keys() != moving
        or len(set(numbers.values())) != len(moving)
        or shared.with_subscripts(renumber) != accumulator
        or not all(_covers(nest, shared, old, reduction, new) for old, new in numbers.items())
    ):
        raise Refusal("it does not take the elements of the result one to one")
    return Nest(
        over_loops(reduction, accumulator.loops),
        tuple(access.with_subscripts(renumber) for access in nest.accesses),
        nest.body,
        tuple(map(renumber, nest.indices)),
    )


def _covers(nest: Nest, shared: Access, loop: int, reduction: Nest, theirs: int) -> bool:
    """Whether `loop` is as long as the reduction's. Run-time sizes are asserted to agree."""
    ours, other = nest.extents[loop].static, reduction.extents[theirs].static
    is_plain = Subscript(ZERO, ((loop, 1),)) in shared.subscripts
    return is_plain and (ours is None or other is None or ours == other)


def _temporary(op: Operation, group: Group) -> memref.AllocOp | None:
    accumulator: SSAValue = op.operands[-1]
    allocation, members = accumulator.owner, (op, *group.ops)
    if not isinstance(allocation, memref.AllocOp) or allocation.parent is not op.parent:
        return None
    # An op that is in no block is the generic form of one that is.
    users = (use.operation for use in accumulator.uses if use.operation.parent is not None)
    is_private = all(
        user in members or isinstance(user, memref.DeallocOp | memref.DimOp) for user in users
    )
    return allocation if is_private and group.epilogue is not None else None
