"""Moving tensors to buffers, so that everything after it sees memrefs only.

    %r = linalg.matmul ins(%a, %b) outs(%c)        %am = bufferization.to_buffer %a read_only
    func.return %r, %c                       ->    ...
                                                   %m = memref.alloc()
                                                   linalg.copy ins(%cm) outs(%m)
                                                   linalg.matmul ins(%am, %bm) outs(%m)
                                                   %r = bufferization.to_tensor %m restrict writable
                                                   func.return %r, %c

Functions keep their tensor signatures, and ops that tdx does not know keep their tensors.
`lifetimes.py` decides what is updated in place, and `places.py` deals with the boundary.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from xdsl.dialects import bufferization, func, memref, scf, tensor, vector
from xdsl.dialects.builtin import (
    BoolAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    UnregisteredOp,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator
from xdsl.utils.hints import isa

from tdx.graph.arrays import (
    ArrayBuilder,
    Window,
    array_of,
    dense_memref,
    is_plain_tensor,
)
from tdx.graph.control_flow import (
    convert_branches,
    convert_loop,
    is_convertible,
    settle,
    yield_copies,
)
from tdx.graph.destination_style import lacks_destination, to_destination_style
from tdx.graph.lifetimes import Memory, Place
from tdx.graph.operands import (
    first_version,
    is_permutation,
    is_tensor,
    outside_uses,
    viewed_as_generic,
)
from tdx.graph.places import Places, as_tensor, release
from tdx.xdsl_gaps.linalg_ops import is_structured

Wanted = Callable[[Operation], bool]
"""Says of a linalg op whether to move it to buffers."""


def bufferize(
    root: Operation, wanted: Wanted, everything: bool = False, frees_all: bool = False
) -> dict[Operation, Operation]:
    """Convert the blocks that hold a `wanted` linalg op on tensors, under or around `root`.

    With `everything`, convert all the others too. Returns the op that replaces each linalg op.

    Buffers of run-time size are left to upstream's deallocation: its canonicalizer drops our mark
    from an allocation whose sizes it finds to be constant, which would then be freed twice.
    A caller that will not canonicalize before it deallocates can ask that tdx `frees_all`.
    """
    replacements: dict[Operation, Operation] = {}
    top = root
    while (is_structured(top) or is_convertible(top)) and (parent := top.parent_op()) is not None:
        top = parent
    pending = [block for region in top.regions for block in region.blocks]
    while pending:
        block = pending.pop()
        ops = list(_reachable(block, wanted))
        on_tensors = (op for op in ops if _has_tensors(op) and _is_known(op, wanted))
        is_worthwhile = any(
            is_structured(op) or (everything and op.name not in _BOUNDARY) for op in on_tensors
        )
        if is_worthwhile or (everything and any(map(lacks_destination, ops))):
            to_destination_style(block)
            _Conversion(block, wanted, replacements).run(frees_all)
            ops = list(_reachable(block, wanted))
        unknown = [op for op in ops if not _is_known(op, wanted)]
        for loop in (op for op in unknown if isinstance(op, scf.WhileOp) and wanted(op)):
            yield_copies(loop)
        pending += [inner for op in unknown for region in op.regions for inner in region.blocks]
    return replacements


def _has_tensors(op: Operation) -> bool:
    return any(map(is_tensor, (*op.operands, *op.results)))


def _reachable(block: Block, wanted: Wanted) -> Iterator[Operation]:
    """The ops that are converted along with `block`: all but those inside an unknown op."""
    for op in block.ops:
        yield op
        if op.regions and _is_known(op, wanted):
            for region in op.regions:
                for inner in region.blocks:
                    yield from _reachable(inner, wanted)


def _is_known(op: Operation, wanted: Wanted) -> bool:
    values = (*op.operands, *op.results)
    if not all(is_plain_tensor(value.type) for value in values if is_tensor(value)):
        return False
    if is_structured(op):
        mixed = _has_tensors(op) and any(isinstance(v.type, MemRefType) for v in values)
        return not mixed and (not _has_tensors(op) or wanted(op))
    if isinstance(op, bufferization.ToTensorOp | bufferization.MaterializeInDestinationOp):
        type = op.operands[-1].type
        return (
            isa(type, MemRefType)
            and isinstance(type.layout, NoneAttr | StridedLayoutAttr)
            and isinstance(type.memory_space, NoneAttr)
        )
    if isinstance(op, bufferization.ToBufferOp):
        # The buffer of a borrowed tensor is what this conversion itself asks for.
        is_borrowing = "read_only" in op.properties
        return not is_borrowing and op.results[0].type == dense_memref(array_of(op.tensor))
    if isinstance(op, vector.TransferReadOp | vector.TransferWriteOp):
        # A vector.mask must hold just this one op.
        parent = op.parent_op()
        return not (isinstance(parent, UnregisteredOp) and parent.op_name.data == "vector.mask")
    return isinstance(op, _TENSOR_OPS) or is_convertible(op)


_BOUNDARY = {
    "bufferization.materialize_in_destination",
    "bufferization.to_buffer",
    "bufferization.to_tensor",
    "tensor.dim",
    "tensor.empty",
}
"""What a conversion leaves behind, and so is no reason for another."""

_RESHAPES: dict[str, type[Operation]] = {
    tensor.CastOp.name: memref.CastOp,
    tensor.CollapseShapeOp.name: memref.CollapseShapeOp,
    tensor.ExpandShapeOp.name: memref.ExpandShapeOp,
}
_TENSOR_OPS = (
    tensor.CastOp,
    tensor.CollapseShapeOp,
    tensor.DimOp,
    tensor.EmptyOp,
    tensor.ExpandShapeOp,
    tensor.ExtractOp,
    tensor.ExtractSliceOp,
    tensor.InsertOp,
    tensor.InsertSliceOp,
)


class _Conversion:
    """Of one block, with the loops and branches in it."""

    def __init__(self, block: Block, wanted: Wanted, replacements: dict[Operation, Operation]):
        self._block, self._wanted, self._replacements = block, wanted, replacements
        self._tied = _tied_operands(block)
        self._places = Places(block, [*_writable_arguments(block), *self._tied.values()])
        self._converted: list[Operation] = []

    def run(self, frees_all: bool) -> None:
        end = _terminator(self._block)
        self._convert_ops(self._block, skip=end)
        if end is not None:
            self._leave(end)
        for op in reversed(self._converted):
            if not isinstance(op, tensor.EmptyOp) or op.tensor.first_use is None:
                Rewriter.erase_op(op, safe_erase=False)
        self._places.finish(frees_all)

    def _convert_body(self, block: Block) -> None:
        self._convert_ops(block, skip=block.last_op)

    def _convert_ops(self, block: Block, skip: Operation | None) -> None:
        for op in list(block.ops):
            if op is skip:
                continue
            if not _is_known(op, self._wanted):
                self._hand_over(op)
            elif not _has_tensors(op):
                for region in op.regions:
                    for inner in region.blocks:
                        self._convert_body(inner)
            else:
                self._convert(op)
                self._converted.append(op)
            if block is self._block:
                self._export(op)

    def _hand_over(self, op: Operation, given: dict[SSAValue, SSAValue] | None = None) -> None:
        """Leave `op` on tensors, for upstream to bufferize."""
        given = given or {}
        for user, number in list(outside_uses(op)):
            value = user.operands[number]
            if is_plain_tensor(value.type):
                if value not in given:
                    given[value] = self._places.give(op, value)
                user.operands[number] = given[value]
        self._places.borrow(op.results)

    def _export(self, op: Operation) -> None:
        """Other blocks of the region get their own copy of a tensor that they use."""
        has_others = self._block.prev_block or self._block.next_block
        if has_others and self._converted[-1:] == [op]:
            for result in filter(is_tensor, op.results):
                uses = [u for u in result.uses if not self._block.is_ancestor(u.operation)]
                if uses:
                    builder = ArrayBuilder.before(op)
                    copy = self._places.copy(builder, self._places.of(result).memref)
                    exported = as_tensor(builder, release(copy))
                    for use in uses:
                        use.operation.operands[use.index] = exported

    def _leave(self, end: Operation) -> None:
        """Results that live in an argument's buffer are tied to it, so that upstream knows."""
        places, builder = self._places, ArrayBuilder.before(end)
        values = dict.fromkeys(v for v in end.operands if is_plain_tensor(v.type))
        homes = {value: places.of(argument) for value, argument in self._tied.items()}
        moves = [(places.of(value), home) for value, home in homes.items()]
        for place, home in moves:
            home.buffer.written |= place.memref is not home.memref
        given: dict[SSAValue, SSAValue] = {}
        tied: dict[SSAValue, SSAValue] = {}
        for value in sorted(values, key=lambda value: value not in homes):
            if not places.is_placed(value):
                continue
            argument = places.written_argument(homes.get(value) or places.of(value))
            if argument is not None and argument not in tied.values():
                tied[value] = argument
            elif value in homes:
                given[value] = self._tied[value]
        for value in values:
            if value not in tied and value not in given:
                given[value] = places.give(end, value)
        settle(places, builder, moves)
        for value, argument in tied.items():
            source = as_tensor(builder, places.of(argument).memref)
            tie = bufferization.MaterializeInDestinationOp.create(
                operands=[source, argument], result_types=[argument.type]
            )
            given[value] = builder.result(tie)
        self._hand_over(end, given)

    def _convert(self, op: Operation) -> None:
        places, builder = self._places, ArrayBuilder.before(op)
        match op:
            case tensor.EmptyOp():
                pass  # It gets a buffer when one is first asked for.
            case tensor.DimOp():
                op.result.replace_all_uses_with(builder.dim(places.shaped(op.source), op.index))
            case tensor.ExtractOp():
                load = memref.LoadOp.get(places.of(op.tensor).memref, op.indices)
                op.result.replace_all_uses_with(builder.result(load))
            case tensor.InsertOp():
                place = places.put(op.result, places.destination(op, 1, {1}))
                builder.insert(memref.StoreOp.get(op.scalar, place.memref, op.indices))
            case vector.TransferReadOp():
                read = op.clone({op.source: places.of(op.source).memref})
                op.result.replace_all_uses_with(builder.result(read))
            case vector.TransferWriteOp():
                # Upstream takes some of these to overwrite the whole tensor, and loses the rest.
                place = places.put(op.results[0], places.destination(op, 1, {1}))
                operands = [op.vector, place.memref, *op.operands[2:]]
                builder.insert(op.create(operands=operands, properties=op.properties))
            case tensor.ExtractSliceOp():
                whole, window = places.of(op.source), Window.of(op)
                view = builder.subview(whole.memref, window, array_of(op.result))
                places.put(op.result, Place(whole.buffer, view, (*whole.cuts, (op.source, window))))
            case tensor.InsertSliceOp():
                self._insert_slice(op)
            case tensor.CastOp() | tensor.CollapseShapeOp() | tensor.ExpandShapeOp():
                self._reshape(op)
            case bufferization.ToTensorOp():
                writable = "writable" in op.properties and "restrict" in op.properties
                places.put(op.results[0], Place(Memory(writable), op.memref))
            case bufferization.ToBufferOp():
                op.results[0].replace_all_uses_with(places.give_buffer(op, op.tensor))
            case bufferization.MaterializeInDestinationOp():
                self._materialize(op)
            case scf.ForOp():
                convert_loop(places, op, self._convert_body)
            case _ if is_structured(op):
                self._structured(op)
            case _:
                convert_branches(places, op, self._convert_body)

    def _insert_slice(self, op: tensor.InsertSliceOp) -> None:
        places, builder, window = self._places, ArrayBuilder.before(op), Window.of(op)
        part, view = places.of(op.source), places.of(op.source).memref.owner
        if part.cuts[-1:] == ((op.dest, window),) and isinstance(view, memref.SubviewOp):
            places.put(op.result, places.of(op.dest))  # The part was updated where it lies.
            return
        whole = places.put(op.result, places.destination(op, 1, {1}))
        builder.copy(part.memref, builder.subview(whole.memref, window, array_of(op.source)))

    def _reshape(self, op: Operation) -> None:
        places, builder = self._places, ArrayBuilder.before(op)
        source, type = places.of(op.operands[0]), dense_memref(array_of(op.results[0]))
        if source.memref.type != dense_memref(array_of(op.operands[0])):
            source = places.copy(builder, source.memref)
        view = _RESHAPES[op.name].create(
            operands=[source.memref, *op.operands[1:]],
            result_types=[type],
            properties=op.properties,
        )
        places.put(op.results[0], replace(source, memref=builder.result(view)))

    def _materialize(self, op: bufferization.MaterializeInDestinationOp) -> None:
        """`restrict` promises that the destination has no other name."""
        source, destination = self._places.of(op.source).memref, op.dest
        is_early = isinstance(destination.owner, Block | memref.GetGlobalOp)
        if "restrict" in op.properties and is_early and destination.has_one_use():
            self._places.store(op, op.source, destination)
        elif source is not destination:
            ArrayBuilder.before(op).copy(source, destination)

    def _structured(self, op: Operation) -> None:
        places, first = self._places, len(op.operands) - len(op.results)
        with viewed_as_generic(op) as generic:
            maps = [indexing.data for indexing in generic.indexing_maps]
        memrefs = [places.of(v).memref if is_tensor(v) else v for v in op.operands[:first]]
        taken: list[Memory] = []
        served: set[int] = set()
        for number, result in enumerate(op.results, first):
            # An input that is read element for element can be overwritten as the op goes.
            alike = [n for n in range(first) if maps[n] == maps[number] and is_permutation(maps[n])]
            place = self._output(op, number, {n: memrefs[n] for n in alike}, served, taken)
            served.add(number)
            taken.append(place.buffer)
            memrefs.append(place.memref)
            places.put(result, place)
        self._convert_body(op.regions[0].block)
        new = op.create(
            operands=memrefs,
            properties=op.properties,
            attributes=op.attributes,
            regions=[op.detach_region(0)],
        )
        self._replacements[op] = ArrayBuilder.before(op).insert(new)

    def _output(
        self,
        op: Operation,
        number: int,
        alike: dict[int, SSAValue],
        served: set[int],
        taken: list[Memory],
    ) -> Place:
        """Where a linalg op writes an output. `alike` are the inputs that it may overwrite."""
        places, init = self._places, op.operands[number]

        def own(place: Place) -> set[int]:
            return {number, *served, *(n for n, view in alike.items() if view is place.memref)}

        if isinstance(init.owner, tensor.EmptyOp):
            # The buffer of an input that is no longer needed is already in the cache.
            for place in (places.of(op.operands[n]) for n in alike if is_tensor(op.operands[n])):
                if (
                    place.buffer.allocation is not None
                    and place.buffer not in taken
                    and place.memref.type == dense_memref(array_of(init))
                    and places.lifetimes.may_write(op, place, own(place))
                ):
                    return places.overwrite(op, place)
        operands = own(places.of(init)) if places.is_placed(init) else {number, *served}
        return places.destination(op, number, operands, taken)


def _terminator(block: Block) -> Operation | None:
    op = block.last_op
    return op if op and op.has_trait(IsTerminator, value_if_unregistered=False) else None


def _writable_arguments(block: Block) -> list[SSAValue]:
    """As upstream has it, a function may overwrite the arguments that do not forbid it."""
    function = block.parent_op()
    if not isinstance(function, func.FuncOp) or len(function.body.blocks) > 1:
        return []
    marks = [each.data.get("bufferization.writable") for each in function.arg_attrs or ()]
    return [
        argument
        for argument in block.args
        if isinstance(argument.type, TensorType)
        and (not marks or marks[argument.index] != BoolAttr.from_bool(False))
    ]


def _tied_operands(block: Block) -> dict[SSAValue, SSAValue]:
    """What a loop that tdx does not know yields, each with the block argument that it updates.

    Upstream requires that such a pair share a buffer.
    """
    end = _terminator(block)
    if end is None or end.successors or isinstance(block.parent_op(), func.FuncOp):
        return {}
    updated = {first_version(v): v for v in reversed(end.operands) if is_plain_tensor(v.type)}
    return {value: first for first, value in updated.items() if first.owner is block}
