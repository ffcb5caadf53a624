"""Each way to run a kernel. Each checks its result against NumPy, and gives its best seconds."""

import ctypes
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bodies import Array
from benchmarks.compilers import has_iree, iree_compile, iree_input, script, xdsl_opt
from benchmarks.kernel import FUNCTION, Form, Kernel
from tdx import load_target, resolve
from tdx.interfaces.hardware import MemoryLevel
from tdx.native import Function, ToolError, best_seconds, compile_module, find_toolchain
from tdx.native.codegen import code_flags
from tdx.xdsl_gaps.toolchain import run_tool

BLAS = "openblas"

# The freedom that tdx has: to fuse and reorder a reduction, but not to ignore NaN or infinities.
_REASSOCIATE = (
    "-fassociative-math",
    "-ffp-contract=fast",
    "-fno-signed-zeros",
    "-fno-trapping-math",
)
_POLLY_VARIANTS = ("-polly-tc-opt", "-polly-position=early", "-polly-vectorizer=stripmine")
_IREE_REPETITIONS = 3


@dataclass(frozen=True)
class Trial:
    """A kernel, and how long each contestant is timed on it."""

    kernel: Kernel
    budget_seconds: float

    @cached_property
    def expected(self) -> Array:
        return self.kernel.reference(*self.kernel.arrays())

    def time(self, bind: Callable[..., Callable[[], object]]) -> float:
        """`bind` takes the operands, and gives a call that updates the last in place."""
        arrays = self.kernel.arrays()
        call = bind(*arrays)
        call()
        self.kernel.check(arrays[-1], self.expected)
        return best_seconds(call, self.budget_seconds)

    def time_tensors(self, function: Function) -> float:
        arrays = self.kernel.arrays()
        self.kernel.check(function(*arrays), self.expected)
        return best_seconds(function.bind(*arrays), self.budget_seconds)


def tdx_seconds(trial: Trial, form: Form = "memref", threads: int = 1) -> float:
    """LLVM's vectorizers are off, so that the speed is the passes' own."""
    text = run_tool(*xdsl_opt(threads), text=trial.kernel.mlir(form))
    library = compile_module(text, threads=threads, auto_vectorize=False)
    function = library[FUNCTION]
    return trial.time_tensors(function) if form == "tensor" else trial.time(function.bind)


def _clang_seconds(trial: Trial, llvm_options: Sequence[str] = ()) -> float:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.so"
        _compile_c(trial.kernel.c(), llvm_options, path)
        function = ctypes.CDLL(str(path))[FUNCTION]
        return trial.time(
            lambda *arrays: partial(function, *(ctypes.c_void_p(a.ctypes.data) for a in arrays))
        )


def _compile_c(source: str, llvm_options: Sequence[str], output: Path) -> None:
    flags = [*code_flags(None, auto_vectorize=True, optimization=3), *_REASSOCIATE]
    flags += [f"-mllvm={option}" for option in llvm_options]
    files = ("-shared", "-x", "c", "-", "-lm", "-o", output)
    run_tool(find_toolchain().clang, *flags, *files, text=source)


def _polly_seconds(trial: Trial) -> float:
    """The best of three settings, each told this machine's caches."""
    options = ["-polly"]
    for ordinal, cache in zip(("1st", "2nd"), _host_caches(), strict=False):
        for fact, value in (("size", cache.size_bytes), ("associativity", cache.ways)):
            if value:
                options.append(f"-polly-target-{ordinal}-cache-level-{fact}={value}")
    return min(_clang_seconds(trial, [*options, variant]) for variant in _POLLY_VARIANTS)


def _affine_seconds(trial: Trial) -> float:
    """Upstream MLIR's tiling for the L1 cache, and then LLVM's vectorizers."""
    l1_bytes = next((cache.size_bytes for cache in _host_caches()), None)
    tile = "--affine-loop-tile" + (f"=cache-size={l1_bytes // 1024}" if l1_bytes else "")
    passes = ("--convert-linalg-to-affine-loops", tile, "--affine-scalrep")
    library = compile_module(run_tool(find_toolchain().mlir_opt, *passes, text=trial.kernel.mlir()))
    return trial.time(library[FUNCTION].bind)


def _iree_seconds(trial: Trial) -> float:
    """The better of with and without data tiling, by IREE's own tool, which reports means."""
    times: list[float] = []
    with TemporaryDirectory() as name:
        module, output = Path(name) / "kernel.vmfb", Path(name) / "output.npy"
        call = [f"--module={module}", f"--function={FUNCTION}", "--device=local-sync"]
        for number, array in enumerate(trial.kernel.arrays()):
            np.save(path := Path(name) / f"{number}.npy", array)
            call.append(f"--input=@{path}")
        for data_tiling in (False, True):
            run_tool(*iree_compile(module, data_tiling), text=iree_input(trial.kernel))
            run_tool(script("iree-run-module"), *call, f"--output=@{output}")
            trial.kernel.check(np.load(output), trial.expected)
            report = Path(name) / "report.json"
            run_tool(
                script("iree-benchmark-module"),
                *call,
                "--device_allocator=caching",
                "--time_unit=ns",
                f"--benchmark_repetitions={_IREE_REPETITIONS}",
                f"--benchmark_min_time={max(trial.budget_seconds / _IREE_REPETITIONS, 1e-3):f}s",
                f"--benchmark_out={report}",
            )
            runs = json.loads(report.read_bytes())["benchmarks"]
            times += [run["real_time"] / 1e9 for run in runs if run["run_type"] == "iteration"]
    return min(times)


def _openblas_seconds(trial: Trial) -> float | None:
    """Through NumPy. It overwrites the output, where the others also read it."""
    if (blas := trial.kernel.blas) is None:
        return None
    a, b, out = trial.kernel.arrays()
    before = out.copy()
    blas(a, b, out)
    trial.kernel.check(out + before, trial.expected)
    return best_seconds(partial(blas, a, b, out), trial.budget_seconds)


def _host_caches() -> tuple[MemoryLevel, ...]:
    return resolve(load_target("host")).hardware.memory


def _has_polly() -> bool:
    with TemporaryDirectory() as folder:
        try:
            _compile_c("", ["-polly"], Path(folder) / "empty.so")
        except ToolError:
            return False
    return True


def _has_openblas() -> bool:
    return BLAS in np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"].lower()


@dataclass(frozen=True)
class Peer:
    """`seconds` gives `None` for a kernel that the peer has no way to run."""

    title: str
    seconds: Callable[[Trial], float | None]
    is_installed: Callable[[], bool] = lambda: True


PEERS = {
    "clang": Peer("clang -O3", _clang_seconds),
    "polly": Peer("Polly", _polly_seconds, _has_polly),
    "affine": Peer("MLIR affine", _affine_seconds),
    "iree": Peer("IREE", _iree_seconds, has_iree),
    BLAS: Peer("OpenBLAS", _openblas_seconds, _has_openblas),
}
