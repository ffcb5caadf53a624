"""A cost model that answers with a random schedule tree, of those that binding accepts."""

from random import Random

from tdx import (
    Block,
    Collapsing,
    Dot,
    DotGrouping,
    Guard,
    Loop,
    MicroKernel,
    Packing,
    Parallel,
    Split,
    Stages,
    Storage,
)
from tdx.isa.instructions import DOT_KINDS
from tdx.loops.stages import ScheduleError
from tdx.planning.binding import bind
from tdx.planning.decision import nest_of, planner_for

SIZES = (1, 2, 3, 4, 8, 16)


def random_model(seed, accepted):
    """Each tree that it answers with is appended to `accepted`."""

    def model(request):
        problem, planner = request.problem, planner_for(request.hardware, request.options)
        rng = Random(f"{seed}/{problem.extents}")
        for _ in range(200 if problem.extents else 0):
            tree = _first_transform(rng, problem, _tree(rng, problem, rng.randint(2, 5)))
            try:
                bind(tree, nest_of(problem), planner)
            except ScheduleError:
                continue
            accepted.append(tree)
            return tree
        return None

    return model


def _first_transform(rng, problem, tree):
    if problem.integer_product and problem.sequential_loops and rng.random() < 0.9:
        name, kind = rng.choice(list(DOT_KINDS.items()))
        loop, biased = rng.choice(problem.sequential_loops), rng.choice([None, 0, 1])
        for number in (0, 1):
            tree = Stages(_packing(rng, problem, number), tree)
        return Stages(DotGrouping(Dot(name, loop, kind.instruction.group, biased)), tree)
    if problem.collapsible and rng.random() < 0.5:
        return Stages(Collapsing(*rng.choice(sorted(problem.collapsible))), tree)
    return tree


def _packing(rng, problem, number):
    loops = sorted(problem.operands[number].loops)
    rng.shuffle(loops)
    cuts = tuple((loop, rng.choice(SIZES)) for loop in loops if rng.random() < 0.4)
    return Packing(number, tuple(loops), cuts)


def _tree(rng, problem, depth):
    loops = range(len(problem.extents))
    if depth == 0:
        return None if rng.random() < 0.5 else _micro_kernel(rng, loops)
    loop, size, body = rng.choice(loops), rng.choice(SIZES), _tree(rng, problem, depth - 1)
    number = rng.randrange(len(problem.operands))
    match rng.choice(["loop", "loop", "parallel", "guard", "pack", "pack", "storage"]):
        case "loop":
            return Loop(loop, size, body, peeled=rng.random() < 0.5)
        case "parallel":
            split = rng.choice([Split(loop, size), Split(loop, parts=3, multiple_of=size)])
            return Parallel((split,), body)
        case "guard":
            return Guard(loop, size, body, _tree(rng, problem, 0))
        case "pack":
            return Stages(_packing(rng, problem, number), body)
        case _:
            return Storage(f"packed {number}", body)


def _micro_kernel(rng, loops):
    vector_loop = rng.choice([None, *loops])
    sizes = [rng.choice((4, 8, 16) if loop == vector_loop else (1, 1, 2, 3)) for loop in loops]
    lanes = 1 if vector_loop is None else 4
    block = Block(tuple(sizes), vector_loop, lanes, masked=rng.random() < 0.3)
    return MicroKernel(block, tuple(rng.sample(loops, len(loops))))
