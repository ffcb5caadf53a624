"""`maximumf` and `minimumf` in three instructions, on a unit like x86's where LLVM takes five.

Such a unit's `max(a, b)` is `a > b ? a : b`. Taken in both orders, it gives two results that
differ only if one operand is a NaN, or if they are zeros of opposite signs.
"""

from xdsl.dialects.builtin import f32, i32, i64

from tdx.loops.functions.formula import Term, fma, select


def maximum(a: Term, b: Term) -> Term:
    """Adding a share of a number to itself changes nothing if it is below half an ulp.

    But the sum is a NaN if either term is one, and it is -0 only if both are.
    """
    first, second = _in_both_orders("ogt", a, b)
    return fma(first, 2.0**-30 if a.value.type == f32 else 2.0**-60, second)


def minimum(a: Term, b: Term) -> Term:
    """Setting further bits leaves a NaN a NaN, and makes +0 into -0."""
    bits = i32 if a.value.type == f32 else i64
    first, second = _in_both_orders("olt", a, b)
    return (first.bitcast(bits) | second.bitcast(bits)).bitcast(a.value.type)


def _in_both_orders(predicate: str, a: Term, b: Term) -> tuple[Term, Term]:
    return select(a.compare(predicate, b), a, b), select(b.compare(predicate, a), b, a)
