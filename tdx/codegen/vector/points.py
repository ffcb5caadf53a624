"""Cutting a register block into vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from xdsl.dialects import vector
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.interfaces.schedule import Block
from tdx.loops.index import Index
from tdx.loops.lane_access import power_of_two_parts
from tdx.xdsl_gaps.vector_arithmetic import vector_of


@dataclass(frozen=True)
class Point:
    """One vector's worth of iterations, at `offsets` from the start of a register block."""

    offsets: tuple[int, ...]
    lanes: int | None
    """The length of its vectors, or `None` in scalar code."""
    active: Index | None = None
    """How many lanes hold iterations, if not all do."""

    def mask(self, emitter: Emitter) -> SSAValue | None:
        active, lanes = self.active, self.lanes
        if active is None or lanes is None:
            return None
        type = vector_of(i1, lanes)
        return emitter.shared(
            ("mask", active, lanes),
            lambda: emitter.result(vector.CreateMaskOp([emitter.value(active)], type)),
        )

    def moved(self, loop: int, by: int) -> "Point":
        offsets = (offset + by if n == loop else offset for n, offset in enumerate(self.offsets))
        return replace(self, offsets=tuple(offsets))


def scalar_points(sizes: Sequence[int]) -> list[Point]:
    return [Point(offsets, None) for offsets in product(*map(range, sizes))]


def vector_points(block: Block, sizes: Sequence[Index], horizontal: bool) -> list[Point]:
    """The vectors that cover `sizes` iterations of each loop. Only one size is ever dynamic."""
    loop = block.vector_loop
    rows = scalar_points([1 if n == loop else size.constant for n, size in enumerate(sizes)])
    if loop is None:
        return rows
    lanes = min(block.lanes, 1 << (block.sizes[loop] - 1).bit_length())
    size = sizes[loop].static
    if size is None:
        return [replace(row, lanes=lanes, active=sizes[loop]) for row in rows]
    whole, rest = divmod(size, lanes)
    lengths: list[tuple[int, Index | None]] = [(lanes, None)] * whole
    # A block that is just one power of two needs no mask, as it fills a narrower register.
    if rest and block.masked and (whole or rest.bit_count() > 1):
        lengths.append((lanes, Index(rest)))
    elif horizontal:
        # These are blended into longer vectors, which LLVM cannot do for every length and type.
        lengths += [(part, None) for part in power_of_two_parts(rest, lanes)]
    elif rest:
        lengths.append((rest, None))
    points: list[Point] = []
    for row in rows:
        start = 0
        for length, active in lengths:
            points.append(replace(row.moved(loop, start), lanes=length, active=active))
            start += length
    return points
