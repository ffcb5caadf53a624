"""From one op, its target and its options to the bound schedule tree that the emitter follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation

from tdx.interfaces.cost_model import CostModel, Request, TileSizes
from tdx.interfaces.errors import TdxError
from tdx.interfaces.hardware import Hardware, Options
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule, ScheduleTree
from tdx.loops.bound_tree import ScheduledOp
from tdx.loops.groups import Group, group_of, without_temporary
from tdx.loops.index import ZERO, Index
from tdx.loops.legality import check_described, check_transformable
from tdx.loops.nest import Nest, read_nest
from tdx.loops.overlap import Overlaps
from tdx.loops.problem import problem_of
from tdx.loops.transforms.untiled_loops import untiled_loops
from tdx.planning.binding import bind
from tdx.planning.cpu.planner import CpuPlanner
from tdx.planning.estimate import Estimate
from tdx.planning.gpu.planner import GpuPlanner
from tdx.planning.planner import Choice, Freedom, Planner
from tdx.planning.preparation import prepare

_EVERYTHING = Freedom()
_PLANNERS: dict[str, type[Planner]] = {"cpu": CpuPlanner, "other": CpuPlanner, "gpu": GpuPlanner}


@dataclass(frozen=True)
class Plan(ScheduleTree):
    """A schedule and how it was chosen. A model may return it, its `schedule` or its `tree`."""

    schedule: Schedule
    estimate: Estimate | None
    """For one thread, if the built-in model for CPUs made the schedule."""
    consulted: Mapping[str, bool]
    """The key paths that planning read, each with whether the description had it."""
    _bind: Callable[[Schedule], ScheduleTree] = field(compare=False, repr=False)

    @property
    def tree(self) -> ScheduleTree:
        """`schedule` in full, with the subtree of each packing copy and every other stage."""
        return self._bind(self.schedule)


@dataclass(frozen=True)
class Decision(ScheduledOp):
    untiled: tuple[int, ...]
    """Loops that run outside the cost model's schedule, one iteration at a time."""
    problem: Problem
    """As the cost model saw it."""
    plan: Plan | None
    """`None` if a custom model answered with a tree."""
    hardware: Hardware
    options: Options


def planner_for(hardware: Hardware, options: Options) -> Planner:
    return _PLANNERS[hardware.kind](hardware, options)


def plan(
    problem: Problem, hardware: Hardware, options: Options, freedom: Freedom = _EVERYTHING
) -> Plan:
    """What the built-in cost model makes of the `problem` of a `Request`."""
    nest, planner = nest_of(problem), planner_for(hardware, options)
    return _plan_of(planner.choose(nest, freedom), nest, planner)


def nest_of(problem: Problem) -> Nest:
    """The nest that `problem` was read from, with any extents that were changed since."""
    if not isinstance(nest := problem.origin, Nest):
        raise TdxError("the problem must come from the Request that a cost model is given")
    changed = {
        loop: (ZERO, Index(extent))
        for loop, extent in enumerate(problem.extents)
        if extent is not None and extent != nest.extents[loop].static
    }
    return nest.restrict(changed) if changed else nest


def decide(
    op: Operation,
    generic: linalg.GenericOp,
    hardware: Hardware,
    options: Options,
    overlaps: Overlaps | None,
    model: CostModel | None = None,
    freedom: Freedom = _EVERYTHING,
    constants: frozenset[int] = frozenset(),
    fuses: bool = False,
) -> Decision:
    """Plan `op`, whose generic form is `generic`. Raises `Refusal` if it must stay as it is.

    `constants` are the inputs that are known before the call, which may be packed ahead of time.
    If `fuses`, the decision covers the ops of its group too.
    """
    check_described(hardware)
    nest, planner = read_nest(generic, constants), planner_for(hardware, options)
    check_transformable(nest, overlaps)
    group = Group()
    if fuses and overlaps is not None and planner.vector_obstacle is None:
        group = group_of(op, overlaps) if not untiled_loops(nest, options.strict_fp) else group
        nest, group = without_temporary(nest, group)
    prepared = prepare(nest, planner)
    problem = replace(problem_of(prepared.nest, options.strict_fp), origin=prepared.nest)
    answer = model and model(Request(op, problem, hardware, options, planner.unit(problem)))
    if isinstance(answer, TileSizes):
        answer = planner.with_tile_sizes(prepared.nest, _sizes_by_loop(answer, problem))
    if answer is None:
        freedom = replace(freedom, has_fill=bool(group.fill), has_epilogue=bool(group.epilogue))
        answer = plan(problem, hardware, options, freedom)
    elif isinstance(answer, Schedule):
        answer = _plan_of(Choice(answer, None, {}), prepared.nest, planner)
    chosen = answer if isinstance(answer, Plan) else None
    tree = bind(prepared.around(chosen.schedule if chosen else answer), nest, planner, group)
    return Decision(
        generic, nest, tree, group, prepared.untiled, problem, chosen, hardware, options
    )


def _plan_of(choice: Choice, nest: Nest, planner: Planner) -> Plan:
    return Plan(*choice, lambda schedule: bind(schedule, nest, planner))


def _sizes_by_loop(given: TileSizes, problem: Problem) -> dict[int, int]:
    """The sizes that do not leave their loop whole."""
    if min(given.sizes, default=0) < 0:
        raise TdxError(f"tile sizes cannot be negative, as in {', '.join(map(str, given.sizes))}")
    return {
        loop: size
        for loop, (size, extent) in enumerate(zip(given.sizes, problem.extents, strict=False))
        if 0 < size < (extent or size + 1)
    }
