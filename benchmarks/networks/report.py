"""The table and the chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.chart import write_chart
from benchmarks.markdown import print_header, print_row
from benchmarks.networks.results import IREE, RUNTIMES, TDX, TDX_MODES, Result

_CONTESTANTS = (*RUNTIMES, IREE, *TDX_MODES)
_RATIOS = {
    f"{mode} / {title}": (mode, peers)
    for mode in TDX_MODES
    for title, peers in ((IREE, [IREE]), ("best runtime", RUNTIMES))
}
_COMPILERS = (TDX, IREE)
_NOTES = """
"tdx fast" is `tdx compile --fast-math`. A ratio is one of speeds: above 1, tdx is ahead. The best
runtime is the faster of PyTorch and ONNX Runtime on that network. IREE's figures are those of its
fastest setting. "Tuned on" marks the networks that guided the work on tdx's passes."""


def print_table(pending: Iterable[Result]) -> list[Result]:
    """Print a row as each result arrives, and then the means."""
    compiling = (f"{compiler} compile (s)" for compiler in _COMPILERS)
    print_header("Network", "Tuned on", *_CONTESTANTS, *_RATIOS, *compiling, left=2)
    results: list[Result] = []
    for result in pending:
        results.append(result)
        _print_network(result)
    tuned = [result for result in results if result.network.tuned_on]
    held_out = [result for result in results if not result.network.tuned_on]
    if tuned and held_out:
        _print_means("yes", tuned)
        _print_means("no", held_out)
    _print_means("all", results)
    print(_NOTES)
    return results


def draw_chart(results: Sequence[Result], where: str, path: Path) -> None:
    names = [r.network.name + ("" if r.network.tuned_on else " (held out)") for r in results]
    series = {name: [r.speedup(name, RUNTIMES) for r in results] for name in (*TDX_MODES, IREE)}
    write_chart(path, f"Speed over the faster of ONNX Runtime and PyTorch\n{where}", names, series)


def _print_network(result: Result) -> None:
    timings = result.timings
    calls = (
        f"{timings[name].call_seconds * 1e3:.1f}" if name in timings else result.faults[name]
        for name in _CONTESTANTS
    )
    ratios = (result.speedup(mode, peers) for mode, peers in _RATIOS.values())
    print_row(
        result.network.name,
        "yes" if result.network.tuned_on else "no",
        *calls,
        *(f"{ratio:.2f}x" if ratio else "-" for ratio in ratios),
        *(
            f"{timings[name].compile_seconds:.1f}" if name in timings else "-"
            for name in _COMPILERS
        ),
    )


def _print_means(tuned_on: str, results: Sequence[Result]) -> None:
    ratios = (
        _mean([result.speedup(mode, peers) for result in results], "{:.2f}x")
        for mode, peers in _RATIOS.values()
    )
    compiling = (
        _mean([r.timings[c].compile_seconds if c in r.timings else None for r in results], "{:.1f}")
        for c in _COMPILERS
    )
    print_row("**geometric mean**", tuned_on, *[""] * len(_CONTESTANTS), *ratios, *compiling)


def _mean(figures: Sequence[float | None], form: str) -> str:
    """A mean that leaves out a network says so."""
    known = [figure for figure in figures if figure]
    if not known:
        return "-"
    share = f" ({len(known)} of {len(figures)})" if len(known) < len(figures) else ""
    return form.format(geometric_mean(known)) + share
