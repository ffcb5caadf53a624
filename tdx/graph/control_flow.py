"""Bufferizing `scf.for`, `scf.if` and scopes.

A tensor that a loop carries has one buffer for all iterations, so the loop carries nothing for it.
The regions of a branch leave a result in one buffer, unless its size is known only inside them.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import bufferization, scf
from xdsl.ir import Block, Operation, SSAValue

from tdx.dialects.dlti_target import ScopeOp
from tdx.graph.arrays import ArrayBuilder, array_of, dense_memref, is_plain_tensor, is_static
from tdx.graph.lifetimes import Memory, Place
from tdx.graph.operands import first_version, is_tensor
from tdx.graph.places import Places
from tdx.xdsl_gaps.linalg_ops import is_structured

ConvertBody = Callable[[Block], None]
"""Converts all ops of a block but its terminator."""


def is_convertible(op: Operation) -> bool:
    """Whether `op` is control flow that is converted along with the block that holds it."""
    if isinstance(op, scf.ForOp):
        # One buffer serves all iterations only if the tensor is sure to keep its size.
        carried = zip(op.body.block.args[1:], _end(op.body.block).operands, strict=True)
        return all(
            is_plain_tensor(old.type) and (is_static(array_of(old)) or first_version(new) is old)
            for old, new in carried
            if is_tensor(old)
        )
    return isinstance(op, scf.IfOp) or (isinstance(op, ScopeOp) and len(op.body.blocks) == 1)


def yield_copies(loop: scf.WhileOp) -> None:
    """Copy each tensor that `loop` takes from elsewhere into its next iteration.

    Upstream, which bufferizes this loop, would let that iteration overwrite the original.
    """
    block = loop.after_region.block
    end, fresh = _end(block), (bufferization.ToTensorOp, bufferization.MaterializeInDestinationOp)
    builder = ArrayBuilder.before(end)
    for number, value in enumerate(end.operands):
        owner = value.owner
        is_new = (
            isinstance(owner, Operation)
            and owner.parent is block
            and (is_structured(owner) or isinstance(owner, fresh))
        )
        if is_plain_tensor(value.type) and not is_new and first_version(value).owner is not block:
            blank = builder.empty(array_of(value), builder.sizes(value))
            end.operands[number] = builder.copy(value, blank).results[0]


def settle(places: Places, builder: ArrayBuilder, moves: Sequence[tuple[Place, Place]]) -> None:
    """Copy each first place to its second, as if all at once: a loop may swap its tensors."""
    moves = [(source, home) for source, home in moves if source.memref is not home.memref]
    overwritten = {home.buffer for _, home in moves}
    sources = [
        places.copy(builder, source.memref) if source.buffer in overwritten else source
        for source, _ in moves
    ]
    for source, (_, home) in zip(sources, moves, strict=True):
        builder.copy(source.memref, home.memref)


def convert_loop(places: Places, op: scf.ForOp, convert_body: ConvertBody) -> None:
    body, first = op.body.block, len(op.operands) - len(op.results)
    end = _end(body)
    outer: dict[int, Place] = {}
    for n in (n for n, result in enumerate(op.results) if is_tensor(result)):
        served = {first + earlier for earlier in (*outer, n)}
        outer[n] = places.destination(op, first + n, served, [p.buffer for p in outer.values()])
    # Inside the loop, the only tensors in a carried buffer are those of the current iteration.
    homes = {n: Place(Memory(writable=True), p.memref) for n, p in outer.items()}
    for n, home in homes.items():
        places.put(body.args[1 + n], home)
        outer[n].buffer.writable = False
    convert_body(body)
    moves = [(places.of(end.operands[n]), home) for n, home in homes.items()]
    settle(places, ArrayBuilder.before(end), moves)
    kept = [n for n in range(len(op.results)) if n not in homes]
    end.operands = [end.operands[n] for n in kept]
    for argument in [body.args[1 + n] for n in homes]:
        body.erase_arg(argument, safe_erase=False)
    operands = [*op.operands[:first], *(op.operands[first + n] for n in kept)]
    new = _rebuilt(op, operands, [op.results[n] for n in kept])
    for n, result in zip(kept, new.results, strict=True):
        op.results[n].replace_all_uses_with(result)
    for n, place in outer.items():
        place.buffer.writable = True
        places.put(op.results[n], place)


def convert_branches(places: Places, op: Operation, convert_body: ConvertBody) -> None:
    blocks = [region.block for region in op.regions]
    for block in blocks:
        convert_body(block)
    ends = [_end(block) for block in blocks]
    homes: dict[int, Place] = {}
    for n in (n for n, result in enumerate(op.results) if is_tensor(result)):
        first, *others = (places.of(end.operands[n]) for end in ends)
        if all(p.memref is first.memref for p in others) and not op.is_ancestor(first.memref.owner):
            homes[n] = first
        elif is_static(array_of(op.results[n])):
            homes[n] = places.allocate(ArrayBuilder.before(op), op.results[n], ())
            for end in ends:
                places.store(end, end.operands[n], homes[n].memref)
    kept = [n for n in range(len(op.results)) if n not in homes]
    for end in ends:
        values = [end.operands[n] for n in kept]
        end.operands = [places.give_buffer(end, v) if is_tensor(v) else v for v in values]
    new = _rebuilt(op, op.operands, [op.results[n] for n in kept])
    for n, result in zip(kept, new.results, strict=True):
        if is_tensor(op.results[n]):
            homes[n] = Place(Memory(writable=True), result)
        else:
            op.results[n].replace_all_uses_with(result)
    for n, place in homes.items():
        places.put(op.results[n], place)


def _end(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def _rebuilt(op: Operation, operands: Sequence[SSAValue], results: Sequence[SSAValue]) -> Operation:
    """A copy of `op`, before it, that takes over its regions and gives buffers for tensors."""
    new = op.create(
        operands=operands,
        result_types=[dense_memref(array_of(r)) if is_tensor(r) else r.type for r in results],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    return ArrayBuilder.before(op).insert(new)
