"""One SVG of speedups: a row for each program, and a mark for each series."""

# matplotlib leaves its keyword arguments untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

_STYLES = (("#1f6fb5", "o"), ("#d9730d", "D"), ("#6b6b6b", "s"))


def chart_obstacle(path: Path) -> str | None:
    """Why `--chart path` would fail, so that a command can say so before a long run."""
    if path.is_dir() or not path.parent.is_dir():
        return f"cannot write {path}: name a file in a folder that exists"
    if find_spec("matplotlib") is None:
        return "--chart needs matplotlib: install the `bench` extra"
    return None


def write_chart(
    path: Path, title: str, names: Sequence[str], series: Mapping[str, Sequence[float | None]]
) -> None:
    """Each series has a speedup for each of `names`, or `None` where it has no figure.

    The axis is logarithmic, so a loss stands as far from parity as a win of the same factor.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator

    figure = Figure(figsize=(7.5, 1.4 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    for number, (label, figures) in enumerate(series.items()):
        colour, marker = _STYLES[number]
        if ratios := {row: ratio for row, ratio in enumerate(figures) if ratio}:
            rows, speedups = list(ratios), list(ratios.values())
            axes.hlines(rows, 1, speedups, color=colour, alpha=0.35)
            layer = 2 + len(series) - number  # Where marks meet, the earlier series shows.
            axes.plot(speedups, rows, marker, color=colour, label=label, ms=5.5, zorder=layer)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.5), max(high, 2))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    figure.suptitle(title, x=0.01, horizontalalignment="left")
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(series), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tdx"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
