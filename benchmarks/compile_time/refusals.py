"""How soon input past a stated limit is refused, start-up included."""

import json
import re
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compile_time.figure import Effort, Figure, best_of, milliseconds
from benchmarks.compilers import script
from tdx import TdxError
from tdx.dialects.dlti_target.limits import MAX_SUB_TARGETS
from tdx.xdsl_gaps.reader.source import MAX_IR_BYTES

_DEPTH = 100_000


def measure(effort: Effort) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        large, deep, wide = (Path(folder) / name for name in ("a.mlir", "b.mlir", "c.json"))
        with large.open("wb") as stream:
            stream.truncate(MAX_IR_BYTES + 1)
        deep.write_text("module {" * _DEPTH + "}" * _DEPTH)
        cpus = {str(n): {"type": "cpu"} for n in range(MAX_SUB_TARGETS + 1)}
        wide.write_text(json.dumps({"type": "target", "targets": cpus}))
        for title, arguments in (
            (f"a file of over {MAX_IR_BYTES >> 20} MiB", ("opt", large)),
            (f"regions nested {_DEPTH:,} deep", ("opt", deep)),
            (f"{len(cpus):,} sub-targets", ("show", wide)),
        ):
            (seconds,) = best_of(effort.rounds, partial(_refuse, *arguments))
            yield Figure(f"`tdx {arguments[0]}` refuses {title}", milliseconds(seconds))


def _refuse(command: str, path: Path) -> None:
    done = subprocess.run([script("tdx"), command, path], capture_output=True, text=True)
    if done.returncode != 1 or not re.search("at most|limit", done.stderr):
        raise TdxError(f"`tdx {command}` did not name the limit: {done.stderr[-300:]}")
