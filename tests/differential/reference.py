"""Compile untransformed programs with upstream's tools alone, and call them.

tdx neither reads nor lowers these, so a fault of its own cannot show on both sides and go unseen.
"""

import ctypes
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tdx.native.codegen import machine_flags
from tdx.native.signature import DTYPES
from tdx.xdsl_gaps.toolchain import LLVM_VERSION, find_toolchain, run_tool
from tests.differential.bodies import is_float
from tests.differential.copies import BUFFERIZE
from tests.differential.resources import side_by_side

TO_LOOPS = ("--linalg-generalize-named-ops", BUFFERIZE[0], "--convert-linalg-to-loops")
_TO_LLVM = (
    "--llvm-request-c-wrappers",
    "--expand-strided-metadata",
    "--convert-math-to-funcs",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)


def compile_reference(texts):
    """A function on NumPy arrays for each public function in `texts`, by its name."""
    tools, text = find_toolchain(), side_by_side(texts)
    lowered = run_tool(tools.mlir_opt, "--mlir-disable-threading", *TO_LOOPS, *_TO_LLVM, text=text)
    llvm_ir = run_tool(tools.mlir_translate, "--mlir-to-llvmir", text=lowered)
    # These copy strided memrefs, and round to bf16.
    libraries = tools.clang.resolve().parents[1] / "lib"
    support = [
        next(libraries.glob(f"libmlir_{name}_utils.so.{LLVM_VERSION}*"))
        for name in ("c_runner", "float16")
    ]
    with TemporaryDirectory(prefix="tdx-") as folder:
        path = Path(folder, "reference.so")
        flags = ("-O0", *machine_flags(), "-w", "-fPIC", "-shared", f"-Wl,-rpath,{libraries}")
        inputs = ("-x", "ir", "-", "-x", "none", *support, "-lm")
        run_tool(tools.clang, *flags, *inputs, "-o", path, text=llvm_ir)
        library = ctypes.CDLL(str(path))
    heads = re.findall(r"func\.func @(\w+)\((.*?)\) -> \((.*?)\)", text)
    return {name: _Function(library[f"_mlir_ciface_{name}"], *types) for name, *types in heads}


class _Function:
    """Its results are dense arrays, which are never freed."""

    def __init__(self, entry, arguments, results):
        self._entry = entry
        offsets = (re.search(r"offset: (\d+)", each) for each in arguments.split("%")[1:])
        self._offsets = [int(offset[1]) if offset else 0 for offset in offsets]
        types = re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", results)
        self._results = [(sizes.count("x"), DTYPES[element]) for sizes, element in types]

    def __call__(self, *arrays):
        words = np.zeros(sum(3 + 2 * rank for rank, _ in self._results), np.int64)
        passed = [_passed(*pair) for pair in zip(arrays, self._offsets, strict=True)]
        self._entry(*[words.ctypes] * bool(self._results), *passed)
        words, results = words.tolist(), []
        for rank, dtype in self._results:
            (_, base, offset, *shape), words = words[: 3 + rank], words[3 + 2 * rank :]
            size = int(np.prod(shape)) * dtype.itemsize
            data = ctypes.string_at(base + offset * dtype.itemsize, size)
            results.append(np.frombuffer(data, dtype).reshape(shape))
        return tuple(results)


def _passed(value, offset):
    """A memref's descriptor, or a scalar in the low bytes of a register."""
    if isinstance(value, np.generic):
        is_real = value.dtype in (dtype for name, dtype in DTYPES.items() if is_float(name))
        register = ctypes.c_double if is_real else ctypes.c_int64
        return register.from_buffer_copy(value.tobytes().ljust(8, b"\0"))
    base = value.ctypes.data - offset * value.itemsize
    words = [base, base, offset, *value.shape, *(step // value.itemsize for step in value.strides)]
    return (ctypes.c_int64 * len(words))(*words)
