"""Turn LLVM IR into assembly, or link it, with clang."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from tdx.native.lowering import lower_to_llvm
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

_RUNTIME = Path(__file__).with_name("runtime.c")
_RUNTIME_USERS = re.compile(r"@memrefCopy\b|\bbfloat\b|\bhalf\b")


def machine_flags(triple: str | None = None) -> tuple[str, ...]:
    """clang's flags for `triple`, or for this machine. A function's own CPU overrides them."""
    if triple is not None:
        return (f"--target={triple}",)
    if platform.machine().lower() in ("x86_64", "amd64"):
        return ("-march=native", "-mprefer-vector-width=512")
    return ("-mcpu=native",)


def code_flags(triple: str | None, auto_vectorize: bool, optimization: int) -> tuple[str, ...]:
    """All of clang's flags that shape the machine code."""
    vectorizers = () if auto_vectorize else ("-fno-vectorize", "-fno-slp-vectorize")
    return (f"-O{optimization}", *machine_flags(triple), *vectorizers, "-fPIC", "-w")


def assembly_of_ir(llvm_ir: str, flags: Sequence[str]) -> str:
    """The assembly for `llvm_ir`."""
    return run_tool(find_toolchain().clang, *flags, "-S", "-x", "ir", "-", "-o", "-", text=llvm_ir)


def assembly(
    module: str | ModuleOp, *, triple: str | None = None, auto_vectorize: bool = True
) -> str:
    """The assembly of `module` for `triple` (such as `aarch64-linux-gnu`), or for this machine."""
    return assembly_of_ir(lower_to_llvm(module).llvm_ir, code_flags(triple, auto_vectorize, 3))


def link(llvm_ir: str, output: Path, flags: Sequence[str | Path]) -> None:
    """Compile `llvm_ir` and link it with the routines that such code calls."""
    runtime = [_RUNTIME] if _RUNTIME_USERS.search(llvm_ir) else []
    inputs = ("-x", "ir", "-", "-x", "none", *runtime)
    run_tool(find_toolchain().clang, *inputs, *flags, "-lm", "-o", output, text=llvm_ir)
