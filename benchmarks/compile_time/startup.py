"""What an `xdsl-opt` run that does not use tdx pays for having it installed."""

import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import tdx
from benchmarks.compile_time.figure import Effort, Figure, best_of, milliseconds
from tdx.xdsl_gaps.toolchain import run_tool

# -I -S: the folder is then all that is installed.
_PROGRAM = """
import sys
sys.path.append(sys.argv.pop(1))
from xdsl.tools.xdsl_opt import main
main()
print("tdx" in sys.modules)
"""


def measure(effort: Effort) -> Iterator[Figure]:
    with TemporaryDirectory() as present, TemporaryDirectory() as absent:
        _mirror_environment(Path(present), with_tdx=True)
        _mirror_environment(Path(absent), with_tdx=False)
        runs = [
            partial(run_tool, sys.executable, "-I", "-S", "-c", _PROGRAM, folder, text="module {}")
            for folder in (present, absent)
        ]
        if [run().split()[-1] for run in runs] != ["True", "False"]:
            raise tdx.TdxError("could not run xdsl-opt both with tdx and without it")
        with_tdx, without = best_of(12 * effort.rounds, *runs)
    yield Figure(
        "`xdsl-opt` on an empty module, with tdx installed and without",
        f"{milliseconds(with_tdx)} and {milliseconds(without)}: {with_tdx / without - 1:+.1%}",
        "within 5%",
        with_tdx <= 1.05 * without,
    )


def _mirror_environment(folder: Path, with_tdx: bool) -> None:
    """Fill `folder` with links to the installed packages."""
    installed = {path.name: path for path in Path(sysconfig.get_path("purelib")).iterdir()}
    installed["tdx"] = Path(tdx.__file__).parent
    for name, path in installed.items():
        if with_tdx or "tdx" not in name:
            (folder / name).symlink_to(path)
