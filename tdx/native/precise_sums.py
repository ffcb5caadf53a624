"""A reference for reordered reductions: the same program, with its sums and products kept in f64.

A long sum in a narrow type drifts far from the true value. The order that tdx chooses drifts less,
as a rule, so the original is no fair judge of it.
"""

from xdsl.dialects import arith
from xdsl.dialects.builtin import AffineMapAttr, AnyFloat, MemRefType, TensorType, f64
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.graph.arrays import ArrayBuilder, array_of
from tdx.graph.operands import is_permutation, is_tensor, viewed_as_generic
from tdx.xdsl_gaps.linalg_ops import is_structured


def widen_sums(root: Operation) -> bool:
    """Returns whether there was any to widen."""
    changed = False
    for op in [op for op in root.walk() if is_structured(op)]:
        with viewed_as_generic(op) as generic:
            first = len(generic.inputs)
            sums = [
                each for each in generic.body.block.args[first:] if _is_narrow_sum(generic, each)
            ]
            if sums and generic is not op:
                Rewriter.replace_op(op, generic)
            for accumulator in sums:
                _widen_body(accumulator)
                _widen_output(generic, accumulator.index)
                changed = True
    return changed


def _is_narrow_sum(op: linalg.GenericOp, accumulator: BlockArgument) -> bool:
    number, end = accumulator.index, op.body.block.last_op
    assert end is not None
    total = end.operands[number - len(op.inputs)]
    return (
        isinstance(accumulator.type, AnyFloat)
        and accumulator.type.bitwidth < f64.bitwidth
        and not is_permutation(op.indexing_maps.data[number].data)
        and isinstance(total.owner, arith.AddfOp | arith.MulfOp)
        and total.has_one_use()
        and accumulator.get_user_of_unique_use() is total.owner
    )


def _widen_body(accumulator: BlockArgument) -> None:
    step = accumulator.get_user_of_unique_use()
    assert isinstance(step, arith.AddfOp | arith.MulfOp)
    term = arith.ExtFOp(step.rhs if step.lhs is accumulator else step.lhs, f64)
    wide = Rewriter.replace_value_with_new_type(accumulator, f64)
    Rewriter.replace_op(step, [term, type(step)(wide, term)])


def _widen_output(op: linalg.GenericOp, number: int) -> None:
    narrow, before = op.operands[number], ArrayBuilder.before(op)
    after = ArrayBuilder(InsertPoint.after(op), op)
    shape, sizes = array_of(narrow).get_shape(), before.sizes(narrow)
    if is_tensor(narrow):
        op.operands[number] = _convert(before, narrow, before.empty(TensorType(f64, shape), sizes))
        old = op.results[number - len(op.inputs)]
        uses = list(old.uses)
        wide = Rewriter.replace_value_with_new_type(old, TensorType(f64, shape))
        result = _convert(after, wide, after.empty(array_of(narrow), sizes))
        for use in uses:
            use.operation.operands[use.index] = result
    else:
        wide = _convert(before, narrow, before.allocate(MemRefType(f64, shape), sizes))
        op.operands[number] = wide
        _convert(after, wide, narrow)
        after.free(wide)


def _convert(builder: ArrayBuilder, source: SSAValue, destination: SSAValue) -> SSAValue:
    """Returns the array that holds the converted elements."""
    old, new, rank = array_of(source), array_of(destination), array_of(source).get_num_dims()
    body = Block(arg_types=[old.element_type, new.element_type])
    kind = arith.ExtFOp if new.element_type == f64 else arith.TruncFOp
    cast = kind.create(operands=[body.args[0]], result_types=[new.element_type])
    body.add_ops([cast, linalg.YieldOp(cast)])
    maps, loops = (
        [AffineMapAttr(AffineMap.identity(rank))] * 2,
        [IteratorTypeAttr.parallel()] * rank,
    )
    results = [destination.type] * is_tensor(destination)
    op = builder.insert(
        linalg.GenericOp([source], [destination], Region(body), maps, loops, results)
    )
    return op.results[0] if results else destination
