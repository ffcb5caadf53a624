"""Whether a schedule that the built-in model did not make computes what its problem does."""

from tdx.interfaces.errors import TdxError
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Schedule
from tdx.planning.lane_access import can_mask
from tdx.planning.variants import with_packed


def block_fault(problem: Problem, block: Block) -> str | None:
    """What is wrong with running `problem` in such blocks, if anything."""
    loop, sequential = block.vector_loop, problem.sequential_loops
    if len(block.sizes) != len(problem.extents) or min(block.sizes, default=1) < 1:
        return f"the block needs a positive size for each of {len(problem.extents)} loops"
    if loop is not None and (loop not in range(len(block.sizes)) or block.lanes < 2):
        return f"d{loop} with {block.lanes} lanes is no vector loop"
    if block.lanes < 1 or block.lanes & (block.lanes - 1):
        return f"{block.lanes} lanes are no power of two"
    if loop in sequential and not problem.reorderable:
        return f"vectors along d{loop} would reorder a reduction that must keep its order"
    free = () if problem.revisits else sequential if problem.reorderable else sequential[-1:]
    if unrolled := [n for n in sequential if block.sizes[n] > 1 and n not in free]:
        return f"unrolling d{unrolled[0]} would reorder a reduction that must keep its order"
    if block.masked and not can_mask(problem, loop):
        return "masks need contiguous operands and a body that cannot trap"
    return None


def check_schedule(problem: Problem, schedule: Schedule) -> None:
    """Raise a `TdxError` that names the first fault of `schedule`."""
    if (fault := _schedule_fault(problem, schedule)) is not None:
        raise TdxError(f"the schedule cannot be followed: {fault}")


def _schedule_fault(problem: Problem, schedule: Schedule) -> str | None:
    loops = range(len(problem.extents))
    if sorted(schedule.order) != list(loops):
        return f"its order {schedule.order} does not list each of {len(loops)} loops once"
    if schedule.fused or schedule.dot:
        return "only the built-in model may fuse loops or group them into dot products"
    for tile in schedule.tiles:
        if tile.loop not in loops or tile.size < 1:
            return f"{tile} needs one of {len(loops)} loops and a positive size"
    for split in (split for group in schedule.splits for split in group):
        if (
            split.loop not in loops
            or not problem.parallel[split.loop]
            or (split.size or split.parts or 0) < 1
        ):
            return f"{split} needs a parallel loop, and a positive size or number of parts"
    layouts = {pack.operand: pack.layout for pack in schedule.packs if pack.layout}
    return (
        _order_fault(problem, schedule)
        or _packing_fault(problem, schedule)
        or block_fault(with_packed(problem, layouts), schedule.block)
    )


def _order_fault(problem: Problem, schedule: Schedule) -> str | None:
    sequential = problem.sequential_loops
    tiled = [tile for tile in schedule.tiles if not problem.parallel[tile.loop]]
    for loop in sequential:
        if problem.extents[loop] is None and all(tile.loop != loop for tile in tiled):
            return f"d{loop} is a reduction of run-time size, so it needs a tile"
    if problem.reorderable:
        return None
    if tuple(loop for loop in schedule.order if loop in sequential) != sequential:
        return "its order changes that of a reduction that must keep it"
    single: set[int] = set()
    for tile in tiled:
        if outer := [loop for loop in sequential if loop < tile.loop and loop not in single]:
            return (
                f"tiling d{tile.loop} would reorder a reduction that must keep its order, "
                f"unless d{outer[0]} is first tiled by 1"
            )
        if tile.size == 1:
            single.add(tile.loop)
    return None


def _packing_fault(problem: Problem, schedule: Schedule) -> str | None:
    operands = [pack.operand for pack in schedule.packs]
    for pack in schedule.packs:
        is_input = (
            pack.operand in range(len(problem.operands))
            and not problem.operands[pack.operand].written
        )
        if (
            not is_input
            or not problem.operands[pack.operand].loops
            or operands.count(pack.operand) > 1
        ):
            return f"{pack} needs an input that some loop moves through, and that is packed once"
        moving = problem.operands[pack.operand].loops
        needed = {n for n in moving if not problem.parallel[n] or schedule.block.sizes[n] > 1}
        if len(set(pack.layout)) < len(pack.layout) or not needed <= set(pack.layout) <= moving:
            return f"the layout of {pack} must list each of the loops {sorted(needed)} once"
        if pack.ahead and not problem.can_pack_ahead(problem.operands[pack.operand]):
            return f"{pack} needs a constant input of static size, with one loop for each axis"
        if pack.depth not in range(len(schedule.tiles) + 1):
            return f"{pack} is deeper than the schedule's {len(schedule.tiles)} tiles"
        for loop in sorted(moving):
            if problem.extents[loop] is None and all(
                t.loop != loop for t in schedule.tiles[: pack.depth]
            ):
                return f"{pack} has no bound on d{loop}, which needs a tile around it"
            inner = [tile for tile in schedule.tiles[pack.depth :] if tile.loop == loop]
            if problem.parallel[loop] and any(
                tile.size % schedule.block.sizes[loop] for tile in inner
            ):
                return f"a tile of d{loop} inside {pack} is no multiple of the block"
    return None
