"""Straight-line scalar code that stands in for one op, and the notation to write it in.

>>> from xdsl.dialects.builtin import f32
>>> formula = Formula.of(lambda x: fma(x, x, 1.0) * x, [f32])
>>> [op.name for op in formula.block.ops]
['arith.constant', 'math.fma', 'arith.mulf']
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa


@dataclass(frozen=True)
class Term:
    """A value of a formula. Each operator appends an op; a number takes the other's type."""

    block: Block
    value: SSAValue

    def then(self, op: Operation) -> "Term":
        self.block.add_op(op)
        return Term(self.block, op.results[0])

    def like(self, other: "Term | float") -> "Term":
        if isinstance(other, Term):
            return other
        type = self.value.type
        if isinstance(type, AnyFloat):
            attribute = FloatAttr(float(other), type)
        else:
            assert isa(type, IntegerType) and isinstance(other, int)
            attribute = IntegerAttr(other, type)
        for op in self.block.ops:
            if isinstance(op, arith.ConstantOp) and op.value == attribute:
                return Term(self.block, op.result)
        return self.then(arith.ConstantOp(attribute))

    def apply(self, op: Callable[..., Operation], *others: "Term | float") -> "Term":
        return self.then(op(self.value, *(self.like(other).value for other in others)))

    @property
    def _is_float(self) -> bool:
        return isinstance(self.value.type, AnyFloat)

    def __add__(self, other: "Term | float") -> "Term":
        return self.apply(arith.AddfOp if self._is_float else arith.AddiOp, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.apply(arith.SubfOp if self._is_float else arith.SubiOp, other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __mul__(self, other: "Term | float") -> "Term":
        return self.apply(arith.MulfOp, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.apply(arith.DivfOp, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __neg__(self) -> "Term":
        return self.apply(arith.NegfOp)

    def __abs__(self) -> "Term":
        return self.apply(math.AbsFOp)

    def __and__(self, other: "Term | int") -> "Term":
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: "Term | int") -> "Term":
        return self.apply(arith.OrIOp, other)

    def __xor__(self, other: "Term | int") -> "Term":
        return self.apply(arith.XOrIOp, other)

    def __lshift__(self, count: int) -> "Term":
        return self.apply(arith.ShLIOp, count)

    def __rshift__(self, count: int) -> "Term":
        return self.apply(arith.ShRSIOp, count)

    def compare(self, predicate: str, other: "Term | float") -> "Term":
        return self.then(arith.CmpfOp(self.value, self.like(other).value, predicate))

    def cast(self, op: Callable[..., Operation], type: Attribute) -> "Term":
        return self.then(op(self.value, type))

    def bitcast(self, type: Attribute) -> "Term":
        return self.cast(arith.BitcastOp, type)

    def clamp(self, low: float, high: float) -> "Term":
        """A NaN stays one. With a constant, each side is one instruction even on x86."""
        return self.apply(arith.MaximumfOp, low).apply(arith.MinimumfOp, high)


def fma(a: Term, b: Term | float, c: Term | float) -> Term:
    """`a * b + c`. It is rounded twice on a core with no FMA, and formulas must allow for that."""
    operands = [a.value, a.like(b).value, a.like(c).value]
    return a.then(math.FmaOp.build(operands=operands, result_types=[a.value.type]))


def select(condition: Term, chosen: Term, otherwise: Term | float) -> Term:
    return condition.apply(arith.SelectOp, chosen, chosen.like(otherwise))


def polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """By Horner's rule. The constant coefficient comes first."""
    *lower, highest = coefficients
    return reduce(lambda total, c: fma(total, x, c), reversed(lower), x.like(highest))


@dataclass(frozen=True)
class Formula:
    """A block with no terminator. Its arguments are the op's operands, but for a known exponent."""

    block: Block
    result: SSAValue
    out_of_range: SSAValue | None = None
    """True for the rare operands that the formula does not cover, and that go to the op itself."""

    @staticmethod
    def of(
        function: Callable[..., Term | tuple[Term, Term]], types: Sequence[Attribute]
    ) -> "Formula":
        """`function` returns the result, or that and `out_of_range`."""
        block = Block(arg_types=types)
        terms = function(*(Term(block, argument) for argument in block.args))
        if isinstance(terms, Term):
            return Formula(block, terms.value)
        return Formula(block, terms[0].value, terms[1].value)
