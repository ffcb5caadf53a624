"""The `convert-target-to-dlti` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.scopes.dlti_export import convert_to_dlti
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class ConvertTargetToDltiPass(ModulePass):
    """Replace descriptions by upstream's DLTI attributes, for `transform.dlti.query`."""

    name = "convert-target-to-dlti"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        convert_to_dlti(op)
