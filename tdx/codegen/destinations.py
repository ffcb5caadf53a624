"""The tensors that an op writes into, as upstream's bufferization will see them."""

from collections.abc import Collection

from xdsl.dialects import arith, bufferization, func, scf, tensor
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from tdx.codegen.emitter import Emitter
from tdx.dialects.dlti_target import ScopeOp
from tdx.loops.index import AxisSize, Index
from tdx.loops.layout import shape_of
from tdx.loops.nest import Access, Nest

_RESHAPES = (tensor.ExtractSliceOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.CastOp)


def without_needless_copies(emitter: Emitter, nest: Nest, op: GenericOp) -> Nest:
    """`nest` writing into a tensor of its own in place of each output that lives on.

    Bufferization would copy such an output even if all of it is overwritten, as each tile keeps
    the rest, and would copy a tile that no loop carries twice more.
    """
    accesses = list(nest.accesses)
    for number, output in enumerate(nest.outputs if nest.tensors else (), nest.body.inputs):
        value = output.value
        # A loop must yield the buffer that it was given.
        carried = isinstance(value.owner, Block) and isinstance(value.owner.parent_op(), scf.ForOp)
        if carried or is_undefined(value) or is_spent(value, op):
            continue
        if not nest.body.reads(number) and _covers(op, number):
            accesses[number] = Access(uninitialized(emitter, value), output.subscripts)
        elif any(_reads_after(use.operation, value, op) for use in value.uses):
            accesses[number] = Access(copied(emitter, value), output.subscripts)
    # Of two slices of one tensor, it might copy the output, and back, rather than the input.
    outputs = zip(nest.outputs, op.results, strict=False)
    updated = {whole_of(o.value) for o, result in outputs if reinsertion(o.value, result)}
    for number, access in enumerate(nest.accesses[: nest.body.inputs]):
        other_slice = whole_of(access.value) in updated and access.value not in op.outputs
        if other_slice and nest.body.reads(number):
            accesses[number] = Access(copied(emitter, access.value), access.subscripts)
    return Nest(nest.extents, tuple(accesses), nest.body, nest.indices)


def copied(emitter: Emitter, value: SSAValue) -> SSAValue:
    return emitter.result(bufferization.AllocTensorOp(value.type, [], value))


def uninitialized(emitter: Emitter, like: SSAValue) -> SSAValue:
    """A tensor with a buffer of its own, which `tensor.empty` loses to `cse`."""
    dynamic = [axis for axis, size in enumerate(shape_of(like)) if size is None]
    sizes = [emitter.value(Index.of(AxisSize(like, axis))) for axis in dynamic]
    return emitter.result(bufferization.AllocTensorOp(like.type, sizes))


def is_undefined(value: SSAValue) -> bool:
    return isinstance(whole_of(value).owner, tensor.EmptyOp)


def whole_of(value: SSAValue) -> SSAValue:
    """The tensor that `value` is a slice or a reshaping of."""
    while isinstance(value.owner, _RESHAPES):
        value = value.owner.operands[0]
    return value


def is_spent(value: SSAValue, op: Operation, ignoring: Collection[Operation | None] = ()) -> bool:
    """Whether `value` is writable, and nothing reads it once `op` has run."""
    owner = value.owner
    if isinstance(owner, bufferization.ToTensorOp | arith.ConstantOp):
        return False
    home = owner if isinstance(owner, Block) else owner.parent
    position = None if home is None else _ancestor_outside_loops(op, home)
    if home is None or position is None:
        return False
    for use in value.uses:
        if use.operation in (op, *ignoring) or isinstance(use.operation, tensor.DimOp):
            continue
        user = home.find_ancestor_op_in_block(use.operation)
        if user is None or not user.is_before_in_block(position):
            return False
    return True


def reinsertion(part: SSAValue, result: SSAValue) -> tensor.InsertSliceOp | None:
    """The op that puts `result` back where `part` was sliced from, if that is its only use."""
    view, insert = part.owner, result.get_user_of_unique_use()
    if not isinstance(view, tensor.ExtractSliceOp) or not isinstance(insert, tensor.InsertSliceOp):
        return None
    same_place = tuple(insert.operands[1:]) == tuple(view.operands) and all(
        insert.properties[name] == view.properties[name]
        for name in ("static_offsets", "static_sizes", "static_strides")
    )
    return insert if same_place and insert.parent is result.owner.parent else None


def _reads_after(user: Operation, value: SSAValue, op: Operation) -> bool:
    """Whether `user` is sure to read `value`, and to do so once `op` has run."""
    reads = isinstance(user, func.ReturnOp) or (
        isinstance(user, LinalgStructuredOperation) and value in user.inputs
    )
    holder = None if user.parent is None else user.parent.find_ancestor_op_in_block(op)
    return reads and holder is not None and holder.is_before_in_block(user)


def _covers(op: GenericOp, operand: int) -> bool:
    """Whether `op` writes each element of an output exactly once."""
    indexing = op.indexing_maps.data[operand].data
    plain = {expr for expr in indexing.results if isinstance(expr, AffineDimExpr)}
    return len(plain) == len(indexing.results) == indexing.num_dims


def _ancestor_outside_loops(op: Operation, block: Block) -> Operation | None:
    """The op of `block` that holds `op`, unless `op` may run more than once within it."""
    while op.parent is not block:
        parent = op.parent_op()
        if not isinstance(parent, scf.IfOp | ScopeOp):
            return None
        op = parent
    return op
