"""The tree that a `Schedule` abbreviates.

Stages(Collapsing), Stages(DotGrouping)
  Stages(Packing ahead of time)
    Parallel, for each of the splits
      Storage, for each other pack
        Loop, for each tile, with each Stages(Packing) at its depth
          MicroKernel
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import ceil

from tdx.interfaces.schedule import Dot, Pack, Schedule, ScheduleTree, Split, Tile
from tdx.interfaces.tree import Loop, MicroKernel, Parallel, ParallelKind, Stages, Storage
from tdx.loops.nest import Nest
from tdx.loops.stages import ScheduleError, Site
from tdx.loops.transforms.collapsing import Collapsing
from tdx.loops.transforms.dot_grouping import DotGrouping
from tdx.loops.transforms.packing import Packing
from tdx.planning.validation import check_loop, check_shape, check_split


def transformed(
    nest: Nest, collapsed: Iterable[tuple[int, int]] = (), dot: Dot | None = None
) -> Nest:
    """The nest whose loops a schedule with these fields counts in."""
    for pair in collapsed:
        nest = Collapsing(*pair).apply(Site.root(nest)).rest
    return nest if dot is None else DotGrouping(dot).apply(Site.root(nest)).rest


def expand(schedule: Schedule, site: Site, kind_at: Callable[[int], ParallelKind]) -> ScheduleTree:
    """The nodes of `schedule`. After a transform that changes the loops, the rest stays short."""
    if schedule.collapsed:
        first, *others = schedule.collapsed
        return Stages(Collapsing(*first), replace(schedule, collapsed=tuple(others)))
    if schedule.dot is not None:
        return Stages(DotGrouping(schedule.dot), replace(schedule, dot=None))
    _check(schedule, site)
    schedule = replace(schedule, splits=_in_whole_blocks(schedule, site))
    packings = [(pack, _packing(pack, schedule, site)) for pack in reversed(schedule.packs)]
    prefetched = next((pack.operand for pack in schedule.packs if pack.prefetch), None)
    node: ScheduleTree = MicroKernel(schedule.block, schedule.order, prefetched)
    for depth in reversed(range(len(schedule.tiles) + 1)):
        for tile in schedule.tiles[depth : depth + 1]:
            node = Loop(tile.loop, tile.size, node, tile.level, _is_peeled(tile, schedule, site))
        for pack, packing in packings:
            if pack.depth == depth and not pack.ahead:
                node = Stages(packing, node)
    for packing in (packing for _, packing in packings if not packing.ahead):
        node = Storage(packing.buffer, node, schedule.alignment_bytes)
    for depth, splits in reversed(list(enumerate(schedule.splits))):
        node = Parallel(splits, node, kind_at(depth))
    for packing in (packing for _, packing in packings if packing.ahead):
        node = Stages(packing, node)
    return node


def _check(schedule: Schedule, site: Site) -> None:
    """Refuse what would keep the tree from being built. Binding checks all else."""
    check_shape(site, schedule.block, schedule.order)
    for tile in schedule.tiles:
        check_loop(site, tile.loop, tile.size)
    for split in (split for splits in schedule.splits for split in splits):
        check_split(site, split)
    operands = [pack.operand for pack in schedule.packs]
    for pack in schedule.packs:
        if pack.operand not in range(site.nest.body.inputs) or operands.count(pack.operand) > 1:
            raise ScheduleError(f"{pack} needs an input that is packed once")
        if pack.prefetch and sum(other.prefetch for other in schedule.packs) > 1:
            raise ScheduleError("only one input can be prefetched")
        if pack.depth not in range(1 if pack.ahead else len(schedule.tiles) + 1):
            raise ScheduleError(f"{pack} is deeper than the tiles that can be around it")


def _in_whole_blocks(schedule: Schedule, site: Site) -> tuple[tuple[Split, ...], ...]:
    """The splits, with equal parts rounded up to register blocks, and sized if they can be."""

    def sized(split: Split) -> Split:
        extent, block = site.sizes[split.loop], schedule.block.sizes[split.loop]
        if split.size is not None or split.parts is None:
            return split
        if extent is None:
            return replace(split, multiple_of=block)
        return Split(split.loop, ceil(extent / split.parts / block) * block)

    return tuple(tuple(map(sized, splits)) for splits in schedule.splits)


def _is_peeled(tile: Tile, schedule: Schedule, site: Site) -> bool:
    """Tiles of whole register blocks need no peeling, as the blocks keep static sizes anyway."""
    whole_blocks = site.tile.parallel[tile.loop] and not tile.size % schedule.block.sizes[tile.loop]
    return site.sizes[tile.loop] is not None and not whole_blocks


def _packing(pack: Pack, schedule: Schedule, site: Site) -> Packing:
    """One panel for each register block. Ahead of time, the panels are also grouped by tile."""
    cuts = [(n, schedule.block.sizes[n]) for n in schedule.order if site.tile.parallel[n]]
    if pack.ahead:
        shares = [(s.loop, s.size) for splits in schedule.splits for s in splits if s.size]
        cuts = [*shares, *((tile.loop, tile.size) for tile in schedule.tiles), *cuts]
    moving = site.nest.accesses[pack.operand].loops
    kept = tuple((loop, step) for loop, step in cuts if loop in moving)
    return Packing(pack.operand, pack.layout, kept, pack.ahead)
