"""Reductions that run along the lanes of a vector: their partial results, and combining those."""

from collections.abc import Sequence

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.arithmetic import Arithmetic, splat
from tdx.codegen.vector.operands import BlockOperand
from tdx.codegen.vector.points import Point
from tdx.codegen.vector.shuffles import resize, shuffle
from tdx.loops.body import COMBINERS
from tdx.loops.layout import element_type, placeholder
from tdx.xdsl_gaps.vector_arithmetic import lanes_of, select, vector_of

# x + -0.0 is x for every x, which does not hold for +0.0.
_IDENTITIES = {"add": -0.0, "mul": 1.0, "xor": 0.0}


def first_partial(
    emitter: Emitter, kind: str, output: BlockOperand, point: Point, lanes: int
) -> SSAValue:
    """What each lane starts from: the identity of the combiner, or else the output's old value.

    For a minimum, a maximum, `and` and `or`, it does no harm that the old value counts many times.
    """
    if kind not in _IDENTITIES:
        return splat(emitter, output.load(point), lanes)
    type, identity = element_type(output.array), _IDENTITIES[kind]
    return emitter.number(
        identity if isinstance(type, AnyFloat) else int(identity), vector_of(type, lanes)
    )


def update_partial(emitter: Emitter, old: SSAValue, new: SSAValue, point: Point) -> SSAValue:
    """`new` in the lanes that `point` has iterations in, and `old` in the rest."""
    lanes, used = lanes_of(old), lanes_of(new)
    if (mask := point.mask(emitter)) is not None:
        return select(emitter, mask, new, old)
    if used == lanes:
        return new
    wide = resize(emitter, new, lanes)
    return shuffle(emitter, wide, old, (n if n < used else lanes + n for n in range(lanes)))


def combine(
    arithmetic: Arithmetic,
    kind: str,
    partials: Sequence[SSAValue],
    output: BlockOperand,
    point: Point,
) -> SSAValue:
    """The new value of the output, from partial results that began as `first_partial`."""
    emitter, type = arithmetic.emitter, element_type(output.array)
    is_float = isinstance(type, AnyFloat)
    op = next(
        op(placeholder(type), placeholder(type))
        for op, its_kind in COMBINERS.items()
        if its_kind == kind and issubclass(op, arith.FloatingPointLikeBinaryOperation) == is_float
    )
    pending, lanes = list(partials), lanes_of(partials[0])
    while len(pending) > 1:
        pending += arithmetic.apply(op, [pending.pop(0), pending.pop(0)], lanes)
    if arithmetic.formula(op) is not None:
        # LLVM would reduce the last lanes with the scalar op, and with branches.
        total = pending[0]
        for step in (lanes >> n for n in range(1, lanes.bit_length())):
            swapped = shuffle(emitter, total, total, (n ^ step for n in range(lanes)))
            (total,) = arithmetic.apply(op, [total, swapped], lanes)
        return emitter.result(vector.ExtractOp(total, [0], type))
    regrouped = is_float and kind in _IDENTITIES
    flags = arith.FastMathFlagsAttr([FastMathFlag.REASSOC] if regrouped else "none")
    properties = {
        "kind": vector.CombiningKindAttr(vector.CombiningKindFlag(kind)),
        "fastmath": flags,
    }
    operands = [pending[0], output.load(point)] if kind in _IDENTITIES else pending
    return emitter.result(
        vector.ReductionOp.create(operands=operands, result_types=[type], properties=properties)
    )
