"""The vector forms that xDSL lacks, and that ours give the scalar ops' values."""

import re

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.utils.exceptions import ParseError, VerifyException

from benchmarks.functions import elementwise
from tdx import CpuAttr, vectorize_by_target
from tdx.native import compile_module
from tdx.native.codegen import assembly
from tdx.passes.lower_target import LowerTargetPass
from tdx.xdsl_gaps.reader import new_context, read_module
from tests.unit.planning.programs import module_of

F, I = "vector<4xf32>", "vector<4xi32>"  # noqa: E741


@pytest.mark.parametrize(
    ("op", "operands", "type"),
    [
        ("cmpf", "(%f, %f) <{predicate = 1 : i64}>", f"({F}, {F}) -> vector<4xi1>"),
        ("cmpi", "(%i, %i) <{predicate = 1 : i64}>", f"({I}, {I}) -> vector<4xi1>"),
        ("select", "(%m, %f, %f)", f"(vector<4xi1>, {F}, {F}) -> {F}"),
        ("extsi", "(%i)", f"({I}) -> vector<4xi64>"),
        ("trunci", "(%i)", f"({I}) -> vector<4xi8>"),
        ("sitofp", "(%i)", f"({I}) -> {F}"),
        ("fptosi", "(%f)", f"({F}) -> {I}"),
    ],
)
def test_xdsl_still_rejects_it_on_vectors(op, operands, type):
    text = f"""func.func @f(%f: {F}, %i: {I}, %m: vector<4xi1>) {{
      %r = "arith.{op}"{operands} : {type}
      func.return }}"""
    module = read_module(text, "test")
    with pytest.raises((VerifyException, ParseError)):
        module.verify()


PREDICATES = arith.CMPF_COMPARISON_OPERATIONS


def comparisons(name, type, size, right):
    """A function whose results have a bit for each predicate. `right` may be a constant."""
    array, flags = f"memref<{size}x{type}>", f"memref<{size}xi32>"
    steps = "".join(
        f"""%holds{n} = arith.cmpf {predicate}, %x, {"%y" if right is None else "%k"} : {type}
        %flag{n} = arith.extui %holds{n} : i1 to i32
        %twice{n} = arith.addi %bits{n}, %bits{n} : i32
        %bits{n + 1} = arith.ori %twice{n}, %flag{n} : i32
        """
        for n, predicate in enumerate(PREDICATES)
    )
    return f"""func.func @{name}(%a: {array}, %b: {array}, %c: {flags}) {{
      %k = arith.constant {right or "0.0"} : {type}
      linalg.generic {{indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * 3)}],
          iterator_types = ["parallel"]}}
          ins(%a, %b : {array}, {array}) outs(%c : {flags}) {{
      ^bb0(%x: {type}, %y: {type}, %bits0: i32):
        {steps}
        linalg.yield %bits{len(PREDICATES)} : i32
      }}
      func.return }}"""


def lowered(text):
    module = module_of(text, CpuAttr(units={"simd": {"bits": 128}}))
    vectorize_by_target(module)
    assert "llvm.is.fpclass" in str(module)
    LowerTargetPass().apply(new_context(), module)
    return module


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("optimization", [0, 3])
@pytest.mark.parametrize(
    ("type", "dtype"), [("f16", np.float16), ("f32", np.float32), ("f64", np.float64)]
)
def test_every_float_predicate_on_every_pair_of_special_values(type, dtype, optimization):
    tiny, huge = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    values = np.array([0, 1, 2, tiny, 2 * tiny, huge, np.inf, np.nan], dtype)
    values = np.concatenate([values, -values])
    left, varying = (grid.ravel() for grid in np.meshgrid(values, values))
    constants = np.array([0, 1, np.inf, -np.inf, np.nan], dtype)
    literals = [None, *(f"0x{bits:X}" for bits in constants.view(f"u{constants.itemsize}"))]
    text = "".join(comparisons(f"f{n}", type, left.size, k) for n, k in enumerate(literals))
    library = compile_module(lowered(text), optimization=optimization)
    for n, right in enumerate([varying, *constants]):
        unordered = np.isnan(left) | np.isnan(right)
        relations = {
            "eq": left == right,
            "gt": left > right,
            "ge": left >= right,
            "lt": left < right,
            "le": left <= right,
            "ne": left != right,
        }
        expected = {
            "false": unordered & False,
            "true": unordered | True,
            "ord": ~unordered,
            "uno": unordered,
        }
        expected |= {f"o{name}": holds & ~unordered for name, holds in relations.items()}
        expected |= {f"u{name}": holds | unordered for name, holds in relations.items()}
        bits = np.zeros(left.size, np.int32)
        library[f"f{n}"](left, varying, bits)
        for place, name in enumerate(reversed(PREDICATES)):
            np.testing.assert_array_equal(
                bits >> place & 1, expected[name], f"{name} {literals[n]}"
            )


@pytest.mark.needs("mlir")
@pytest.mark.parametrize(
    ("predicate", "right", "instruction"),
    [("ogt", "%zero", "maxps"), ("ugt", "%six", "maxps"), ("oge", "%y", "cmpleps")],
)
def test_llvm_makes_one_instruction_of_a_float_comparison(predicate, right, instruction):
    body = f"""%zero = arith.constant 0.0 : f32
      %six = arith.constant 6.0 : f32
      %holds = arith.cmpf {predicate}, %x, {right} : f32
      %r = arith.select %holds, %x, {right} : f32"""
    code = assembly(lowered(elementwise("f", body, size=4)), triple="x86_64-linux-gnu")
    assert re.findall(r"\t((?:cmp|max|min|sub|pcmp)\w+)", code) == [instruction]
