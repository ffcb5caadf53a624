"""`tdx explain`: what the passes would do with each linalg op of a file, and why."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from rich.console import Console
from rich.table import Table
from rich.text import Text
from xdsl.dialects.builtin import ModuleOp

from tdx.cli.drawing import human_size
from tdx.cli.kernel_table import kernel_table
from tdx.cli.progress import showing_progress
from tdx.cli.reading import read_file
from tdx.cli.reports import Report, kernel_reports, op_reports
from tdx.cli.target_options import add_target_options, attach_target_options
from tdx.interfaces.wording import printable
from tdx.passes.structured_ops import structured_ops
from tdx.planning.explanation import Explanation

_NETWORK_OPS = 16
"""A function with this many linalg ops on tensors is explained by kernel."""
_SUMMARY_ROWS = 12


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tdx explain",
        description="Say what the passes would do with each linalg op of a file, and why.",
    )
    parser.add_argument("file", help="an MLIR file, or - for standard input")
    add_target_options(parser)
    parser.add_argument(
        "--by",
        choices=("op", "kernel"),
        help="each op as tile-by-target finds it, or each kernel of optimize-by-target and "
        "`tdx compile` (default: kernel for a network's table, or else op)",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument(
        "--json", action="store_const", const="json", dest="format", help="same as --format json"
    )
    arguments = parser.parse_args(argv)
    with showing_progress() as progress:
        progress(f"reading {arguments.file}")
        context, module = read_file(arguments.file)
        attach_target_options(arguments, context, module)
        by = arguments.by or (
            "kernel" if arguments.format == "table" and _is_network(module) else ""
        )
        progress("planning")
        reports = [r for r, _ in kernel_reports(module)] if by == "kernel" else op_reports(module)
    if arguments.format == "json":
        print(json.dumps([asdict(report) for report in reports], indent=2))
    elif not reports:
        print("no kernels" if by == "kernel" else "no linalg ops")
    else:
        if by == "kernel":
            _print_summary(reports)
        _print_tables(reports)
    return 0


def _is_network(module: ModuleOp) -> bool:
    counts = Counter(op.parent for op, _ in structured_ops(module) if op.results)
    return max(counts.values(), default=0) >= _NETWORK_OPS


def _print_summary(reports: list[Report]) -> None:
    console, total = Console(), sum(report.estimated_cycles for report in reports)
    calls, shown = sum(report.calls for report in reports), reports[:_SUMMARY_ROWS]
    heading = f"{len(reports)} kernels in {calls} calls, about {total / 1e6:.2f} million cycles"
    console.print(Text(heading, style="bold"))
    shares = [report.estimated_cycles / (total or 1) for report in reports]
    console.print(kernel_table(shown, {"share": [f"{share:.0%}" for share in shares]}))
    if rest := shares[len(shown) :]:
        console.print(Text(f"{sum(rest):5.0%}  in the other {len(rest)}"))
    console.print()


def _print_tables(reports: list[Report]) -> None:
    console = Console()
    for position, report in enumerate(reports):
        where = "" if report.line is None else f", line {report.line}"
        console.print(Text("\n" * bool(position) + printable(report.op + where), style="bold"))
        table = Table.grid(padding=(0, 2), pad_edge=True)
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        table.add_row("target", Text(printable(f"{report.target}, from {report.scope}")))
        rows = _rows(report.plan) if report.plan else [("left alone", report.left_alone or "")]
        notes = (("" if n else "group", note) for n, note in enumerate(report.notes))
        layouts = [("arrays", ", ".join(report.shapes))] * bool(report.notes)
        for heading, value in (*layouts, *notes, *rows):
            table.add_row(Text(printable(heading)), Text(printable(value)))
        console.print(table)


def _rows(plan: Explanation) -> Iterator[tuple[str, str]]:
    yield "loops", _sizes(plan.extents)
    if plan.collapsed:
        yield "collapsed", ", ".join(f"{outer} into {inner}" for outer, inner in plan.collapsed)
    for position, use in enumerate(plan.loop_order):
        step = "in equal parts" if use.step is None else f"by {use.step}"
        yield "" if position else "order", f"{use.loop} {step} ({use.role})"
    for level in reversed(plan.levels):
        share = (
            f"{level.used_bytes / level.capacity_bytes:.0%} of {human_size(level.capacity_bytes)}"
        )
        yield level.level, f"{_sizes(level.tile)} fills {share}"
    yield "registers", _sizes(plan.register_block)
    if plan.not_vectorized:
        yield "not vectorized", plan.not_vectorized
    else:
        tails = "masked" if plan.masked_tails else "unmasked"
        dot = f", {plan.dot_product} dot products" if plan.dot_product else ""
        yield (
            "vectors",
            f"{plan.lanes} lanes of {plan.unit} along {plan.vector_loop}, {tails} tails{dot}",
        )
    packs = (
        f"operand {pack.operand} in panels of {' x '.join(pack.panel) or '1'}"
        + (", ahead of time" if pack.ahead else "")
        for pack in plan.packed
    )
    yield "packed", "; ".join(packs) or "nothing"
    if plan.grouped:
        yield "fused", " and ".join(plan.grouped)
    yield from (("not fused", reason) for reason in plan.apart)
    for position, line in enumerate(plan.tree):
        yield "" if position else "schedule", line
    if plan.bound:
        yield "bound by", f"{plan.bound} (about {plan.estimated_cycles:,} cycles)"
    if plan.assumed:
        yield "assumed", ", ".join(plan.assumed)
    if plan.defaulted:
        yield "defaults for", ", ".join(plan.defaulted)


def _sizes(sizes: Mapping[str, int | None]) -> str:
    return (
        " ".join(f"{loop}={'?' if size is None else size}" for loop, size in sizes.items())
        or "one iteration"
    )
