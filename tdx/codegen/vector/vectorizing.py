"""Replacing a register tile by vector code."""

from dataclasses import replace
from math import prod

from xdsl.dialects.linalg import ops as linalg
from xdsl.rewriter import Rewriter

from tdx.codegen.dead_buffers import drop_if_never_read
from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.arithmetic import Arithmetic
from tdx.codegen.vector.kernel import KernelEmitter
from tdx.codegen.vector.register_stages import RegisterStage
from tdx.codegen.vector.searches import SearchEmitter
from tdx.codegen.vector.storage import fastest_axis_last
from tdx.loops.groups import postpone_deallocations
from tdx.loops.index import Index
from tdx.loops.nest import Nest, Subscript
from tdx.loops.problem import fused_products
from tdx.loops.register_tile import FusedTile, RegisterTile
from tdx.xdsl_gaps.prefetch import prefetched_address


def vectorize(op: linalg.GenericOp, tile: RegisterTile) -> None:
    """Replace `op`, whose parallel loops make one register block, by the code of that block.

    The tile's fill and epilogue are replaced too.
    """
    first, last = (fused.op if fused else op for fused in (tile.fill, tile.epilogue))
    postpone_deallocations(first, last)
    emitter, block = Emitter(last, tile.index_lanes), tile.block
    nest = _loadable(emitter, tile.nest)
    fused = {} if tile.strict_fp else fused_products(nest)
    arithmetic = Arithmetic(
        emitter, nest, block.vector_loop, fused, tile.strict_fp, tile.plain_extremes
    )

    def in_registers(stage: FusedTile | None) -> RegisterStage | None:
        if stage is None:
            return None
        accumulator = tile.nest.outputs[0]
        held = frozenset(n for n, each in enumerate(stage.nest.accesses) if each == accumulator)
        own = replace(arithmetic, nest=_loadable(emitter, stage.nest), fused={})
        return RegisterStage(own, stage.problem, held, stage.test)

    fill, epilogue = in_registers(tile.fill), in_registers(tile.epilogue)
    kernel = KernelEmitter(
        emitter,
        nest,
        tile.problem,
        block,
        arithmetic,
        tile.dot,
        fill,
        epilogue,
        _prefetch_stream(op, tile),
    )
    (SearchEmitter.of(kernel) if tile.problem.searches_along(block.vector_loop) else kernel).emit()
    for each in dict.fromkeys((first, op, last)):
        # A pass that has listed the generic in an `scf.if` can tell by its parent that it is gone.
        for inner in [o for o in each.walk() if isinstance(o, linalg.GenericOp) and o is not each]:
            Rewriter.erase_op(inner)
        Rewriter.erase_op(each)
    if epilogue is not None:
        drop_if_never_read(nest.outputs[0].value)


def _prefetch_stream(op: linalg.GenericOp, tile: RegisterTile) -> Subscript | None:
    """The address for each register block, which carries on the prefetch just before `op`."""
    address, problem, sizes = prefetched_address(op.prev_op), tile.problem, tile.block.sizes
    if address is None or tile.prefetch_bytes is None:
        return None
    loops = problem.sequential_loops
    terms: list[tuple[int, int]] = []
    for position, loop in enumerate(loops):
        # The iterations that run between two of this loop, all of its inner loops being whole.
        inner = prod(problem.extents[n] or 1 for n in loops[position + 1 :])
        unrolled = prod(sizes[n] for n in loops[:position])
        terms.append((loop, tile.prefetch_bytes * inner * unrolled))
    return Subscript(Index.of(address), tuple(terms))


def _loadable(emitter: Emitter, nest: Nest) -> Nest:
    return replace(nest, accesses=tuple(fastest_axis_last(emitter, a) for a in nest.accesses))
