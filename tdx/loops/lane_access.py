"""How an operand's elements reach the lanes of a vector. Cost model and emitter share this."""

from collections.abc import Sequence
from enum import Enum, auto
from math import ceil

from tdx.interfaces.problem import Operand, Problem

_LONGEST_STRIDE = 4


class LaneAccess(Enum):
    UNIFORM = auto()
    """One scalar for all lanes."""
    CONTIGUOUS = auto()
    STRIDED = auto()
    """Reversed or a few elements apart: wider loads and a shuffle."""
    TRANSPOSED = auto()
    """Contiguous along another loop of the block, and transposed in registers."""
    SCATTERED = auto()
    """Lane by lane."""


def lane_access(operand: Operand, vector_loop: int | None, sizes: Sequence[int]) -> LaneAccess:
    if vector_loop not in operand.loops:
        return LaneAccess.UNIFORM
    step = operand.steps.get(vector_loop)
    if step == 1:
        return LaneAccess.CONTIGUOUS
    if step is not None and abs(step) <= _LONGEST_STRIDE:
        return LaneAccess.STRIDED
    if transposing_loop(operand, vector_loop, sizes) is not None:
        return LaneAccess.TRANSPOSED
    return LaneAccess.SCATTERED


def transposing_loop(operand: Operand, vector_loop: int | None, sizes: Sequence[int]) -> int | None:
    """A loop of the block along which the operand is contiguous, if the vector loop is not one."""
    if vector_loop in operand.steps:
        return None
    return next(
        (loop for loop, step in operand.steps.items() if step == 1 and sizes[loop] > 1), None
    )


def power_of_two_parts(size: int, lanes: int) -> list[int]:
    """`size` as a sum of powers of two, largest first, none of which needs a longer vector."""
    widest = 1 << (lanes - 1).bit_length()
    whole, rest = divmod(size, widest)
    return [widest] * whole + [1 << n for n in reversed(range(rest.bit_length())) if rest >> n & 1]


def leftover_size(size: int, lanes: int) -> int:
    """The smaller block that covers the remainder of a run-time extent: a vector, or a few rows."""
    return min(size, lanes) if lanes > 1 else 4 if size >= 8 else 2 if size >= 4 else 1


def can_mask(problem: Problem, vector_loop: int | None) -> bool:
    """Whether unused lanes can be left out of every access, and are harmless in the body."""
    operands = (o for o in problem.operands if (o.read or o.written) and vector_loop in o.loops)
    return (
        vector_loop is not None
        and not problem.may_trap
        and all(operand.steps.get(vector_loop) == 1 for operand in operands)
    )


def value_count(operand: Operand, vector_loop: int | None, counts: Sequence[int]) -> int:
    """How many different scalars or vectors of `operand` a block uses.

    `counts` is the block's size, with the vector loop counted in vectors.
    """
    total = 1
    for axis in operand.axes:
        reach = count = 1
        for loop, step in axis.terms:
            if loop == vector_loop:
                total *= counts[loop]
            else:
                reach += (counts[loop] - 1) * abs(step)
                count *= counts[loop]
        total *= min(reach, count)
    return total


def streamed_operand(
    problem: Problem, vector_loop: int | None, lanes: int, sizes: Sequence[int]
) -> int:
    """The operand whose values a block takes one at a time, while it holds those of the others."""
    counts = [ceil(size / lanes) if n == vector_loop else size for n, size in enumerate(sizes)]

    def need(number: int) -> tuple[bool, bool, int]:
        operand = problem.operands[number]
        moves = (operand.read or operand.written) and not problem.accumulates(operand)
        transposed = lane_access(operand, vector_loop, sizes) is LaneAccess.TRANSPOSED
        return moves, transposed, value_count(operand, vector_loop, counts)

    return max(range(len(problem.operands)), key=need)
