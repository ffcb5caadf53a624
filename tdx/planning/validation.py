"""Whether each loop and micro-kernel of a schedule keeps the results of its nest."""

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Split
from tdx.interfaces.tree import MicroKernel
from tdx.loops.lane_access import can_mask
from tdx.loops.problem import is_reorderable, problem_of
from tdx.loops.stages import ScheduleError, Site

_REORDERS = "would reorder a reduction that must keep its order"


def block_fault(problem: Problem, block: Block) -> str | None:
    """What is wrong with running `problem` in such blocks, if anything."""
    loop, sequential = block.vector_loop, problem.sequential_loops
    if len(block.sizes) != len(problem.extents) or min(block.sizes, default=1) < 1:
        return f"the block needs a positive size for each of {len(problem.extents)} loops"
    if loop is not None and (loop not in range(len(block.sizes)) or block.lanes < 2):
        return f"d{loop} with {block.lanes} lanes is no vector loop"
    if block.lanes < 1 or block.lanes & (block.lanes - 1):
        return f"{block.lanes} lanes are no power of two"
    if loop in sequential and not (problem.reorderable or problem.searches_along(loop)):
        return f"vectors along d{loop} {_REORDERS}"
    free = () if problem.revisits else sequential if problem.reorderable else sequential[-1:]
    if unrolled := [n for n in sequential if block.sizes[n] > 1 and n not in free]:
        return f"unrolling d{unrolled[0]} {_REORDERS}"
    if block.masked and not can_mask(problem, loop):
        return "masks need contiguous operands and a body that cannot trap"
    return None


def check_shape(site: Site, block: Block, order: tuple[int, ...]) -> None:
    count = len(site.sizes)
    if sorted(order) != list(range(count)):
        raise ScheduleError(f"its order {order} does not list each of {count} loops once")
    if len(block.sizes) != count or min(block.sizes, default=1) < 1:
        raise ScheduleError(f"the block needs a positive size for each of {count} loops")


def check_loop(site: Site, loop: int, size: int) -> None:
    if loop not in range(len(site.sizes)) or size < 1:
        needs = f"needs one of {len(site.sizes)} loops and a positive size"
        raise ScheduleError(f"a tile of {size} along d{loop} {needs}")


def check_split(site: Site, split: Split) -> None:
    is_parallel = split.loop in range(len(site.sizes)) and site.tile.parallel[split.loop]
    count = split.parts if split.size is None else split.size
    if not is_parallel or min(count or 0, split.multiple_of) < 1:
        raise ScheduleError(
            f"{split} needs a parallel loop, and a positive size or number of parts"
        )


def check_tiling_order(site: Site, loop: int, strict_fp: bool) -> None:
    """A reduction that must keep its order can be tiled only along its outermost loop."""
    parallel = site.tile.parallel
    outer = [n for n in range(loop) if not parallel[n]]
    if outer and not parallel[loop] and not is_reorderable(site.tile, strict_fp):
        raise ScheduleError(f"tiling d{loop} {_REORDERS}, unless d{outer[0]} is first tiled by 1")


def check_micro_kernel(site: Site, kernel: MicroKernel, strict_fp: bool) -> None:
    check_shape(site, kernel.block, kernel.order)
    for number, access in enumerate(site.nest.accesses):
        if access.producer is not None:
            raise ScheduleError(f"operand {number} is not in memory until it is packed")
    problem = problem_of(site.tile, strict_fp)
    sequential = problem.sequential_loops
    for loop in sequential:
        # The loop over tiles skips an empty reduction, whose views could have negative sizes.
        if site.nest.extents[loop].static is None and loop not in site.tiled:
            raise ScheduleError(f"d{loop} is a reduction of run-time size, so it needs a tile")
    if not problem.reorderable and tuple(n for n in kernel.order if n in sequential) != sequential:
        raise ScheduleError("its order changes that of a reduction that must keep it")
    if (fault := block_fault(problem, kernel.block)) is not None:
        raise ScheduleError(fault)
