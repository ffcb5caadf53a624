"""Powers. `benchmarks/fit_functions.py` makes the coefficients."""

from math import inf, nan

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, f64, i32, i64

from tdx.loops.functions.exponentials import BIAS, EXP2_RANGE, scaled_exp2
from tdx.loops.functions.formula import Term, fma, polynomial, select
from tdx.loops.functions.logarithms import split

_ROUNDER = 1.5 * 2**52 + 2 * BIAS
_LOG2 = (
    1.4426950417996418,
    -0.7213475156600206,
    0.4808978892092532,
    -0.36067414931824543,
    0.2885761734133302,
    -0.2404672087007006,
    0.20504348938212344,
    -0.17890870758986369,
    0.1720568505841368,
    -0.16906337068564625,
    0.09703385741482762,
)


def integer_power(x: Term, exponent: int) -> Term:
    """By repeated squaring, in the order of upstream's `math.fpowi`, so with the same bits."""
    result, rest = None, abs(exponent)
    while rest:
        if rest & 1:
            result = x if result is None else result * x
        if rest := rest >> 1:
            x = x * x
    if result is None:
        return x.like(1)
    return 1 / result if exponent < 0 else result


def constant_power(x: Term, exponent: float) -> Term:
    """`powf` with an exponent that is known."""
    if exponent in (-2, -1, 0, 1, 2, 3, 4):
        # The reciprocal comes first, as a square may overflow where the result is a denormal.
        return integer_power(1 / x if exponent < 0 else x, abs(int(exponent)))
    if exponent.is_integer() and abs(exponent) < 2**10:
        # In f32, the error would grow by up to an ulp with each factor.
        return integer_power(x.cast(arith.ExtFOp, f64), int(exponent)).cast(arith.TruncFOp, f32)
    if abs(exponent) == 0.5:
        # Unlike a square root, a power is +0 at -0 and infinite at minus infinity.
        root = select(x.compare("une", -inf), x + 0, inf).apply(math.SqrtOp)
        return root if exponent > 0 else 1 / root
    return powf(x, x.like(exponent))


def powf(x: Term, y: Term) -> Term:
    """The power of the magnitude, with C's rules for negative bases and for results of 1."""
    # Every f32 from 2 ** 24 on is even.
    size = select(abs(y).compare("olt", 2.0**24), abs(y), 2.0**24)
    whole = size.cast(arith.FPToSIOp, i32)
    is_integer = whole.cast(arith.SIToFPOp, f32).compare("oeq", size)
    magnitude = _positive_power(abs(x), y)
    signed = (magnitude.bitcast(i32) | ((whole << 31) & x.bitcast(i32))).bitcast(f32)
    has_no_root = x.compare("olt", 0) & x.compare("ogt", -inf)
    result = select(is_integer, signed, select(has_no_root, x.like(nan), magnitude))
    return select(x.compare("oeq", 1) | y.compare("oeq", 0), x.like(1), result)


def _positive_power(x: Term, y: Term) -> Term:
    """`2 ** (y log2 x)`. That exponent needs some 32 bits, so it is an f64."""
    e, m = split(x)
    e = select(x.compare("une", 0), select(x.compare("olt", inf), e, x), -inf)
    # An infinite y must not make a NaN of log2(1) = 0, and 2 ** 32 acts like it otherwise.
    e, m, y = (term.cast(arith.ExtFOp, f64) for term in (e, m, y.clamp(-(2.0**32), 2.0**32)))
    exponent = (fma(polynomial(m, _LOG2), m, e) * y).clamp(*EXP2_RANGE)
    rounded = exponent + _ROUNDER
    fraction = (exponent - (rounded - _ROUNDER)).cast(arith.TruncFOp, f32)
    return scaled_exp2(fraction, rounded.bitcast(i64).cast(arith.TruncIOp, i32))
