"""Find and run upstream MLIR and LLVM."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tdx.interfaces.errors import TdxError

LLVM_VERSION = 22
SETTING = "TDX_LLVM_BIN"


class ToolError(TdxError):
    """An external tool is missing, or refused its input."""


def run_tool(*command: str | Path, text: str = "") -> str:
    """What `command` prints when given `text`. A failure raises with the tool's own message."""
    done = subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if done.returncode:
        message = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[:6])
        status = f"signal {-done.returncode}" if done.returncode < 0 else f"exit {done.returncode}"
        raise ToolError(f"{Path(command[0]).name} failed ({status}): {message}")
    return done.stdout


@dataclass(frozen=True)
class Toolchain:
    """The paths of the tools that turn MLIR into machine code."""

    mlir_opt: Path
    mlir_translate: Path
    clang: Path


def find_toolchain() -> Toolchain:
    """MLIR and LLVM 22, from the folder that `TDX_LLVM_BIN` names, or else from `PATH`."""
    return Toolchain(*map(find_tool, ("mlir-opt", "mlir-translate", "clang")))


def find_tool(name: str) -> Path:
    """One tool of that toolchain, for those who do not need the rest."""
    return _find_tool(name, os.environ.get(SETTING) or None, os.environ.get("PATH"))


@cache
def _find_tool(name: str, folder: str | None, path: str | None) -> Path:
    if versioned := shutil.which(f"{name}-{LLVM_VERSION}", path=folder or path):
        return Path(versioned)
    plain = shutil.which(name, path=folder or path)
    if plain and f"version {LLVM_VERSION}." in run_tool(plain, "--version"):
        return Path(plain)
    where = f"in {SETTING}={folder}" if folder else "on PATH"
    other = f" ({plain} is another version)" if plain else ""
    raise ToolError(
        f"no {name} {LLVM_VERSION} {where}{other}: install it (Debian: mlir-{LLVM_VERSION}-"
        f"tools, clang-{LLVM_VERSION}) or set {SETTING} to the folder that holds it"
    )
