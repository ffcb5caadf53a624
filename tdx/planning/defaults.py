"""One table of the values that planning takes where a description leaves them out."""

from dataclasses import dataclass, field
from typing import TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True)
class Defaults:
    """What planning takes for a value that a description leaves out. See docs/cost-model.md."""

    levels: int = 2
    """How many caches a target has if it describes none."""
    size_bytes: tuple[int, ...] = (32 << 10, 512 << 10, 4 << 20)
    """By position in the chain. Further levels repeat the last value, here and below."""
    bandwidth_bytes_per_cycle: tuple[float, ...] = (64, 32, 16)
    latency_cycles: tuple[int, ...] = (4, 14, 45)
    line_bytes: int = 64
    ways: int = 8
    main_bandwidth_bytes_per_cycle: float = 6
    main_latency_cycles: int = 250
    prefetch_streams: int = 16
    registers: int = 16
    arithmetic_latency_cycles: int = 4
    throughput_per_cycle: float = 2
    loads_per_cycle: float = 2
    masks: bool = False
    fma: bool = True
    warp_size: int = 32
    max_threads_per_block: int = 256
    scratchpad_bytes: int = 32 << 10


DEFAULTS = Defaults()


@dataclass
class Filler:
    """Takes defaults for missing values, and notes what it was asked for."""

    consulted: dict[str, bool] = field(default_factory=dict[str, bool])

    def __call__(self, path: str, value: _T | None, default: _T) -> _T:
        self.consulted[path] = value is not None
        return default if value is None else value
