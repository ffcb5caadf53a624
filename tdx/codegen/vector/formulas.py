"""Emitting a formula, on vectors or on scalars. Both round alike, so they give the same bits."""

from collections.abc import Sequence

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.rare_branches import any_lane, rarely
from tdx.loops.functions.formula import Formula
from tdx.xdsl_gaps.vector_arithmetic import (
    apply_to_vectors,
    intrinsic,
    lanes_of,
    select,
    vector_of,
    with_operands,
)


def emit_formula(
    emitter: Emitter, formula: Formula, op: Operation, operands: Sequence[SSAValue]
) -> SSAValue:
    """What `formula` gives in place of `op`, on `operands` that are all vectors or all scalars."""
    lanes = lanes_of(operands[0]) if isinstance(operands[0].type, VectorType) else None
    values: dict[SSAValue, SSAValue] = dict(zip(formula.block.args, operands, strict=False))
    for step in formula.block.ops:
        values[step.results[0]] = _emit(emitter, step, [values[v] for v in step.operands], lanes)
    result = values[formula.result]
    if formula.out_of_range is None:
        return result
    rare = values[formula.out_of_range]

    def mended() -> list[SSAValue]:
        exact = _emit(emitter, op, operands, lanes)
        # The other lanes keep their values, so that no result depends on its neighbours.
        return [exact if lanes is None else select(emitter, rare, exact, result)]

    return rarely(emitter, any_lane(emitter, rare), mended, [result])[0]


def _emit(
    emitter: Emitter, op: Operation, operands: Sequence[SSAValue], lanes: int | None
) -> SSAValue:
    type = op.results[0].type
    if isinstance(op, arith.ConstantOp):
        assert isa(op.value, IntegerAttr | FloatAttr)
        return emitter.number(
            op.value.value.data, type if lanes is None else vector_of(type, lanes)
        )
    if isinstance(op, math.FmaOp):
        # `math.fma` would be a library call on a core that has no such instruction.
        if lanes is None:
            return intrinsic(emitter, f"llvm.fmuladd.{type}", operands, type)
        return emitter.result(vector.FMAOp(*operands))
    if lanes is None:
        return emitter.result(with_operands(op, operands, [type]))
    return apply_to_vectors(emitter, op, operands)
