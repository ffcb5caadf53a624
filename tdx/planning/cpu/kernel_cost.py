"""The cycles and registers that a register block takes when its data is in the nearest cache."""

from dataclasses import dataclass, field
from itertools import product
from math import ceil, log, log2, prod
from typing import NamedTuple

from tdx.interfaces.problem import Operand, Problem
from tdx.loops.lane_access import (
    LaneAccess,
    lane_access,
    leftover_size,
    power_of_two_parts,
    streamed_operand,
    transposing_loop,
    value_count,
)
from tdx.planning.cpu.machine import Datapath

Sizes = tuple[int, ...]

_MODEST_EXTENT = 128
_LOOP_INSTRUCTIONS = 2
_CALL_CYCLES = 4
"""To enter and leave the sequential loops, beyond moving the accumulators."""
_MISPREDICTION_CYCLES = 16
_INTERFERENCE_CYCLES = 0.08
"""What a load, store or shuffle adds to a step even if its own execution port is not the limit."""
_CODE_SIZE_SHARE = 3e-4
"""Each unrolled instruction counts as this share of the time, so that ties go to less code."""


def with_size(sizes: Sizes, loop: int, size: int) -> Sizes:
    return (*sizes[:loop], size, *sizes[loop + 1 :])


class Cost(NamedTuple):
    loop_cycles: float
    """Of all iterations."""
    call_cycles: float
    """Of loading and storing every accumulator once."""


class _Moves(NamedTuple):
    accesses: float
    shuffles: float


