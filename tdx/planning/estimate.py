"""The time that a schedule is expected to take."""

from dataclasses import dataclass

_EXPOSED_SHARE = 0.4
"""Of the lesser of compute and memory time, the part that does not hide behind the greater."""


@dataclass(frozen=True)
class Estimate:
    compute_cycles: float
    refill_cycles: tuple[float, ...]
    """For each cache."""
    packing_cycles: float
    stall_cycles: float
    refilled_from: tuple[str, ...]
    """For each cache, the name of the level that its misses go to."""

    @property
    def memory_cycles(self) -> float:
        slowest = max(self.refill_cycles)
        return slowest + _EXPOSED_SHARE * (sum(self.refill_cycles) - slowest)

    @property
    def cycles(self) -> float:
        lesser, greater = sorted((self.compute_cycles, self.memory_cycles))
        return greater + _EXPOSED_SHARE * lesser + self.packing_cycles + self.stall_cycles

    @property
    def bound(self) -> str:
        """What takes longest: `compute`, or `memory` at a named level."""
        if self.compute_cycles >= self.memory_cycles + self.packing_cycles:
            return "compute"
        return f"memory: {max(zip(self.refill_cycles, self.refilled_from, strict=True))[1]}"
