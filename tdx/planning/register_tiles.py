"""Planning the code of a register tile, which `tile-by-target` has already sized.

The marker is only a request. Each part of it is checked against the op, the target and the options.
"""

from dataclasses import replace
from math import ceil, prod

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target.tile import read_marker
from tdx.interfaces.hardware import Hardware, Options
from tdx.interfaces.schedule import Block, Marker
from tdx.loops.body import Body
from tdx.loops.dot_body import is_dot_body
from tdx.loops.groups import neighbours
from tdx.loops.index import AxisSize, Index
from tdx.loops.index_width import index_bits
from tdx.loops.lane_access import can_mask
from tdx.loops.layout import shape_of
from tdx.loops.legality import check_described, check_transformable
from tdx.loops.nest import Nest, read_nest
from tdx.loops.problem import problem_of
from tdx.loops.refusal import Refusal
from tdx.loops.register_tile import FusedTile, RegisterTile
from tdx.loops.stages import over_loops
from tdx.loops.transforms.untiled_loops import untiled_loops
from tdx.planning.cpu.planner import CpuPlanner
from tdx.planning.decision import planner_for
from tdx.planning.validation import block_fault

_MOST_POINTS = 4096
"""A block of more vectors or scalars than this is planned again, as unrolling it takes too long."""


def check_vectorizable(generic: linalg.GenericOp, hardware: Hardware, options: Options) -> None:
    """Raise `Refusal` if the op stays linalg whatever its loops are."""
    check_described(hardware)
    body = Body(generic.body.block, len(generic.inputs))
    if obstacle := planner_for(hardware, options).vector_obstacle or body.vector_obstacle:
        raise Refusal(obstacle)
    if body.uses_indices and index_bits(generic, hardware) is None:
        raise Refusal(
            f"its body computes on index, which may have 64 or {hardware.pointer_bits} bits on "
            "this target until a dlti.dl_spec says which"
        )


def plan_register_tile(
    generic: linalg.GenericOp, marker: Marker, hardware: Hardware, options: Options
) -> RegisterTile | None:
    """The tile that `marker` asks for, or `None` if it does not suit the op, target or options."""
    nest = read_nest(generic)
    check_transformable(nest, None)
    if untiled_loops(nest, options.strict_fp):
        return None
    problem = problem_of(nest, options.strict_fp)
    datapath = CpuPlanner(hardware, options).machine(problem, marker.unit).datapath
    loop, lanes = marker.vector_loop, datapath.lanes
    if loop is None or lanes == 1:
        block = Block(marker.block)
    else:
        block = Block(marker.block, loop, lanes, datapath.masks and can_mask(problem, loop))
    if block_fault(problem, block) is not None or not _is_one_block(nest, block):
        return None
    dot = marker.dot
    if dot is not None and not (dot in datapath.dot_kinds and is_dot_body(nest.body, dot)):
        dot = None
    index_lanes = IntegerType(index_bits(generic, hardware) or 64)
    tile = RegisterTile(
        nest,
        problem,
        block,
        dot,
        options.strict_fp,
        index_lanes,
        datapath.plain_extremes,
        marker.prefetch_bytes,
    )
    if len(nest.outputs) != 1 or not nest.accumulates(accumulator := nest.outputs[0]):
        return tile
    fill, epilogue = (_fused_tile(op, tile, hardware, options) for op in neighbours(generic))
    fill = fill if fill and fill.nest.outputs == (accumulator,) else None
    return replace(tile, fill=fill, epilogue=epilogue)


def _fused_tile(
    op: Operation | None, tile: RegisterTile, hardware: Hardware, options: Options
) -> FusedTile | None:
    """`op`, if it is an elementwise register tile on the accumulators of `tile`, lane for lane."""
    generic, test, accumulator = op, None, tile.nest.outputs[0]
    if isinstance(op, scf.IfOp) and not op.false_region.blocks:
        ops = op.true_region.block.ops
        generic, test = ops.first if len(ops) == 2 else None, op.cond
    if not isinstance(generic, linalg.GenericOp) or accumulator.value not in generic.operands:
        return None
    count, block = len(generic.iterator_types), tile.block
    loop = block.vector_loop if block.vector_loop in range(count) else None
    marker = read_marker(generic)
    if marker is None or (marker.block, marker.vector_loop) != (block.sizes[:count], loop):
        return None
    try:
        check_vectorizable(generic, hardware, options)
        nest = read_nest(generic)
        check_transformable(nest, None)
        if untiled_loops(nest, options.strict_fp) or nest.body.loaded:
            return None
    except Refusal:
        return None
    extents = over_loops(tile.nest, accumulator.loops)
    if (
        accumulator.loops != frozenset(range(count))
        or accumulator not in nest.accesses
        or not all(map(nest.writes_once, nest.outputs))
        or any(a.static != b.static for a, b in zip(nest.extents, extents, strict=False))
    ):
        return None
    nest = replace(nest, extents=extents)
    problem = problem_of(nest, options.strict_fp)
    if loop is not None and block.masked and not can_mask(problem, loop):
        return None
    assert op is not None
    return FusedTile(op, test, nest, problem)


def _is_one_block(nest: Nest, block: Block) -> bool:
    """Whether one block of a sensible size covers all of the parallel loops."""
    loop = block.vector_loop
    counts = (ceil(size / block.lanes) if n == loop else size for n, size in enumerate(block.sizes))
    if prod(counts) > _MOST_POINTS:
        return False
    for n, (extent, size) in enumerate(zip(nest.extents, block.sizes, strict=True)):
        if nest.parallel[n] and extent.static not in (1, size):
            most = _upper_bound(extent)
            if not (
                n == loop and block.masked and most is not None and most <= size <= block.lanes
            ):
                return False
    return True


def _upper_bound(extent: Index) -> int | None:
    """The constant that a run-time extent cannot exceed, if a subview's size is `minsi` of one."""
    size = extent.terms[0][0] if extent.terms else None
    if not isinstance(size, AxisSize) or not isinstance(view := size.value.owner, memref.SubviewOp):
        return None
    minimum = view.sizes[shape_of(size.value)[: size.axis].count(None)].owner
    for operand in minimum.operands if isinstance(minimum, arith.MinSIOp) else ():
        if isinstance(limit := operand.owner, arith.ConstantOp) and isa(limit.value, IntegerAttr):
            return limit.value.value.data
    return None
