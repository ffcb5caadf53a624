"""Tensor ops in the few forms that bufferization knows, each with a destination of its own.

    %p = tensor.pad %x low[1] high[1]    ->    %e = tensor.empty()
                                               %f = linalg.fill ins(%zero) outs(%e)
                                               %p = tensor.insert_slice %x into %f[1]

Exporters share one `tensor.empty` and one `linalg.fill` among many ops. Making each anew just
before its use is cheaper than keeping it alive and copying it.
"""

from functools import reduce
from itertools import product

from xdsl.dialects import arith, bufferization, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import Rewriter

from tdx.graph.arrays import ArrayBuilder, Size, array_of, is_plain_tensor
from tdx.graph.operands import init_number, is_tensor
from tdx.graph.splats import splat_scalar


def to_destination_style(block: Block) -> None:
    """Rewrite the ops in `block`, at any depth."""
    for op in list(block.walk()):
        gives_tensor = len(op.results) == 1 and is_plain_tensor(op.results[0].type)
        if gives_tensor and (value := _rewritten(op)) is not None:
            value.name_hint = value.name_hint or op.results[0].name_hint
            Rewriter.replace_op(op, [], [value])
    for op in list(block.walk()):
        inits = {init_number(result) for result in op.results}
        for number, value in enumerate(op.operands):
            if is_plain_tensor(value.type) and (copy := _remade(op, value, number in inits)):
                op.operands[number] = copy
                _erase_unused(value)


def lacks_destination(op: Operation) -> bool:
    """Whether `op` builds a tensor, and is one that `to_destination_style` rewrites."""
    builders = (tensor.PadOp, tensor.ConcatOp, tensor.SplatOp, tensor.FromElementsOp)
    tensors = [v.type for v in (*op.operands, *op.results) if is_tensor(v)]
    return isinstance(op, builders) and all(map(is_plain_tensor, tensors))


def _rewritten(op: Operation) -> SSAValue | None:
    builder, type = ArrayBuilder.before(op), array_of(op.results[0])
    match op:
        case tensor.PadOp() if is_plain_tensor(op.source.type):
            return _padded(builder, op)
        case tensor.ConcatOp() if all(map(is_plain_tensor, op.operand_types)):
            return _concatenated(builder, op)
        case tensor.SplatOp():
            return builder.fill(op.input, builder.result(tensor.EmptyOp(op.dynamicSizes, type)))
        case tensor.FromElementsOp():
            whole = builder.empty(type, ())
            places = product(*map(range, type.get_shape()))
            for element, place in zip(op.elements, places, strict=True):
                whole = builder.result(
                    tensor.InsertOp(element, whole, [*map(builder.index, place)])
                )
            return whole
        case bufferization.AllocTensorOp() if not op.attributes:
            return op.copy or builder.result(tensor.EmptyOp(op.dynamic_sizes, type))
        case _:
            return None


def _padded(builder: ArrayBuilder, op: tensor.PadOp) -> SSAValue:
    low = get_dynamic_index_list(op.static_low.get_values(), op.low, DYNAMIC_INDEX)
    high = get_dynamic_index_list(op.static_high.get_values(), op.high, DYNAMIC_INDEX)
    amounts = zip(builder.sizes(op.source), low, high, strict=True)
    empty = builder.empty(array_of(op.results[0]), [reduce(builder.add, each) for each in amounts])
    region = op.regions[0].block
    assert region.last_op is not None
    if not op.is_ancestor((padding := region.last_op.operands[0]).owner):
        return builder.insert_slice(op.source, builder.fill(padding, empty), low)
    body = Block(arg_types=[padding.type])
    indices = [linalg.IndexOp(axis) for axis in range(len(low))]
    values: dict[SSAValue, SSAValue] = {
        old: new.result for old, new in zip(region.args, indices, strict=True)
    }
    body.add_ops([*indices, *(inner.clone(values) for inner in list(region.ops)[:-1])])
    body.add_op(linalg.YieldOp(values[padding]))
    maps = [AffineMapAttr(AffineMap.identity(len(low)))]
    loops = [IteratorTypeAttr.parallel()] * len(low)
    filled = builder.result(linalg.GenericOp([], [empty], Region(body), maps, loops, [empty.type]))
    return builder.insert_slice(op.source, filled, low)


def _concatenated(builder: ArrayBuilder, op: tensor.ConcatOp) -> SSAValue:
    axis, sizes = op.dim.value.data, builder.sizes(op.inputs[0])
    starts: list[Size] = [0]
    for part in op.inputs:
        starts.append(builder.add(starts[-1], builder.size(part, axis)))
    sizes[axis] = starts[-1]
    whole = builder.empty(array_of(op.results[0]), sizes)
    for part, start in zip(op.inputs, starts, strict=False):
        whole = builder.insert_slice(
            part, whole, [start if n == axis else 0 for n in range(len(sizes))]
        )
    return whole


def _remade(user: Operation, value: SSAValue, is_init: bool) -> SSAValue | None:
    """`value` made anew just before `user`, if it is undefined, or an init that is one number."""
    owner, builder = value.owner, ArrayBuilder.before(user)
    if isinstance(owner, tensor.EmptyOp):
        return None if _is_updated_by_slice(value) else builder.result(owner.clone())
    if not is_init:
        return None
    if isinstance(owner, linalg.FillOp) and isinstance(
        empty := owner.outputs[0].owner, tensor.EmptyOp
    ):
        if value.has_one_use() and owner.next_op is user:
            return None
        fill = builder.insert(owner.clone({owner.outputs[0]: builder.result(empty.clone())}))
        fill.location = owner.location
        return fill.results[0]
    if isinstance(owner, arith.ConstantOp) and (scalar := splat_scalar(owner)) is not None:
        return builder.fill(builder.result(scalar), builder.empty(array_of(value), ()))
    return None


def _is_updated_by_slice(value: SSAValue) -> bool:
    """Whether a slice is taken out and put back. That is free if both ops keep the same tensor."""
    users = sorted((use.operation.name, use.index) for use in value.uses)
    return users == [(tensor.ExtractSliceOp.name, 0), (tensor.InsertSliceOp.name, 1)]


def _erase_unused(value: SSAValue) -> None:
    op = value.owner
    if value.first_use is None and isinstance(
        op, tensor.EmptyOp | linalg.FillOp | arith.ConstantOp
    ):
        init = op.outputs[0] if isinstance(op, linalg.FillOp) else None
        Rewriter.erase_op(op)
        if init is not None:
            _erase_unused(init)
