"""Emitting a formula, on vectors or on scalars. Both round alike, so they give the same bits."""

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, math, scf, vector
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, VectorType, i1
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Emitter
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
    if lanes is None:
        return _rarely(emitter, rare, lambda: _emit(emitter, op, operands, None), result)
    any_lane = emitter.result(
        vector.ReductionOp.create(
            operands=[rare],
            result_types=[i1],
            properties={
                "kind": vector.CombiningKindAttr(vector.CombiningKindFlag.OR),
                "fastmath": arith.FastMathFlagsAttr("none"),
            },
        )
    )

    def mended() -> SSAValue:
        # The other lanes keep their values, so that no result depends on its neighbours.
        return select(emitter, rare, _emit(emitter, op, operands, lanes), result)

    return _rarely(emitter, any_lane, mended, result)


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


def _rarely(
    emitter: Emitter, condition: SSAValue, build: Callable[[], SSAValue], usual: SSAValue
) -> SSAValue:
    """`build()` if `condition` holds. The hint keeps LLVM's spills around calls in that branch."""
    unlikely = intrinsic(emitter, "llvm.expect.i1", [condition, emitter.number(0, i1)], i1)
    taken = Block()
    with emitter.inside(taken):
        emitter.insert(scf.YieldOp(build()))
    skipped = Block([scf.YieldOp(usual)])
    return emitter.result(scf.IfOp(unlikely, [usual.type], Region(taken), Region(skipped)))
