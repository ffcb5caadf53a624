"""`vectorize-by-target`: linalg ops become vector code for the unit of their target."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tdx.codegen import tile
from tdx.codegen.vector.vectorizing import vectorize
from tdx.dialects.dlti_target.tile import read_marker
from tdx.loops.overlap import Overlaps
from tdx.passes.structured_ops import rewrite_each
from tdx.planning.decision import decide
from tdx.planning.planner import Freedom
from tdx.planning.register_tiles import check_vectorizable, plan_register_tile
from tdx.scopes import ResolvedTarget
from tdx.xdsl_gaps.diagnostics import reports_errors

_REGISTERS_ONLY = Freedom(tiles=False, packs=False)


def _vectorize_tile(op: linalg.GenericOp, target: ResolvedTarget) -> bool:
    """Vectorize `op` if it is a register tile that suits `target`, and say whether it was."""
    marker = read_marker(op)
    plan = marker and plan_register_tile(op, marker, target.hardware, target.options)
    if plan is not None:
        vectorize(op, plan)
    return plan is not None


def vectorize_by_target(root: Operation) -> None:
    """Vectorize every linalg op under `root`. An untiled one is first cut into register tiles."""
    overlaps = Overlaps(root.get_toplevel_object())

    def rewrite(op: Operation, generic: linalg.GenericOp, target: ResolvedTarget) -> None:
        hardware, options = target.hardware, target.options
        check_vectorizable(generic, hardware, options)
        if _vectorize_tile(generic, target):
            return
        # The operands of a register tile were shown to be apart before they were sliced.
        unproven = None if read_marker(op) else overlaps
        decision = decide(op, generic, hardware, options, unproven, None, _REGISTERS_ONLY)
        for part in tile(op, decision):
            if part.parent is not None:  # An epilogue goes with the tile before it.
                _vectorize_tile(part, target)

    rewrite_each(root, rewrite)


@dataclass(frozen=True)
class VectorizeByTargetPass(ModulePass):
    """Turn linalg ops into vector code whose accumulators stay in registers."""

    name = "vectorize-by-target"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        vectorize_by_target(op)
