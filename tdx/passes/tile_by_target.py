"""`tile-by-target`: cache tiles, loop order, packing and register tiles, all still linalg."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from tdx.codegen import tile
from tdx.dialects.dlti_target.annotations import TILED
from tdx.graph.size_checks import check_sizes
from tdx.interfaces.cost_model import CostModel, TileSizes, cost_model_for
from tdx.loops.groups import group_of
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal
from tdx.passes.structured_ops import generic_form, rewrite_each
from tdx.planning.decision import Decision, decide
from tdx.scopes import ResolvedTarget
from tdx.xdsl_gaps.diagnostics import reports_errors


def decide_tiling(
    op: Operation,
    generic: linalg.GenericOp,
    target: ResolvedTarget,
    overlaps: Overlaps,
    model: CostModel | None = None,
    constants: frozenset[int] = frozenset(),
) -> Decision:
    """What `tile-by-target` does with `op` and its group. Raises `Refusal` if that is nothing."""
    if TILED in op.attributes:
        raise Refusal("it is a register tile already")
    model = model or cost_model_for(type(op))
    hardware, options, fuses = target.hardware, target.options, model is None
    return decide(op, generic, hardware, options, overlaps, model, constants=constants, fuses=fuses)


def tile_group(
    op: Operation, decision: Decision, packed: Mapping[int, SSAValue] | None = None
) -> None:
    """`tile`, after checking the run-time sizes of the ops that `op` takes in."""
    for member in decision.group.ops:
        check_sizes(member)
    tile(op, decision, packed)


def without_fused(
    found: list[tuple[Operation, ResolvedTarget]], overlaps: Overlaps
) -> list[tuple[Operation, ResolvedTarget]]:
    """`found`, less the fills and epilogues that the decision for another op covers."""
    fused: set[Operation] = set()
    for op, target in found:
        with generic_form(op) as generic, suppress(Refusal):
            if group_of(op, overlaps).ops:
                fused.update(decide_tiling(op, generic, target, overlaps).group.ops)
    return [each for each in found if each[0] not in fused]


def tile_by_target(root: Operation, model: CostModel | None = None) -> None:
    """Tile every linalg op under `root`, by `model` if one is given."""
    overlaps = Overlaps(root.get_toplevel_object())
    rewrite_each(
        root,
        lambda op, generic, target: tile_group(
            op, decide_tiling(op, generic, target, overlaps, model)
        ),
    )


@dataclass(frozen=True)
class TileByTargetPass(ModulePass):
    """Tile linalg ops for the caches, registers and threads of their targets."""

    name = "tile-by-target"

    tile_sizes: tuple[int, ...] = ()
    """Sizes to use in place of the cost model's, one for each loop; 0 leaves a loop whole."""

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tile_by_target(op, (lambda _: TileSizes(self.tile_sizes)) if self.tile_sizes else None)
