"""Schedules that come from outside are checked, and then followed."""

from dataclasses import replace

import numpy as np
import pytest
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import GenericOp

from tdx import (
    Block,
    Dot,
    Pack,
    Schedule,
    Split,
    TdxError,
    Tile,
    TileSizes,
    register_cost_model,
    tile_by_target,
    vectorize_by_target,
)
from tdx.native import compile_module
from tdx.passes.lower_target import LowerTargetPass
from tdx.xdsl_gaps.reader import new_context
from tests.unit.planning.programs import AVX2, CpuAttr, decide, matmul, module_of

KERNEL = matmul(37, 45, 29)
GOOD = Schedule(
    Block((3, 16, 2), vector_loop=1, lanes=8),
    order=(1, 0, 2),
    tiles=(Tile(1, 32), Tile(2, 10), Tile(0, 7)),
    packs=(Pack(0, 3, (2, 0)), Pack(1, 2, (2, 1))),
    splits=((Split(0, parts=2),),),
)


def test_the_nearest_registered_class_wins_and_none_falls_back():
    with register_cost_model(LinalgStructuredOperation, lambda _: TileSizes((8,))):
        assert decide(KERNEL).plan.schedule.tiles == (Tile(0, 8),)
        with register_cost_model(GenericOp, lambda _: None):
            assert decide(KERNEL).plan.estimate is not None


def test_a_model_sees_the_op_its_shapes_the_options_and_the_unit():
    requests = []
    decide(KERNEL, model=requests.append, num_threads=3)
    (request,) = requests
    assert isinstance(request.op, GenericOp)
    assert request.problem.extents == (37, 45, 29)
    assert request.problem.operands[0].element_type == "f32"
    assert (request.options.num_threads, request.unit.name) == (3, "wide")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": (0, 1)}, "does not list each of 3 loops once"),
        ({"tiles": (Tile(5, 8),)}, "needs one of 3 loops"),
        ({"splits": ((Split(2, 8),),)}, "needs a parallel loop"),
        ({"packs": (Pack(2, 0, (0, 1)),)}, "needs an input"),
        ({"packs": (Pack(0, 0, (0,)),)}, r"must list each of the loops \[0, 2\]"),
        ({"packs": (Pack(0, 9, (0, 2)),)}, "deeper than"),
        ({"packs": (Pack(0, 0, (0, 2)),)}, "no multiple of the block"),
        ({"block": Block((3, 16))}, "a positive size for each of 3 loops"),
        ({"block": Block((3, 16, 1), 1, 6)}, "no power of two"),
        ({"block": Block((3, 16, 8), 2, 8)}, "would reorder a reduction"),
        ({"block": Block((8, 1, 1), 0, 8, masked=True), "packs": ()}, "masks need contiguous"),
        ({"collapsed": ((0, 1),)}, "do not walk every operand as one loop"),
        ({"dot": Dot("i16", 2, 2)}, "does not compute the body"),
        ({"packs": (Pack(1, 0, (2, 1), ahead=True),)}, "needs a constant input"),
    ],
)
def test_a_wrong_schedule_is_refused(change, message):
    with pytest.raises(TdxError, match=message):
        decide(KERNEL, model=lambda _: replace(GOOD, **change), strict_fp=True)


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("form", ["memref", "tensor", "dynamic"])
@pytest.mark.parametrize("answer", [GOOD, TileSizes((5, 11, 7)), TileSizes((0, 100, 1))])
def test_a_schedule_from_outside_gives_the_right_numbers(form, answer):
    module = module_of(KERNEL.mlir(form), CpuAttr(units={"simd": AVX2["narrow"]}))
    tile_by_target(module, lambda _: answer)
    vectorize_by_target(module)
    assert not any(isinstance(op, GenericOp) for op in module.walk())
    LowerTargetPass().apply(new_context(), module)
    a, b, c = KERNEL.arrays()
    expected = c + a @ b
    result = compile_module(module)["kernel"](a, b, c)
    np.testing.assert_allclose(c if result is None else result, expected, atol=1e-4)
