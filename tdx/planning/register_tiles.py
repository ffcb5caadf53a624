"""Planning the code of a register tile, which `tile-by-target` has already sized."""

from dataclasses import dataclass

from xdsl.dialects.linalg import ops as linalg

from tdx.interfaces.hardware import Hardware, Options
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Marker
from tdx.loops.body import Body
from tdx.loops.describe import describe
from tdx.loops.legality import check_described, check_transformable, pinned_loops
from tdx.loops.nest import Nest, read_nest
from tdx.loops.refusal import Refusal
from tdx.planning.lane_access import can_mask
from tdx.planning.machine import machine_for
from tdx.planning.validation import block_fault


@dataclass(frozen=True)
class TilePlan:
    nest: Nest
    problem: Problem
    block: Block
    dot: str | None
    strict_fp: bool


def check_vectorizable(generic: linalg.GenericOp, hardware: Hardware) -> None:
    """Raise `Refusal` if the op stays linalg whatever its loops are."""
    check_described(hardware)
    if hardware.kind == "gpu":
        raise Refusal("the threads of a GPU run scalar code")
    if (obstacle := Body(generic.body.block, len(generic.inputs)).vector_obstacle) is not None:
        raise Refusal(obstacle)


def plan_register_tile(
    generic: linalg.GenericOp, marker: Marker, hardware: Hardware, options: Options
) -> TilePlan | None:
    """The plan that `marker` asks for, or `None` if it does not suit the op, target or options."""
    nest = read_nest(generic)
    check_transformable(nest, None)
    if pinned_loops(nest, options.strict_fp):
        return None
    problem = describe(nest, options.strict_fp)
    core = machine_for(problem, hardware, options).core
    loop = marker.vector_loop
    if loop is None or core.lanes == 1:
        block = Block(marker.block)
    else:
        block = Block(marker.block, loop, core.lanes, core.masks and can_mask(problem, loop))
    if block_fault(problem, block) is not None:
        return None
    for n in problem.parallel_loops:
        extent, size = problem.extents[n], block.sizes[n]
        if extent != size and not (
            extent is None and n == loop and block.masked and size <= block.lanes
        ):
            return None
    dot = marker.dot if marker.dot in core.dot_products else None
    return TilePlan(nest, problem, block, dot, options.strict_fp)
