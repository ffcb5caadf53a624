"""The cycles spent moving data between memory levels under a schedule.

Data is reused across the iterations of a loop if one iteration's data fits in the level. The
traffic of an operand is thus its footprint at the outermost such loop, times the iterations
outside that. A short run of lines costs more than its size, as prefetching starts anew on each.
"""

from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil, prod
from operator import mul
from typing import NamedTuple

from tdx.interfaces.problem import Operand, Problem
from tdx.interfaces.schedule import Block, Schedule
from tdx.planning.cpu.kernel_cost import Sizes, with_size
from tdx.planning.cpu.machine import CacheShare, Machine
from tdx.planning.defaults import DEFAULTS
from tdx.planning.footprint import Footprint, footprint

_SAFE_LOAD, _HOPELESS_LOAD = 0.6, 1.4
"""Between these shares of a cache's capacity, its hit rate falls from all to nothing."""
_EXPOSED_LATENCY = 0.06
"""The share of a level's latency that each new run of lines waits for."""
_WASTED_LATENCY = 0.05
"""The same for each run that a cache keeps. Lines prefetched past its end are evicted unused."""
_FIRST_TOUCH_CYCLES_PER_BYTE = 0.1
"""For a new packing buffer, whose pages the allocator may or may not have mapped."""
_WRITE_BACK_SHARE = 0.5
"""What writing a line back costs, as a share of fetching it."""
_HARMLESS_CROWDING, _CROWDING_COST = 0.15, 0.5
"""A block may claim the first share of the nearest cache for free. Each further cache's worth that
it claims slows its refills by the second."""


class Traffic(NamedTuple):
    kernel_cycles: tuple[float, ...]
    """To refill each level while the kernel computes."""
    stall_cycles: float
    """Spent waiting for accumulators, which the kernel cannot start without."""
    packing_cycles: float
    """To move data for the packing copies, when nothing else goes on."""


class LoopBody(NamedTuple):
    """The inside of one loop: how much of each loop it covers, and how often it repeats."""

    sizes: Sizes
    trips: float


class WorkingSets(NamedTuple):
    bodies: list[LoopBody]
    kernel: int
    """The body that is one register tile."""
    seen: dict[int, list[Footprint]]
    """In each body, what the kernel touches of each operand."""
    sources: dict[int, list[Footprint]]
    """What the copies read of each packed operand, down to the body that has the copy."""
    total_bytes: list[float]


def loop_bodies(problem: Problem, extents: Sizes, schedule: Schedule) -> tuple[list[LoopBody], int]:
    """The whole op, then the inside of each loop, and the position of the register tile there."""
    block = schedule.block.sizes
    steps = [(tile.loop, tile.size) for tile in schedule.tiles]
    steps += [(loop, block[loop]) for loop in schedule.order if loop in problem.parallel_loops]
    kernel = len(steps)
    steps += [(loop, block[loop]) for loop in schedule.order if not problem.parallel[loop]]
    result = [LoopBody(extents, 1)]
    for loop, size in steps:
        sizes = result[-1].sizes
        inner = min(size, sizes[loop])
        result.append(LoopBody(with_size(sizes, loop, inner), sizes[loop] / inner))
    return result, kernel


