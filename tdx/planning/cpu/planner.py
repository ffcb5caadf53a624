"""The built-in cost model for CPUs: a unit, collapsing and threads, around the search."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tdx.interfaces.hardware import VectorUnit
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule, Tile
from tdx.interfaces.tree import ParallelKind
from tdx.loops.index import ZERO, Index
from tdx.loops.nest import Nest
from tdx.loops.problem import problem_of
from tdx.planning.cpu.machine import Machine, machine_for
from tdx.planning.cpu.search import Candidate, Search
from tdx.planning.cpu.threads import divide, share_of, splits_for
from tdx.planning.cpu.traffic import TrafficModel
from tdx.planning.cpu.transform_choices import worthwhile_collapses
from tdx.planning.cpu.units import competing_units, suitable_units
from tdx.planning.expansion import transformed
from tdx.planning.likely_extents import likely_extents
from tdx.planning.planner import Choice, Freedom, LevelFill, Planner, one_share


class CpuPlanner(Planner):
    allocates = True
    vector_obstacle = None

    def choose(self, nest: Nest, freedom: Freedom) -> Choice:
        return min(
            self.choices(nest, freedom), key=lambda c: c.estimate.cycles if c.estimate else 0
        )

    def choices(self, nest: Nest, freedom: Freedom, every: bool = False) -> Iterator[Choice]:
        """The best schedule for each competing unit, or `every` one that the model weighs."""
        whole = self._problem(nest)
        units = competing_units(whole, self.hardware, self.options)
        for position, unit in enumerate(units or [None]):
            machine = machine_for(whole, self.hardware, self.options, unit)
            pairs = worthwhile_collapses(whole, machine.datapath.lanes)
            collapsed = transformed(nest, pairs)
            problem = self._problem(collapsed) if pairs else whole
            parts = divide(problem, machine, self.options.num_threads) if freedom.tiles else {}
            share = _first_tile(collapsed, share_of(problem, parts)) if parts else collapsed
            search = self._search(
                share, self._problem(share) if parts else problem, machine, freedom
            )
            for schedule, estimate in search.candidates() if every else [search.best()]:
                block = replace(schedule.block, unit=unit.name if unit and position else None)
                splits = (splits_for(problem, parts, block),) if parts else ()
                schedule = replace(schedule, block=block, splits=splits, collapsed=pairs)
                yield Choice(schedule, estimate, machine.consulted)

    def with_tile_sizes(self, nest: Nest, sizes: Mapping[int, int]) -> Schedule:
        inner = self._best(_first_tile(nest, sizes), Freedom(tiles=False, packs=False)).schedule
        tiles = [Tile(loop, size) for loop, size in sizes.items()] + list(inner.tiles)
        if not self._problem(nest).reorderable:
            tiles.sort(key=lambda tile: tile.loop)
        return replace(inner, tiles=tuple(tiles))

    def stage_schedule(self, nest: Nest, inside_loops: bool) -> Schedule:
        return self._best(nest, Freedom(packs=False)).schedule

    def parallel_kind(self, depth: int) -> ParallelKind:
        return "threads"

    def unit(self, problem: Problem, name: str | None = None) -> VectorUnit | None:
        units = suitable_units(problem, self.hardware, self.options)
        return next((unit for unit in units if unit.name == name), units[0] if units else None)

    def machine(self, problem: Problem, unit_name: str | None = None) -> Machine:
        return machine_for(problem, self.hardware, self.options, self.unit(problem, unit_name))

    def level_fills(self, nest: Nest, schedule: Schedule) -> list[LevelFill]:
        machine = self.machine(self._problem(nest), schedule.block.unit)
        problem = self._problem(transformed(nest, schedule.collapsed, schedule.dot))
        extents = one_share(likely_extents(problem), schedule)
        sets = TrafficModel(problem, extents, machine).working_sets(schedule)
        fills: list[LevelFill] = []
        for cache in machine.caches:
            fitting = (n for n, used in enumerate(sets.total_bytes) if used <= cache.capacity_bytes)
            at = next(fitting, len(sets.bodies) - 1)
            used = round(sets.total_bytes[at])
            fills.append(LevelFill(cache.name, sets.bodies[at].sizes, used, cache.capacity_bytes))
        return fills

    def _problem(self, nest: Nest) -> Problem:
        return problem_of(nest, self.options.strict_fp)

    def _search(self, nest: Nest, problem: Problem, machine: Machine, freedom: Freedom) -> Search:
        return Search(nest, problem, self.options.strict_fp, machine, freedom)

    def _best(self, nest: Nest, freedom: Freedom) -> Candidate:
        problem = self._problem(nest)
        return self._search(nest, problem, self.machine(problem), freedom).best()


def _first_tile(nest: Nest, sizes: Mapping[int, int]) -> Nest:
    return nest.restrict({loop: (ZERO, Index(size)) for loop, size in sizes.items()})
