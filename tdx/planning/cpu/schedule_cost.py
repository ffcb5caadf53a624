"""The time that a whole schedule takes: its kernel, its refills and its packing copies."""

from math import ceil, log2, prod

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule
from tdx.planning.cpu.kernel_cost import Cost, Sizes
from tdx.planning.cpu.machine import Datapath
from tdx.planning.cpu.traffic import TrafficModel
from tdx.planning.estimate import Estimate
from tdx.planning.planner import Freedom

_COPY_CYCLES = 2.5
"""To copy one vector."""
_ALLOCATION_CYCLES = 300
_TURNED_EPILOGUE_CYCLES = 20
_SPARED_STALL = 0.8
"""Of the first pass's wait for its accumulators, if a fill starts them: they are only stored."""


def estimate(model: TrafficModel, schedule: Schedule, kernel: Cost, freedom: Freedom) -> Estimate:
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
        once = copy_cycles(problem, extents, model.machine.datapath, pack.operand, pack.layout)
        packing += copies * once
    if schedule.dot is not None and schedule.dot.biased is not None:
        # One more pass over the other input and over the output takes the bias out again.
        summed, output = problem.operands[1 - schedule.dot.biased], problem.operands[2]
        sizes = [prod(extents[loop] for loop in operand.loops) for operand in (summed, output)]
        packing += _ALLOCATION_CYCLES + 4 * sum(sizes) / model.machine.datapath.lanes
    output, loop = problem.operands[-1], schedule.block.vector_loop
    if freedom.has_epilogue and loop in output.loops and output.steps.get(loop) != 1:
        # The epilogue cannot stay in the registers, and works on a tile with very short rows.
        vectors = prod(extents[n] for n in output.loops) / model.machine.datapath.lanes
        packing += _TURNED_EPILOGUE_CYCLES * vectors
    return Estimate(
        kernel.loop_cycles + passes * kernel.call_cycles,
        traffic.kernel_cycles,
        packing,
        traffic.stall_cycles * (1 - freedom.has_fill * _SPARED_STALL / passes),
        (*(cache.name for cache in model.machine.caches[1:]), "main memory"),
    )


def copy_cycles(
    problem: Problem, extents: Sizes, datapath: Datapath, number: int, layout: tuple[int, ...]
) -> float:
    """The instructions' time to pack all of an operand once."""
    operand = problem.operands[number]
    vectors = prod(extents[loop] for loop in operand.loops) / datapath.lanes
    if layout and operand.steps.get(layout[-1]) == 1:
        each = _COPY_CYCLES
    elif 1 in operand.steps.values():
        each = 2 + log2(datapath.lanes) / datapath.throughput_per_cycle * 1.5
    else:
        each = datapath.lanes
    return _ALLOCATION_CYCLES + vectors * (each + bool(operand.widened_bytes))
