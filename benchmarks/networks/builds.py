"""Run a compiler once, and keep what it made and how long it took."""

import json
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from tdx.native import ToolError
from tdx.xdsl_gaps.toolchain import run_tool


def build_once(command: Sequence[str | Path], version: str, output: Path) -> float:
    """The seconds that `command -o output` took. It runs again if it or `version` has changed.

    A failure is kept as well, since a compiler can take minutes to fail.
    """
    log = output.with_suffix(".json")
    recipe = [version, *map(str, command)]
    record = json.loads(log.read_text()) if log.exists() else {}
    if record.get("recipe") != recipe or not ("error" in record or output.exists()):
        log.unlink(missing_ok=True)
        start = perf_counter()
        try:
            run_tool(*command, "-o", output)
            record = {"recipe": recipe, "seconds": perf_counter() - start}
        except ToolError as error:
            record = {"recipe": recipe, "error": str(error)}
        log.write_text(json.dumps(record))
    if "error" in record:
        raise ToolError(f"{record['error']}\nDelete {log} to try again.")
    return record["seconds"]
