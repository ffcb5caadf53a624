"""Time whole networks under tdx, IREE, ONNX Runtime and PyTorch, and check their results."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.chart import chart_obstacle
from benchmarks.networks.catalog import NETWORKS
from benchmarks.networks.report import draw_chart, print_table
from benchmarks.networks.results import TDX_MODES
from tdx import TdxError, load_target, resolve
from tdx.interfaces.wording import choices
from tdx.native import find_toolchain

_PACKAGES = ("iree", "onnxruntime", "onnxscript", "torch", "torch_mlir", "transformers")


def main(argv: list[str]) -> int:
    """Exits with 1 if tdx fails on a network or gives a wrong result."""
    options = _parse(argv)
    try:
        find_toolchain()
        machine = resolve(load_target("host")).query("model", default="this machine")
        options.folder.mkdir(parents=True, exist_ok=True)
    except (TdxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    # PyTorch takes seconds to load, and `--help` should work without it.
    from benchmarks.networks.contestants import measure

    where = f"{options.threads} thread{'s' * (options.threads > 1)} of {machine}"
    print(f"Milliseconds for the fastest call, in f32, on {where}.\n")
    networks = [NETWORKS[name] for name in dict.fromkeys(options.names or NETWORKS)]
    folder = options.folder.resolve()
    results = print_table(measure(n, folder / n.name, options.threads) for n in networks)
    if options.chart:
        draw_chart(results, where, options.chart)
    return int(any(mode in result.faults for result in results for mode in TDX_MODES))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.networks", description=__doc__)
    add = parser.add_argument
    add(
        "folder",
        type=Path,
        metavar="FOLDER",
        help="keeps the exports and the compiled code between runs; empty it after changing a "
        "network, PyTorch, transformers or the machine",
    )
    add("names", nargs="*", metavar="NAME", help=f"some of {', '.join(NETWORKS)} (default: all)")
    add("--threads", type=int, default=1, metavar="N", help="for every contestant (default: 1)")
    add("--chart", type=Path, metavar="FILE", help="also draw the speeds, as SVG")
    options = parser.parse_intermixed_args(argv)
    for name in options.names:
        if name not in NETWORKS:
            parser.error(f"unknown network {name!r}; {choices(name, NETWORKS, 'the networks are')}")
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.chart and (obstacle := chart_obstacle(options.chart)):
        parser.error(obstacle)
    if missing := [package for package in _PACKAGES if find_spec(package) is None]:
        parser.error(f"not installed: {', '.join(missing)}; install the `bench-networks` extra")
    return options
