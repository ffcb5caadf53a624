"""The order of loops that walks memory in the shortest steps."""

from tdx.interfaces.problem import Problem


def loop_order(problem: Problem) -> tuple[int, ...]:
    """Parallel loops outside sequential ones, and of each kind those with long steps outside."""
    steps = [-address_step(problem, loop) for loop in range(len(problem.extents))]
    parallel = sorted((n for n, p in enumerate(problem.parallel) if p), key=steps.__getitem__)
    sequential = problem.sequential_loops
    return (
        *parallel,
        *(sorted(sequential, key=steps.__getitem__) if problem.reorderable else sequential),
    )


def address_step(problem: Problem, loop: int) -> float:
    """How far an iteration of `loop` moves through the operands. Small steps belong inside."""
    total = 0.0
    for operand in problem.operands:
        if operand.read or operand.written:
            for depth, axis in enumerate(reversed(operand.axes)):
                stride = 1024**depth * 2 if axis.stride is None else abs(axis.stride)
                total += abs(dict(axis.terms).get(loop, 0)) * stride * (1 + operand.written)
    return total
