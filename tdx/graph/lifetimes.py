"""Which tensors share a buffer, how long each is needed, and when an op may overwrite one.

There is one rule. An op may write into a buffer if the buffer is writable, and no tensor that
lives in it is read by that op or by anything that can run after it. Otherwise the op gets a new
buffer, with a copy of the old contents if it needs them.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import scf, tensor
from xdsl.dialects.memref import AllocOp
from xdsl.ir import Block, Operation, Region, SSAValue

from tdx.dialects.dlti_target import ScopeOp
from tdx.graph.arrays import Window
from tdx.graph.operands import is_tensor, operands_read

Cut = tuple[SSAValue, Window]
"""A part of a tensor."""


@dataclass(eq=False)
class Memory:
    """Memory that tensors live in."""

    writable: bool
    allocation: AllocOp | None = None
    """For as long as tdx owns the buffer, and is to free it."""
    tensors: list[SSAValue] = field(default_factory=list[SSAValue])
    written: bool = False


@dataclass(frozen=True)
class Place:
    """Where one tensor lives."""

    buffer: Memory
    memref: SSAValue
    cuts: tuple[Cut, ...] = ()
    """The slices that lead from the whole buffer to `memref`."""


class _Site(NamedTuple):
    """Where an op stood. Ops are numbered in the order in which they are printed."""

    position: int
    regions: tuple[tuple[Operation, Region], ...]
    """Those that enclose it, outermost first."""


class _Read(NamedTuple):
    op: Operation
    operand: int
    skips: Cut | None
    """The part that is not read, as the op replaces it."""


class Lifetimes:
    """The reads of every tensor in a block, as they were before any op was rewritten."""

    def __init__(self, block: Block) -> None:
        self._sites: dict[Operation, _Site] = {}
        self._depths: dict[SSAValue, int] = {}
        self._reads: dict[SSAValue, list[_Read]] = {}
        self._record(block, ())

    def _record(self, block: Block, regions: tuple[tuple[Operation, Region], ...]) -> None:
        self._depths |= dict.fromkeys(block.args, len(regions))
        for op in block.ops:
            self._sites[op] = _Site(len(self._sites), regions)
            self._depths |= dict.fromkeys(op.results, len(regions))
            for number in operands_read(op) if any(map(is_tensor, op.operands)) else ():
                replaces = isinstance(op, tensor.InsertSliceOp) and number == 1
                skips = (op.operands[1], Window.of(op)) if replaces else None  # pyright: ignore[reportArgumentType]
                self._reads.setdefault(op.operands[number], []).append(_Read(op, number, skips))
            for region in op.regions:
                for inner in region.blocks:
                    self._record(inner, (*regions, (op, region)))

    def reads(self, op: Operation, operand: int, value: SSAValue) -> bool:
        return any(read[:2] == (op, operand) for read in reversed(self._reads.get(value, ())))

    def may_write(self, op: Operation, place: Place, own: Collection[int]) -> bool:
        """The rule. `own` are the operands that `op` reads before it writes the same element."""
        return place.buffer.writable and not self.is_needed(op, place.buffer, own, place.cuts)

    def is_needed(
        self,
        op: Operation,
        buffer: Memory,
        own: Collection[int] | None = None,
        cuts: Collection[Cut] = (),
    ) -> bool:
        """Whether `op`, or something that can run after it, reads the part `cuts` of `buffer`.

        Reads of the operands `own` do not count. With `None`, no read by or within `op` does.
        """
        site = self._sites[op]
        for value in reversed(buffer.tensors):
            # A loop that the tensor comes into from outside reads it again in its next iteration.
            entered = site.regions[self._depths.get(value, 0) :]
            loop = next((o for o, _ in entered if not isinstance(o, scf.IfOp | ScopeOp)), None)
            for read in reversed(self._reads.get(value, ())):
                there = self._sites[read.op]
                around = [outer for outer, _ in there.regions]
                if loop in around:
                    return True
                if read.op is op or op in around:
                    if own is not None and (read.op is not op or read.operand not in own):
                        return True
                elif there.position > site.position and read.skips not in cuts:
                    pairs = zip(site.regions, there.regions, strict=False)
                    if not any(a is b and x is not y for (a, x), (b, y) in pairs):
                        return True
        return False

    def forget_dead(self, op: Operation, buffer: Memory) -> None:
        """Drop the tensors last read by `op` or earlier, so that long chains stay cheap."""
        site = self._sites[op]
        if not site.regions and not op.regions[1:]:
            buffer.tensors = [
                value
                for value in buffer.tensors
                if value in self._reads
                and self._sites[self._reads[value][-1].op].position >= site.position
            ]
