"""From one op, its target and its options to everything that the rewrites need to know."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation

from tdx.interfaces.cost_model import CostModel, Request, TileSizes
from tdx.interfaces.hardware import Hardware, Options
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule
from tdx.loops.describe import describe
from tdx.loops.index import ONE, ZERO
from tdx.loops.legality import check_described, check_transformable, pinned_loops
from tdx.loops.nest import Nest, read_nest
from tdx.loops.overlap import Overlaps
from tdx.planning.estimate import Estimate
from tdx.planning.explicit import from_tile_sizes
from tdx.planning.gpu import plan_for_gpu
from tdx.planning.machine import Filler, choose_unit, machine_for
from tdx.planning.search import Freedom, best_schedule
from tdx.planning.threads import divide, share_of, splits_for
from tdx.planning.validation import check_schedule
from tdx.planning.variants import with_fusions, worthwhile_fusions

_EVERYTHING = Freedom()


@dataclass(frozen=True)
class Plan:
    schedule: Schedule
    estimate: Estimate | None = None
    """For one thread, if the built-in model for CPUs made the schedule."""
    consulted: Mapping[str, bool] = field(default_factory=dict[str, bool])
    """The key paths that planning read, each with whether the description had it."""


@dataclass(frozen=True)
class Decision:
    generic: linalg.GenericOp
    nest: Nest
    pinned: tuple[int, ...]
    """Loops that run outside the schedule, one iteration at a time."""
    problem: Problem
    plan: Plan
    hardware: Hardware
    options: Options

    def plan_part(self, nest: Nest) -> Schedule:
        """The schedule of a packing copy or of leftover iterations, within the op's own."""
        problem = describe(nest, self.options.strict_fp)
        machine = machine_for(problem, self.hardware, self.options)
        return best_schedule(problem, machine, Freedom(packs=False)).schedule


def plan(
    problem: Problem, hardware: Hardware, options: Options, freedom: Freedom = _EVERYTHING
) -> Plan:
    """What the built-in cost model makes of `problem`."""
    if hardware.kind == "gpu":
        fill = Filler()
        return Plan(plan_for_gpu(problem, hardware, fill), None, fill.consulted)
    machine = machine_for(problem, hardware, options)
    fused = worthwhile_fusions(problem, machine.core.lanes)
    problem = with_fusions(problem, fused)
    parts = divide(problem, machine, options.num_threads) if freedom.tiles else {}
    schedule, estimate = best_schedule(share_of(problem, parts), machine, freedom)
    splits = (splits_for(problem, parts, schedule.block),) if parts else ()
    return Plan(replace(schedule, fused=fused, splits=splits), estimate, machine.consulted)


def decide(
    op: Operation,
    generic: linalg.GenericOp,
    hardware: Hardware,
    options: Options,
    overlaps: Overlaps | None,
    model: CostModel | None = None,
    freedom: Freedom = _EVERYTHING,
    constants: frozenset[int] = frozenset(),
) -> Decision:
    """Plan `op`, whose generic form is `generic`. Raises `Refusal` if it must stay as it is.

    `constants` are the inputs that are known before the call, which may be packed ahead of time.
    """
    check_described(hardware)
    nest = read_nest(generic)
    check_transformable(nest, overlaps)
    pinned = pinned_loops(nest, options.strict_fp)
    # The schedule sees one iteration of the pinned loops, and so only part of what they index.
    constants = frozenset(
        n for n in constants if n < nest.body.inputs and nest.accesses[n].loops.isdisjoint(pinned)
    )
    inner = nest.restrict(dict.fromkeys(pinned, (ZERO, ONE)))
    problem = describe(inner, options.strict_fp, constants)
    request = Request(op, problem, hardware, options, choose_unit(problem, hardware, options))
    answer = None if model is None else model(request)
    if isinstance(answer, TileSizes):
        answer = from_tile_sizes(problem, machine_for(problem, hardware, options), answer)
    if answer is not None:
        check_schedule(problem, answer)
    chosen = plan(problem, hardware, options, freedom) if answer is None else Plan(answer)
    return Decision(generic, nest, pinned, problem, chosen, hardware, options)
