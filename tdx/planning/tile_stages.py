"""The schedule of a fill or an epilogue on one register tile of its reduction."""

from dataclasses import replace
from math import ceil

from tdx.interfaces.tree import MicroKernel
from tdx.loops.lane_access import can_mask
from tdx.loops.nest import Access
from tdx.loops.problem import problem_of
from tdx.loops.stages import Site

_MOST_UNROLLED_INSTRUCTIONS = 24
"""A longer body is not repeated for each accumulator. That would save little beside the body's
own time, and its temporaries would push the accumulators out of the registers anyway."""
_MOST_ROLLED_VECTORS = 3


def plan_tile_stage(
    site: Site, kernel: MicroKernel, accumulator: Access, strict_fp: bool
) -> tuple[MicroKernel | None, str | None]:
    """The stage's micro-kernel, and why it cannot work in the registers of `kernel`, if so.

    With no micro-kernel, the stage is to be planned as any other nest is.
    """
    problem, block = problem_of(site.tile, strict_fp), kernel.block
    sizes = tuple(size or 1 for size in site.sizes)
    loop = block.vector_loop
    if loop is not None and site.nest.extents[loop].static != 1:
        block = replace(block, sizes=sizes)
        # The accumulator's layout does not matter, as the reduction has to store it anyway.
        operands = zip(site.nest.accesses, problem.operands, strict=True)
        used = (o for access, o in operands if access != accumulator and (o.read or o.written))
        if any(loop in operand.loops and operand.steps.get(loop) != 1 for operand in used):
            return None, "an operand is not contiguous along the lanes"
        if block.masked and not can_mask(problem, loop):
            return None, "it could trap in unused lanes"
    else:
        # A reduction along the lanes ends with one scalar for each element.
        loop, block = None, replace(block, sizes=sizes, vector_loop=None, lanes=1, masked=False)
    if sum(work.instructions for work in problem.work) <= _MOST_UNROLLED_INSTRUCTIONS:
        return MicroKernel(block, kernel.order), None
    reason = "its body is too long to repeat for each accumulator"
    if loop is None:
        return None, reason
    vectors = ceil(sizes[loop] / block.lanes)
    count = next(n for n in range(_MOST_ROLLED_VECTORS, 0, -1) if vectors % n == 0)
    row = (min(size, count * block.lanes) if n == loop else 1 for n, size in enumerate(sizes))
    return MicroKernel(replace(block, sizes=tuple(row)), kernel.order), reason
