"""Dropping what nothing uses: ops, results of a generic, and the inputs and code behind those.

torch-mlir gives a softmax's maximum an index result that nobody reads. With it, the reduction is
an argmax that must keep its order. Without it, it is a plain maximum.
"""

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from tdx.graph.bodies import arguments_used, backward_slice, bounded_loops, is_pure, part_of


def drop_dead_values(root: Operation) -> None:
    for op in list(root.walk(reverse=True, region_first=True)):
        if op is root or not op.results or op.has_trait(IsTerminator):
            continue
        if all(result.first_use is None for result in op.results):
            if is_pure(op):
                Rewriter.erase_op(op)
        elif isinstance(op, linalg.GenericOp) and is_pure(op):
            _trim(op)


def _trim(op: linalg.GenericOp) -> None:
    body, first = op.body.block, len(op.inputs)
    assert body.last_op is not None
    yielded = body.last_op.operands
    used = {first + result.index for result in op.results if result.first_use is not None}
    while True:  # A live result may read a dead one's accumulator, which keeps that one alive.
        values = [yielded[n - first] for n in used if n >= first]
        ops = backward_slice(body, values)
        if (found := arguments_used(body, ops, values)) <= used:
            break
        used |= found
    maps = [indexing.data for indexing in op.indexing_maps]
    for number in range(len(maps)):
        # An operand that is not read may still be the only one to give a loop its extent.
        if not bounded_loops([maps[number]]) <= bounded_loops(maps[n] for n in used):
            used.add(number)
    if len(used) == len(maps):
        return
    live = {n for n in used if n >= first and yielded[n - first] in values}
    outputs = sorted(live)
    new = part_of(op, ops, sorted(used - live), outputs)
    Rewriter.insert_op(new, InsertPoint.before(op))
    for number, result in zip(outputs, new.results, strict=True):
        op.results[number - first].replace_all_uses_with(result)
    Rewriter.erase_op(op)
