"""A whole run on the large matmul, beside IREE's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compile_time.figure import Effort, Figure, best_of, milliseconds
from benchmarks.compilers import has_iree, iree_compile, iree_input, xdsl_opt
from benchmarks.suites import KERNELS
from tdx.native import compile_module
from tdx.xdsl_gaps.toolchain import run_tool


def measure(effort: Effort) -> Iterator[Figure]:
    kernel = KERNELS["sgemm_large"]
    passes = partial(run_tool, *xdsl_opt(), text=kernel.mlir())
    with TemporaryDirectory() as folder:
        command = iree_compile(Path(folder) / "kernel.vmfb", data_tiling=True)
        peers = [partial(run_tool, *command, text=iree_input(kernel))] if has_iree() else []
        ours, to_library, *iree = best_of(
            effort.rounds, passes, lambda: compile_module(passes(), auto_vectorize=False), *peers
        )
    yield Figure(
        f"`xdsl-opt` with all three passes, on {kernel.name}",
        milliseconds(ours),
        "no longer than IREE",
        ours <= iree[0] if iree else None,
    )
    yield Figure("The same, and on to a loaded library", milliseconds(to_library))
    yield Figure(
        "`iree-compile` with data tiling", milliseconds(iree[0]) if iree else "not installed"
    )
