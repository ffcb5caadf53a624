"""`optimize-by-target`: all that tdx can do to a module, short of `lower-target`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tdx.graph.arena import plan_buffers
from tdx.graph.bufferization import bufferize
from tdx.graph.dead_values import drop_dead_values
from tdx.graph.hoisting import hoist_constants
from tdx.graph.kernels import outline_kernels
from tdx.graph.parallel_loops import parallelize_loops
from tdx.graph.simplification import simplify_tensors
from tdx.passes.fuse_by_target import fuse_by_target
from tdx.passes.pack_constants import pack_constants
from tdx.passes.structured_ops import described_ops
from tdx.passes.tile_by_target import tile_by_target
from tdx.passes.vectorize_by_target import vectorize_by_target
from tdx.xdsl_gaps.diagnostics import reports_errors


def to_kernels(module: Operation, frees_all: bool = False) -> None:
    """The steps before any op is planned. `frees_all` is as for `bufferize`."""
    simplify_tensors(module)
    fuse_by_target(module)
    hoist_constants(module)
    bufferize(module, described_ops(), everything=True, frees_all=frees_all)
    parallelize_loops(module)
    outline_kernels(module)


def optimize_by_target(module: Operation, frees_all: bool = False) -> None:
    """Do what the pass of this name does."""
    to_kernels(module, frees_all)
    optimize_kernels(module)


def optimize_kernels(module: Operation) -> None:
    """The steps after `to_kernels`."""
    pack_constants(module)
    tile_by_target(module)
    vectorize_by_target(module)
    plan_buffers(module)
    drop_dead_values(module)


@dataclass(frozen=True)
class OptimizeByTargetPass(ModulePass):
    """Optimize whole functions for their targets: every other pass that improves code, in turn."""

    name = "optimize-by-target"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        optimize_by_target(op)
