"""Load compiled code, and call it on NumPy arrays."""

import ctypes
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.native.arguments import checked_arguments
from tdx.native.codegen import build, code_flags
from tdx.native.entry_points import (
    ENTRY_TABLE,
    FINISH,
    INTERFACE,
    INTERFACE_FORMAT,
    entry_points,
    entry_table,
)
from tdx.native.features import require_runnable
from tdx.native.frame import MESSAGE, Frame
from tdx.native.lowering import lower_to_llvm
from tdx.native.runtime_calls import ASSERTION_FAILED, NO_MEMORY
from tdx.native.signature import Signature, find_signature

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)

# A function called `select` must not resolve to libc's, nor a missing one fail late.
SHARED_FLAGS = (
    "-shared",
    "-lm",
    "-pthread",
    *["-Wl,-Bsymbolic,-z,defs"] * (sys.platform != "darwin"),
)


class Function:
    """A compiled function. Arguments are checked against `signature` before it runs."""

    def __init__(
        self, signature: Signature, entry: Callable[[Any], int], finish: Callable[[Any], object]
    ) -> None:
        self.signature = signature
        self._entry = entry
        self._finish = finish

    def __call__(self, *arguments: object) -> Any:
        """Run it, and return nothing, its one result, or a tuple.

        Memrefs are passed in place. Tensors are values, so those arrays are never changed.
        """
        return self._call(self._frame(arguments, copy_tensors=True))

    def call_in_place(self, *arguments: object) -> Any:
        """Run it with no copy of tensor arguments, which the function may then overwrite."""
        return self._call(self._frame(arguments, copy_tensors=False))

    def _call(self, frame: Frame) -> Any:
        pointer = frame.words.ctypes.data
        if status := self._entry(pointer):
            raise self._failure(frame, status)
        try:
            return frame.results(
                lambda at: (ctypes.c_char * at.size_bytes).from_address(at.address)
            )
        finally:
            if self.signature.returns_buffers:
                self._finish(pointer)

    def bind(self, *arguments: object) -> Callable[[], None]:
        """`call_in_place` for timing: checked once, and with its results discarded."""
        frame = self._frame(arguments, copy_tensors=False)
        entry, pointer = self._entry, ctypes.c_void_p(frame.words.ctypes.data)

        returns_buffers = self.signature.returns_buffers

        def call() -> None:
            if status := entry(pointer):
                raise self._failure(frame, status)
            if returns_buffers:
                self._finish(pointer)

        return call

    def _frame(self, arguments: Sequence[object], copy_tensors: bool) -> Frame:
        return Frame(self.signature, checked_arguments(self.signature, arguments, copy_tensors))

    def _failure(self, frame: Frame, status: int) -> TdxError:
        cause = "there is not enough memory"
        if status != NO_MEMORY:
            cause = ctypes.string_at(int(frame.words[MESSAGE])).decode(errors="replace")
        kind = "an assertion failed: " * (status == ASSERTION_FAILED)
        return TdxError(f"@{self.signature.name}: {kind}{cause}")


class Library:
    """A loaded shared object. `library[name]` is one of its public functions.

    One that `compile_module` made is at `path` for as long as this object lives.
    """

    def __init__(self, path: Path, uncallable: Mapping[str, str], folder: object = None) -> None:
        self.path, self._uncallable, self._folder = path, uncallable, folder
        try:
            # The system knows a library by its name, and would give an older one of the same name.
            with TemporaryDirectory(prefix="tdx-") as directory:
                (link := Path(directory, "library.so")).symlink_to(path.resolve(strict=True))
                self.handle = ctypes.CDLL(str(link))
        except OSError as error:
            cause = error.strerror or str(error).partition("library.so: ")[2] or error
            if not error.strerror and "No such file" in str(cause):  # How glibc says it.
                cause = "it is for another kind of machine"
            raise TdxError(f"cannot load {path}: {cause}") from None
        try:
            text = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(self.handle, INTERFACE)))
        except ValueError:
            raise TdxError(f"cannot load {path}: `tdx compile` did not make it") from None
        if (interface := json.loads(text))["format"] != INTERFACE_FORMAT:
            raise TdxError(f"cannot load {path}: it needs a later release of tdx")
        self._signatures = [Signature.from_json(each) for each in interface["functions"]]

    @property
    def names(self) -> tuple[str, ...]:
        """The functions that can be called."""
        return tuple(signature.name for signature in self._signatures)

    def __getitem__(self, name: str) -> Function:
        number = find_signature(name, self._signatures, self._uncallable)
        table = (ctypes.c_void_p * len(self._signatures)).in_dll(self.handle, ENTRY_TABLE)
        return Function(
            self._signatures[number], _Entry(table[number]), _Entry((FINISH, self.handle))
        )


def load(path: str | PathLike[str]) -> Library:
    """Load a library that `tdx compile` made. That needs neither MLIR nor LLVM."""
    return Library(Path(path), {})


def compile_module(
    module: str | ModuleOp,
    *,
    threads: int = 1,
    auto_vectorize: bool = True,
    optimization: int = 3,
    clang_arguments: Sequence[str | Path] = (),
) -> Library:
    """Compile `module` for this machine, and load it. It must have been through `lower-target`.

    With `threads` above 1, `scf.parallel` runs on that many threads; otherwise in sequence.
    `auto_vectorize=False` turns LLVM's own vectorizers off. `clang_arguments` may name libraries
    or C files that define the functions which the module only declares.
    """
    lowered = lower_to_llvm(module, threads)
    flags = code_flags(None, auto_vectorize, optimization)
    require_runnable(lowered.llvm_ir, flags)
    folder = TemporaryDirectory(prefix="tdx-")
    path, exports = Path(folder.name, "module.so"), entry_points(lowered) + entry_table(lowered)
    build(lowered, exports, path, [*flags, *clang_arguments, *SHARED_FLAGS])
    return Library(path, lowered.uncallable, folder)
