"""`outline-kernels`: each linalg op on buffers becomes a function, which equal ops share."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.graph.kernels import outline_kernels
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class OutlineKernelsPass(ModulePass):
    """Move each linalg op on buffers to a private function, one for all equal ops."""

    name = "outline-kernels"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        outline_kernels(op)
