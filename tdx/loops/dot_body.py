"""The body that spells out a dot product instruction on 32-bit words, and how to recognize one.

    ^bb0(%a: i32, %b: i32, %sum: i32):
      yield %sum + field(%a, 0) * field(%b, 0) + field(%a, 1) * field(%b, 1) + ...

where `field` shifts a word right, truncates it, and extends it to `i32` again.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i32
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from tdx.isa.instructions import DOT_KINDS
from tdx.loops.body import Body, BodyBuilder

_Field = tuple[SSAValue, int, str]
"""A word, the bits that it is shifted right by, and the type of the field there."""


def dot_body(kind: str) -> Body:
    fields, instruction = DOT_KINDS[kind].fields, DOT_KINDS[kind].instruction
    bits = instruction.field_bits

    def compute(ops: BodyBuilder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        def field(number: int, position: int) -> SSAValue:
            word = arguments[number]
            if position:
                word = ops.result(arith.ShRUIOp(word, ops.i32(position * bits)))
            extend = arith.ExtUIOp if fields[number][0] == "u" else arith.ExtSIOp
            return ops.result(extend(ops.result(arith.TruncIOp(word, IntegerType(bits))), i32))

        terms = [
            ops.result(arith.MuliOp(field(0, n), field(1, n))) for n in range(instruction.group)
        ]
        return [reduce(lambda a, b: ops.result(arith.AddiOp(a, b)), [*terms, arguments[2]])]

    return Body.of([i32] * 3, 2, compute)


def is_dot_body(body: Body, kind: str) -> bool:
    """Whether `body` computes exactly what the instruction of this kind does."""
    if kind not in DOT_KINDS or body.inputs != 2 or body.block.arg_types != (i32,) * 3:
        return False
    fields, instruction = DOT_KINDS[kind].fields, DOT_KINDS[kind].instruction
    *words, total = body.block.args
    expected: list[object] = [
        frozenset((word, shift, field) for word, field in zip(words, fields, strict=True))
        for shift in range(0, 32, instruction.field_bits)
    ]
    found: list[object] = []
    pending = [body.results[0]]
    while pending and len(found) + len(pending) <= len(expected) + 1:
        value = pending.pop()
        if isinstance(op := value.owner, arith.AddiOp):
            pending += op.operands
        else:
            found.append(
                frozenset(map(_field, op.operands)) if isinstance(op, arith.MuliOp) else value
            )
    return not pending and Counter(found) == Counter([*expected, total])


def _field(value: SSAValue) -> _Field | None:
    extension = value.owner
    if not isinstance(extension, arith.ExtSIOp | arith.ExtUIOp):
        return None
    truncation = extension.input.owner
    if not isinstance(truncation, arith.TruncIOp) or not isa(extension.input.type, IntegerType):
        return None
    sign = "u" if isinstance(extension, arith.ExtUIOp) else "i"
    type, word = f"{sign}{extension.input.type.bitwidth}", truncation.input
    if not isinstance(shift := word.owner, arith.ShRUIOp):
        return word, 0, type
    amount = shift.rhs.owner
    if isinstance(amount, arith.ConstantOp) and isa(amount.value, IntegerAttr):
        return shift.lhs, amount.value.value.data, type
    return None
