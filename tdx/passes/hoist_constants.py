"""`hoist-constants`: what depends on constants alone is computed in the first call only."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.graph.hoisting import hoist_constants
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class HoistConstantsPass(ModulePass):
    """Compute what depends on constants alone just once."""

    name = "hoist-constants"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        hoist_constants(op)
