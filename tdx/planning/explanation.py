"""A decision in plain values, for people and for JSON. Loops go by their names: `d0`, `d1`, ..."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tdx.interfaces.schedule import ScheduleTree
from tdx.interfaces.tree import Loop, Parallel, Stages
from tdx.loops.bound_tree import BoundMicroKernel, main_path
from tdx.loops.refusal import Refusal
from tdx.loops.transforms.collapsing import Collapsing
from tdx.loops.transforms.packing import Packing
from tdx.planning.decision import Decision, nest_of, planner_for
from tdx.planning.register_tiles import check_vectorizable
from tdx.planning.tree_lines import block_loops, tree_lines


@dataclass(frozen=True)
class LevelUse:
    """The largest tile of the loop nest whose data fits one memory level."""

    level: str
    tile: dict[str, int]
    used_bytes: int
    capacity_bytes: int


@dataclass(frozen=True)
class LoopUse:
    loop: str
    step: int | None
    """`None` for a thread's share of a loop whose extent is known only at run time."""
    role: str


@dataclass(frozen=True)
class PackUse:
    operand: int
    panel: list[str]
    inside: list[str]
    """The tile loops around the copy."""
    ahead: bool
    """Whether the copy is made once, ahead of time, and not in each call."""


@dataclass(frozen=True)
class Explanation:
    """`tree` has the whole schedule. The other fields sum up the op's own stage."""

    extents: dict[str, int | None]
    unit: str | None
    loop_order: list[LoopUse]
    levels: list[LevelUse]
    register_block: dict[str, int]
    vector_loop: str | None
    lanes: int
    masked_tails: bool
    dot_product: str | None
    collapsed: list[list[str]]
    packed: list[PackUse]
    bound: str | None
    """What the estimate spends most on: `compute`, or `memory` at a named level."""
    estimated_cycles: int | None
    not_vectorized: str | None
    assumed: list[str]
    defaulted: list[str]
    grouped: list[str]
    """Which of `fill` and `epilogue` the op has taken in."""
    apart: list[str]
    """Why a neighbour that uses its accumulator stays an op of its own."""
    tree: list[str]
    """One line for each node of the schedule tree, indented by its depth."""


def explain(decision: Decision) -> Explanation:
    plan, path = decision.plan, list(main_path(decision.tree))
    kernel = path[-1]
    assert isinstance(kernel, BoundMicroKernel)
    block, planner = kernel.block, planner_for(decision.hardware, decision.options)
    unit = planner.unit(decision.problem, block.unit)
    transforms = [node.transform for node in path if isinstance(node, Stages)]
    fills = planner.level_fills(nest_of(decision.problem), plan.schedule) if plan else []
    estimate, consulted = (plan.estimate, plan.consulted) if plan else (None, dict[str, bool]())
    members = {"fill": decision.group.fill, "epilogue": decision.group.epilogue}
    return Explanation(
        extents={f"d{n}": extent.static for n, extent in enumerate(decision.nest.extents)},
        unit=unit and unit.name,
        loop_order=[use for node in path for use in _loops(node)],
        levels=[LevelUse(f.level, _sizes(f.sizes), f.used_bytes, f.capacity_bytes) for f in fills],
        register_block=_sizes(block.sizes),
        vector_loop=None if block.vector_loop is None else f"d{block.vector_loop}",
        lanes=block.lanes,
        masked_tails=block.masked,
        dot_product=kernel.site.nest.dot,
        collapsed=[[f"d{t.outer}", f"d{t.inner}"] for t in transforms if isinstance(t, Collapsing)],
        packed=sorted(_packs(path), key=lambda use: use.operand),
        bound=estimate and estimate.bound,
        estimated_cycles=estimate and round(estimate.cycles),
        not_vectorized=_not_vectorized(decision, kernel, has_unit=unit is not None),
        assumed=sorted(decision.hardware.assumed & consulted.keys()),
        defaulted=sorted(key for key, given in consulted.items() if not given),
        grouped=[name for name, member in members.items() if member],
        apart=list(decision.group.apart),
        tree=list(tree_lines(decision.tree)),
    )


def _sizes(sizes: Sequence[int]) -> dict[str, int]:
    return {f"d{loop}": size for loop, size in enumerate(sizes) if size > 1}


def _loops(node: ScheduleTree) -> Iterator[LoopUse]:
    if isinstance(node, Loop):
        yield LoopUse(f"d{node.loop}", node.step, node.level or "tile")
    elif isinstance(node, Parallel):
        role = node.kind.removeprefix("gpu ")
        yield from (LoopUse(f"d{split.loop}", split.size, role) for split in node.splits)
    elif isinstance(node, BoundMicroKernel):
        for parallel, role in ((True, "blocks of registers"), (False, "reduction")):
            yield from (LoopUse(f"d{n}", step, role) for n, step in block_loops(node, parallel))


def _packs(path: list[ScheduleTree]) -> Iterator[PackUse]:
    for depth, node in enumerate(path):
        if isinstance(node, Stages) and isinstance(packing := node.transform, Packing):
            inside = [f"d{outer.loop}" for outer in path[:depth] if isinstance(outer, Loop)]
            panel = [f"d{loop}" for loop in packing.layout]
            yield PackUse(packing.operand, panel, inside, packing.ahead)


def _not_vectorized(decision: Decision, kernel: BoundMicroKernel, has_unit: bool) -> str | None:
    try:
        check_vectorizable(decision.generic, decision.hardware, decision.options)
    except Refusal as refusal:
        return str(refusal)
    if kernel.block.vector_loop is not None:
        return None
    if not has_unit:
        return "no vector unit that the options allow computes on its element types"
    if decision.problem.sequential_loops and not decision.problem.reorderable:
        return "it has no parallel loop, and its reduction must keep its order"
    return "its schedule has no vector loop"
