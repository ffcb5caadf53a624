"""The largest error of each vector function on every f32: `python -m benchmarks.functions`.

It is measured against libm's f64 function, both with fused multiply-adds and with separate
roundings, as on a core that has no FMA. `powf` gets every base, each with one random exponent.
"""

import argparse
import ctypes
import ctypes.util
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdx import SPEC, CpuAttr, vectorize_by_target
from tdx.loops.functions import APPROXIMATIONS
from tdx.native import compile_module
from tdx.native.codegen import machine_flags
from tdx.native.library import Library
from tdx.passes.lower_target import LowerTargetPass
from tdx.xdsl_gaps.reader import new_context, read_module
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool
from tdx.xdsl_gaps.writer import write_module

Floats = NDArray[np.float32]

BOUND_ULP = 4
BODIES = {
    name: f"%r = math.{name} %x{', %y' if name == 'powf' else ''} : f32"
    for name in (*(op.name.removeprefix("math.") for op in APPROXIMATIONS), "rsqrt")
}
BODIES["sigmoid"] = """%one = arith.constant 1.0 : f32
    %negated = arith.negf %x : f32
    %power = math.exp %negated : f32
    %sum = arith.addf %power, %one : f32
    %r = arith.divf %one, %sum : f32"""
CPU = CpuAttr(units={"simd": {"bits": 512, "registers": 32}})
"""A unit of no instruction set, so that the code runs on any machine."""
_CHUNK = 2**16


class Error(NamedTuple):
    ulp: float
    x: float
    y: float


_NO_ERROR = Error(0, 0, 0)


def elementwise(name: str, body: str, type: str = "f32", size: int | str = "?") -> str:
    """A function of two inputs and an output, whose `body` makes `%r` of `%x` and `%y`."""
    array, maps = f"memref<{size}x{type}>", ", ".join(["affine_map<(i) -> (i)>"] * 3)
    return f"""func.func @vector_{name}(%a: {array}, %b: {array}, %c: {array}) {{
      linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
          ins(%a, %b : {array}, {array}) outs(%c : {array}) {{
      ^bb0(%x: {type}, %y: {type}, %old: {type}):
        {body}
        linalg.yield %r : {type}
      }}
      func.return
    }}
    """


def compiled(text: str, fused: bool) -> Library:
    """`text` vectorized, with every multiply-add rounded once, or twice."""
    module = read_module(text)
    module.attributes[SPEC] = CPU
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    text = write_module(module)
    if fused:
        text = text.replace("vector.fma", "math.fma").replace("llvm.fmuladd", "llvm.fma")
        return compile_module(text)
    apart = r"%\1.product = arith.mulf \2, \3 : \5\n%\1 = arith.addf %\1.product, \4 : \5"
    text = re.sub(r"%(\d+)\b", r"%v\1", text)
    text = re.sub(r"%(\w+) = vector\.fma (\S+), (\S+), (\S+) : (\S+)", apart, text)
    call = r"%(\w+) = llvm\.call @llvm\.fmuladd\.\w+\((\S+), (\S+), (\S+)\) .*-> (\S+)"
    return compile_module(re.sub(call, apart, text))


@cache
def _checker() -> ctypes.CDLL:
    with TemporaryDirectory() as folder:
        path, source = Path(folder) / "functions.so", Path(__file__).with_suffix(".c")
        flags = ("-O3", *machine_flags(), "-shared", "-fPIC")
        run_tool(find_toolchain().clang, *flags, source, "-o", path)
        checker = ctypes.CDLL(str(path))
    checker.largest_error.restype = ctypes.c_double
    checker.position_of.restype = ctypes.c_size_t
    return checker


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m"))


def exact_values(name: str, x: Floats, y: Floats) -> NDArray[np.float64]:
    if name == "rsqrt":
        with np.errstate(all="ignore"):
            return 1 / exact_values("sqrt", x, y)
    if name == "sigmoid":
        # Where the f32 `exp` overflows, the program as it is written gives 0.
        power = exact_values("exp", -x, y)
        with np.errstate(all="ignore"):
            return np.where(np.isinf(power.astype(np.float32)), 0, 1 / (1 + power))
    exact = np.empty(x.size)
    apply = _checker().apply_binary if name == "powf" else _checker().apply_unary
    function = _libm()["pow" if name == "powf" else name]
    apply(function, x.ctypes, y.ctypes, exact.ctypes, ctypes.c_size_t(x.size))
    return exact


def largest_error(
    library: Library,
    name: str,
    x: Floats,
    y: Floats,
    exact: NDArray[np.float64],
    so_far: Error = _NO_ERROR,
) -> Error:
    actual = np.empty_like(x)
    library[f"vector_{name}"](x, y, actual)
    arrays = actual.ctypes, exact.ctypes, ctypes.c_size_t(x.size)
    ulp = _checker().largest_error(*arrays)
    if ulp <= so_far.ulp:
        return so_far
    where = _checker().position_of(*arrays, ctypes.c_double(ulp))
    return Error(ulp, float(x[where]), float(y[where]))


def inputs(name: str, stride: int) -> Iterator[tuple[Floats, Floats]]:
    """Every `stride`th f32. The exponents of `powf` put most results within the range of f32."""
    rng = np.random.default_rng(0)
    steps = np.arange(_CHUNK, dtype=np.uint32) * np.uint32(stride)
    for start in range(0, 2**32, _CHUNK * stride):
        x = y = (steps + np.uint32(start)).view(np.float32)
        if name == "powf":
            with np.errstate(all="ignore"):
                y = rng.uniform(-155, 135, _CHUNK).astype(np.float32) / np.log2(np.abs(x))
                y = np.where(x < 0, np.rint(y), y)
        yield x, y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BODIES), help=", ".join(BODIES))
    parser.add_argument("--stride", type=int, default=1, help="try only every so many numbers")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BODIES.keys():
        parser.error(f"no such function: {', '.join(sorted(unknown))}")
    print("| Function | ulp with FMA | at | ulp without | at |\n|---|---|---|---|---|")
    worst = 0.0
    for name in arguments.names:
        libraries = [compiled(elementwise(name, BODIES[name]), fused) for fused in (True, False)]
        errors = [_NO_ERROR] * 2
        for x, y in inputs(name, arguments.stride):
            exact = exact_values(name, x, y)
            errors = [
                largest_error(library, name, x, y, exact, error)
                for library, error in zip(libraries, errors, strict=True)
            ]
        cells = (f"{e.ulp:.2f} | {e.x:.9g}" + f", {e.y:.9g}" * (name == "powf") for e in errors)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *(error.ulp for error in errors))
    raise SystemExit(worst > BOUND_ULP)


if __name__ == "__main__":
    main()
