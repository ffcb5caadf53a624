"""The command lines of tdx and of IREE, which the benchmarks share."""

import sysconfig
from pathlib import Path

from benchmarks.kernel import Kernel

PASSES = "tile-by-target,vectorize-by-target,lower-target"
IREE_FOR_HOST = (
    "--iree-opt-level=O3",
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)


def script(name: str) -> Path:
    """Where pip puts the command `name` of this Python environment."""
    return Path(sysconfig.get_path("scripts")) / name


def xdsl_opt(threads: int = 1) -> list[str | Path]:
    """Stock `xdsl-opt` with all three passes, from standard input."""
    attach = f"attach-target{{num_threads={threads}}}," if threads > 1 else ""
    return [script("xdsl-opt"), "-p", attach + PASSES]


def has_iree() -> bool:
    return all(script(f"iree-{tool}").exists() for tool in ("compile", "benchmark-module"))


def iree_compile(output: Path, data_tiling: bool) -> list[str | Path]:
    """`iree-compile` for this machine, from standard input."""
    return [
        script("iree-compile"),
        *IREE_FOR_HOST,
        f"--iree-opt-data-tiling={str(data_tiling).lower()}",
        "--iree-input-demote-f64-to-f32=false",
        *("-o", output, "-"),
    ]


def iree_input(kernel: Kernel) -> str:
    """`kernel` on tensors, with the result stored in the output argument, as the others do."""
    return kernel.mlir("tensor", output_attributes=" {iree.abi.output = 0 : index}")
