"""erf in f32. `benchmarks/fit_functions.py` makes the coefficients."""

from tdx.loops.functions.formula import Term, fma, polynomial

_END = 4.0
"""From here on, erf rounds to 1."""
_P = (
    1.9746636,
    -0.34943378,
    0.30168408,
    0.09782261,
    0.04159624,
    0.0005555486,
    0.01753849,
    -0.005192126,
    0.0023658853,
)
_R = (1.75, -2.2843332, 1.199961, -0.31686944, 0.04203436, -0.002239433)


def erf(x: Term) -> Term:
    """`x P / (|x| P + R)`, for polynomials in `|x|`.

    As the result nears 1, `R` vanishes and the rounding errors of `P` cancel. Those of a plain
    quotient of two polynomials would add up.
    """
    x = x.clamp(-_END, _END)
    magnitude = abs(x)
    p = polynomial(magnitude, _P)
    return x * p / fma(magnitude, p, polynomial(magnitude, _R))
