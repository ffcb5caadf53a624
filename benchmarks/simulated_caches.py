"""Does the description matter? `python -m benchmarks.simulated_caches [KERNEL...]`.

A kernel is planned for each of three unlike cache hierarchies, and each plan runs in cachegrind's
simulation of all three. Nothing is timed, so the figures are the same on any x86 machine.
"""

import re
import sys
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.kernel import Kernel
from benchmarks.markdown import print_header, print_row
from benchmarks.suites import KERNELS
from tdx import SPEC, CpuAttr, tile_by_target, vectorize_by_target
from tdx.native.codegen import build
from tdx.native.lowering import lower_to_llvm
from tdx.passes.lower_target import LowerTargetPass
from tdx.xdsl_gaps.reader import new_context, read_module
from tdx.xdsl_gaps.toolchain import run_tool

L1_MISS_CYCLES, L2_MISS_CYCLES = 10, 100
_LINE_BYTES = 64


@dataclass(frozen=True)
class Hierarchy:
    l1_kib: int
    l1_ways: int
    l2_kib: int
    l2_ways: int

    def __str__(self) -> str:
        first = f"L1:{self.l1_kib}K/{_LINE_BYTES}/{self.l1_ways}"
        return f"{first}-L2:{self.l2_kib}K/{_LINE_BYTES}/{self.l2_ways}"


HIERARCHIES = (Hierarchy(8, 4, 64, 8), Hierarchy(32, 8, 512, 8), Hierarchy(128, 8, 4096, 16))


def miss_cycles(kernel: Kernel) -> list[list[int]]:
    """A row for each hierarchy that is simulated, with a column for each that was planned for."""
    with TemporaryDirectory() as folder:
        programs = [
            _build(kernel, planned, Path(folder, f"{n}")) for n, planned in enumerate(HIERARCHIES)
        ]
        return [[_simulate(program, actual) for program in programs] for actual in HIERARCHIES]


def _build(kernel: Kernel, planned: Hierarchy, program: Path) -> Path:
    module = read_module(kernel.mlir(), kernel.name)
    unit = {"bits": 256, "registers": 16}
    module.attributes[SPEC] = CpuAttr(model="haswell", memory=str(planned), units={"avx2": unit})
    tile_by_target(module)
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    driver = program.with_suffix(".c")
    driver.write_text(_driver(kernel), encoding="utf-8")
    # valgrind emulates a fused multiply-add very slowly, and it has no bearing on the misses.
    lowered = lower_to_llvm(module)
    unfused = replace(lowered, llvm_ir=lowered.llvm_ir.replace("+fma", "-fma"))
    build(unfused, "", program, ["-O2", "-w", driver, "-lm"])
    return program


def _driver(kernel: Kernel) -> str:
    """A `main` that calls the kernel once, on zeroed operands that no cache holds yet."""
    arrays: list[str] = []
    arguments: list[str] = []
    for number, shape in enumerate(kernel.shapes):
        arrays.append(f"static _Alignas(4096) double x{number}[{prod(shape)}];")
        strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        arguments += [f"x{number}"] * 2 + [f"{value}L" for value in (0, *shape, *strides)]
    return f"{' '.join(arrays)} void kernel(); int main() {{ kernel({', '.join(arguments)}); }}"


def _simulate(program: Path, actual: Hierarchy) -> int:
    report = program.with_suffix(".out")
    run_tool(
        "valgrind",
        "--tool=cachegrind",
        "--cache-sim=yes",
        f"--D1={actual.l1_kib << 10},{actual.l1_ways},{_LINE_BYTES}",
        f"--LL={actual.l2_kib << 10},{actual.l2_ways},{_LINE_BYTES}",
        f"--cachegrind-out-file={report}",
        program,
    )
    names, totals = re.findall(
        r"^(?:events|summary): (.*)", report.read_text(encoding="utf-8"), re.M
    )
    count = dict(zip(names.split(), map(int, totals.split()), strict=True))
    return L1_MISS_CYCLES * (count["D1mr"] + count["D1mw"]) + L2_MISS_CYCLES * (
        count["DLmr"] + count["DLmw"]
    )


def main(names: list[str]) -> None:
    print_header("kernel", "simulated", *(f"planned for {each}" for each in HIERARCHIES), left=2)
    for name in names or ["sgemm_large", "dgemm_large", "sgemm_nt"]:
        for actual, row in zip(HIERARCHIES, miss_cycles(KERNELS[name]), strict=True):
            cells = (
                f"**{cycles / 1e6:.1f}**" if cycles == min(row) else f"{cycles / 1e6:.1f}"
                for cycles in row
            )
            print_row(name, str(actual), *cells)


if __name__ == "__main__":
    main(sys.argv[1:])
