"""What the passes would do with a module, op by op or kernel by kernel, as plain values."""

from dataclasses import dataclass, replace

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, ShapedType
from xdsl.ir import Operation
from xdsl.transforms.canonicalization_patterns.utils import const_evaluate_operand

from tdx.graph.constant_arguments import kernel_uses
from tdx.graph.kernels import kernel_op
from tdx.graph.symbols import SymbolTables
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal
from tdx.passes.optimize_by_target import to_kernels
from tdx.passes.structured_ops import generic_form, ops_on_buffers
from tdx.passes.tile_by_target import decide_tiling, without_fused
from tdx.planning.explanation import Explanation, explain
from tdx.scopes import ResolvedTarget, target_of
from tdx.scopes.holders import label
from tdx.xdsl_gaps.linalg_ops import written_name
from tdx.xdsl_gaps.notes import notes_in
from tdx.xdsl_gaps.positions import file_position


@dataclass(frozen=True)
class Report:
    op: str
    line: int | None
    target: str
    scope: str
    left_alone: str | None
    plan: Explanation | None
    shapes: list[str]
    """Of the operands that are arrays, the outputs last."""
    notes: list[str]
    """What `fuse-by-target` said of it: why its group ends here, and any loop that it shares."""
    calls: int = 1
    """How often the program runs this kernel. A loop of run-time length counts once."""

    @property
    def estimated_cycles(self) -> int:
        """Of all its calls; 0 if there is no estimate."""
        return self.calls * ((self.plan and self.plan.estimated_cycles) or 0)


def op_reports(module: ModuleOp) -> list[Report]:
    """Each linalg op as `tile-by-target` finds it. This moves `module` to buffers."""
    found = ops_on_buffers(module)
    overlaps = Overlaps(module)
    return [_report(op, target, overlaps) for op, target in without_fused(found, overlaps)]


def kernel_reports(module: ModuleOp) -> list[tuple[Report, list[func.CallOp]]]:
    """Each kernel of `optimize-by-target` with its calls, the costliest first.

    This takes `module` through `to_kernels`. What runs only in the first call is left out.
    """
    to_kernels(module)
    overlaps = Overlaps(module)
    reports: list[tuple[Report, list[func.CallOp]]] = []
    for use in kernel_uses(module, SymbolTables()):
        op, calls = kernel_op(use.kernel), [call for call, _ in use.calls]
        assert op is not None
        report = _report(op, target_of(op), overlaps, use.constant_operands(op))
        report = replace(report, scope=target_of(calls[0]).origin)
        reports.append(
            (replace(report, op=written_name(op), calls=sum(map(runs_of, calls))), calls)
        )
    return sorted(reports, key=lambda pair: -pair[0].estimated_cycles)


def runs_of(op: Operation) -> int:
    """The iterations of the loops around `op`, as far as their bounds are constants."""
    runs = 1
    while (parent := op.parent_op()) is not None:
        op, bounds = parent, []
        if isinstance(op, scf.ForOp):
            bounds = [(op.lb, op.ub, op.step)]
        elif isinstance(op, scf.ParallelOp):
            bounds = list(zip(op.lowerBound, op.upperBound, op.step, strict=True))
        for low, high, step in ((const_evaluate_operand(v) for v in each) for each in bounds):
            if low is not None and high is not None and step:
                runs *= len(range(low, high, step))
    return runs


def _report(
    op: Operation,
    target: ResolvedTarget,
    overlaps: Overlaps,
    constants: frozenset[int] = frozenset(),
) -> Report:
    reason = plan = None
    with generic_form(op) as generic:
        try:
            plan = explain(decide_tiling(op, generic, target, overlaps, None, constants))
        except Refusal as refusal:
            reason = str(refusal)
    name = target.query("model", default=None) or target.query(
        "name", default=target.attribute.name
    )
    line = at.line.data if (at := file_position(op)) else None
    device = f"{target.device}: " if target.device else ""
    shapes = [
        "x".join("?" if size < 0 else str(size) for size in type.get_shape()) or "scalar"
        for type in op.operand_types
        if isinstance(type, ShapedType)
    ]
    return Report(
        label(op),
        line,
        f"{device}{name}",
        target.origin,
        reason,
        plan,
        shapes,
        [*notes_in(op.location)],
    )
