"""The search for the cheapest of a few dozen schedules on one vector unit, by estimate alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Dot, Schedule
from tdx.loops.lane_access import can_mask
from tdx.loops.nest import Nest
from tdx.loops.problem import problem_of
from tdx.loops.stages import Site
from tdx.loops.transforms.packing import Packing
from tdx.planning.cpu.blocks import candidate_blocks, vector_loops
from tdx.planning.cpu.kernel_cost import Cost, KernelModel, Sizes
from tdx.planning.cpu.machine import Machine
from tdx.planning.cpu.prefetching import with_prefetching
from tdx.planning.cpu.schedule_cost import copy_cycles, estimate
from tdx.planning.cpu.tilings import CacheTiling, Recipe, recipes
from tdx.planning.cpu.traffic import TrafficModel
from tdx.planning.cpu.transform_choices import packing_choices, panel_layout, usable_dots
from tdx.planning.estimate import Estimate
from tdx.planning.expansion import transformed
from tdx.planning.likely_extents import likely_extents
from tdx.planning.loop_order import loop_order
from tdx.planning.planner import Freedom

_CLOSE_ENOUGH = 1.08
"""An approach tries its other blocks if its fastest is within this factor of the best so far."""
_BLOCKS_RETILED = 10
_PART_SHARE = 0.001


class Candidate(NamedTuple):
    schedule: Schedule
    estimate: Estimate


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
    freedom: Freedom

    def block(self, sizes: Sizes) -> Block:
        datapath, loop = self.model.machine.datapath, self.vector_loop
        masked = datapath.masks and can_mask(self.kernel_problem, loop)
        return Block(sizes, loop, 1 if loop is None else datapath.lanes, masked)

    def candidate(
        self, sizes: Sizes, cost: Cost, recipe: Recipe, seen: set[Schedule]
    ) -> Iterator[Candidate]:
        schedule = CacheTiling(self.model, self.block(sizes), self.order, recipe).schedule()
        schedule = replace(schedule, dot=self.dot, alignment_bytes=self._alignment_bytes)
        if schedule not in seen:
            seen.add(schedule)
            expected = estimate(self.model, schedule, cost, self.freedom)
            yield Candidate(with_prefetching(schedule, self.model, expected), expected)

    @property
    def _alignment_bytes(self) -> int:
        return 1 << (self.model.line_bytes - 1).bit_length()


@lru_cache(maxsize=4096)
def remembered(
    problem: Problem, strict_fp: bool, machine: Machine, freedom: Freedom
) -> list[Candidate]:
    """A list for the result of one search. The nest is no part of the key, as it holds IR."""
    return []


@dataclass(frozen=True)
class Search:
    nest: Nest
    problem: Problem
    strict_fp: bool
    machine: Machine
    freedom: Freedom

    def best(self) -> Candidate:
        """The best candidate. Equal problems are searched once."""
        result = remembered(self.problem, self.strict_fp, self.machine, self.freedom)
        if not result:
            result.append(min(self.candidates(), key=_merit))
        return result[0]

    def candidates(self) -> list[Candidate]:
        """Every schedule that the model weighs.

        Each promising approach tries all tilings on its fastest block, and then its other blocks
        on the best tiling, since a block that is slower in registers may cause fewer misses.
        """
        found: list[Candidate] = []
        seen: set[Schedule] = set()
        for approach in self._approaches():
            leader = min((candidate.estimate for candidate in found), key=_cycles, default=None)
            if leader is not None and not _may_beat(approach.least_cycles, leader):
                break
            _, *others = approach.blocks
            tried = {
                candidate: recipe
                for block in self._leading_blocks(approach)
                for recipe in self._recipes(approach)
                for candidate in approach.candidate(*block, recipe, seen)
            }
            best = min(tried, key=_merit, default=None)
            found += tried
            if best is not None and (
                leader is None or best.estimate.cycles <= leader.cycles * _CLOSE_ENOUGH
            ):
                hopeful = [block for block in others if _may_beat(sum(block[1]), best.estimate)]
                for block in hopeful[:_BLOCKS_RETILED]:
                    found += approach.candidate(*block, tried[best], seen)
        return found

    def _leading_blocks(self, approach: Approach) -> list[tuple[Sizes, Cost]]:
        """The fastest block, and for a group the fastest that is at most half as wide.

        A group is best run with its reduction whole, and then a wide block reads too much from L2.
        """
        fastest, loop = approach.blocks[0], approach.vector_loop
        if loop is None or not self.freedom.has_fill:
            return [fastest]
        narrow = (block for block in approach.blocks if 2 * block[0][loop] <= fastest[0][loop])
        return [fastest, *islice(narrow, fastest[0][loop] > 2 * self.machine.datapath.lanes)]

    def _recipes(self, approach: Approach) -> list[Recipe]:
        if not self.freedom.tiles:
            return [Recipe(None, None, "whole", approach.packed)]
        levels = len(self.machine.caches)
        return list(recipes(approach.model.problem, levels, approach.packed, self.freedom.packs))

    def _approaches(self) -> list[Approach]:
        """The ways to vectorize the nest, the one with the fastest kernel first."""
        dots = usable_dots(self.nest, self.problem, self.machine.datapath)
        found = [a for dot in (None, *dots * self.freedom.packs) for a in self._approaches_by(dot)]
        return sorted(found, key=lambda approach: approach.least_cycles)

    def _approaches_by(self, dot: Dot | None) -> Iterator[Approach]:
        nest, problem, datapath = self.nest, self.problem, self.machine.datapath
        extents = likely_extents(problem)
        if dot is not None:
            nest = transformed(nest, dot=dot)
            problem = problem_of(nest, self.strict_fp)
            extents = tuple(e // dot.group if n == dot.loop else e for n, e in enumerate(extents))
        model, order = TrafficModel(problem, extents, self.machine), loop_order(problem)
        for loop in vector_loops(problem, extents, datapath):
            if dot is not None:
                choices = [frozenset((0, 1))] if loop in (*problem.parallel_loops, dot.loop) else []
            elif self.freedom.packs:
                choices = packing_choices(problem, extents, loop)
            else:
                choices = [frozenset[int]()]
            for packed in choices:
                layouts = {n: panel_layout(problem, n, loop, order) for n in sorted(packed)}
                seen_by_kernel = self._once_packed(nest, layouts) if packed else problem
                kernel = KernelModel(seen_by_kernel, extents, datapath, loop, model.line_bytes)
                blocks = [(sizes, kernel.cost(sizes)) for sizes in candidate_blocks(kernel)]
                blocks.sort(key=lambda block: sum(block[1]))
                copies = sum(
                    copy_cycles(problem, extents, datapath, n, layout)
                    for n, layout in layouts.items()
                    if not problem.can_pack_ahead(problem.operands[n])
                )
                least = sum(blocks[0][1]) + copies
                yield Approach(
                    model, seen_by_kernel, loop, packed, dot, order, blocks, least, self.freedom
                )

    def _once_packed(self, nest: Nest, layouts: dict[int, tuple[int, ...]]) -> Problem:
        """The problem of the nest with these inputs packed.

        The size of a panel is not chosen yet, so one vector along each loop stands in for it.
        """
        sizes = (self.machine.datapath.lanes,) * len(nest.extents)
        for number, layout in layouts.items():
            nest = Packing(number, layout).apply(Site(nest, sizes, sizes)).rest
        return problem_of(nest, self.strict_fp)


def _merit(candidate: Candidate) -> float:
    """The estimate, with near ties going to the schedule that has fewer parts."""
    parts = len(candidate.schedule.tiles) + 2 * len(candidate.schedule.packs)
    return candidate.estimate.cycles * (1 + _PART_SHARE * parts)


def _cycles(estimate: Estimate) -> float:
    return estimate.cycles


def _may_beat(kernel_cycles: float, rival: Estimate) -> bool:
    """Whether a kernel could win, even with only half of the memory and packing time of `rival`."""
    return kernel_cycles < (rival.cycles + rival.compute_cycles) / 2
