"""Symbolic index arithmetic, so that what is known at compile time never reaches the IR."""

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr


@dataclass(frozen=True)
class AxisSize:
    """The run-time size of one axis of a memref or tensor."""

    value: SSAValue
    axis: int


@dataclass(frozen=True)
class Applied:
    """An affine expression that is not linear, at the given dimension values."""

    expr: AffineExpr
    dimensions: tuple["Index", ...]


Atom = SSAValue | AxisSize | Applied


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


ZERO = Index(0)
ONE = Index(1)
