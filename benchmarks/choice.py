"""How good is the model's choice? `python -m benchmarks.choice [KERNEL...]`.

It times the schedules that the model weighed for a kernel, and compares the one that it chose with
the fastest. All are timed briefly, and then the best few again, in turns with the chosen one.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean, median

from xdsl.dialects.builtin import ModuleOp

from benchmarks.kernel import FUNCTION, Kernel
from benchmarks.markdown import print_header, print_row
from benchmarks.suites import KERNELS, MAIN
from tdx import Schedule, vectorize_by_target
from tdx.codegen import tile
from tdx.loops.overlap import Overlaps
from tdx.native import best_seconds, compile_module
from tdx.passes.lower_target import LowerTargetPass
from tdx.passes.structured_ops import generic_form, structured_ops
from tdx.passes.tile_by_target import decide_tiling
from tdx.planning.cpu.planner import CpuPlanner
from tdx.planning.decision import Decision, nest_of
from tdx.planning.planner import Freedom
from tdx.xdsl_gaps.reader import new_context, read_module

_FINALISTS, _ROUNDS, _SECONDS = 3, 7, 0.02


def _decide(kernel: Kernel, schedule: Schedule | None = None) -> tuple[ModuleOp, Decision]:
    module = read_module(kernel.mlir(), kernel.name)
    ((op, target),) = structured_ops(module)
    with generic_form(op) as generic:
        return module, decide_tiling(op, generic, target, Overlaps(module), lambda _: schedule)


def _schedules(kernel: Kernel) -> list[Schedule]:
    """The chosen one first."""
    _, decision = _decide(kernel)
    planner, nest = CpuPlanner(decision.hardware, decision.options), nest_of(decision.problem)
    choices = [planner.choose(nest, Freedom()), *planner.choices(nest, Freedom(), every=True)]
    return list(dict.fromkeys(choice.schedule for choice in choices))


def _text(name: str, schedule: Schedule) -> str:
    module, decision = _decide(KERNELS[name], schedule)
    tile(decision.generic, decision)
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    return str(module)


def compare(kernel: Kernel) -> tuple[int, float]:
    """How many schedules there were, and the chosen one's speed as a share of the fastest's."""
    with ProcessPoolExecutor() as processes:
        texts = list(processes.map(partial(_text, kernel.name), _schedules(kernel)))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        libraries = list(threads.map(partial(compile_module, auto_vectorize=False), texts))
    arrays = kernel.arrays()
    chosen, *others = (library[FUNCTION].bind(*arrays) for library in libraries)
    finalists = sorted(others, key=lambda call: best_seconds(call, _SECONDS))[:_FINALISTS]

    def share(rival: Callable[[], object]) -> float:
        return median(
            best_seconds(rival, _SECONDS) / best_seconds(chosen, _SECONDS) for _ in range(_ROUNDS)
        )

    return len(texts), min(1, *map(share, finalists))


def main(names: list[str]) -> None:
    print_header("Kernel", "schedules", "chosen / fastest")
    shares: list[float] = []
    for kernel in [KERNELS[name] for name in names] or MAIN:
        count, share = compare(kernel)
        shares.append(share)
        print_row(kernel.name, str(count), f"{share:.0%}")
    print(f"\nGeometric mean {geometric_mean(shares):.0%}, least {min(shares):.0%}.")


if __name__ == "__main__":
    main(sys.argv[1:])
