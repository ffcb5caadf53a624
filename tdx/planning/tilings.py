"""The cache tilings worth considering for a register block.

All follow one pattern. A tile of one input stays resident in a cache while the loops that do not
move through it sweep past. Outside that, the reduction is cut up, and outside that, a tile of the
other operands is sized for the next level.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isqrt, prod

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Pack, Schedule, Tile
from tdx.planning.blocks import address_step
from tdx.planning.kernel_cost import Sizes, with_size
from tdx.planning.machine import DEFAULTS
from tdx.planning.traffic import TrafficModel
from tdx.planning.variants import panel_layout

_RESIDENT_SHARE = 0.5
"""Of a level that the resident tile may fill. The rest is for what streams through."""
_MOST_RESIDENTS = 3
_HEADROOM = 4


@dataclass(frozen=True)
class Recipe:
    """A way to tile that can be applied to any block."""

    resident: int | None
    """The input that stays in a cache. With `None`, tiles of all operands stay together."""
    level: int | None
    """The cache that it stays in. With `None`, parallel loops are not tiled."""
    reduction: str
    """What the reduction's tile is sized for.

    "whole": nothing. "resident": one panel of the resident input fills its share of the level.
    "square": that share is as long as it is wide. "nearest": a panel of the other inputs stays in
    the first cache. "streams": the hardware can prefetch every row.
    """
    packed: frozenset[int]


def reused_inputs(problem: Problem) -> list[int]:
    """The inputs that some loop reads again and again."""
    moving = {*problem.parallel_loops, *problem.sequential_loops}
    return [
        number
        for number, operand in enumerate(problem.operands)
        if operand.read and not operand.written and operand.loops and moving - operand.loops
    ]


def recipes(
    problem: Problem, levels: int, required: frozenset[int], may_pack: bool
) -> Iterator[Recipe]:
    """`required` are the operands that the register block needs packed."""
    reused = reused_inputs(problem)[:_MOST_RESIDENTS]
    second = min(1, levels - 1)
    for reduction in ("whole", "streams"):
        yield Recipe(None, None, reduction, required)
    for level in dict.fromkeys((0, second)):
        yield Recipe(None, level, "whole", required)
    for resident in reused:
        choices = (
            [required, required | {resident}, required.union(reused)] if may_pack else [required]
        )
        for packed in dict.fromkeys(choices):
            yield Recipe(resident, second, "resident", packed)
            yield Recipe(resident, second, "nearest", packed)
            yield Recipe(resident, 0, "resident", packed)
        # Its outer tiles repack the resident input, which is too dear if that rearranges it.
        copied = [n for n in required if not problem.can_pack_ahead(problem.operands[n])]
        for packed in () if copied else dict.fromkeys(choices[1:]):
            yield Recipe(resident, 0, "square", packed)
        yield Recipe(resident, second, "streams", required)


def loop_order(problem: Problem) -> tuple[int, ...]:
    """Parallel loops outside sequential ones, and of each kind those with long steps outside."""
    steps = [-address_step(problem, loop) for loop in range(len(problem.extents))]
    parallel = sorted((n for n, p in enumerate(problem.parallel) if p), key=steps.__getitem__)
    sequential = problem.sequential_loops
    return (
        *parallel,
        *(sorted(sequential, key=steps.__getitem__) if problem.reorderable else sequential),
    )


@dataclass(frozen=True)
class Tiler:
    """Turns recipes into schedules for one block."""

    model: TrafficModel
    block: Block
    order: tuple[int, ...]

    def schedule(self, recipe: Recipe) -> Schedule:
        problem, caches = self.model.problem, self.model.machine.caches
        parallel = [loop for loop in self.order if loop in problem.parallel_loops]
        sequential = [loop for loop in self.order if not problem.parallel[loop]]
        resident = [recipe.resident] if recipe.resident is not None else self.model.used
        others = [number for number in self.model.used if number not in resident]
        batch: list[int] = []
        outer: list[int] = []
        inner = parallel
        if recipe.resident is not None:
            own = problem.operands[recipe.resident].loops
            outer = [loop for loop in parallel if loop not in own]
            shared = [problem.operands[n].loops for n in self.model.used]
            batch = [
                n
                for n in parallel
                if all(n in loops for loops in shared) and n != self.block.vector_loop
            ]
            inner = [loop for loop in parallel if loop in own and loop not in batch]

        def size_of(operands: Sequence[int]) -> Callable[[Sizes], float]:
            return lambda sizes: sum(
                self.model.footprint(n, sizes, n in recipe.packed).total_bytes for n in operands
            )

        def budget(level: int) -> float:
            return caches[level].capacity_bytes * _RESIDENT_SHARE

        bounded = frozenset[int]().union(*(problem.operands[n].loops for n in recipe.packed))
        sizes, level = self.block.sizes, recipe.level or 0
        reduction_level = caches[0].name
        if recipe.reduction == "whole":
            sizes = self._grow(sizes, sequential, lambda _: 0, 1)
        elif recipe.reduction == "streams":
            sizes = self._grow(sizes, sequential, self._streams, DEFAULTS.prefetch_streams / 2)
        elif recipe.reduction == "square":
            side = isqrt(int(budget(level) / problem.operands[resident[0]].element_bytes))
            sizes = self._grow(sizes, sequential, lambda s: prod(s[n] for n in sequential), side)
        elif recipe.reduction == "nearest":
            swept = [n for n in others if not problem.operands[n].written] or resident
            sizes = self._grow(sizes, sequential, size_of(swept), budget(0) / 2)
        else:
            sizes = self._grow(sizes, sequential, size_of(resident), budget(level))
            reduction_level = caches[level].name
        reduction = self._tiles(sequential, sizes, reduction_level, bounded)
        if recipe.level is None:
            sizes = self._grow(sizes, inner, lambda _: 0, 1)
        elif recipe.resident is None:
            sizes = self._grow_evenly(sizes, inner, size_of(resident), budget(level))
        else:
            sizes = self._grow(sizes, inner, size_of(resident), budget(level))
        beyond = min(level + 1, len(caches) - 1)
        swept = [
            n
            for n in others
            if n in recipe.packed or (beyond > level and not problem.operands[n].written)
        ]
        across: dict[int, int] = {}
        if recipe.reduction == "square":
            # The reduction is cut often, so the next level should keep whole rows of the output.
            swept, across = others, {loop: self.model.extents[loop] for loop in inner}

        def swept_bytes(sizes: Sizes) -> float:
            return size_of(swept)(tuple(across.get(n, size) for n, size in enumerate(sizes)))

        sizes = self._grow(sizes, outer, swept_bytes, budget(beyond))
        outer_tiles = self._tiles(outer, sizes, caches[beyond].name, bounded)
        inner_tiles = self._tiles(inner, sizes, caches[level].name, bounded)
        if recipe.resident is None and any(sizes[n] < self.model.extents[n] for n in sequential):
            # Only the last loop runs inside the reduction's tiles, so that the output stays near.
            batch, inner_tiles = inner[:-1], [t for t in inner_tiles if t.loop in inner[-1:]]
            inner = inner[-1:]
        tiles = [*outer_tiles, *reduction, *inner_tiles]
        if tiles or recipe.packed:
            tiles = self._tiles(batch, self.block.sizes, "", bounded) + tiles
        order = tuple(dict.fromkeys((*batch, *outer, *inner, *self.order)))
        packs = tuple(self._pack(number, tiles) for number in sorted(recipe.packed))
        return Schedule(self.block, order, tuple(tiles), packs)

    def _pack(self, number: int, tiles: list[Tile]) -> Pack:
        """A copy that runs inside all tile loops that move through the operand, and no others."""
        problem = self.model.problem
        loops = problem.operands[number].loops
        depth = max((at + 1 for at, tile in enumerate(tiles) if tile.loop in loops), default=0)
        layout = panel_layout(problem, number, self.block.vector_loop, self.order)
        layout = tuple(n for n in layout if not problem.parallel[n] or self.block.sizes[n] > 1)
        ahead = problem.can_pack_ahead(problem.operands[number])
        return Pack(number, 0 if ahead else depth, layout, ahead)

    def _tiles(
        self, loops: list[int], sizes: Sizes, level: str, bounded: frozenset[int]
    ) -> list[Tile]:
        """Tiles for those `loops` that are not whole, or whose run-time size needs a bound."""
        problem, likely = self.model.problem, self.model.extents
        tiles: list[Tile] = []
        for loop in loops:
            unknown = problem.extents[loop] is None
            if sizes[loop] < likely[loop] or (unknown and loop in bounded):
                tiles.append(Tile(loop, sizes[loop], level))
            elif unknown and not problem.parallel[loop]:
                # The loop over tiles skips an empty reduction. A low guess should not cut it short.
                tiles.append(Tile(loop, sizes[loop] * _HEADROOM, level))
        return tiles

    def _streams(self, sizes: Sizes) -> float:
        return max((self.model.footprint(n, sizes).runs for n in self.model.used), default=0)

    def _grow(
        self, sizes: Sizes, loops: list[int], measure: Callable[[Sizes], float], budget: float
    ) -> Sizes:
        """Take in `loops` from the innermost out, as far as `measure` stays within `budget`."""
        problem, extents = self.model.problem, self.model.extents
        for loop in reversed(loops):
            whole = with_size(sizes, loop, self._whole(loop))
            most = measure(whole)
            if most > budget:
                least = measure(sizes)
                share = (budget - least) / (most - least) if most > least else 1
                return with_size(
                    sizes,
                    loop,
                    self._even_tile(loop, sizes[loop] + share * (extents[loop] - sizes[loop])),
                )
            sizes = whole
            if (
                problem.extents[loop] is None
                and not problem.parallel[loop]
                and not problem.reorderable
            ):
                break
        return sizes

    def _grow_evenly(
        self, sizes: Sizes, loops: list[int], measure: Callable[[Sizes], float], budget: float
    ) -> Sizes:
        """Double the shortest of the loops that are contiguous in some operand, while that fits."""
        operands, extents = self.model.problem.operands, self.model.extents
        growing = [loop for loop in loops if any(loop in operand.steps for operand in operands)]
        while growing := [loop for loop in growing if sizes[loop] < extents[loop]]:
            loop = min(reversed(growing), key=sizes.__getitem__)
            larger = with_size(sizes, loop, min(2 * sizes[loop], self._whole(loop)))
            if measure(larger) > budget:
                break
            sizes = larger
        return sizes

    def _whole(self, loop: int) -> int:
        extent, block = self.model.extents[loop], self.block.sizes[loop]
        return self.model.problem.extents[loop] or ceil(extent / block) * block

    def _even_tile(self, loop: int, most: float) -> int:
        """A tile of whole blocks, no larger than `most`, that leaves no sliver at the end."""
        block, extent = self.block.sizes[loop], self.model.extents[loop]
        blocks = ceil(extent / block)
        count = ceil(blocks / max(1, int(most // block)))
        if not self.model.problem.parallel[loop]:
            count = next(
                (n for n in range(count, count + min(count // 2, 16) + 1) if blocks % n == 0), count
            )
        return min(self._whole(loop), ceil(blocks / count) * block)
