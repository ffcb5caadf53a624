"""`outline-target-scopes`: each region scope becomes a function that carries its target."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.scopes.outlining import outline_target_scopes
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class OutlineTargetScopesPass(ModulePass):
    """Replace each `dlti_target.scope` by a call to a new, private function."""

    name = "outline-target-scopes"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        outline_target_scopes(op)
