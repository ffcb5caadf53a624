"""Saying what a slow command is doing, on a terminal only."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from tdx.interfaces.wording import printable


@contextmanager
def showing_progress() -> Generator[Callable[[str], None]]:
    """Gives a function that names the current step. The line is gone afterwards."""
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as line:
        task = line.add_task("")
        yield lambda step: line.update(task, description=printable(step), refresh=True)
