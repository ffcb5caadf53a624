"""Compile through upstream MLIR and LLVM, call on NumPy arrays, and time."""

from importlib.util import find_spec

from tdx.interfaces.errors import TdxError

if find_spec("numpy") is None or find_spec("ml_dtypes") is None:
    raise TdxError("running code needs NumPy and ml-dtypes: install the `native` extra of xdsl-tdx")

from tdx.native.codegen import assembly
from tdx.native.compilation import compile_file
from tdx.native.emulation import EmulatedLibrary, compile_emulated
from tdx.native.library import Function, Library, compile_module, load
from tdx.native.peak import peak_flops
from tdx.native.signature import Parameter, Signature
from tdx.native.timing import best_seconds
from tdx.xdsl_gaps.toolchain import Toolchain, ToolError, find_toolchain

__all__ = [
    "EmulatedLibrary",
    "Function",
    "Library",
    "Parameter",
    "Signature",
    "ToolError",
    "Toolchain",
    "assembly",
    "best_seconds",
    "compile_emulated",
    "compile_file",
    "compile_module",
    "find_toolchain",
    "load",
    "peak_flops",
]
