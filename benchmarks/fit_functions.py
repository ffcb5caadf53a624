"""Fit the coefficients in `tdx/loops/functions`: `python -m benchmarks.fit_functions`.

Each fit minimizes the largest relative error of the function's result, by Lawson's algorithm:
least squares whose weights grow where the error is large. Coefficients are rounded one at a
time, from the lowest power, and the others are fitted again to make up for it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
_LN2 = math.log(2)


def _nodes(low: float, high: float, count: int = 2000) -> Array:
    """Chebyshev nodes, which are densest at the ends and miss the middle."""
    return low + (high - low) * (1 + np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2


def _powers(x: Array, exponents: range) -> Array:
    return np.stack([x**n for n in exponents], axis=1)


@dataclass(frozen=True)
class Fit:
    """Make `(basis @ c - target) / scale(c)` small."""

    basis: Array
    target: Array
    scale: Callable[[Array], Array]
    dtype: type[np.floating] = np.float32

    def errors(self, coefficients: Array) -> Array:
        return np.abs((self.basis @ coefficients - self.target) / self.scale(coefficients))

    def solve(self) -> Array:
        c = np.zeros(self.basis.shape[1])
        weights = np.ones(len(self.target))
        for fixed in range(len(c)):
            weights += 1e-3 * weights.mean()
            for step in range(150):
                rows = np.sqrt(weights) / np.abs(self.scale(c))
                rest = self.target - self.basis[:, :fixed] @ c[:fixed]
                matrix = self.basis[:, fixed:] * rows[:, None]
                norms = np.linalg.norm(matrix, axis=0)
                c[fixed:] = np.linalg.lstsq(matrix / norms, rest * rows, rcond=None)[0] / norms
                if step >= 10:  # A rational function's denominator has to settle first.
                    weights *= self.errors(c)
                    weights /= weights.max()
            c[fixed] = self.dtype(c[fixed])
        return c


def _polynomial(x: Array, exact: Array, known: Array | float, exponents: range) -> Fit:
    return Fit(_powers(x, exponents), exact - known, lambda _: exact)


def erf_fit(numerator: int, remainder: int, end: float, first: float) -> Fit:
    """erf(a) = N / (N + R), with N = a P(a) and R(0) = `first`. P's coefficients come first."""
    a = _nodes(0, end)
    erf, erfc = np.vectorize(math.erf)(a), np.vectorize(math.erfc)(a)
    n, r = _powers(a, range(1, numerator + 1)), _powers(a, range(1, remainder + 1))
    basis = np.hstack([n * erfc[:, None], -r * erf[:, None]])
    # At the end, the result has to round to exactly 1.
    slack = np.where(a > 0.998 * end, 0.2, erf)
    return Fit(basis, first * erf, lambda c: slack * (np.hstack([n, r]) @ c + first))


def fits() -> dict[str, Fit]:
    # The intervals have a margin, as the multiple that is taken off is found in f32.
    r = _nodes(-1.001 * _LN2, 1.001 * _LN2)
    half, quarter, f = r / 2, r / 4, _nodes(-0.5, 0.5)
    m = _nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    angle = _nodes(0, math.pi / 2)
    log2, sin = np.log1p(m) / _LN2, np.sin(angle)
    return {
        "exp": _polynomial(r, np.exp(r), 1, range(1, 8)),
        "exp2": _polynomial(f, np.exp2(f), 1, range(1, 7)),
        "expm1": _polynomial(half, np.expm1(half), half, range(2, 7)),
        "tanh": _polynomial(quarter, quarter / np.tanh(quarter), 1, range(2, 6, 2)),
        "erf": erf_fit(9, 5, 4.0, 1.75),
        "log": _polynomial(m, np.log1p(m), m, range(2, 10)),
        "log2": _polynomial(m, log2, 0, range(1, 10)),
        "powf": Fit(_powers(m, range(1, 12)), log2, lambda _: log2, np.float64),
        "sin": Fit(_powers(angle, range(3, 11, 2)), sin - angle, lambda _: sin, np.float64),
    }


def main() -> None:
    for name, fit in fits().items():
        coefficients = fit.solve()
        print(f"{name}: relative error {fit.errors(coefficients).max():.2g}")
        print(f"    ({', '.join(str(fit.dtype(c)) for c in coefficients)})")


if __name__ == "__main__":
    main()
