"""The memory that a tile of an operand occupies."""

from collections.abc import Sequence
from math import ceil, gcd
from typing import NamedTuple

from tdx.interfaces.problem import Operand

_UNKNOWN_STRIDE_BYTES = 4096
"""Taken for a stride that is known only at run time: a common one, and the worst for a cache."""


class Footprint(NamedTuple):
    """`runs` stretches of whole cache lines."""

    runs: float
    run_bytes: float
    period_bytes: int
    """The distance between any two runs is a multiple of this."""

    @property
    def total_bytes(self) -> float:
        return self.runs * self.run_bytes

    def claim_bytes(self, way_bytes: int) -> float:
        """How large a cache it needs: more than its size if its runs map to only a few sets."""
        if self.runs == 1:
            return self.run_bytes
        return self.runs * max(self.run_bytes, gcd(self.period_bytes, way_bytes))


def footprint(operand: Operand, sizes: Sequence[int], line_bytes: int) -> Footprint:
    """Of the tile in which each loop has `sizes` iterations."""
    element = operand.element_bytes
    run, runs, period, aligned = element, 1, 0, True
    for axis in reversed(operand.axes):
        reach, count, finest = 1, 1, 0
        for loop, step in axis.terms:
            if sizes[loop] > 1:
                reach += (sizes[loop] - 1) * abs(step)
                count *= sizes[loop]
                finest = gcd(finest, step)
        stride = _UNKNOWN_STRIDE_BYTES if axis.stride is None else abs(axis.stride) * element
        aligned = aligned and (stride == element or stride % line_bytes == 0)
        if count == 1:
            continue
        if runs == 1 and stride * finest <= max(run, line_bytes) and axis.stride is not None:
            run += (reach - 1) * stride
        else:
            runs *= min(count, (reach - 1) // finest + 1)
            period = gcd(period, stride * finest)
    lines = ceil(run / line_bytes) if aligned else (run - element) / line_bytes + 1
    return Footprint(runs, lines * line_bytes, period)
