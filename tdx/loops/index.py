"""Symbolic index arithmetic, so that what is known at compile time never reaches the IR."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr


@dataclass(frozen=True)
class AxisSize:
    """The run-time size of one axis of an array."""

    value: SSAValue
    axis: int


@dataclass(frozen=True)
class Applied:
    """An affine expression that is not linear, at the given dimension values."""

    expr: AffineExpr
    dimensions: tuple["Index", ...]


@dataclass(frozen=True)
class Quotient:
    """An index that is not negative, divided and rounded down."""

    dividend: "Index"
    divisor: int


Atom = SSAValue | AxisSize | Applied | Quotient


@dataclass(frozen=True, slots=True)
class Index:
    """A constant plus a weighted sum of run-time values.

    >>> (Index(3) * 2 - 1).static
    5
    """

    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()

    @staticmethod
    def of(value: Atom | int) -> "Index":
        return Index(value) if isinstance(value, int) else Index(0, ((value, 1),))

    @property
    def static(self) -> int | None:
        """The value, if it is known at compile time."""
        return None if self.terms else self.constant

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.constant + other, self.terms)
        weights = dict(self.terms)
        for atom, weight in other.terms:
            weights[atom] = weights.get(atom, 0) + weight
        return Index(self.constant + other.constant, tuple(t for t in weights.items() if t[1]))

    def __mul__(self, factor: int) -> "Index":
        terms = tuple((atom, weight * factor) for atom, weight in self.terms if factor)
        return Index(self.constant * factor, terms)

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def substituted(self, values: Mapping[SSAValue, "Index"]) -> "Index":
        """This index with each of `values` replaced."""
        result = Index(self.constant)
        for atom, weight in self.terms:
            if isinstance(atom, Applied):
                atom = Applied(atom.expr, tuple(d.substituted(values) for d in atom.dimensions))
            known = values.get(atom) if isinstance(atom, SSAValue) else None
            result += (known or Index.of(atom)) * weight
        return result


ZERO = Index(0)
ONE = Index(1)


def floor_quotient(index: Index, divisor: int) -> Index:
    """Of an index that is not negative."""
    return Index.of(Quotient(index, divisor) if index.terms else index.constant // divisor)
