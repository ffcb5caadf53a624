"""The formulas for math ops: their error, their special values, and their cost."""

import re
from functools import cache

import ml_dtypes
import numpy as np
import pytest

from benchmarks import functions
from benchmarks.functions import BOUND_ULP, compiled, elementwise, exact_values, largest_error
from tdx import CpuAttr, vectorize_by_target
from tdx.native import compile_module
from tdx.native.codegen import assembly
from tdx.passes.lower_target import LowerTargetPass
from tdx.xdsl_gaps.reader import new_context
from tests.unit.planning.programs import decide, module_of

pytestmark = pytest.mark.needs("mlir")

EXPONENTS = (0.0, 1.0, 2.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5, 7.0, -6.0, 1.5)
POWERS = {
    f"power{n}": f"%e = arith.constant {exponent} : f32\n%r = math.powf %x, %e : f32"
    for n, exponent in enumerate(EXPONENTS)
}
BODIES = functions.BODIES | POWERS


def edges():
    """Zeros, denormals, infinities, NaNs, and both sides of each place where a formula changes."""
    limits = np.finfo(np.float32)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, limits.max, np.inf, np.nan]
    sizes += [2.0**-25, 0.5, 1, 1.5, 2, 3, 4, 10, 88.72284, 103.97208, 128, 150, np.pi / 2]
    sizes += [np.pi, 2.0**21, 2.0**23, 2.0**24, 2.0**32]
    bits = np.array(sizes, np.float32).view(np.uint32)
    bits = np.concatenate([bits - np.uint32(1), bits, bits + np.uint32(1)])
    return np.concatenate([bits, bits ^ np.uint32(2**31)]).view(np.float32)


@cache
def library(fused, size="?"):
    return compiled("".join(elementwise(*item, size=size) for item in BODIES.items()), fused)


def run(library, name, x, y=None):
    result = np.empty_like(x)
    library[f"vector_{name}"](x, x if y is None else y, result)
    return result


def sample(name):
    pairs = [[grid.ravel() for grid in np.meshgrid(edges(), edges())]]
    pairs += [[np.linspace(-12, 12, 2**17, dtype=np.float32)] * 2, *functions.inputs(name, 16411)]
    return map(np.concatenate, zip(*pairs, strict=True))


def lowered(text, spec=functions.CPU, **options):
    module = module_of(text, spec, **options)
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    return module


@pytest.mark.parametrize("fused", [True, False])
def test_each_function_is_within_its_bound_and_has_the_special_values_of_libm(fused):
    for name in BODIES:
        x, y = sample(name)
        if name in POWERS:
            y = np.full_like(x, EXPONENTS[list(POWERS).index(name)])
        exact = exact_values("powf" if name in POWERS else name, x, y)
        assert largest_error(library(fused), name, x, y, exact).ulp <= BOUND_ULP, name


def test_the_check_sees_a_wrong_function_and_a_wrong_zero():
    x = np.float32([1e-2])
    assert largest_error(library(True), "tanh", x, x, exact_values("sin", x, x)).ulp > 100
    x = np.float32([0])
    assert largest_error(library(True), "tanh", x, x, np.array([-0.0])).ulp == np.inf


@pytest.mark.parametrize("fused", [True, False])
def test_values_that_programs_rely_on_are_exact(fused):
    for name, x, y, expected in [
        ("exp", [0, -np.inf, -1e9], None, [1, 0, 0]),
        ("exp2", [-149, -1, 3, 127], None, [2.0**-149, 0.5, 8, 2.0**127]),
        ("log2", [2.0**-149, 1, 8], None, [-149, 0, 3]),
        ("tanh", [10, np.inf, -np.inf], None, [1, 1, -1]),
        ("erf", [4, np.inf, -np.inf], None, [1, 1, -1]),
        ("cos", [0, np.pi], None, [1, -1]),
        ("powf", [2, -2, -1, 1, np.nan], [3, 3, np.inf, np.nan, 0], [8, -8, 1, 1, 1]),
    ]:
        result = run(library(fused), name, np.float32(x), y and np.float32(y))
        assert result.tolist() == expected, name
    for name in ("tanh", "erf", "sin", "cos"):
        x = np.linspace(1, 11, 2**20, dtype=np.float32)
        assert np.abs(run(library(fused), name, x)).max() == 1, name


def test_scalar_code_gives_the_bits_of_vector_code():
    text = "".join(elementwise(*item) for item in functions.BODIES.items())
    scalar, vector = lowered(text, CpuAttr(memory="L1:32K", units={})), lowered(text)
    assert "vector<" not in str(scalar) and "math.exp" not in str(scalar)
    libraries = compile_module(scalar), compile_module(vector)
    for name in functions.BODIES:
        x, y = sample(name)
        np.testing.assert_array_equal(*(run(each, name, x, y) for each in libraries), name)


@pytest.mark.parametrize(("type", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_narrow_floats_are_computed_in_f32(type, dtype):
    names = ("exp", "erf", "sin")
    module = lowered("".join(elementwise(n, f"%r = math.{n} %x : {type}", type) for n in names))
    assert "math.exp" not in str(module)
    narrow = compile_module(module)
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    for name in names:
        with np.errstate(all="ignore"):
            wide = run(library(True), name, x.astype(np.float32))
            expected, actual = (v.astype(dtype).astype(float) for v in (wide, run(narrow, name, x)))
        # A core's own conversion to bf16 flushes denormals.
        np.testing.assert_allclose(
            actual, expected, rtol=2.0**-7 * (type == "bf16"), atol=2.0**-126
        )


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_only_sin_and_cos_may_call_libm(triple):
    """Plain x86-64 has no FMA, so a careless formula would call `fmaf`."""
    text = "".join(elementwise(*item, size=4) for item in BODIES.items())
    code = assembly(lowered(text), triple=triple)
    assert set(re.findall(r"\t(?:callq|bl)\t(\w+)", code)) == {"sinf", "cosf"}


def test_strict_fp_and_f64_keep_libm():
    assert "math.exp" in str(lowered(elementwise("exp", BODIES["exp"]), strict_fp=True))
    assert "math.exp" in str(lowered(elementwise("exp", "%r = math.exp %x : f64", "f64")))


def test_a_constant_integer_power_has_the_bits_of_the_scalar_op():
    exponents = (0, 1, 2, 3, 7, 22, -1, -5)
    text = "".join(
        elementwise(f"f{n}", f"%e = arith.constant {e} : i64\n%r = math.fpowi %x, %e : f32, i64")
        for n, e in enumerate(exponents)
    )
    module = lowered(text, strict_fp=True)
    assert "math.fpowi" not in str(module)
    libraries = compile_module(module), compile_module(text)
    x, _ = sample("fpowi")
    for n in range(len(exponents)):
        np.testing.assert_array_equal(*(run(each, f"f{n}", x) for each in libraries))


def test_the_cost_model_counts_the_instructions_that_llvm_emits():
    text = elementwise("exp", BODIES["exp"], size=4)
    problem = decide(text).problem
    code = assembly(lowered(text), triple="aarch64-linux-gnu")
    emitted = re.findall(r"\t(?:f(?!mov)\w+|shl)\tv", code)
    assert sum(work.instructions for work in problem.work) == len(emitted) == 16
    assert problem.temporaries > decide(text, strict_fp=True).problem.temporaries
