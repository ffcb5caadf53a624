"""Integer dot products of 32-bit words, in the forms that LLVM selects one instruction for."""

from functools import reduce

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IntegerType, i32
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.shuffles import shuffle
from tdx.isa.instructions import DOT_KINDS
from tdx.xdsl_gaps.vector_arithmetic import intrinsic, lanes_of, resize_integers, vector_of


def dot_product(
    emitter: Emitter, kind: str, first: SSAValue, second: SSAValue, total: SSAValue
) -> SSAValue | None:
    """`total` plus the products of the fields of each word, or `None` if no instruction fits."""
    lanes, instruction = lanes_of(total), DOT_KINDS[kind].instruction
    group = instruction.group
    if instruction.intrinsics is None:
        wide = (_widened(emitter, words, group) for words in (first, second))
        products = emitter.result(arith.MuliOp(next(wide), next(wide)))
        fields = [
            shuffle(emitter, products, products, range(n, group * lanes, group))
            for n in range(group)
        ]
        sums = reduce(lambda a, b: emitter.result(arith.AddiOp(a, b)), fields)
        return emitter.result(arith.AddiOp(total, sums))
    if (name := instruction.intrinsics.get(lanes)) is None:
        return None
    inputs = (second, first) if DOT_KINDS[kind].swapped else (first, second)
    operands = [total, *(_fields(emitter, words, group) for words in inputs)]
    return intrinsic(emitter, name, operands, total.type)


def _fields(emitter: Emitter, words: SSAValue, group: int) -> SSAValue:
    type = vector_of(IntegerType(32 // group), group * lanes_of(words))
    return emitter.shared(("fields", words), lambda: emitter.result(vector.BitcastOp(words, type)))


def _widened(emitter: Emitter, words: SSAValue, group: int) -> SSAValue:
    """The signed fields of each word, as integers of their own."""
    type = vector_of(i32, group * lanes_of(words))
    return emitter.shared(
        ("widened", words),
        lambda: resize_integers(emitter, _fields(emitter, words, group), type, signed=True),
    )
