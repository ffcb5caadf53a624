"""Formulas in plain arithmetic for the `math` ops that would otherwise call libm for each lane.

Code generation emits a formula's ops in place of the op, and the cost model counts those same ops.
docs/functions.md has the error of each.
"""

from collections.abc import Callable
from functools import cache, partial

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, f32, f64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from tdx.loops.functions import (
    error_function,
    exponentials,
    extremes,
    logarithms,
    powers,
    trigonometric,
)
from tdx.loops.functions.formula import Formula, Term

_Function = Callable[..., Term | tuple[Term, Term]]

APPROXIMATIONS: dict[type[Operation], _Function] = {
    math.ExpOp: exponentials.exp,
    math.Exp2Op: exponentials.exp2,
    math.ExpM1Op: exponentials.expm1,
    math.TanhOp: exponentials.tanh,
    math.ErfOp: error_function.erf,
    math.LogOp: logarithms.log,
    math.Log2Op: logarithms.log2,
    math.Log1pOp: logarithms.log1p,
    math.SinOp: trigonometric.sin,
    math.CosOp: trigonometric.cos,
    math.PowFOp: powers.powf,
}
"""Functions of f32 that are within 4 ulp of the true value."""


def formula_for(op: Operation, strict_fp: bool) -> Formula | None:
    """What to compute in place of the scalar `op`. With `strict_fp`, it has the same bits."""
    if len(op.results) != 1 or not isinstance(type := op.results[0].type, AnyFloat):
        return None
    if isinstance(op, math.FPowIOp):
        exponent = _constant(op.rhs)
        return None if exponent is None else _integer_power(type, int(exponent))
    if strict_fp or op.__class__ not in APPROXIMATIONS or type.bitwidth not in (16, 32):
        return None
    if isinstance(op, math.PowFOp) and (exponent := _constant(op.rhs)) is not None:
        return _constant_power(type, float(exponent))
    return _in_f32(APPROXIMATIONS[op.__class__], type, len(op.operands))


def extreme_formula(op: Operation) -> Formula | None:
    """For a unit with plain extremes. It gives the op's value, though not a NaN's payload."""
    if not isinstance(op, arith.MaximumfOp | arith.MinimumfOp):
        return None
    # LLVM does as well where it knows of one side, or of both, that it is no NaN.
    if FastMathFlag.NO_NANS in op.fastmath.data or any(
        _constant(v) is not None for v in op.operands
    ):
        return None
    function = extremes.maximum if isinstance(op, arith.MaximumfOp) else extremes.minimum
    type = op.results[0].type
    return _binary(function, type) if type in (f32, f64) else None


@cache
def _binary(function: _Function, type: Attribute) -> Formula:
    return Formula.of(function, [type, type])


def _constant(value: SSAValue) -> float | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isa(op.value, IntegerAttr | FloatAttr):
        return op.value.value.data
    return None


@cache
def _integer_power(type: Attribute, exponent: int) -> Formula:
    return Formula.of(partial(powers.integer_power, exponent=exponent), [type])


@cache
def _constant_power(type: Attribute, exponent: float) -> Formula:
    return _in_f32(partial(powers.constant_power, exponent=exponent), type, 1)


@cache
def _in_f32(function: _Function, type: Attribute, operands: int) -> Formula:
    def widened(*terms: Term) -> Term | tuple[Term, Term]:
        wide = function(*(term.cast(arith.ExtFOp, f32) for term in terms))
        if isinstance(wide, Term):
            return wide.cast(arith.TruncFOp, type)
        return wide[0].cast(arith.TruncFOp, type), wide[1]

    return Formula.of(function if type == f32 else widened, [type] * operands)
