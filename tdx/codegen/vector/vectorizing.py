"""Replacing a register tile by vector code."""

from dataclasses import replace

from xdsl.dialects.linalg import ops as linalg
from xdsl.rewriter import Rewriter

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.arithmetic import Arithmetic
from tdx.codegen.vector.kernel import KernelEmitter
from tdx.codegen.vector.storage import fastest_axis_last
from tdx.loops.problem import fused_products
from tdx.loops.register_tile import RegisterTile


def vectorize(op: linalg.GenericOp, tile: RegisterTile) -> None:
    """Replace `op`, whose parallel loops make one register block, by the code of that block."""
    emitter, block = Emitter(op, tile.index_lanes), tile.block
    accesses = tuple(fastest_axis_last(emitter, access) for access in tile.nest.accesses)
    nest = replace(tile.nest, accesses=accesses)
    fused = {} if tile.strict_fp else fused_products(nest)
    arithmetic = Arithmetic(emitter, nest, block.vector_loop, fused, tile.strict_fp)
    KernelEmitter(emitter, nest, tile.problem, block, arithmetic, tile.dot).emit()
    Rewriter.erase_op(op)
