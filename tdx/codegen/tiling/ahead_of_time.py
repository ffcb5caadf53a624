"""The stages that run once, before any call: those that pack a constant input."""

from collections.abc import Iterator

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.tiling.tree_emitter import TreeEmitter
from tdx.codegen.views import emit_view
from tdx.loops.bound_tree import BoundStages, ScheduledOp, main_path


def packed_ahead(decision: ScheduledOp) -> dict[int, MemRefType[Attribute]]:
    """The type of the packed buffer of each operand that is packed ahead of time."""
    return {
        buffer.constant: buffer.type
        for node in _stages_nodes(decision)
        for buffer in node.rewrite.buffers
        if buffer.constant is not None
    }


def emit_packing(
    decision: ScheduledOp, operand: int, source: SSAValue, destination: SSAValue, before: Operation
) -> None:
    """Copy `source`, which has the type of `operand`, into its packed buffer `destination`.

    The code goes in front of `before`, which may be in any function. It needs nothing of the op,
    so it may be emitted before or after `tile`.
    """
    emitter, values = Emitter(before), {decision.nest.accesses[operand].value: source}
    for node in _stages_nodes(decision):
        for view in (view for view in node.rewrite.views if view.source in values):
            values[view.value] = emit_view(emitter, view, values[view.source])
        for stage in node.rewrite.before:
            buffer = node.filled_ahead(stage)
            if buffer is not None and buffer.constant == operand:
                root = TreeEmitter.at_root(emitter, stage.nest, values, {operand: destination})
                root.filling(buffer).emit(node.schedule_of(stage))
                return
    raise ValueError(f"operand {operand} is not packed ahead of time")


def _stages_nodes(decision: ScheduledOp) -> Iterator[BoundStages]:
    return (node for node in main_path(decision.tree) if isinstance(node, BoundStages))
