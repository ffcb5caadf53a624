"""The real mlir-opt, as an oracle for tests."""

import subprocess

from tdx.xdsl_gaps.toolchain import find_toolchain


def mlir_opt(text, *flags):
    done = subprocess.run(
        [find_toolchain().mlir_opt, *flags], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done
