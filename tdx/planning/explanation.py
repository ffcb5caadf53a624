"""A decision in plain values, for people and for JSON. Loops go by their names: `d0`, `d1`, ..."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from tdx.interfaces.schedule import Schedule
from tdx.loops.refusal import Refusal
from tdx.planning.decision import Decision
from tdx.planning.gpu import scratchpad, shared_bytes
from tdx.planning.machine import DEFAULTS, choose_unit, machine_for
from tdx.planning.register_tiles import check_vectorizable
from tdx.planning.traffic import TrafficModel
from tdx.planning.variants import as_scheduled, likely_extents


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
    extents: dict[str, int | None]
    unit: str | None
    loop_order: list[LoopUse]
    levels: list[LevelUse]
    register_block: dict[str, int]
    vector_loop: str | None
    lanes: int
    masked_tails: bool
    dot_product: str | None
    fused: list[list[str]]
    packed: list[PackUse]
    bound: str | None
    """What the estimate spends most on: `compute`, or `memory` at a named level."""
    estimated_cycles: int | None
    not_vectorized: str | None
    assumed: list[str]
    defaulted: list[str]


def explain(decision: Decision) -> Explanation:
    plan, hardware = decision.plan, decision.hardware
    schedule, block = plan.schedule, plan.schedule.block
    unit = (
        None
        if hardware.kind == "gpu"
        else choose_unit(decision.problem, hardware, decision.options)
    )
    return Explanation(
        extents={f"d{n}": extent.static for n, extent in enumerate(decision.nest.extents)},
        unit=unit and unit.name,
        loop_order=_loops(decision),
        levels=_gpu_levels(decision) if hardware.kind == "gpu" else _cache_levels(decision),
        register_block=_sizes(block.sizes),
        vector_loop=None if block.vector_loop is None else f"d{block.vector_loop}",
        lanes=block.lanes,
        masked_tails=block.masked,
        dot_product=schedule.dot and schedule.dot.kind,
        fused=[[f"d{loop}" for loop in pair] for pair in schedule.fused],
        packed=[
            PackUse(
                pack.operand,
                [f"d{loop}" for loop in pack.layout],
                [f"d{tile.loop}" for tile in schedule.tiles[: pack.depth]],
                pack.ahead,
            )
            for pack in schedule.packs
        ],
        bound=_bound(decision),
        estimated_cycles=plan.estimate and round(plan.estimate.cycles),
        not_vectorized=_not_vectorized(decision, has_unit=unit is not None),
        assumed=sorted(hardware.assumed & plan.consulted.keys()),
        defaulted=sorted(path for path, given in plan.consulted.items() if not given),
    )


def _sizes(sizes: Sequence[int]) -> dict[str, int]:
    return {f"d{loop}": size for loop, size in enumerate(sizes) if size > 1}


def _loops(decision: Decision) -> list[LoopUse]:
    schedule = decision.plan.schedule
    problem = as_scheduled(decision.problem, schedule)
    roles = (
        ("blocks", "threads")
        if decision.hardware.kind == "gpu"
        else ("threads",) * len(schedule.splits)
    )
    steps: list[tuple[int, int | None, str]] = [(loop, 1, "untiled") for loop in decision.pinned]
    steps += [
        (s.loop, s.size, role)
        for group, role in zip(schedule.splits, roles, strict=False)
        for s in group
    ]
    steps += [(tile.loop, tile.size, tile.level or "tile") for tile in schedule.tiles]
    sizes = schedule.block.sizes
    for parallel, role in ((True, "blocks of registers"), (False, "reduction")):
        for loop in schedule.order:
            outer = min(
                (step for n, step, _ in steps if n == loop and step), default=problem.extents[loop]
            )
            if problem.parallel[loop] == parallel and (outer is None or outer > sizes[loop]):
                steps.append((loop, sizes[loop], role))
    return [LoopUse(f"d{loop}", step, role) for loop, step, role in steps]


def _one_share(extents: Sequence[int], schedule: Schedule) -> list[int]:
    """The extents inside the outermost parallel loops."""
    sizes = list(extents)
    for split in schedule.splits[0] if schedule.splits else ():
        sizes[split.loop] = min(
            sizes[split.loop], split.size or ceil(sizes[split.loop] / (split.parts or 1))
        )
    return sizes


def _cache_levels(decision: Decision) -> list[LevelUse]:
    schedule = decision.plan.schedule
    problem = as_scheduled(decision.problem, schedule)
    machine = machine_for(decision.problem, decision.hardware, decision.options)
    extents = tuple(_one_share(likely_extents(problem), schedule))
    sets = TrafficModel(problem, extents, machine).working_sets(schedule)
    uses: list[LevelUse] = []
    for cache in machine.caches:
        fitting = (n for n, total in enumerate(sets.total_bytes) if total <= cache.capacity_bytes)
        at = next(fitting, len(sets.stages) - 1)
        uses.append(
            LevelUse(
                cache.name,
                _sizes(sets.stages[at].sizes),
                round(sets.total_bytes[at]),
                cache.capacity_bytes,
            )
        )
    return uses


def _gpu_levels(decision: Decision) -> list[LevelUse]:
    schedule, pad = decision.plan.schedule, scratchpad(decision.hardware)
    sizes = _one_share(likely_extents(decision.problem), schedule)
    for tile in schedule.tiles:
        sizes[tile.loop] = min(sizes[tile.loop], tile.size)
    used = round(shared_bytes(decision.problem, sizes))
    return [LevelUse(pad.name, _sizes(sizes), used, pad.size_bytes or DEFAULTS.scratchpad_bytes)]


def _bound(decision: Decision) -> str | None:
    estimate = decision.plan.estimate
    if estimate is None:
        return None
    if estimate.compute_cycles >= estimate.memory_cycles + estimate.packing_cycles:
        return "compute"
    caches = machine_for(decision.problem, decision.hardware, decision.options).caches
    sources = [*(cache.name for cache in caches[1:]), "main memory"]
    return f"memory: {max(zip(estimate.refill_cycles, sources, strict=True))[1]}"


def _not_vectorized(decision: Decision, has_unit: bool) -> str | None:
    try:
        check_vectorizable(decision.generic, decision.hardware)
    except Refusal as refusal:
        return str(refusal)
    if decision.plan.schedule.block.vector_loop is not None:
        return None
    if not has_unit:
        return "no vector unit that the options allow computes on its element types"
    if decision.problem.sequential_loops and not decision.problem.reorderable:
        return "it has no parallel loop, and its reduction must keep its order"
    return "its schedule has no vector loop"
