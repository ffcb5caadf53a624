"""Sharing the parallel loops out among threads."""

from math import ceil

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block, Split
from tdx.planning.cpu.machine import Machine
from tdx.planning.footprint import footprint
from tdx.planning.likely_extents import likely_extents


def divide(problem: Problem, machine: Machine, threads: int) -> dict[int, int]:
    """Into how many parts to cut each loop.

    Each prime factor of `threads` goes to the loop that leaves a thread the fewest iterations.
    Ties are broken by the bytes that a thread then touches.
    """
    extents, line_bytes = likely_extents(problem), machine.caches[0].line_bytes
    contiguous = {loop for operand in problem.operands if operand.written for loop in operand.steps}
    parts = dict.fromkeys(problem.parallel_loops, 1)

    def burden(loop: int, factor: int) -> tuple[float, float]:
        counts = parts | {loop: parts[loop] * factor}
        sizes = [ceil(extent / counts.get(n, 1)) for n, extent in enumerate(extents)]
        grain = machine.datapath.lanes if loop in contiguous else 1
        before = ceil(extents[loop] / parts[loop] / grain)
        prints = [footprint(operand, sizes, line_bytes) for operand in problem.operands]
        # An input that threads share is packed by each of them, so prefer to cut what is packed.
        repacked = sum(
            part.total_bytes
            for part, operand in zip(prints, problem.operands, strict=True)
            if not operand.written and loop not in operand.loops and contiguous & operand.loops
        )
        data = sum(part.total_bytes + part.runs * line_bytes for part in prints)
        return round(ceil(sizes[loop] / grain) / before, 1), data + repacked

    for factor in _prime_factors(threads) if parts else ():
        parts[min(parts, key=lambda loop: burden(loop, factor))] *= factor
    return {loop: count for loop, count in parts.items() if count > 1}


def share_of(problem: Problem, parts: dict[int, int]) -> dict[int, int]:
    """The iterations that one thread has of each static loop that is cut.

    There are at least two, as a loop of one iteration would drop out of the thread's problem.
    """
    return {n: max(2, ceil(e / count)) for n, count in parts.items() if (e := problem.extents[n])}


def splits_for(problem: Problem, parts: dict[int, int], block: Block) -> tuple[Split, ...]:
    splits: list[Split] = []
    for loop, count in parts.items():
        extent, size = problem.extents[loop], block.sizes[loop]
        if extent is None:
            splits.append(Split(loop, parts=count))
        else:
            splits.append(Split(loop, ceil(extent / count / size) * size))
    return tuple(splits)


def _prime_factors(number: int) -> list[int]:
    """From the largest down."""
    factors: list[int] = []
    candidate = 2
    while candidate * candidate <= number:
        if number % candidate:
            candidate += 1
        else:
            factors.append(candidate)
            number //= candidate
    return sorted([*factors, number] if number > 1 else factors, reverse=True)
