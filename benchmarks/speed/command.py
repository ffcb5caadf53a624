"""Time the code that tdx makes for each kernel, beside the peers that are installed."""

import argparse
import sys
from pathlib import Path

from benchmarks.chart import chart_obstacle, write_chart
from benchmarks.speed.contestants import BLAS, PEERS, Trial
from benchmarks.speed.results import TDX
from benchmarks.speed.tables import compare_forms, compare_with_peers
from benchmarks.suites import KERNELS, SUITES
from tdx import TdxError, load_target, resolve
from tdx.interfaces.wording import choices
from tdx.native import peak_flops


def main(argv: list[str]) -> int:
    """Exits with 1 if tdx fails on a kernel or gives a wrong result."""
    options = _parse(argv)
    kernels = [KERNELS[name] for name in options.kernels] or SUITES[options.suite]
    trials = [Trial(kernel, options.seconds) for kernel in kernels]
    try:
        machine = resolve(load_target("host")).query("model", default="this machine")
        peaks = " and ".join(f"{peak_flops(t) / 1e9:.0f} in {t}" for t in ("f32", "f64"))
    except TdxError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print("Billions of operations a second, counting two for each point of a loop nest.")
    print(f"The measured FMA peak of one core of {machine} is {peaks}.\n")
    if options.forms:
        return int(any(result.faults for result in compare_forms(trials)))
    results = compare_with_peers(trials, options.peers)
    if options.chart:
        compilers = [peer for peer in PEERS if peer != BLAS]
        series = {
            "over the best compiler": [result.speedup(TDX, compilers) for result in results],
            "over OpenBLAS": [result.speedup(TDX, [BLAS]) for result in results],
        }
        title = f"Speed of tdx's code on one core of {machine}"
        write_chart(options.chart, title, [kernel.name for kernel in kernels], series)
    return int(any(TDX in result.faults for result in results))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("kernels", nargs="*", metavar="KERNEL", help=f"of any suite: {', '.join(KERNELS)}")
    add("--suite", choices=SUITES, default="main", help="what to run if no kernel is named")
    add("--peers", help=f"none, or some of {','.join(PEERS)} (default: all that are installed)")
    add("--forms", action="store_true", help="compare tensors, dynamic sizes and two threads")
    add("--seconds", type=float, default=0.3, help="how long to time each (default: %(default)s)")
    add("--chart", type=Path, metavar="FILE", help="also draw the comparison with peers, as SVG")
    options = parser.parse_args(argv)
    for name in options.kernels:
        if name not in KERNELS:
            parser.error(f"unknown kernel {name!r}; {choices(name, KERNELS, 'the kernels are')}")
    if not 0 <= options.seconds <= 3600:
        parser.error("--seconds must be from 0 to 3600")
    if options.forms and options.peers not in (None, "none"):
        parser.error("--forms compares tdx with itself, so it takes no --peers")
    options.peers = [] if options.forms else _peers(parser, options.peers)
    if options.chart and not options.peers:
        parser.error("--chart draws the comparison with peers, so it needs one")
    if options.chart and (obstacle := chart_obstacle(options.chart)):
        parser.error(obstacle)
    return options


def _peers(parser: argparse.ArgumentParser, given: str | None) -> list[str]:
    names = [] if given == "none" else list(dict.fromkeys(given.split(",") if given else PEERS))
    for name in names:
        if name not in PEERS:
            parser.error(f"unknown peer {name!r}; {choices(name, PEERS, 'the peers are')}")
    if missing := [name for name in names if not PEERS[name].is_installed()]:
        if given:
            parser.error(f"not installed: {', '.join(missing)}")
        print(f"Not installed, and left out: {', '.join(missing)}", file=sys.stderr)
    return [name for name in names if name not in missing]
