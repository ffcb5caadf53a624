"""Turn LLVM IR into assembly, an object or a library, with clang."""

import platform
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.native.lowering import LoweredModule, lower_to_llvm
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

RUNTIME = Path(__file__).with_name("runtime")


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


@cache
def predefined_macros(target_flags: tuple[str, ...]) -> frozenset[str]:
    text = run_tool(find_toolchain().clang, *target_flags, "-dM", "-E", "-x", "c", "-")
    return frozenset(line.split()[1] for line in text.splitlines())


@cache
def _runtime_bitcode(flags: tuple[str, ...]) -> bytes:
    with TemporaryDirectory(prefix="tdx-") as folder:
        path = Path(folder, "runtime.bc")
        options = ("-O2", "-w", "-fPIC", "-ffreestanding", "-emit-llvm", "-c")
        run_tool(find_toolchain().clang, *flags, *options, RUNTIME / "runtime.c", "-o", path)
        return path.read_bytes()


def build(
    module: LoweredModule,
    exports: str,
    output: Path,
    flags: Sequence[str | Path],
    *,
    keeps_blocks: bool = False,
    weights_file: Path | None = None,
) -> None:
    """Compile `module` and the LLVM IR `exports`, with the runtime and the weights inside.

    `flags` choose the form. Output that is text names the weights' file, so give one that stays.
    """
    target = tuple(flag for flag in map(str, flags) if flag.startswith("--target="))
    macros, weights = predefined_macros(target), module.weights
    if module.index_bits < 64 and "__LP64__" in macros and "inttoptr i32 %" in module.llvm_ir:
        raise TdxError(
            f"the data layout gives `index` {module.index_bits} bits, but this machine's pointers "
            "have 64, and upstream MLIR aligns a buffer by way of an `index`: "
            "name a 32-bit target, or remove that entry of the layout"
        )
    settings = {
        "TDX_INDEX": f"int{module.index_bits}_t",
        "TDX_THREADS": module.threads,
        "TDX_KEEPS_BLOCKS": int(keeps_blocks),
        **({"TDX_HALVES": 1} if "bfloat" in module.llvm_ir or "half" in module.llvm_ir else {}),
        **({"TDX_PREPARED_BYTES": weights.prepared_bytes} if weights.prepared_bytes else {}),
    }
    with TemporaryDirectory(prefix="tdx-") as folder:
        runtime, data = Path(folder, "runtime.bc"), weights_file or Path(folder, "weights")
        runtime.write_bytes(
            _runtime_bitcode((*target, *(f"-D{k}={v}" for k, v in settings.items())))
        )
        if weights.size_bytes:
            weights.write(data, "__BIG_ENDIAN__" in macros)
        # On x86-64, code reaches 2 GB. The arrays go beyond all else, and the GOT finds them.
        is_large = "__x86_64__" in macros and weights.size_bytes + weights.prepared_bytes > 1 << 30
        arrays = weights.assembly(data.name if weights_file else str(data), is_large, macros)
        command = (
            *("-x", "ir", "-", "-x", "none"),
            # This links what is needed of the runtime, and makes all of that internal.
            *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", runtime),
            *["-Wa,-mrelax-relocations=no"] * is_large,
        )
        text = "\n".join([module.llvm_ir, arrays, exports])
        run_tool(find_toolchain().clang, *command, *flags, "-o", output, text=text)
