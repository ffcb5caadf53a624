"""Which transforms are worth trying on a nest: collapsing, dot products and packing."""

from math import prod

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Dot
from tdx.isa.instructions import DOT_KINDS
from tdx.loops.nest import Nest
from tdx.loops.transforms.dot_bias import can_sum
from tdx.loops.transforms.dot_grouping import can_group
from tdx.planning.cpu.kernel_cost import Sizes
from tdx.planning.cpu.machine import Datapath
from tdx.planning.likely_extents import likely_extents

_LEAST_REUSE = 3
"""An input that is read fewer times than this is not worth rearranging."""
_AMPLE_REUSE = 32
"""An input that is read more often than this is always worth it."""


def worthwhile_collapses(problem: Problem, lanes: int) -> tuple[tuple[int, int], ...]:
    """Collapse a contiguous loop with those around it while it is too short to fill vectors."""
    pairs: list[tuple[int, int]] = []
    contiguous = {
        n for operand in problem.operands for n, step in operand.steps.items() if step == 1
    }
    outer_of = {inner: outer for outer, inner in sorted(problem.collapsible)}
    for loop in sorted(contiguous):
        extent, inner = problem.extents[loop] or 0, loop
        while inner in outer_of and extent % lanes and extent < 8 * lanes:
            inner = outer_of.pop(inner)
            extent *= problem.extents[inner] or 1
            pairs.append((inner, loop))
    return tuple(pairs)


def usable_dots(nest: Nest, problem: Problem, datapath: Datapath) -> list[Dot]:
    """The dot product instructions that compute the body, along its longest reduction."""
    if problem.integer_product is None:
        return []
    extents, inputs = likely_extents(problem), problem.operands[:2]
    shared = inputs[0].loops & inputs[1].loops
    loops = sorted(shared.intersection(problem.sequential_loops))
    if not loops:
        return []
    loop = max(loops, key=extents.__getitem__)
    # The input that is not biased is summed in each call. That should be the smaller one, and
    # not one that could be packed ahead of time.
    constant = [n for n, operand in enumerate(inputs) if problem.can_pack_ahead(operand)]
    first, second = (prod(extents[n] for n in operand.loops) for operand in inputs)
    biased = constant[0] if len(constant) == 1 else int(second > first)
    if not can_sum(nest, 1 - biased):
        biased = 1 - biased
    dots = (
        Dot(name, loop, kind.instruction.group, operand)
        for name, kind in DOT_KINDS.items()
        if name in datapath.dot_kinds
        for operand in (None, biased)
    )
    return [dot for dot in dots if can_group(nest, dot) and extents[loop] >= 2 * dot.group]


def reused_inputs(problem: Problem) -> list[int]:
    """The inputs that some loop reads again and again."""
    moving = {*problem.parallel_loops, *problem.sequential_loops}
    return [
        number
        for number, operand in enumerate(problem.operands)
        if operand.read and not operand.written and operand.loops and moving - operand.loops
    ]


def packing_choices(problem: Problem, extents: Sizes, loop: int | None) -> list[frozenset[int]]:
    """Sets of inputs to pack because vectors along `loop` would have to rearrange or widen them."""

    def is_scattered(number: int) -> bool:
        operand = problem.operands[number]
        return loop in operand.loops and operand.steps.get(loop) != 1

    reuse = {
        number: prod(e for n, e in enumerate(extents) if n not in problem.operands[number].loops)
        for number in reused_inputs(problem)
        if problem.operands[number].widened_bytes or is_scattered(number)
    }
    likely = frozenset(number for number, times in reuse.items() if times >= _LEAST_REUSE)
    surely = frozenset(number for number, times in reuse.items() if times > _AMPLE_REUSE)
    # Packing a constant is free. It is also tried in place only if packing would widen it.
    ahead = frozenset(
        number
        for number, operand in enumerate(problem.operands)
        if problem.can_pack_ahead(operand)
        if is_scattered(number)
        or (len(operand.loops) > 1 and not operand.loops.isdisjoint(problem.sequential_loops))
    )
    widened = frozenset(number for number in ahead if problem.operands[number].widened_bytes)
    return list(dict.fromkeys((likely | ahead, surely | ahead, (surely | ahead) - widened)))


def panel_layout(
    problem: Problem, number: int, vector_loop: int | None, order: tuple[int, ...]
) -> tuple[int, ...]:
    """The loops of an operand's packed panel, slowest first.

    An operand that fills vectors is laid out as the kernel reads it. One that is broadcast keeps
    its own order, which the kernel reads as well and which needs no transposing, unless it is
    packed ahead of time, when transposing is free.
    """
    operand = problem.operands[number]
    if vector_loop not in operand.loops and not problem.can_pack_ahead(operand):
        return tuple(dict.fromkeys(loop for axis in operand.axes for loop, _ in axis.terms))
    loops = [loop for loop in order if loop in operand.loops]
    return tuple(sorted(loops, key=lambda loop: (loop == vector_loop, problem.parallel[loop])))
