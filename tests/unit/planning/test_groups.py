"""Fills and epilogues: which ops join a reduction, where they run, and that the values hold."""

from random import Random

import numpy as np
import pytest

from tdx import CpuAttr
from tdx.interfaces.cost_model import TileSizes
from tdx.loops.overlap import Overlaps
from tdx.passes.optimize_by_target import optimize_by_target
from tdx.passes.structured_ops import structured_ops
from tdx.passes.tile_by_target import tile_group
from tdx.planning.decision import decide
from tests.unit.planning.groups import Program, random_programs
from tests.unit.planning.programs import AVX2, AVX512, compiled, module_of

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
