"""`simplify-tensors`: one function of plain linalg ops, with nothing in it that is not used."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.graph.simplification import simplify_tensors
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class SimplifyTensorsPass(ModulePass):
    """Inline calls on tensors, take assertions out of linalg bodies, and drop dead results."""

    name = "simplify-tensors"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        simplify_tensors(op)
