"""The built-in cost model for CPUs: the cheapest of a few dozen schedules, by estimate alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Dot, Schedule
from tdx.planning.blocks import candidate_blocks, vector_loops
from tdx.planning.estimate import Estimate, copy_cycles, estimate
from tdx.planning.kernel_cost import Cost, KernelModel, Sizes
from tdx.planning.lane_access import can_mask
from tdx.planning.machine import Machine
from tdx.planning.tilings import Recipe, Tiler, loop_order, recipes, reused_inputs
from tdx.planning.traffic import TrafficModel
from tdx.planning.variants import likely_extents, panel_layout, usable_dots, with_dot, with_packed

_CLOSE_ENOUGH = 1.08
"""An approach tries its other blocks if its fastest is within this factor of the best so far."""
_BLOCKS_RETILED = 10
_LEAST_REUSE = 3
_PART_SHARE = 0.001


class Candidate(NamedTuple):
    schedule: Schedule
    estimate: Estimate


@dataclass(frozen=True)
class Freedom:
    """Which steps besides register blocking a schedule may take."""

    tiles: bool = True
    packs: bool = True


@dataclass
class Approach:
    """A vector loop and what must be packed for it, with its blocks from the fastest down."""

    model: TrafficModel
    kernel_problem: Problem
    vector_loop: int | None
    packed: frozenset[int]
    dot: Dot | None
    order: tuple[int, ...]
    blocks: list[tuple[Sizes, Cost]]
    least_cycles: float

    def block(self, sizes: Sizes) -> Block:
        core, loop = self.model.machine.core, self.vector_loop
        masked = core.masks and can_mask(self.kernel_problem, loop)
        return Block(sizes, loop, 1 if loop is None else core.lanes, masked)

    def candidate(
        self, sizes: Sizes, cost: Cost, recipe: Recipe, seen: set[Schedule]
    ) -> Iterator[Candidate]:
        schedule = Tiler(self.model, self.block(sizes), self.order).schedule(recipe)
        schedule = replace(schedule, dot=self.dot, alignment_bytes=self._alignment_bytes)
        if schedule not in seen:
            seen.add(schedule)
            yield Candidate(schedule, estimate(self.model, schedule, cost))

    @property
    def _alignment_bytes(self) -> int:
        return 1 << (self.model.line_bytes - 1).bit_length()


@lru_cache(maxsize=4096)
def best_schedule(problem: Problem, machine: Machine, freedom: Freedom) -> Candidate:
    return min(candidates(problem, machine, freedom), key=_merit)


def candidates(problem: Problem, machine: Machine, freedom: Freedom) -> list[Candidate]:
    """Every schedule that the model weighs.

    Each promising approach tries all tilings on its fastest block, and then its other blocks on
    the best tiling: a block that is slower in registers may be kinder to memory.
    """
    found: list[Candidate] = []
    seen: set[Schedule] = set()
    for approach in approaches(problem, machine, freedom):
        leader = min((candidate.estimate for candidate in found), key=_cycles, default=None)
        if leader is not None and not _may_beat(approach.least_cycles, leader):
            break
        ways = [Recipe(None, None, "whole", approach.packed)]
        if freedom.tiles:
            ways = recipes(
                approach.model.problem, len(machine.caches), approach.packed, freedom.packs
            )
        tried = {c: way for way in ways for c in approach.candidate(*approach.blocks[0], way, seen)}
        best = min(tried, key=_merit, default=None)
        found += tried
        if best is not None and (
            leader is None or best.estimate.cycles <= leader.cycles * _CLOSE_ENOUGH
        ):
            hopeful = [b for b in approach.blocks[1:] if _may_beat(sum(b[1]), best.estimate)]
            for block in hopeful[:_BLOCKS_RETILED]:
                found += approach.candidate(*block, tried[best], seen)
    return found


def _merit(candidate: Candidate) -> float:
    """The estimate, with near ties going to the schedule that has fewer parts."""
    parts = len(candidate.schedule.tiles) + 2 * len(candidate.schedule.packs)
    return candidate.estimate.cycles * (1 + _PART_SHARE * parts)


def _cycles(estimate: Estimate) -> float:
    return estimate.cycles


def _may_beat(kernel_cycles: float, rival: Estimate) -> bool:
    """Whether a kernel could win, if it halved all that `rival` spends beside its own."""
    return kernel_cycles < (rival.cycles + rival.compute_cycles) / 2


def approaches(problem: Problem, machine: Machine, freedom: Freedom) -> list[Approach]:
    """The ways to vectorize `problem`, the one with the fastest kernel first."""
    found = list(_approaches(problem, machine, freedom, None))
    for dot in usable_dots(problem, machine.core) if freedom.packs else ():
        found += _approaches(problem, machine, freedom, dot)
    return sorted(found, key=lambda approach: approach.least_cycles)


def _approaches(
    problem: Problem, machine: Machine, freedom: Freedom, dot: Dot | None
) -> Iterator[Approach]:
    guessed, core = likely_extents(problem), machine.core
    extents = tuple(e // dot.group if dot and n == dot.loop else e for n, e in enumerate(guessed))
    problem = with_dot(problem, dot)
    model, order = TrafficModel(problem, extents, machine), loop_order(problem)
    for loop in vector_loops(problem, extents, core):
        if dot is not None:
            choices = [frozenset((0, 1))] if loop in (*problem.parallel_loops, dot.loop) else []
        else:
            choices = (
                _packing_choices(problem, extents, loop) if freedom.packs else [frozenset[int]()]
            )
        for packed in choices:
            layouts = {n: panel_layout(problem, n, loop, order) for n in packed}
            kernel = KernelModel(
                with_packed(problem, layouts), extents, core, loop, model.line_bytes
            )
            blocks = sorted(
                ((s, kernel.cost(s)) for s in candidate_blocks(kernel)), key=lambda b: sum(b[1])
            )
            copies = sum(
                copy_cycles(problem, extents, core, n, layouts[n])
                for n in sorted(packed)
                if not problem.can_pack_ahead(problem.operands[n])
            )
            yield Approach(
                model, kernel.problem, loop, packed, dot, order, blocks, sum(blocks[0][1]) + copies
            )


def _packing_choices(problem: Problem, extents: Sizes, loop: int | None) -> list[frozenset[int]]:
    """Pack the inputs that the kernel would have to rearrange or widen, if that may pay."""
    reuse: dict[int, int] = {}
    for number in reused_inputs(problem):
        operand = problem.operands[number]
        if operand.widened_bytes or (loop in operand.loops and operand.steps.get(loop) != 1):
            reuse[number] = prod(e for n, e in enumerate(extents) if n not in operand.loops)
    awkward = frozenset(number for number, times in reuse.items() if times >= _LEAST_REUSE)
    surely = frozenset(number for number, times in reuse.items() if times > 32)
    # Packing a constant is free. It is tried in place too only where packing would widen it.
    ahead = frozenset(
        number
        for number, operand in enumerate(problem.operands)
        if problem.can_pack_ahead(operand)
        if (len(operand.loops) > 1 and not operand.loops.isdisjoint(problem.sequential_loops))
        or (loop in operand.loops and operand.steps.get(loop) != 1)
    )
    widened = frozenset(number for number in ahead if problem.operands[number].widened_bytes)
    return list(dict.fromkeys((awkward | ahead, surely | ahead, (surely | ahead) - widened)))
