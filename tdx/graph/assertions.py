"""Taking the assertions out of a linalg body, so that the rest can be reordered and vectorized.

    generic ins(%ids) outs(%rows) {              generic ins(%ids) {            // once for each id
      cf.assert %id < 30522              ->        cf.assert %id < 30522
      yield %table[%id, index 1]                 }
    }                                            generic ins(%ids) outs(%rows) {
                                                   yield %table[%id, index 1]
                                                 }

Every assertion runs before the first element is computed, so it still guards what it guarded.
"""

from xdsl.dialects import cf
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.graph.arrays import array_of, is_static
from tdx.graph.bodies import arguments_used, backward_slice, bounded_loops, is_pure, part_of


def split_assertions(root: Operation) -> None:
    for op in list(root.walk()):
        if isinstance(op, linalg.GenericOp) and op.results and is_pure(op, (cf.AssertOp,)):
            _split(op)


def _split(op: linalg.GenericOp) -> None:
    body = op.body.block
    assertions = [each for each in body.ops if isinstance(each, cf.AssertOp)]
    ops = backward_slice(body, assertions)
    inputs = sorted(arguments_used(body, ops, ()))
    # An assertion about an output depends on the iterations before it.
    if not assertions or any(n >= len(op.inputs) for n in inputs):
        return
    maps = [op.indexing_maps.data[n].data for n in inputs]
    loops = {loop for indexing in maps for loop in indexing.used_dims()}
    loops |= {i.dim.value.data for o in ops for i in o.walk() if isinstance(i, linalg.IndexOp)}
    arrays = [array_of(value) for value in op.operands if isinstance(value.type, TensorType)]
    always_runs = all(is_static(array) and array.element_count() for array in arrays)
    if inputs and always_runs and loops == bounded_loops(maps):
        check = part_of(op, ops, inputs, (), loops)
    else:
        check = part_of(op, ops, range(len(op.operands)), ())
    Rewriter.insert_op(check, InsertPoint.before(op))
    for assertion in assertions:
        body.erase_op(assertion)
