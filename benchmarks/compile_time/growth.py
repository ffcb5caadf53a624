"""How the time and memory of `xdsl-opt` with all three passes grow with its input."""

import sys
from collections.abc import Callable, Iterator

from benchmarks.compile_time.figure import Effort, Figure
from benchmarks.compilers import xdsl_opt
from benchmarks.kernel import FUNCTION
from benchmarks.suites import matmul
from tdx import SPEC, target_from_tree
from tdx.sources import catalog
from tdx.xdsl_gaps.toolchain import run_tool

_LINEAR_AT_MOST = 12
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

# A process starts with its parent's peak memory, so the parent has to be a small one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(effort: Effort) -> Iterator[Figure]:
    yield from _growth("kernels", _kernels, effort)
    yield from _growth("sub-targets", _sub_targets, effort)


def _growth(noun: str, module: Callable[[int], str], effort: Effort) -> Iterator[Figure]:
    """What one item takes is start-up, and is taken off, or it would hide a steeper growth."""
    few, many = effort.items, 10 * effort.items
    costs = (
        _cost(module(1), effort.rounds),
        _cost(module(few), effort.rounds),
        _cost(module(many), rounds=1),
    )
    for (what, unit), (one, small, large) in zip(
        (("Time", "s"), ("Peak memory", "MiB")), zip(*costs, strict=True), strict=True
    ):
        measured = f"{one:.2f}, {small:.2f} and {large:.2f} {unit}"
        # The goal is about 10x. Where the first step is lost in noise, there is no ratio.
        ratio = (large - one) / (small - one) if small > 1.01 * one else None
        yield Figure(
            f"{what} for 1, {few:,} and {many:,} {noun}",
            measured + ("" if ratio is None else f": {ratio:.1f}x, beyond the first"),
            f"linear: {_LINEAR_AT_MOST}x at most",
            None if ratio is None else ratio <= _LINEAR_AT_MOST,
        )


def _cost(text: str, rounds: int) -> tuple[float, float]:
    """The least seconds and MiB."""
    command = (sys.executable, "-I", "-S", "-c", _LAUNCHER, *xdsl_opt())
    runs = [run_tool(*command, text=text).split() for _ in range(rounds)]
    seconds, rss = (min(map(float, figures)) for figures in zip(*runs, strict=True))
    return seconds, rss * _RSS_UNIT_BYTES / 2**20


def _kernels(count: int) -> str:
    """Small matmuls of 32 depths in turn, so that a kernel takes as much work in any number."""
    kernels = (matmul(f"matmul{n}", 64, 64, 64 + n % 32) for n in range(count))
    return "".join(kernel.mlir().replace(f"@{FUNCTION}", f"@{kernel.name}") for kernel in kernels)


def _sub_targets(count: int) -> str:
    """One matmul, on the first of `count` CPUs that all differ."""
    cpus = {f"cpu{n}": catalog.lookup("haswell") | {"cores": 14 + n} for n in range(count)}
    spec = target_from_tree({"type": "target", "default": "cpu0", "targets": cpus})
    return f"module attributes {{{SPEC} = {spec}}} {{\n{_kernels(1)}}}\n"
