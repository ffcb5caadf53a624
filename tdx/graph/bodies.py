"""Making a new `linalg.generic` from part of another's body."""

from collections.abc import Collection, Iterable, Sequence

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.traits import is_side_effect_free

from tdx.xdsl_gaps.linalg_ops import is_structured


def is_pure(op: Operation, allowed: tuple[type[Operation], ...] = ()) -> bool:
    """Whether `op` only computes values from values. Ops of an `allowed` type do not count."""
    return all(isinstance(inner, allowed) or _is_pure_itself(inner) for inner in op.walk())


def _is_pure_itself(op: Operation) -> bool:
    # xDSL leaves the effects of many of these ops undeclared.
    if is_structured(op):
        return bool(op.results) and not any(v.type.name == "memref" for v in op.operands)
    return (
        op.dialect_name() in ("arith", "math", "complex", "tensor", "index")
        or op.name in ("scf.if", "scf.for", "scf.yield", "linalg.index", "linalg.yield")
        or (not op.regions and op.dialect_name() == "affine" and is_side_effect_free(op))
    )


def backward_slice(block: Block, roots: Iterable[Operation | SSAValue]) -> list[Operation]:
    """The ops of `block` that are among `roots` or that those depend on, in order."""
    needed = set(roots)
    ops: list[Operation] = []
    for op in reversed(block.ops):
        if op in needed or not needed.isdisjoint(op.results):
            ops.append(op)
            needed.update(value for inner in op.walk() for value in inner.operands)
    return ops[::-1]


def arguments_used(block: Block, ops: Iterable[Operation], values: Iterable[SSAValue]) -> set[int]:
    used = {*values, *(value for op in ops for inner in op.walk() for value in inner.operands)}
    return {argument.index for argument in block.args if argument in used}


def bounded_loops(maps: Iterable[AffineMap]) -> set[int]:
    """The loops whose extents these indexing maps give."""
    return {e.position for each in maps for e in each.results if isinstance(e, AffineDimExpr)}


def part_of(
    op: linalg.GenericOp,
    ops: Sequence[Operation],
    inputs: Sequence[int],
    outputs: Sequence[int],
    loops: Collection[int] | None = None,
) -> linalg.GenericOp:
    """A detached generic with only those `ops` of the body, those operands and those `loops`.

    `inputs` and `outputs` are operand numbers. An output of `op` may become an input.
    """
    old, first = op.body.block, len(op.inputs)
    kept = sorted(range(len(op.iterator_types)) if loops is None else loops)
    body = Block(arg_types=[old.args[n].type for n in (*inputs, *outputs)])
    values: dict[SSAValue, SSAValue] = {
        old.args[n]: new for n, new in zip((*inputs, *outputs), body.args, strict=True)
    }
    body.add_ops(each.clone(values) for each in ops)
    for index in [each for each in body.walk() if isinstance(each, linalg.IndexOp)]:
        index.properties |= linalg.IndexOp(kept.index(index.dim.value.data)).properties
    assert old.last_op is not None
    yielded = [old.last_op.operands[n - first] for n in outputs]
    body.add_op(linalg.YieldOp(*(values.get(value, value) for value in yielded)))
    dimensions = [
        AffineDimExpr(kept.index(n) if n in kept else 0) for n in range(len(op.iterator_types))
    ]
    maps = [
        AffineMapAttr(
            op.indexing_maps.data[n].data.replace_dims_and_symbols(dimensions, (), len(kept), 0)
        )
        for n in (*inputs, *outputs)
    ]
    new = linalg.GenericOp(
        [op.operands[n] for n in inputs],
        [op.operands[n] for n in outputs],
        Region(body),
        maps,
        [op.iterator_types.data[n] for n in kept],
        [op.results[n - first].type for n in outputs],
    )
    new.location = op.location
    new.attributes |= op.attributes
    return new
