"""`lower-target`: the last of our passes, after which upstream MLIR can take the module."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.scopes.lowering import lower_target
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class LowerTargetPass(ModulePass):
    """Remove every trace of the dialect, and stamp each function's LLVM CPU and features."""

    name = "lower-target"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_target(op)
