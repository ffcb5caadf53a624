"""`bufferize-tensors`: tensors move to buffers, in place where their lifetimes allow."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tdx.graph.bufferization import bufferize
from tdx.graph.parallel_loops import parallelize_loops
from tdx.passes.structured_ops import described_ops
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class BufferizeTensorsPass(ModulePass):
    """Move the tensors inside each function to buffers."""

    name = "bufferize-tensors"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        bufferize(op, described_ops(), everything=True)
        parallelize_loops(op)
