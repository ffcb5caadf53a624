"""The table of a program's kernels that `tdx explain` and `tdx bench` print."""

from collections.abc import Mapping, Sequence

from rich.table import Table
from rich.text import Text

from tdx.cli.reports import Report
from tdx.interfaces.wording import printable


def kernel_table(reports: Sequence[Report], first: Mapping[str, Sequence[str]]) -> Table:
    """A row for each report, after the columns of numbers in `first`."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in (*first, "calls", "Mcycles"):
        table.add_column(heading, justify="right", no_wrap=True)
    for heading in ("bound by", "kernel"):
        table.add_column(heading, overflow="fold")
    for number, report in enumerate(reports):
        *inputs, output = report.shapes or [""]
        where = "" if report.line is None else f", line {report.line}"
        cells = (
            *(column[number] for column in first.values()),
            str(report.calls),
            f"{report.estimated_cycles / 1e6:.2f}" if report.estimated_cycles else "",
            (report.plan.bound or "") if report.plan else "left alone",
            f"{report.op}{where}: {', '.join(inputs)} -> {output}",
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
