"""How long the cost model takes over one op."""

from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.compile_time.figure import Effort, Figure, best_of, milliseconds
from benchmarks.kernel import Kernel
from benchmarks.suites import KERNELS
from tdx.loops.overlap import Overlaps
from tdx.passes.structured_ops import structured_ops
from tdx.passes.tile_by_target import decide_tiling
from tdx.planning.cpu.search import remembered
from tdx.xdsl_gaps.linalg_ops import as_generic
from tdx.xdsl_gaps.reader import read_module

_TWELVE_LOOPS = Kernel(
    "twelve_loops",
    "[a,i,b,j,c,k,d,l] [l,e,k,f,j,g,i,h] [a,b,c,d,e,f,g,h]",
    dict(zip("abcdefghijkl", (6, 5, 8, 7, 4, 9, 6, 32, 3, 5, 4, 16), strict=True)),
)


def measure(effort: Effort) -> Iterator[Figure]:
    seconds = {name: _first_seconds(kernel, effort) for name, kernel in KERNELS.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    yield Figure(
        f"Planning one op, over {len(seconds)} kernels",
        f"median {milliseconds(median(seconds.values()))}, "
        f"most {milliseconds(seconds[slowest])} ({slowest})",
        "20 ms at most",
        seconds[slowest] <= 0.02,
    )
    twelve = _first_seconds(_TWELVE_LOOPS, effort)
    yield Figure("Planning an op with 12 loops", milliseconds(twelve), "under 1 s", twelve < 1)

    plans = [_planner(KERNELS["sgemm_large"]) for _ in range(effort.items)]
    remembered.cache_clear()
    plans[0]()
    first = remembered.cache_info().misses
    later = median(best_of(1, *plans[1:]))
    searches = remembered.cache_info().misses - first
    yield Figure(
        f"Planning {len(plans)} equal ops",
        f"after the first: {searches} searches, and {milliseconds(later)} for each op",
        "no search after the first",
        searches == 0,
    )


def _planner(kernel: Kernel) -> Callable[[], object]:
    """A call that plans the op of `kernel` for this machine, and builds no IR."""
    module = read_module(kernel.mlir(), kernel.name)
    ((op, target),) = structured_ops(module)
    generic = as_generic(op)
    assert generic is not None
    return lambda: decide_tiling(op, generic, target, Overlaps(module))


def _first_seconds(kernel: Kernel, effort: Effort) -> float:
    plan = _planner(kernel)
    return best_of(effort.rounds, lambda: (remembered.cache_clear(), plan()))[0]
