"""The cache tilings worth considering for a register block.

All follow one pattern. A tile of one input stays resident in a cache while the loops that do not
move through it sweep past. Outside that, the reduction is cut up, and outside that, a tile of the
other operands is sized for the next level.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isqrt, prod
from typing import NamedTuple

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Pack, Schedule, Tile
from tdx.planning.cpu.kernel_cost import Sizes, with_size
from tdx.planning.cpu.traffic import TrafficModel
from tdx.planning.cpu.transform_choices import panel_layout, reused_inputs
from tdx.planning.defaults import DEFAULTS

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
        # A square tile is packed again for each outer tile, which pays only if the copy is plain.
        copied = [n for n in required if not problem.can_pack_ahead(problem.operands[n])]
        for packed in () if copied else dict.fromkeys(choices[1:]):
            yield Recipe(resident, 0, "square", packed)
        yield Recipe(resident, second, "streams", required)


class _Roles(NamedTuple):
    """The parallel loops, by what they do to the resident input. Each list is outermost first."""

    batch: list[int]
    """These move through every operand, so nothing is reused across them."""
    outer: list[int]
    """These sweep the other operands past the resident tile."""
    inner: list[int]
    """These move through the resident tile."""


@dataclass(frozen=True)
class CacheTiling:
    """One recipe applied to one register block."""

    model: TrafficModel
    block: Block
    order: tuple[int, ...]
    recipe: Recipe

    def schedule(self) -> Schedule:
        """Grow the block along the reduction, then the inner loops, then the outer ones."""
        problem, caches, recipe = self.model.problem, self.model.machine.caches, self.recipe
        sequential = [loop for loop in self.order if not problem.parallel[loop]]
        batch, outer, inner = self._roles()
        level = recipe.level or 0
        beyond = min(level + 1, len(caches) - 1)
        sizes = self._reduction_sizes(sequential, level)
        sizes = self._inner_sizes(sizes, inner, level)
        sizes = self._outer_sizes(sizes, outer, inner, level, beyond)
        if recipe.resident is None and any(sizes[n] < self.model.extents[n] for n in sequential):
            # Only the last loop runs inside the reduction's tiles, so the output stays in cache.
            batch, inner = inner[:-1], inner[-1:]
        reduction_level = level if recipe.reduction == "resident" else 0
        tiles = [
            *self._tiles(outer, sizes, caches[beyond].name),
            *self._tiles(sequential, sizes, caches[reduction_level].name),
            *self._tiles(inner, sizes, caches[level].name),
        ]
        if tiles or recipe.packed:
            tiles = self._tiles(batch, self.block.sizes, "") + tiles
        order = tuple(dict.fromkeys((*batch, *outer, *inner, *self.order)))
        packs = tuple(self._pack(number, tiles) for number in sorted(recipe.packed))
        return Schedule(self.block, order, tuple(tiles), packs)

    def _roles(self) -> _Roles:
        problem = self.model.problem
        parallel = [loop for loop in self.order if loop in problem.parallel_loops]
        if self.recipe.resident is None:
            return _Roles([], [], parallel)
        own = problem.operands[self.recipe.resident].loops
        everywhere = own.intersection(*(problem.operands[n].loops for n in self.model.used))
        batch = [n for n in parallel if n in everywhere and n != self.block.vector_loop]
        outer = [loop for loop in parallel if loop not in own]
        return _Roles(batch, outer, [n for n in parallel if n in own and n not in batch])

    @property
    def _resident(self) -> list[int]:
        return self.model.used if self.recipe.resident is None else [self.recipe.resident]

    @property
    def _others(self) -> list[int]:
        return [number for number in self.model.used if number not in self._resident]

    def _bytes_of(self, operands: Sequence[int]) -> Callable[[Sizes], float]:
        footprint, packed = self.model.footprint, self.recipe.packed
        return lambda sizes: sum(footprint(n, sizes, n in packed).total_bytes for n in operands)

    def _budget(self, level: int) -> float:
        return self.model.machine.caches[level].capacity_bytes * _RESIDENT_SHARE

    def _reduction_sizes(self, sequential: list[int], level: int) -> Sizes:
        operands, sizes = self.model.problem.operands, self.block.sizes
        match self.recipe.reduction:
            case "whole":
                return self._grow(sizes, sequential, lambda _: 0, 1)
            case "streams":
                return self._grow(sizes, sequential, self._streams, DEFAULTS.prefetch_streams / 2)
            case "square":
                side = isqrt(int(self._budget(level) / operands[self._resident[0]].element_bytes))
                return self._grow(sizes, sequential, lambda s: prod(s[n] for n in sequential), side)
            case "nearest":
                swept = [n for n in self._others if not operands[n].written] or self._resident
                return self._grow(sizes, sequential, self._bytes_of(swept), self._budget(0) / 2)
            case _:
                resident = self._bytes_of(self._resident)
                return self._grow(sizes, sequential, resident, self._budget(level))

    def _inner_sizes(self, sizes: Sizes, inner: list[int], level: int) -> Sizes:
        if self.recipe.level is None:
            return self._grow(sizes, inner, lambda _: 0, 1)
        grow = self._grow_evenly if self.recipe.resident is None else self._grow
        return grow(sizes, inner, self._bytes_of(self._resident), self._budget(level))

    def _outer_sizes(
        self, sizes: Sizes, outer: list[int], inner: list[int], level: int, beyond: int
    ) -> Sizes:
        """Size the tile of the other operands for the level `beyond` that of the resident one."""
        operands, packed = self.model.problem.operands, self.recipe.packed
        swept = [
            n for n in self._others if n in packed or (beyond > level and not operands[n].written)
        ]
        across: dict[int, int] = {}
        if self.recipe.reduction == "square":
            # The reduction is cut often, so the next level should keep whole rows of the output.
            swept, across = self._others, {loop: self.model.extents[loop] for loop in inner}
        measure = self._bytes_of(swept)

        def swept_bytes(sizes: Sizes) -> float:
            return measure(tuple(across.get(n, size) for n, size in enumerate(sizes)))

        return self._grow(sizes, outer, swept_bytes, self._budget(beyond))

    def _pack(self, number: int, tiles: list[Tile]) -> Pack:
        """A copy that runs inside all tile loops that move through the operand, and no others."""
        problem = self.model.problem
        loops = problem.operands[number].loops
        depth = max((at + 1 for at, tile in enumerate(tiles) if tile.loop in loops), default=0)
        layout = panel_layout(problem, number, self.block.vector_loop, self.order)
        layout = tuple(n for n in layout if not problem.parallel[n] or self.block.sizes[n] > 1)
        ahead = problem.can_pack_ahead(problem.operands[number])
        return Pack(number, 0 if ahead else depth, layout, ahead)

    def _tiles(self, loops: list[int], sizes: Sizes, level: str) -> list[Tile]:
        """Tiles for those `loops` that are not whole, or whose run-time size needs a bound."""
        problem, likely = self.model.problem, self.model.extents
        tiles: list[Tile] = []
        for loop in loops:
            unknown = problem.extents[loop] is None
            packed = unknown and any(loop in problem.operands[n].loops for n in self.recipe.packed)
            if sizes[loop] < likely[loop] or packed:
                tiles.append(Tile(loop, sizes[loop], level))
            elif unknown and not problem.parallel[loop]:
                # A reduction of run-time size always needs a tile. Make it larger than the guessed
                # extent, so that a somewhat longer reduction is still done in one pass.
                tiles.append(Tile(loop, sizes[loop] * _HEADROOM, level))
        return tiles

    def _streams(self, sizes: Sizes) -> float:
        return max((self.model.footprint(n, sizes).runs for n in self.model.used), default=0)

    def _grow(
        self, sizes: Sizes, loops: list[int], measure: Callable[[Sizes], float], budget: float
    ) -> Sizes:
        """Enlarge the tile along `loops`, innermost first, while `measure` is within `budget`."""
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
        """A tile of whole blocks, no larger than `most`, and about as large as the last tile."""
        block, extent = self.block.sizes[loop], self.model.extents[loop]
        blocks = ceil(extent / block)
        count = ceil(blocks / max(1, int(most // block)))
        if not self.model.problem.parallel[loop]:
            count = next(
                (n for n in range(count, count + min(count // 2, 16) + 1) if blocks % n == 0), count
            )
        return min(self._whole(loop), ceil(blocks / count) * block)
