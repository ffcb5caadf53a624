"""exp and its relatives in f32. `benchmarks/fit_functions.py` makes the coefficients.

Each takes a multiple `n` of a step off its argument, approximates the function of the small rest
`r`, and builds the power of two for `n` from bits. Adding `ROUNDER` rounds to an integer and leaves
that in the low bits of the sum, from where a shift moves it into the exponent field.
"""

from math import log

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i32

from tdx.loops.functions.formula import Term, fma, polynomial, select

ROUNDER = 1.5 * 2**23
BIAS = 127
_LN2 = log(2)
_LN2_HIGH = 45426 / 2**16
"""So short that its product with `n` is exact."""

_EXP = (1.0, 0.50000036, 0.16666616, 0.041661195, 0.008335962, 0.0014105526, 0.00019630985)
_EXP2 = (0.6931472, 0.24022648, 0.0555036, 0.009618507, 0.0013390807, 0.0001532607)
_EXPM1 = (0.49999997, 0.16666546, 0.04166743, 0.008366273, 0.0013871051)
_TANH = (0.3333325, -0.02213372)


def _split(x: Term, octaves: float, bias: int) -> tuple[Term, Term]:
    """`r` and `2 ** (n + bias - 127)`, where `x = n * octaves * ln 2 + r`."""
    rounded = fma(x, 1 / (octaves * _LN2), ROUNDER + bias)
    n = rounded - (ROUNDER + bias)
    r = fma(n, octaves * (_LN2_HIGH - _LN2), fma(n, -octaves * _LN2_HIGH, x))
    return r, _power_of_two(rounded)


def _power_of_two(rounded: Term) -> Term:
    return (rounded.bitcast(i32) << 23).bitcast(f32)


def exp(x: Term) -> Term:
    """`exp(r) * 2 ** n * 2 ** n`. Each factor is a normal number, even where the result is not.

    So the last multiplication overflows, or rounds to a denormal, with no test for either.
    """
    r, scale = _split(x.clamp(-128, 128), 2, BIAS)
    return polynomial(r, (1, *_EXP)) * scale * scale


EXP2_RANGE = (-192, 192)


def scaled_exp2(fraction: Term, biased: Term) -> Term:
    """`2 ** (n + fraction)`, where the low bits of the integer `biased` hold `n + 2 * BIAS`.

    `2 ** n` may be out of range, so it comes in two factors. Whole powers are exact.
    """
    first = (biased >> 1) << 23
    second = (biased << 23) - first
    return polynomial(fraction, (1, *_EXP2)) * first.bitcast(f32) * second.bitcast(f32)


def exp2(x: Term) -> Term:
    x = x.clamp(*EXP2_RANGE)
    rounded = x + (ROUNDER + 2 * BIAS)
    return scaled_exp2(x - (rounded - (ROUNDER + 2 * BIAS)), rounded.bitcast(i32))


def expm1(x: Term) -> Term:
    """`2 ** n * expm1(r) + (2 ** n - 1)`, in halves, as `2 ** 128` is out of range."""
    r, half_scale = _split(x.clamp(-32, 89), 1, BIAS - 1)
    half = fma(fma(polynomial(r, _EXPM1), r * r, r), half_scale, half_scale - 0.5)
    # Halving would lose a denormal's last bit, and the sum the sign of a zero.
    return select(abs(x).compare("olt", 2.0**-25), x, half + half)


def tanh(x: Term) -> Term:
    """The addition theorem, with `tanh(n ln 2 / 2) = h / (h + 1)` and `tanh r = r / e`.

    Nothing cancels near 0. Far from it, one product outweighs the rest of both sides of the
    quotient, so that its rounding errors cancel.
    """
    magnitude = abs(x).apply(arith.MinimumfOp, 10)
    rounded = fma(magnitude, 2 / _LN2, ROUNDER + BIAS - 1)
    # One step is enough: its error grows with `n`, but the slope of tanh falls much faster.
    r = fma(rounded - (ROUNDER + BIAS - 1), -_LN2 / 2, magnitude)
    h, e = _power_of_two(rounded) - 0.5, polynomial(r * r, (1, *_TANH))
    total = e + r
    return (fma(h, total, r) / fma(h, total, e)).apply(math.CopySignOp, x)
