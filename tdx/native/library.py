"""Compile a module for this machine, load it, and call it on NumPy arrays."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tdx.native.arguments import checked_arguments
from tdx.native.codegen import code_flags, link
from tdx.native.entry_points import ENTRY_TABLE, FREE, with_entry_points
from tdx.native.features import require_runnable
from tdx.native.frame import ALLOCATED, Frame
from tdx.native.lowering import LoweredModule, lower_to_llvm
from tdx.native.signature import Signature
from tdx.xdsl_gaps.toolchain import find_toolchain

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Function:
    """A compiled function. Arguments are checked against `signature` before it runs."""

    def __init__(
        self, signature: Signature, entry: Callable[[Any], None], free: Callable[[int], None]
    ) -> None:
        self.signature = signature
        self._entry = entry
        self._free = free

    def __call__(self, *arguments: object) -> Any:
        """Run it, and return nothing, its one result, or a tuple.

        Memrefs are passed in place. Tensors are values, so those arrays are never changed.
        """
        return self._call(self._frame(arguments, copy_tensors=True))

    def call_in_place(self, *arguments: object) -> Any:
        """Run it with no copy of tensor arguments, which the function may then overwrite."""
        return self._call(self._frame(arguments, copy_tensors=False))

    def _call(self, frame: Frame) -> Any:
        self._entry(frame.words.ctypes.data)
        results = frame.results(lambda at: (ctypes.c_char * at.size_bytes).from_address(at.address))
        self._free_results(frame)
        return results

    def bind(self, *arguments: object) -> Callable[[], None]:
        """`call_in_place` for timing: checked once, and with its results discarded."""
        frame = self._frame(arguments, copy_tensors=False)
        entry, pointer = self._entry, ctypes.c_void_p(frame.words.ctypes.data)

        def call() -> None:
            entry(pointer)
            if frame.result_slots:
                self._free_results(frame)

        return call

    def _frame(self, arguments: Sequence[object], copy_tensors: bool) -> Frame:
        return Frame(self.signature, checked_arguments(self.signature, arguments, copy_tensors))

    def _free_results(self, frame: Frame) -> None:
        starts = (start for result, start in frame.result_slots if result.kind != "scalar")
        for address in {int(frame.words[start + ALLOCATED]) for start in starts}:
            self._free(address)


class Library:
    """A loaded module. `library[name]` is one of its public functions.

    The shared object is at `path` for as long as this object lives.
    """

    def __init__(self, module: LoweredModule, flags: Sequence[str | Path]) -> None:
        self._module = module
        self._folder = TemporaryDirectory(prefix="tdx-")
        self.path = Path(self._folder.name) / "module.so"
        link(with_entry_points(module), self.path, flags)
        self._loaded = ctypes.CDLL(str(self.path))

    @property
    def names(self) -> tuple[str, ...]:
        """The functions that can be called."""
        return tuple(self._module.signatures)

    def __getitem__(self, name: str) -> Function:
        signature = self._module.signature(name)
        table = (ctypes.c_void_p * len(self.names)).in_dll(self._loaded, ENTRY_TABLE)
        entry = _Entry(table[self.names.index(name)])
        return Function(signature, entry, _Entry((FREE, self._loaded)))


def compile_module(
    module: str | ModuleOp,
    *,
    threads: int = 1,
    auto_vectorize: bool = True,
    optimization: int = 3,
    clang_arguments: Sequence[str | Path] = (),
) -> Library:
    """Compile `module` for this machine, and load it. It must have been through `lower-target`.

    With `threads` above 1, `scf.parallel` runs on that many OpenMP threads; otherwise in sequence.
    `auto_vectorize=False` turns LLVM's own vectorizers off. `clang_arguments` may name libraries
    or C files that define the functions which the module only declares.
    """
    lowered = lower_to_llvm(module, threads)
    flags = code_flags(None, auto_vectorize, optimization)
    require_runnable(lowered.llvm_ir, flags)
    linking = ["-shared"]
    if sys.platform != "darwin":
        # A function called `select` must not resolve to libc's, nor a missing one fail late.
        linking += ["-Wl,-Bsymbolic", "-Wl,-z,defs"]
    if "@__kmpc_" in lowered.llvm_ir:
        folder = find_toolchain().library_folder
        linking += [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lomp"]
    return Library(lowered, [*flags, *linking, *clang_arguments])
