"""The time that a whole schedule takes."""

from dataclasses import dataclass
from math import ceil, log2, prod

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule
from tdx.planning.kernel_cost import Cost, Sizes
from tdx.planning.machine import Core
from tdx.planning.traffic import TrafficModel

_EXPOSED_SHARE = 0.4
"""Of the lesser of compute and memory time, the part that does not hide behind the greater."""
_COPY_CYCLES = 2.5
"""To copy one vector."""
_ALLOCATION_CYCLES = 300


@dataclass(frozen=True)
class Estimate:
    compute_cycles: float
    refill_cycles: tuple[float, ...]
    """For each cache."""
    packing_cycles: float
    stall_cycles: float

    @property
    def memory_cycles(self) -> float:
        slowest = max(self.refill_cycles)
        return slowest + _EXPOSED_SHARE * (sum(self.refill_cycles) - slowest)

    @property
    def cycles(self) -> float:
        lesser, greater = sorted((self.compute_cycles, self.memory_cycles))
        return greater + _EXPOSED_SHARE * lesser + self.packing_cycles + self.stall_cycles


def estimate(model: TrafficModel, schedule: Schedule, kernel: Cost) -> Estimate:
    problem, extents = model.problem, model.extents
    traffic = model.traffic(schedule)
    passes = prod(
        ceil(extents[t.loop] / t.size) for t in schedule.tiles if not problem.parallel[t.loop]
    )
    packing = traffic.packing_cycles
    for pack in (pack for pack in schedule.packs if not pack.ahead):
        moving = problem.operands[pack.operand].loops
        outside = (tile for tile in schedule.tiles[: pack.depth] if tile.loop not in moving)
        copies = prod(ceil(extents[tile.loop] / tile.size) for tile in outside)
        once = copy_cycles(problem, extents, model.machine.core, pack.operand, pack.layout)
        packing += copies * once
    if schedule.dot is not None and schedule.dot.biased is not None:
        # One more pass over the other input and over the output takes the bias out again.
        summed, output = problem.operands[1 - schedule.dot.biased], problem.operands[2]
        sizes = [prod(extents[loop] for loop in operand.loops) for operand in (summed, output)]
        packing += _ALLOCATION_CYCLES + 4 * sum(sizes) / model.machine.core.lanes
    return Estimate(
        kernel.loop_cycles + passes * kernel.call_cycles,
        traffic.kernel_cycles,
        packing,
        traffic.stall_cycles,
    )


def copy_cycles(
    problem: Problem, extents: Sizes, core: Core, number: int, layout: tuple[int, ...]
) -> float:
    """The instructions' time to pack all of an operand once."""
    operand = problem.operands[number]
    vectors = prod(extents[loop] for loop in operand.loops) / core.lanes
    if layout and operand.steps.get(layout[-1]) == 1:
        each = _COPY_CYCLES
    elif 1 in operand.steps.values():
        each = 2 + log2(core.lanes) / core.throughput_per_cycle * 1.5
    else:
        each = core.lanes
    return _ALLOCATION_CYCLES + vectors * (each + bool(operand.widened_bytes))
