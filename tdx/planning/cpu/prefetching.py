"""Whether to prefetch a constant that is packed ahead of time.

Such a constant comes from main memory, and the first register tile to read a panel waits for all of
it while those that reuse the panel wait for nothing. With prefetching, each of those tiles fetches
its share of a later panel, so the memory is busy all the time.
"""

from dataclasses import replace
from math import ceil, prod

from tdx.interfaces.schedule import Pack, Schedule
from tdx.planning.cpu.traffic import TrafficModel, loop_bodies
from tdx.planning.estimate import Estimate

_LEAST_FETCH_SHARE = 0.02
"""Fetching a constant must take this share of the compute time to repay an instruction a step."""


def with_prefetching(schedule: Schedule, model: TrafficModel, estimate: Estimate) -> Schedule:
    """`schedule`, with the first pack that is worth it prefetched."""
    chosen = next((p for p in schedule.packs if _is_worth_it(p, schedule, model, estimate)), None)
    packs = (replace(pack, prefetch=True) if pack is chosen else pack for pack in schedule.packs)
    return replace(schedule, packs=tuple(packs)) if chosen else schedule


def _is_worth_it(pack: Pack, schedule: Schedule, model: TrafficModel, estimate: Estimate) -> bool:
    problem, block = model.problem, schedule.block.sizes
    if not pack.ahead or not problem.sequential_loops or None in problem.extents:
        return False
    tile = loop_bodies(problem, model.extents, schedule)[0][len(schedule.tiles)].sizes
    reusing = set(problem.parallel_loops) - problem.operands[pack.operand].loops
    sweeps = prod(ceil(tile[loop] / block[loop]) for loop in reusing)
    step_bytes, whole_bytes = (
        model.footprint(pack.operand, sizes, packed=True).total_bytes
        for sizes in (block, model.extents)
    )
    fetch_cycles = whole_bytes / model.machine.caches[-1].refill_bytes_per_cycle
    # One prefetch a step cannot keep up with more than a line. The hardware follows such a stream.
    keeps_up = step_bytes <= sweeps * model.line_bytes
    return keeps_up and fetch_cycles >= _LEAST_FETCH_SHARE * estimate.compute_cycles
