"""The times of one network, and the ratios that are drawn from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.networks.catalog import Network

PYTORCH = "PyTorch"
ONNX_RUNTIME = "ONNX Runtime"
IREE = "IREE"
TDX = "tdx"
TDX_FAST = "tdx fast"

RUNTIMES = (PYTORCH, ONNX_RUNTIME)
TDX_MODES = (TDX, TDX_FAST)


@dataclass(frozen=True)
class Timing:
    """`compile_seconds` is `None` for a runtime."""

    call_seconds: float
    compile_seconds: float | None = None


@dataclass
class Result:
    """`timings` has the contestants that gave the right answer, and `faults` those that did not."""

    network: Network
    timings: dict[str, Timing] = field(default_factory=dict[str, Timing])
    faults: dict[str, str] = field(default_factory=dict[str, str])

    def speedup(self, name: str, over: Iterable[str]) -> float | None:
        """How many times as fast `name` is as the best of `over`, where both ran."""
        others = [self.timings[other].call_seconds for other in over if other in self.timings]
        if not others or name not in self.timings:
            return None
        return min(others) / self.timings[name].call_seconds
