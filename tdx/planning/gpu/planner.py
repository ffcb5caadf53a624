"""Block and thread tiles for a GPU, from its warp, its thread limit and its scratchpad."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from tdx.interfaces.hardware import Hardware, VectorUnit
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Schedule, Split, Tile
from tdx.interfaces.tree import ParallelKind
from tdx.loops.nest import Nest
from tdx.loops.problem import problem_of
from tdx.planning.defaults import DEFAULTS, Filler
from tdx.planning.footprint import footprint
from tdx.planning.likely_extents import likely_extents
from tdx.planning.loop_order import loop_order
from tdx.planning.planner import Choice, Freedom, LevelFill, Planner, one_share

_GRID_RANK = 3
_WARPS_A_BLOCK = 8
"""Enough to hide latency, and few enough that several blocks share a multiprocessor."""
_THREAD_TILE = 4


class GpuPlanner(Planner):
    allocates = False
    vector_obstacle = "the threads of a GPU run scalar code"

    def choose(self, nest: Nest, freedom: Freedom) -> Choice:
        fill = Filler()
        schedule = _schedule(problem_of(nest, self.options.strict_fp), _limits(self.hardware, fill))
        return Choice(schedule, None, fill.consulted)

    def with_tile_sizes(self, nest: Nest, sizes: Mapping[int, int]) -> Schedule:
        """The sizes of parallel loops are a block's tile, which its threads share out."""
        problem, limits = problem_of(nest, self.options.strict_fp), _limits(self.hardware, Filler())
        usual = _schedule(problem, limits)
        # A loop of run-time size cannot stay whole, so it keeps the size that the model gives it.
        whole = {tile.loop: tile.size for tile in usual.tiles if None in problem.extents}
        tiles = sorted({**whole, **sizes}.items())
        usual = replace(usual, tiles=tuple(Tile(*t) for t in tiles if not problem.parallel[t[0]]))
        if not usual.splits:
            return usual
        blocks = {
            split.loop: sizes.get(split.loop) or problem.extents[split.loop] or split.size or 1
            for split in usual.splits[0]
        }
        inside: list[Split] = []
        spare = limits.threads
        for position, (loop, size) in enumerate(list(blocks.items())[:_GRID_RANK]):
            most = min(spare, limits.warp) if position == 0 and len(blocks) > 1 else spare
            step = ceil(size / most)
            inside.append(Split(loop, step))
            spare //= ceil(size / step)
        outside = tuple(Split(loop, size) for loop, size in blocks.items())
        block = Block((1,) * len(problem.extents))
        return replace(usual, block=block, splits=(outside, tuple(inside)))

    def stage_schedule(self, nest: Nest, inside_loops: bool) -> Schedule:
        schedule = self.choose(nest, Freedom()).schedule
        return replace(schedule, splits=()) if inside_loops else schedule

    def parallel_kind(self, depth: int) -> ParallelKind:
        return "gpu threads" if depth else "gpu blocks"

    def unit(self, problem: Problem, name: str | None = None) -> VectorUnit | None:
        return None

    def level_fills(self, nest: Nest, schedule: Schedule) -> list[LevelFill]:
        problem, limits = problem_of(nest, self.options.strict_fp), _limits(self.hardware, Filler())
        sizes = list(one_share(likely_extents(problem), schedule))
        for tile in schedule.tiles:
            sizes[tile.loop] = min(sizes[tile.loop], tile.size)
        used = round(_input_bytes(problem, sizes))
        return [LevelFill(limits.scratchpad, tuple(sizes), used, limits.scratchpad_bytes)]


@dataclass(frozen=True)
class _Limits:
    """Of one block."""

    warp: int
    threads: int
    scratchpad: str
    scratchpad_bytes: int


def _limits(hardware: Hardware, fill: Filler) -> _Limits:
    # A block's threads share the outermost scratchpad. The registers count as one too.
    pad = next((level for level in reversed(hardware.memory) if level.scratchpad), None)
    name = pad.name if pad else "scratchpad"
    most = hardware.max_threads_per_block
    return _Limits(
        fill("warp_size", hardware.warp_size, DEFAULTS.warp_size),
        fill("max_threads_per_block", most, DEFAULTS.max_threads_per_block),
        name,
        fill(f"memory/{name}/size", pad and pad.size_bytes, DEFAULTS.scratchpad_bytes),
    )


def _input_bytes(problem: Problem, sizes: Sequence[int]) -> float:
    """The inputs that the threads of a block read in one tile of these sizes."""
    inputs = (o for o in problem.operands if o.read and not o.written and o.loops)
    return sum(footprint(o, sizes, o.element_bytes).total_bytes for o in inputs)


def _schedule(problem: Problem, limits: _Limits) -> Schedule:
    extents, order, warp = likely_extents(problem), loop_order(problem), limits.warp
    # Upstream maps the first loop to x, along which neighbouring threads should touch neighbours.
    loops = [loop for loop in reversed(order) if loop in problem.parallel_loops]
    sizes, per_thread = [1] * len(extents), [1] * len(extents)

    def fits(loop: int, size: int) -> bool:
        trial = [size if n == loop else old for n, old in enumerate(sizes)]
        return _input_bytes(problem, trial) <= limits.scratchpad_bytes

    threads = min(limits.threads, _WARPS_A_BLOCK * warp)
    for loop in loops[:_GRID_RANK]:
        most = min(threads, warp) if loop == loops[0] and len(loops) > 1 else threads
        size = min(most, ceil(extents[loop] / warp) * warp if loop == loops[0] else extents[loop])
        while size > 1 and not fits(loop, size):
            size //= 2
        sizes[loop], threads = size, threads // size
    for loop in loops[1:2] if problem.sequential_loops else ():
        larger = sizes[loop] * _THREAD_TILE
        if larger <= extents[loop] and fits(loop, larger):
            sizes[loop], per_thread[loop] = larger, _THREAD_TILE
    tiles: list[Tile] = []
    growing = True
    for loop in reversed([loop for loop in order if not problem.parallel[loop]]):
        size = extents[loop] if growing else 1
        while size > 1 and not fits(loop, size):
            size = 1 << ((size - 1).bit_length() - 1)
        sizes[loop] = size
        if size != problem.extents[loop]:
            tiles.insert(0, Tile(loop, size, limits.scratchpad))
            growing = False
    blocks = tuple(Split(loop, sizes[loop]) for loop in loops)
    inside = tuple(Split(loop, per_thread[loop]) for loop in loops[:_GRID_RANK])
    return Schedule(
        Block(tuple(per_thread)), order, tuple(tiles), splits=(blocks, inside) if loops else ()
    )
