"""Fills and epilogues: which ops join a reduction, where they run, and that the values hold."""

from random import Random

import numpy as np
import pytest
from xdsl.dialects.linalg.ops import GenericOp, MatmulOp

from tdx import CpuAttr, TileSizes, register_cost_model
from tdx.cli.reports import op_reports
from tdx.loops.overlap import Overlaps
from tdx.passes.optimize_by_target import optimize_by_target
from tdx.passes.structured_ops import structured_ops
from tdx.passes.tile_by_target import tile_group
from tdx.planning.decision import decide
from tests.unit.planning.groups import Program, random_programs
from tests.unit.planning.programs import AVX2, AVX512, CPU, compiled, module_of

SQUARE = "memref<8x8xf32>"
SMALL = "L1:1K/64/8-L2:4K/64/8"
DOTS = {"simd": {"bits": 256, "registers": 16, "masks": True, "dot_products": ["i16"]}}
SETUPS = {
    "tiled reductions": (CpuAttr(memory=SMALL, units=AVX2), {"strict_fp": True}),
    "masks and threads": (CpuAttr(memory=SMALL, units=AVX512, cores=2), {"num_threads": 2}),
    "dot products": (CpuAttr(memory="L1:32K/64/8", units=DOTS), {}),
}


def check_values(programs, spec, options, optimized=False):
    text = "".join(program.mlir(f"f{n}") for n, program in enumerate(programs))
    reference = compiled(module_of(text), tile=False, vectorize=False)
    module = module_of(text, spec, **options)
    if optimized:
        optimize_by_target(module)
    library = compiled(module)
    for number, program in enumerate(programs):
        expected, actual = program.arrays(), program.arrays()
        reference[f"f{number}"](*expected)
        library[f"f{number}"](*actual)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, str(program))


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("name", SETUPS)
def test_groups_give_the_values_of_their_ops(name):
    programs = list(random_programs(Random(name), 9))
    check_values(programs, *SETUPS[name], optimized=name == "dot products")


@pytest.mark.needs("mlir")
def test_ops_that_stop_inside_a_tile_of_the_reduction_still_run_once():
    """They cannot enter the loop over k, which may be empty, and that is inside the one over w."""
    program = Program("convolution", "scaled", sizes=(5, 16, 20), dynamic="k")
    module = module_of(program.mlir(), CpuAttr(units=AVX2))
    _, (op, target), _ = structured_ops(module)
    sizes, facts = TileSizes((0, 0, 1, 8)), (target.hardware, target.options, Overlaps(module))
    decision = decide(op, op, *facts, lambda _: sizes, fuses=True)
    assert decision.group.fill and decision.group.epilogue
    tile_group(op, decision)
    expected, actual = program.arrays(), program.arrays()
    compiled(module_of(program.mlir()), tile=False, vectorize=False)["f"](*expected)
    compiled(module, tile=False)["f"](*actual)
    np.testing.assert_array_equal(actual[-1], expected[-1])


@pytest.mark.needs("mlir")
def test_a_sum_of_halves_that_is_one_register_tile_is_vectorized_untiled():
    """Its f32 partial sums are narrowed by a stage, which is vectorized as the sum's epilogue."""
    program = Program("halves", "none", "none", sizes=(1, 1, 55))
    library = compiled(module_of(program.mlir(), CpuAttr(units=AVX2)), tile=False)
    a, b, *_, total = arrays = program.arrays()
    expected = total + a @ b
    library["f"](*arrays)
    np.testing.assert_array_equal(total, expected)


def explained(program, spec=CPU, **options):
    """The only plan for a program that is one group."""
    (report,) = op_reports(module_of(program.mlir(), spec, **options))
    return report.plan


@pytest.mark.parametrize(
    ("program", "place"),
    [
        (Program(), 'stage "epilogue", in registers'),
        (Program("rows", sizes=(4, 16, 512)), 'stage "epilogue", in registers'),
        (Program(epilogue="heavy"), "through memory, as its body is too long"),
        (Program(epilogue="transposed"), "through memory, as an operand is not contiguous"),
        (Program(dynamic="k"), "fuse no further in, as d2 may be empty"),
        (Program("halves"), "fuse no further in, so as to accumulate in f32"),
    ],
)
def test_where_an_epilogue_runs(program, place):
    plan = explained(program)
    assert plan.grouped == ["fill", "epilogue"]
    assert any(place in line for line in plan.tree), plan.tree


def on_square(*ops):
    """A product into %c, with ops after it. %alias is %a under another name."""
    return f"""func.func @f(%a: {SQUARE}, %b: {SQUARE}, %c: {SQUARE}, %d: {SQUARE}) {{
      %alias = memref.reinterpret_cast %a to offset: [0], sizes: [8, 8], strides: [8, 1]
        : {SQUARE} to {SQUARE}
      linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%c : {SQUARE})
      {"".join(ops)}
      func.return
    }}"""


def add(first, second, output):
    """Each operand is a name, and its subscripts in the loops i and j."""
    names, subscripts = zip(*(each.split(" ", 1) for each in (first, second, output)), strict=True)
    maps = ", ".join(f"affine_map<(i, j) -> ({each})>" for each in subscripts)
    return f"""linalg.generic {{indexing_maps = [{maps}],
        iterator_types = ["parallel", "parallel"]}}
      ins(%{names[0]}, %{names[1]} : {SQUARE}, {SQUARE}) outs(%{names[2]} : {SQUARE}) {{
      ^bb0(%x: f32, %y: f32, %old: f32):
        %sum = arith.addf %x, %y : f32
        linalg.yield %sum : f32
      }}
    """


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (add("c i,j", "d i,j", "a i,j"), "may overlap"),
        (add("c i,j", "d i,j", "alias i,j"), "may overlap"),
        (add("c i,j", "c j,i", "d i,j"), "each element of the result once"),
        (add("c i,0", "b i,j", "d i,j"), "one to one"),
        (add("c i,i", "b i,j", "d i,j"), "one to one"),
        (add("c 7-i,j", "b i,j", "d i,j"), "one to one"),
        (add("c i,j", "b i,j", "d i,0"), "not elementwise"),
    ],
)
def test_why_a_consumer_is_no_epilogue(after, reason):
    product, _ = op_reports(module_of(on_square(after)))
    assert product.plan.grouped == []
    (sentence,) = product.plan.apart
    assert reason in sentence


def test_an_op_with_its_own_cost_model_stays_apart():
    text = on_square(add("c i,j", "b i,j", "d i,j"))
    assert len(op_reports(module_of(text))) == 1
    for op_class in (MatmulOp, GenericOp):
        with register_cost_model(op_class, lambda _: TileSizes((4, 4))):
            assert len(op_reports(module_of(text))) == 2
