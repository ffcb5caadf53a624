"""The buffers of one block's tensors, and how tensors cross to and from upstream's bufferizer.

tdx and upstream never share a buffer that either may write. A tensor that comes from an op that
tdx does not know is borrowed, and only read. One that goes to such an op is given away: it is
moved if nothing else needs its buffer, and copied if something does.
"""

from collections.abc import Collection, Sequence

from xdsl.dialects import arith, bufferization, memref, tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.graph.arrays import ArrayBuilder, Size, array_of, dense_memref, is_static
from tdx.graph.deallocation import free_after_last_use
from tdx.graph.lifetimes import Lifetimes, Memory, Place


class Places:
    """Where each tensor of `block` lives. tdx may overwrite the `writable` block arguments."""

    def __init__(self, block: Block, writable: Collection[SSAValue]) -> None:
        self.lifetimes = Lifetimes(block)
        self._block = block
        self._places: dict[SSAValue, Place] = {}
        self._owned: list[Memory] = []
        self._redirected: dict[Operation, SSAValue] = {}
        self._borrowed: dict[SSAValue, Memory] = {}
        for argument in writable:
            self.borrow([argument], writable=True)
        # Nothing is known of the other values from outside, so they may all share memory.
        inside: set[Operation | Block] = {*block.walk(), *block.walk_blocks()} - {block}
        used = dict.fromkeys(value for op in block.walk() for value in op.operands)
        outside = [v for v in used if v.owner not in inside and v not in self._borrowed]
        self.borrow(outside)
        self._outside = {*outside, *writable}

    def borrow(self, values: Sequence[SSAValue], writable: bool = False) -> None:
        """Note tensors that upstream will bufferize, and that may share a buffer."""
        self._borrowed |= dict.fromkeys(values, Memory(writable, tensors=list(values)))

    def of(self, value: SSAValue) -> Place:
        if value not in self._places:
            owner = value.owner
            if value in self._outside or isinstance(owner, Block):
                builder = ArrayBuilder(InsertPoint.at_start(self._block))
            elif isinstance(owner, tensor.EmptyOp):
                builder = ArrayBuilder.before(owner)
                return self.put(value, self.allocate(builder, value, builder.sizes(value)))
            else:
                builder = ArrayBuilder(InsertPoint.after(owner), owner)
            op = bufferization.ToBufferOp.create(
                operands=[value],
                result_types=[dense_memref(array_of(value))],
                properties={"read_only": UnitAttr()},
            )
            self._places[value] = Place(self._borrowed[value], builder.result(op))
        return self._places[value]

    def put(self, value: SSAValue, place: Place) -> Place:
        self._places[value] = place
        place.buffer.tensors.append(value)
        place.memref.name_hint = place.memref.name_hint or value.name_hint
        return place

    def is_placed(self, value: SSAValue) -> bool:
        return value in self._places

    def shaped(self, value: SSAValue) -> SSAValue:
        """A value to take the sizes of `value` from, without making a buffer just for that."""
        return self._places[value].memref if value in self._places else value

    def allocate(self, builder: ArrayBuilder, like: SSAValue, sizes: Sequence[Size]) -> Place:
        view = builder.allocate(array_of(like), sizes)
        assert isinstance(view.owner, memref.AllocOp)
        self._owned.append(buffer := Memory(True, view.owner))
        return Place(buffer, view)

    def copy(self, builder: ArrayBuilder, source: SSAValue) -> Place:
        """A new, dense buffer with the contents of the memref `source`."""
        place = self.allocate(builder, source, builder.sizes(source))
        builder.copy(source, place.memref)
        return place

    def destination(
        self, op: Operation, number: int, own: Collection[int], taken: Collection[Memory] = ()
    ) -> Place:
        """Where `op` writes its new version of operand `number`: in place if the rule allows.

        `own` is as in `Lifetimes.may_write`. `taken` are the buffers of the op's other results.
        """
        value, builder = op.operands[number], ArrayBuilder.before(op)
        is_read = self.lifetimes.reads(op, number, value)
        if is_read or value in self._places or self._may_be_writable(value):
            place = self.of(value)
            if place.buffer not in taken and self.lifetimes.may_write(op, place, own):
                return self.overwrite(op, place)
            if is_read:
                return self.copy(builder, place.memref)
        return self.allocate(builder, value, builder.sizes(self.shaped(value)))

    def _may_be_writable(self, value: SSAValue) -> bool:
        return isinstance(value.owner, tensor.EmptyOp) or self._borrowed[value].writable

    def overwrite(self, op: Operation, place: Place) -> Place:
        place.buffer.written = True
        self.lifetimes.forget_dead(op, place.buffer)
        return place

    def _movable(self, op: Operation, value: SSAValue) -> memref.AllocOp | None:
        """The allocation that `value` fills, if that is tdx's own and is in the block of `op`."""
        place = self.of(value)
        allocation = place.buffer.allocation
        is_whole = place.memref.type == dense_memref(array_of(value))
        return allocation if allocation and allocation.parent is op.parent and is_whole else None

    def store(self, op: Operation, value: SSAValue, destination: SSAValue) -> None:
        """Leave `value` in the memref `destination`, which nothing else uses until after `op`.

        Where it can, the tensor is computed there from the start, in place of an allocation.
        """
        place, allocation = self.of(value), self._movable(op, value)
        if (
            allocation is None
            or destination.type != place.memref.type
            or not is_static(array_of(destination))
            or not is_static(array_of(allocation.memref))
        ):
            ArrayBuilder.before(op).copy(place.memref, destination)
            return
        builder = ArrayBuilder.before(allocation)
        if isinstance(getter := destination.owner, memref.GetGlobalOp):
            getter.detach()
            builder.insert(getter)
        self._redirected[allocation] = builder.reshaped(destination, array_of(allocation.memref))
        place.buffer.allocation, place.buffer.writable = None, False

    def give_buffer(self, op: Operation, value: SSAValue) -> SSAValue:
        """A memref with the contents of `value`, which upstream's deallocation is to free."""
        place = self.of(value)
        if self._movable(op, value) is None or self.lifetimes.is_needed(op, place.buffer):
            place = self.copy(ArrayBuilder.before(op), place.memref)
        return release(place)

    def give(self, op: Operation, value: SSAValue) -> SSAValue:
        """A tensor that stands for `value` in `op`, which upstream will bufferize."""
        if isinstance(value.owner, arith.ConstantOp | tensor.EmptyOp):
            return value
        buffer = self._borrowed.get(value)
        if buffer is not None and not buffer.written and not self.lifetimes.is_needed(op, buffer):
            buffer.writable = False
            return value
        return as_tensor(ArrayBuilder.before(op), self.give_buffer(op, value))

    def written_argument(self, place: Place) -> SSAValue | None:
        """The block argument whose whole buffer `place` is, if tdx has written to that."""
        view = place.memref.owner
        if isinstance(view, bufferization.ToBufferOp) and place.buffer.written:
            return view.tensor if self._borrowed.get(view.tensor) is place.buffer else None
        return None

    def finish(self, frees_all: bool) -> None:
        """Declare the writes to arguments, and free each buffer after its last use."""
        for value, buffer in self._borrowed.items():
            if buffer.written and isinstance(view := self._places[value].memref.owner, Operation):
                del view.properties["read_only"]
        for allocation, destination in self._redirected.items():
            Rewriter.replace_op(allocation, [], [destination])
        owned = filter(None, (buffer.allocation for buffer in self._owned))
        free_after_last_use(op for op in owned if frees_all or is_static(array_of(op.memref)))


def release(place: Place) -> SSAValue:
    """Leave an allocation of ours to upstream's deallocation."""
    place.buffer.allocation, place.buffer.writable = None, False
    return place.memref


def as_tensor(builder: ArrayBuilder, buffer: SSAValue) -> SSAValue:
    result = builder.result(bufferization.ToTensorOp(buffer, restrict=True, writable=True))
    result.name_hint = buffer.name_hint
    return result
