"""Compile a module for another architecture, and run it under qemu-user."""

import io
import shutil
import signal
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.native.arguments import checked_arguments
from tdx.native.codegen import RUNTIME, build, code_flags
from tdx.native.entry_points import entry_points, entry_table
from tdx.native.frame import Frame
from tdx.native.lowering import LoweredModule, lower_to_llvm
from tdx.native.signature import find_signature
from tdx.xdsl_gaps.toolchain import ToolError

_DRIVER = RUNTIME / "emulation_driver.c"


def _qemu_cpu(arch: str, vector_bits: int) -> str:
    if arch not in ("aarch64", "riscv64"):
        raise TdxError(f"cannot emulate {arch!r}: expected aarch64 or riscv64")
    if vector_bits < 128 or vector_bits & (vector_bits - 1):
        raise TdxError(f"vector_bits must be a power of two from 128, not {vector_bits}")
    if arch == "aarch64":
        return f"max,sve-default-vector-length={vector_bits // 8}"
    return f"rv64,v=true,vext_spec=v1.0,vlen={vector_bits}"


class EmulatedLibrary:
    """A module for another machine. `library[name](*arrays)` works as for a `Library`.

    Each call starts a process, and gives it a separate copy of each argument, which ends at a page
    that may not be touched.
    """

    def __init__(self, module: LoweredModule, emulator: list[str], flags: list[str | Path]) -> None:
        self._module = module
        self._folder = TemporaryDirectory(prefix="tdx-")
        path = Path(self._folder.name) / "module"
        self._command = [*emulator, str(path)]
        build(module, entry_points(module) + entry_table(module), path, flags)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        module = self._module
        return partial(self._call, find_signature(name, module.signatures, module.uncallable))

    def _call(self, entry: int, *arguments: object) -> Any:
        signature = self._module.signatures[entry]
        frame = Frame(signature, checked_arguments(signature, arguments, copy_tensors=True))
        buffers = [
            (parameter, start, array, frame.extent(parameter, start))
            for (parameter, start), array in zip(frame.argument_slots, frame.arrays, strict=True)
            if parameter.kind != "scalar"
        ]
        results = [
            (result, start) for result, start in frame.result_slots if result.kind != "scalar"
        ]

        # emulation_driver.c describes the request and the reply.
        request = [
            _words(entry, frame.words.size, len(buffers), len(results)),
            frame.words.tobytes(),
        ]
        for parameter, start, array, extent in buffers:
            data = bytearray(extent.size_bytes)
            frame.view(parameter, start, data)[...] = array
            request += [_words(start, extent.address, extent.size_bytes), bytes(data)]
        request += [_words(start, len(r.shape), r.dtype.itemsize) for r, start in results]

        reply = io.BytesIO(self._run(signature.name, b"".join(request)))
        for parameter, start, array, extent in buffers:
            array[...] = frame.view(parameter, start, reply.read(extent.size_bytes))
        frame.words[:] = np.frombuffer(reply.read(frame.words.nbytes), np.int64)
        return frame.results(lambda extent: reply.read(extent.size_bytes))

    def _run(self, name: str, request: bytes) -> bytes:
        # qemu leaves a core file in the working folder after a crash.
        done = subprocess.run(
            self._command, input=request, capture_output=True, cwd=self._folder.name, check=False
        )
        if done.returncode:
            cause = signal.strsignal(-done.returncode) if done.returncode < 0 else None
            message = cause or done.stderr.decode(errors="replace").strip()
            raise ToolError(f"@{name} failed under {Path(self._command[0]).name}: {message}")
        return done.stdout


def _words(*values: int) -> bytes:
    return np.array(values, np.int64).tobytes()


def compile_emulated(
    module: str | ModuleOp, arch: str, *, vector_bits: int = 128, auto_vectorize: bool = True
) -> EmulatedLibrary:
    """Compile `module` for `aarch64` or `riscv64`, with SVE or V registers of `vector_bits`."""
    cpu = _qemu_cpu(arch, vector_bits)
    qemu = shutil.which(f"qemu-{arch}")
    if qemu is None:
        raise ToolError(f"no qemu-{arch} on PATH: install it (Debian: qemu-user)")
    flags = code_flags(f"{arch}-linux-gnu", auto_vectorize, 3)
    return EmulatedLibrary(
        lower_to_llvm(module),
        [qemu, "-cpu", cpu],
        [*flags, "-static", "-fuse-ld=lld", _DRIVER, "-lm"],
    )
