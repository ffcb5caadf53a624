"""No case for a pass that improves code may be satisfied by its own input."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

from tests.differential.pipeline import run_passes

PASSES = Path(__file__).with_name("passes")
STEMS = (
    "tile_by_target vectorize_by_target optimize_by_target simplify_tensors hoist_constants "
    "bufferize_tensors outline_kernels pack_constants plan_buffers fuse_by_target"
)
FILES = sorted(path for stem in STEMS.split() for path in PASSES.glob(f"{stem}*.mlir"))


def cases_of(text):
    """The lines from each `CHECK-LABEL` or `VECTOR-LABEL` to the next, with the prefix `CHECK`."""
    for prefix in ("CHECK", "VECTOR"):
        lines = re.findall(rf"// {prefix}((?:-[A-Z0-9-]+)?:.*)", text)
        checks = "".join(f"CHECK{line}\n" for line in lines)
        yield from re.split(r"(?m)^(?=CHECK-LABEL)", checks)[1:]


def is_satisfied(checks, text, folder):
    (folder / "checks").write_text(checks, encoding="utf-8")
    (folder / "input").write_text(text, encoding="utf-8")
    arguments = ["filecheck", str(folder / "checks"), "--input-file", str(folder / "input")]
    with redirect_stdout(StringIO()):
        return Matcher.from_opts(parse_argv_options(arguments)).run() == 0


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_case_fails_if_no_pass_runs(path, tmp_path):
    text = path.read_text(encoding="utf-8")
    for checks in cases_of(text):
        label, untransformed = checks.splitlines()[0], run_passes(text)
        assert is_satisfied(label, untransformed, tmp_path)
        assert not is_satisfied(checks, untransformed, tmp_path), label
