"""What tests may need from the machine, for both pytest and lit."""

import os
import shutil
from functools import cache

from tdx.xdsl_gaps.toolchain import LLVM_VERSION, ToolError, find_toolchain, run_tool

FEATURES = ("mlir", "qemu", "valgrind", "machines")


def in_ci():
    """In CI nothing may be skipped."""
    return os.environ.get("CI", "").lower() in ("true", "1")


def _missing_programs(*names):
    absent = [name for name in names if shutil.which(name) is None]
    return f"not on PATH: {', '.join(absent)}" if absent else None


@cache
def why_missing(feature):
    """Why this machine lacks `feature`, or None if it has it."""
    if feature not in FEATURES:
        raise ValueError(f"unknown requirement {feature!r}: choose from {FEATURES}")
    if feature == "machines":
        return None if os.environ.get("TDX_MACHINES") else "TDX_MACHINES is not set"
    if feature == "valgrind":
        return _missing_programs("valgrind")
    try:
        toolchain = find_toolchain()
    except ToolError as error:
        return str(error)
    if feature == "qemu":
        if not (toolchain.clang.resolve().parent / "ld.lld").exists():
            return f"no ld.lld beside {toolchain.clang} (Debian: lld-{LLVM_VERSION})"
        for arch, debian in (("aarch64", "arm64"), ("riscv64", "riscv64")):
            for name, package in (("libc.a", "libc6-dev"), ("libgcc.a", "libgcc-12-dev")):
                query = (f"--target={arch}-linux-gnu", f"-print-file-name={name}")
                if run_tool(toolchain.clang, *query).strip() == name:
                    return f"no {name} for {arch} (Debian: {package}-{debian}-cross)"
        return _missing_programs("qemu-aarch64", "qemu-riscv64")
    return None