@dataclass
class KernelModel:
    """Costs of the blocks that run `vector_loop` along vectors."""

    problem: Problem
    extents: Sizes
    datapath: Datapath
    vector_loop: int | None
    line_bytes: int
    _steps: dict[Sizes, tuple[float, float, float]] = field(
        default_factory=dict[Sizes, tuple[float, float, float]]
    )

    def __post_init__(self) -> None:
        problem = self.problem
        self.lanes = 1 if self.vector_loop is None else self.datapath.lanes
        used = [operand for operand in problem.operands if operand.read or operand.written]
        self._held = [operand for operand in used if problem.accumulates(operand)]
        self._moving = [o for o in used if o.loops and not problem.accumulates(o)]
        self._horizontal = self.vector_loop in problem.sequential_loops

    def registers(self, sizes: Sizes) -> int:
        loop, counts = self.vector_loop, self._counts(sizes)
        partials = counts[loop] if self._horizontal and loop is not None else 1
        total = self.problem.temporaries + partials * sum(
            value_count(o, loop, counts) for o in self._held
        )
        streamed = self.problem.operands[streamed_operand(self.problem, loop, self.lanes, sizes)]
        # A product that is not fused with its sum needs a register in between.
        total += 0 if self.datapath.fma else 2
        points = prod(counts)
        for operand in self._moving:
            values = value_count(operand, loop, counts)
            if (
                loop in operand.loops
                and (along := transposing_loop(operand, loop, sizes)) is not None
            ):
                total += 4 + (min(sizes[along], self.lanes) if operand is streamed else values)
            else:
                total += 1 if operand is streamed or values == points else values
        return total

    def cost(self, sizes: Sizes) -> Cost:
        """Of the whole problem, partial blocks included."""
        pieces = [self._pieces(loop, size) for loop, size in enumerate(sizes)]
        loop_cycles = call_cycles = code = 0.0
        sequential = self.problem.sequential_loops
        for piece in product(*pieces):
            shape, repeats = tuple(size for size, _ in piece), [count for _, count in piece]
            step, call, instructions = self._step(shape)
            loop_cycles += step * prod(repeats)
            code += instructions
            if all(shape[loop] == sizes[loop] for loop in sequential):
                call_cycles += call * prod(repeats[loop] for loop in self.problem.parallel_loops)
        return Cost(loop_cycles * (1 + _CODE_SIZE_SHARE * code**0.8), call_cycles)

    def _pieces(self, loop: int, size: int) -> list[tuple[int, float]]:
        """The sizes of the blocks along one loop, and how many of each there are."""
        whole, rest = divmod(self.extents[loop], size)
        is_window = not self.problem.parallel[loop] and loop != self.vector_loop
        if self.problem.extents[loop] is not None or is_window:
            return [(size, whole), (rest, 1)] if rest else [(size, whole)]
        # A run-time size leaves half a block on average, to be done in smaller blocks.
        # The real extent may be far below the guess, so the leftover's share is taken as if the
        # extent were a modest one.
        unit = leftover_size(size, self.lanes if loop == self.vector_loop else 1)
        share = min(1, size / 2 / min(self.extents[loop], _MODEST_EXTENT)) if size > unit else 0
        blocks = [(size, (1 - share) * self.extents[loop] / size)]
        return [*blocks, (unit, share * self.extents[loop] / unit)] if share else blocks

    def _counts(self, sizes: Sizes) -> Sizes:
        loop = self.vector_loop
        if loop is None:
            return sizes
        return with_size(sizes, loop, ceil(sizes[loop] / self.lanes))

    def _step(self, sizes: Sizes) -> tuple[float, float, float]:
        """The cycles of one block's step and of its call, and the instructions in a step."""
        if sizes in self._steps:
            return self._steps[sizes]
        problem, datapath, counts = self.problem, self.datapath, self._counts(sizes)
        arithmetic = sum(w.instructions * prod(counts[n] for n in w.loops) for w in problem.work)
        loads = stores = shuffles = 0.0
        for operand in self._moving:
            accesses, moves = self._moves(operand, sizes, counts)
            loads += accesses * operand.read
            stores += accesses * operand.written
            shuffles += moves * (operand.read + operand.written)
        chained = prod(sizes[n] for n in problem.sequential_loops if n != self.vector_loop)
        searches = problem.searches_along(self.vector_loop)
        others = loads + stores + shuffles + _LOOP_INSTRUCTIONS
        step = _INTERFERENCE_CYCLES * others + max(
            (arithmetic + shuffles) / datapath.throughput_per_cycle,
            (loads + stores) / datapath.loads_per_cycle,
            stores,
            (arithmetic + others) / (datapath.throughput_per_cycle + datapath.loads_per_cycle + 1),
            datapath.latency_cycles * problem.chain * chained if self._held and not searches else 0,
        )
        call = _CALL_CYCLES if self._held else 0.0
        for operand in self._held:
            accesses, moves = self._moves(operand, sizes, counts)
            if self._horizontal and self.vector_loop is not None:
                moves = accesses * (1.5 * log2(self.lanes) + counts[self.vector_loop] / 2)
                call += datapath.latency_cycles * log2(self.lanes) / 2
            call += accesses * (1 + 1 / datapath.loads_per_cycle)
            call += 2 * moves / datapath.throughput_per_cycle
        if searches:
            call += self._rescan_cycles(sizes)
        self._steps[sizes] = step, call, arithmetic + others
        return self._steps[sizes]

    def _rescan_cycles(self, sizes: Sizes) -> float:
        """What a search spends in scalar code. In random data, block `n` wins with chance 1/n."""
        problem, loop = self.problem, self.problem.sequential_loops[-1]
        blocks = prod(self.extents[n] for n in problem.sequential_loops) / sizes[loop]
        rows = prod(sizes) / sizes[loop]
        rescans = min(blocks, rows * (1 + log(max(1, blocks / rows))))
        iteration = max(
            self.datapath.latency_cycles * problem.chain,
            rows * sum(w.instructions for w in problem.work) / self.datapath.throughput_per_cycle,
        )
        return rescans * (_MISPREDICTION_CYCLES + sizes[loop] * iteration)

    def _moves(self, operand: Operand, sizes: Sizes, counts: Sizes) -> _Moves:
        """The instructions that bring a block's values of `operand` to or from their lanes."""
        loop = self.vector_loop
        values = value_count(operand, loop, counts)
        kind = lane_access(operand, loop, sizes)
        if kind is LaneAccess.UNIFORM or loop is None:
            return _Moves(values, 0)
        lanes = min(self.lanes, sizes[loop])
        if kind is LaneAccess.CONTIGUOUS:
            ragged = (
                0 if self.datapath.masks else max(0, (sizes[loop] % self.lanes).bit_count() - 1)
            )
            extra = ragged * values / counts[loop]
            return _Moves(values * (1 + self._line_crossings(operand)) + extra, extra)
        if kind is LaneAccess.STRIDED and not operand.written:
            loads = max(2, abs(operand.steps[loop]))
            return _Moves(values * loads * 1.5, values * (loads - 1))
        along = transposing_loop(operand, loop, sizes)
        if along is None:
            return _Moves(values * lanes, values * lanes)
        widths = power_of_two_parts(sizes[along], lanes)
        rows = values / sizes[along] * len(widths) * lanes
        rounds = sum(width * (log2(width) - 1) for width in widths)
        return _Moves(rows, rows + values / sizes[along] * rounds)

    def _line_crossings(self, operand: Operand) -> float:
        """The share of an operand's vectors that straddle two lines, given an aligned base."""
        aligned = len(operand.axes[-1].terms) == 1 and all(
            axis.stride is not None and axis.stride % self.lanes == 0 for axis in operand.axes[:-1]
        )
        return 0 if aligned else min(1, self.lanes * operand.element_bytes / self.line_bytes)
