"""The problem as it stands after the steps that come before tiling: fusing, grouping, packing."""

from dataclasses import replace
from math import prod

from tdx.interfaces.problem import Axis, Operand, Problem, Work
from tdx.interfaces.schedule import Dot, Schedule
from tdx.planning.machine import Core

_UNKNOWN_EXTENT = 1024
_UNKNOWN_EXTENT_AMONG_MANY = 64
_UNKNOWN_WINDOW = 3
_UNKNOWN_BATCH = 2
_SHORT = ("i8", "u8", "i16")
_DOTS: tuple[tuple[str, int, set[tuple[str, str]], int | None], ...] = (
    ("i8", 4, {("i8", "i8")}, None),
    ("u8i8", 4, {("u8", "i8")}, None),
    ("i8u8", 4, {("i8", "u8")}, None),
    ("u8i8", 4, {("i8", "i8")}, 0),
    ("i8u8", 4, {("i8", "i8")}, 1),
    ("i16", 2, {(a, b) for a in _SHORT for b in _SHORT}, None),
)
"""Each use of a dot product: its kind, the inputs in a word, their types, and the one to bias."""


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


def worthwhile_fusions(problem: Problem, lanes: int) -> tuple[tuple[int, int], ...]:
    """Fuse a contiguous loop with those around it while it is too short to fill its vectors."""
    fused: list[tuple[int, int]] = []
    contiguous = {
        n for operand in problem.operands for n, step in operand.steps.items() if step == 1
    }
    outer_of = {inner: outer for outer, inner in sorted(problem.fusible)}
    for loop in sorted(contiguous):
        extent, inner = problem.extents[loop] or 0, loop
        while inner in outer_of and extent % lanes and extent < 8 * lanes:
            inner = outer_of.pop(inner)
            extent *= problem.extents[inner] or 1
            fused.append((inner, loop))
    return tuple(fused)


def with_fusions(problem: Problem, fused: tuple[tuple[int, int], ...]) -> Problem:
    for outer, inner in fused:
        extent = prod(problem.extents[loop] or 1 for loop in (outer, inner))
        operands = tuple(
            replace(o, axes=tuple(axis for axis in o.axes if outer not in dict(axis.terms)))
            for o in problem.operands
        )
        parallel = tuple(p or loop == outer for loop, p in enumerate(problem.parallel))
        problem = replace(
            problem.with_extents({outer: 1, inner: extent}), operands=operands, parallel=parallel
        )
    return problem


def usable_dots(problem: Problem, core: Core) -> list[Dot]:
    """The dot product instructions that compute the body, along its longest reduction."""
    if problem.integer_product is None or not problem.accumulates(problem.operands[2]):
        return []
    extents = likely_extents(problem)
    constant = [n for n in (0, 1) if problem.can_pack_ahead(problem.operands[n])]
    first, second = (prod(extents[n] for n in operand.loops) for operand in problem.operands[:2])
    shared = problem.operands[0].loops & problem.operands[1].loops
    loops = sorted(shared.intersection(problem.sequential_loops))
    loop = max(loops, key=extents.__getitem__, default=None)
    return [
        Dot(kind, loop, group, biased)
        for kind, group, types, biased in _DOTS
        if kind in core.dot_products and problem.integer_product in types
        # The input that is not biased is summed in each call, so that is the smaller one, and
        # not one that is packed ahead.
        if biased in (None, constant[0] if len(constant) == 1 else int(second > first))
        if loop is not None and extents[loop] >= 2 * group
    ]


def with_dot(problem: Problem, dot: Dot | None) -> Problem:
    """The problem in whole words. Its inputs are still the unpacked ones, a word at a time."""
    if dot is None:
        return problem

    extent = problem.extents[dot.loop]

    def in_words(number: int) -> Operand:
        operand = problem.operands[number]
        along = operand.steps.get(dot.loop) == 1
        # Leftover iterations and the removal of a bias read the input as it was given.
        only_words = (extent or 1) % dot.group == 0 and dot.biased in (None, number)
        return replace(
            operand,
            constant=operand.constant and only_words,
            element_bytes=operand.element_bytes * (dot.group if along else 1),
            widened_bytes=4,
        )

    first, second, total = problem.operands
    return replace(
        problem.with_extents({dot.loop: extent and extent // dot.group}),
        operands=(in_words(0), in_words(1), total),
        work=(Work(1, first.loops | second.loops),),
        chain=1,
        temporaries=0,
    )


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


def with_packed(problem: Problem, layouts: dict[int, tuple[int, ...]]) -> Problem:
    """The problem that the kernel sees once the operands in `layouts` are packed."""
    operands = list(problem.operands)
    work = list(problem.work)
    for number, layout in layouts.items():
        operand = operands[number]
        axes = tuple(Axis(((loop, 1),), 1 if loop == layout[-1] else 0) for loop in layout)
        size = operand.widened_bytes or operand.element_bytes
        operands[number] = replace(operand, axes=axes, element_bytes=size, widened_bytes=None)
        if operand.widened_bytes and len(work) > 1:
            work = [w for w in work if w != Work(1, operand.loops)]
    return replace(problem, operands=tuple(operands), work=tuple(work))


def as_scheduled(problem: Problem, schedule: Schedule) -> Problem:
    """The problem whose loops `schedule` counts in."""
    return with_dot(with_fusions(problem, schedule.fused), schedule.dot)
