"""`plan-buffers`: buffers that are not alive at the same time share memory."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.graph.arena import plan_buffers
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class PlanBuffersPass(ModulePass):
    """Give each function's temporary buffers offsets in one allocation."""

    name = "plan-buffers"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        plan_buffers(op)
