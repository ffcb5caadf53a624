"""lit's configuration. `pytest` runs these tests too: see conftest.py."""

# ruff: noqa: F821 (lit supplies `config` and `lit_config`)

import atexit
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(root))

from tdx.xdsl_gaps.toolchain import find_toolchain  # noqa: E402
from tests.requirements import FEATURES, in_ci, why_missing  # noqa: E402

config.name = "tdx"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "tests" / "filecheck")
config.test_exec_root = tempfile.mkdtemp(prefix="tdx-lit-")
atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)

config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.environment["PYTHONPATH"] = str(root)
config.environment |= {name: value for name, value in os.environ.items() if name.startswith("TDX_")}

# In CI every test runs, so one whose tool is missing fails.
config.available_features |= {name for name in FEATURES if in_ci() or not why_missing(name)}

mlir_opt = "mlir-opt" if why_missing("mlir") else str(find_toolchain().mlir_opt)
config.substitutions += [
    ("%mlir-opt", shlex.quote(mlir_opt)),
    ("%examples", shlex.quote(str(root / "examples"))),
]
