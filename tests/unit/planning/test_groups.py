"""Fills and epilogues: which ops join a reduction, where they run, and that the values hold."""

from random import Random

import numpy as np
import pytest

from tdx import CpuAttr
from tdx.passes.optimize_by_target import optimize_by_target
from tests.unit.planning.groups import random_programs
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
