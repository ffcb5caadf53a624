"""The sizes that planning assumes for loops whose extents are known only at run time."""

from tdx.interfaces.problem import Problem

_UNKNOWN_EXTENT = 1024
_UNKNOWN_EXTENT_AMONG_MANY = 64
_UNKNOWN_WINDOW = 3
_UNKNOWN_BATCH = 2


def likely_extents(problem: Problem) -> tuple[int, ...]:
    """The extents, with a guess for each that is known only at run time."""
    windows = {
        loop
        for operand in problem.operands
        for axis in operand.axes
        for loop, _ in axis.terms
        if len(axis.terms) > 1
    }

    written = problem.operands[-1].axes

    def guess(loop: int) -> int:
        if loop in windows and not problem.parallel[loop]:
            return _UNKNOWN_WINDOW
        if windows and len(written) > 2 and loop not in windows and loop in dict(written[0].terms):
            return _UNKNOWN_BATCH
        if len(problem.extents) <= 4:
            return _UNKNOWN_EXTENT
        return _UNKNOWN_EXTENT_AMONG_MANY // (2 if loop in windows else 1)

    return tuple(extent or guess(loop) for loop, extent in enumerate(problem.extents))