@dataclass
class TrafficModel:
    problem: Problem
    extents: Sizes
    machine: Machine
    _footprints: dict[tuple[int, Sizes], Footprint] = field(
        default_factory=dict[tuple[int, Sizes], Footprint]
    )

    def __post_init__(self) -> None:
        operands = enumerate(self.problem.operands)
        self.used = [n for n, o in operands if o.loops and (o.read or o.written)]
        self.line_bytes = self.machine.caches[0].line_bytes

    def footprint(self, number: int, sizes: Sizes, packed: bool = False) -> Footprint:
        operand = self.problem.operands[number]
        if packed:
            element = operand.widened_bytes or operand.element_bytes
            return Footprint(1, element * prod(sizes[loop] for loop in operand.loops), 0)
        key = number, sizes
        if key not in self._footprints:
            self._footprints[key] = footprint(operand, sizes, self.line_bytes)
        return self._footprints[key]

    def working_sets(self, schedule: Schedule) -> WorkingSets:
        nest, kernel = loop_bodies(self.problem, self.extents, schedule)
        seen: dict[int, list[Footprint]] = {}
        sources: dict[int, list[Footprint]] = {}
        depths = {pack.operand: pack.depth for pack in schedule.packs if not pack.ahead}
        ahead = {pack.operand for pack in schedule.packs if pack.ahead}
        for n in self.used:
            if (depth := depths.get(n)) is None:
                seen[n] = [self.footprint(n, body.sizes, packed=n in ahead) for body in nest]
                continue
            # A packing buffer is one piece of memory however often it is refilled.
            inside = [self.footprint(n, body.sizes, packed=True) for body in nest[depth:]]
            seen[n] = [inside[0]] * depth + inside
            sources[n] = [self.footprint(n, body.sizes) for body in nest[: depth + 1]]
        totals = [0.0] * len(nest)
        for prints in (*seen.values(), *(prints[:-1] for prints in sources.values())):
            for at, part in enumerate(prints):
                totals[at] += part.runs * part.run_bytes
        return WorkingSets(nest, kernel, seen, sources, totals)

    def traffic(self, schedule: Schedule) -> Traffic:
        sets = self.working_sets(schedule)
        repeats: list[float] = list(accumulate((body.trips for body in sets.bodies), mul))
        caches, operands = self.machine.caches, self.problem.operands
        overlapped = [0.0] * len(caches)
        accumulators = packing = 0.0
        for n, prints in sets.seen.items():
            held = self.problem.accumulates(operands[n])
            prints = prints[: sets.kernel + 1] if held else prints
            refills, waiting = self._refill_cycles(operands[n], prints, sets, repeats)
            slowdown = self._slowdown(operands[n], prints[-1], schedule.block)
            overlapped = [
                old + new * slowdown for old, new in zip(overlapped, refills, strict=True)
            ]
            accumulators += waiting if held else 0
        for n, prints in sets.sources.items():
            depth = len(prints) - 1
            packing += sum(self._refill_cycles(operands[n], prints, sets, repeats)[0])
            packing += _FIRST_TOUCH_CYCLES_PER_BYTE * sets.seen[n][0].total_bytes
            written = repeats[depth] * sets.seen[n][0].total_bytes
            for cache in caches:
                spilled = 1 - _hit_rate(sets.total_bytes[depth] / cache.capacity_bytes)
                packing += spilled * written / cache.refill_bytes_per_cycle
        return Traffic(tuple(overlapped), accumulators, packing)

    def _slowdown(self, operand: Operand, touched: Footprint, block: Block) -> float:
        """Prefetching falters when rows are many, or evict one another from a few crowded sets."""
        nearest, loop = self.machine.caches[0], block.vector_loop
        crowding = (
            touched.claim_bytes(nearest.way_bytes) / nearest.capacity_bytes
            if touched.runs > 1
            else 0
        )
        crowding = max(crowding, touched.runs / (3 * DEFAULTS.prefetch_streams))
        if (
            loop is not None
            and loop in operand.loops
            and loop not in operand.steps
            and not operand.written
        ):
            # The rows of one vector are used up before those of the next are read.
            crowding /= ceil(block.sizes[loop] / block.lanes)
        return 1 + _CROWDING_COST * max(0, crowding - _HARMLESS_CROWDING)

    def _refill_cycles(
        self, operand: Operand, prints: list[Footprint], sets: WorkingSets, repeats: list[float]
    ) -> tuple[list[float], float]:
        """Each cache's cycles to fetch an operand, and the latency of starting all its runs."""
        # The prefetcher follows a run into the next register tile only if it can track all runs.
        at = min(sets.kernel, len(prints) - 1)
        while at and max(prints[at].runs, prints[at - 1].runs) <= DEFAULTS.prefetch_streams:
            at -= 1
        cycles: list[float] = []
        waiting = 0.0
        for cache in self.machine.caches:
            transfer = (1 + _WRITE_BACK_SHARE * operand.written) / cache.refill_bytes_per_cycle
            moved, kept = _missed_bytes(prints, sets.total_bytes, repeats, cache, operand.constant)
            waits = _EXPOSED_LATENCY / prints[at].run_bytes + _WASTED_LATENCY / kept.run_bytes
            cycles.append(moved * (transfer + waits * cache.refill_latency_cycles))
            waiting += moved * cache.refill_latency_cycles / prints[at].run_bytes
        return cycles, waiting


def _hit_rate(load: float) -> float:
    return min(1, max(0, (_HOPELESS_LOAD - load) / (_HOPELESS_LOAD - _SAFE_LOAD)))


def _missed_bytes(
    prints: list[Footprint],
    totals: list[float],
    repeats: list[float],
    cache: CacheShare,
    cold: bool,
) -> tuple[float, Footprint]:
    """The bytes that `cache` fetches of an operand, and the largest footprint that it keeps.

    If the whole op fits, the operand is taken to be in the cache already, unless it is `cold`.
    """
    moved, missing, kept = 0.0, 1.0, prints[-1]
    for at, part in enumerate(prints):
        if totals[at] >= _HOPELESS_LOAD * cache.capacity_bytes:
            continue
        claim = totals[at] - part.total_bytes + part.claim_bytes(cache.way_bytes)
        hits = missing * _hit_rate(claim / cache.capacity_bytes)
        if at:
            moved += hits * repeats[at - 1] * prints[at - 1].total_bytes
        elif cold:
            moved += hits * part.total_bytes
        if missing > 0.5 >= missing - hits:
            kept = part
        missing -= hits
        if missing <= 0:
            break
    return moved + missing * repeats[len(prints) - 1] * prints[-1].total_bytes, kept
