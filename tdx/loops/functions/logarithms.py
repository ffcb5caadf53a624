"""Logarithms in f32. `benchmarks/fit_functions.py` makes the coefficients."""

from math import inf, nan
from math import log as ln

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i32

from tdx.loops.functions.formula import Term, fma, polynomial, select

_SQRT_HALF_BITS = 0x3F3504F3
_LOG = (
    -0.4999999,
    0.33333948,
    -0.25001785,
    0.19962156,
    -0.16570026,
    0.14916778,
    -0.14309925,
    0.08740574,
)
_LOG2 = (
    1.442695,
    -0.7213474,
    0.480909,
    -0.36070052,
    0.28795248,
    -0.23901613,
    0.21549162,
    -0.20678118,
    0.12580645,
)


def split(x: Term) -> tuple[Term, Term]:
    """`e` and `m`, where `x = 2 ** e * (1 + m)` and `1 + m` is within a factor of sqrt 2 of 1."""
    normalized = (x * 2.0**23).bitcast(i32) - (23 << 23)
    return _split_bits(select(x.compare("olt", 2.0**-126), normalized, x.bitcast(i32)))


def _split_bits(bits: Term) -> tuple[Term, Term]:
    shifted = bits - _SQRT_HALF_BITS
    significand = ((shifted & (2**23 - 1)) + _SQRT_HALF_BITS).bitcast(f32)
    return (shifted >> 23).cast(arith.SIToFPOp, f32), significand - 1


def with_limits(x: Term, result: Term) -> Term:
    """`result` where `x` is positive and finite, and what any logarithm gives elsewhere."""
    finite = select(x.compare("olt", inf), result, x)
    return select(x.compare("ogt", 0), finite, select(x.compare("oeq", 0), x.like(-inf), nan))


def log(x: Term) -> Term:
    e, m = split(x)
    return with_limits(x, fma(e, ln(2), fma(polynomial(m, _LOG), m * m, m)))


def log2(x: Term) -> Term:
    e, m = split(x)
    return with_limits(x, fma(polynomial(m, _LOG2), m, e))


def log1p(x: Term) -> Term:
    """The logarithm of the rounded `1 + x`, plus its slope times what the rounding lost."""
    total = x + 1
    e, m = _split_bits(total.bitcast(i32))
    lost = (x - (total - 1)) / total
    result = with_limits(total, fma(e, ln(2), fma(polynomial(m, _LOG), m * m, lost) + m))
    return select(x.compare("oeq", 0), x, result)
