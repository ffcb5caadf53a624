"""sin and cos of an f32, computed in f64. `benchmarks/fit_functions.py` makes the coefficients."""

from math import pi

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64, i32, i64

from tdx.loops.functions.formula import Term, fma, polynomial

_LIMIT = 2.0**21
"""Beyond this, taking off multiples of pi needs more of its digits than two f64 products hold."""
_ROUNDER = 1.5 * 2**52
_PI_HIGH = 3373259426 / 2**30
"""So short that its product with half an integer up to `_LIMIT / pi` is exact."""
_PI_LOW = 1.2154201013012384e-10
_SIN = (-0.1666665955044858, 0.008333066246511412, -0.0001980960292872688, 2.6057806901516995e-06)


def sin(x: Term) -> tuple[Term, Term]:
    """`(-1) ** n * sin(x - n pi)`."""
    wide = x.cast(arith.ExtFOp, f64)
    rounded = fma(wide, 1 / pi, _ROUNDER)
    return _sine(wide, rounded - _ROUNDER, rounded), abs(x).compare("ogt", _LIMIT)


def cos(x: Term) -> tuple[Term, Term]:
    """`(-1) ** n * sin(x - (n - 1/2) pi)`."""
    wide = x.cast(arith.ExtFOp, f64)
    rounded = fma(wide, 1 / pi, 0.5) + _ROUNDER
    return _sine(wide, rounded - _ROUNDER - 0.5, rounded), abs(x).compare("ogt", _LIMIT)


def _sine(x: Term, multiple: Term, rounded: Term) -> Term:
    r = fma(multiple, -_PI_LOW, fma(multiple, -_PI_HIGH, x))
    sine = (polynomial(r * r, (1, *_SIN)) * r).cast(arith.TruncFOp, f32)
    sign = rounded.bitcast(i64).cast(arith.TruncIOp, i32) << 31
    return (sine.bitcast(i32) ^ sign).bitcast(f32)
