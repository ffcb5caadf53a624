"""`tdx explain`: what the passes would do with each linalg op of a file, and why."""

import argparse
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation

from tdx.cli.drawing import human_size
from tdx.cli.reading import read_file
from tdx.interfaces.wording import printable
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal
from tdx.passes.attach_target import AttachTargetPass
from tdx.passes.structured_ops import generic_form, ops_on_buffers
from tdx.passes.tile_by_target import decide_tiling
from tdx.planning.explanation import Explanation, explain
from tdx.scopes import ResolvedTarget
from tdx.scopes.holders import label


@dataclass(frozen=True)
class Report:
    op: str
    line: int | None
    target: str
    scope: str
    left_alone: str | None
    plan: Explanation | None


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tdx explain",
        description="Say what the passes would do with each linalg op of a file, and why.",
    )
    parser.add_argument("file", help="an MLIR file, or - for standard input")
    parser.add_argument(
        "--target", metavar="SOURCE", help="put this description on the module first"
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument(
        "--json", action="store_const", const="json", dest="format", help="same as --format json"
    )
    arguments = parser.parse_args(argv)
    ctx, module = read_file(arguments.file)
    if arguments.target is not None:
        AttachTargetPass(target=arguments.target).apply(ctx, module)
    found = ops_on_buffers(module)
    overlaps = Overlaps(module)
    reports = [_report(op, target, overlaps) for op, target in found]
    if arguments.format == "json":
        print(json.dumps([asdict(report) for report in reports], indent=2))
    elif not reports:
        print("no linalg ops")
    else:
        _print_tables(reports)
    return 0


def _report(op: Operation, target: ResolvedTarget, overlaps: Overlaps) -> Report:
    reason = plan = None
    with generic_form(op) as generic:
        try:
            plan = explain(decide_tiling(op, generic, target, overlaps))
        except Refusal as refusal:
            reason = str(refusal)
    name = target.query("model", default=None) or target.query(
        "name", default=target.attribute.name
    )
    line = op.location.line.data if isinstance(op.location, FileLineColLoc) else None
    device = f"{target.device}: " if target.device else ""
    return Report(label(op), line, f"{device}{name}", target.origin, reason, plan)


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
        for heading, value in rows:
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
