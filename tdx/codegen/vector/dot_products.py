"""Integer dot products of 32-bit words, in the forms that LLVM selects one instruction for."""

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IntegerType, i32
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.shuffles import shuffle
from tdx.xdsl_gaps.vector_arithmetic import intrinsic, lanes_of, resize_integers, vector_of

_INTRINSICS = {("i8", 4): "llvm.aarch64.neon.sdot.v4i32.v16i8"} | {
    (kind, lanes): f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
    for kind in ("u8i8", "i8u8")
    for lanes in (4, 8, 16)
}
"""By kind and lanes. LLVM has no portable form that keeps four bytes to their own lane."""


def dot_product(
    emitter: Emitter, kind: str, first: SSAValue, second: SSAValue, total: SSAValue
) -> SSAValue | None:
    """`total` plus the products of the fields of each word, or `None` if no instruction fits."""
    lanes = lanes_of(total)
    if kind == "i16":
        products = emitter.result(arith.MuliOp(_widened(emitter, first), _widened(emitter, second)))
        even, odd = (shuffle(emitter, products, products, range(n, 2 * lanes, 2)) for n in (0, 1))
        return emitter.result(arith.AddiOp(total, emitter.result(arith.AddiOp(even, odd))))
    unsigned_first = (second, first) if kind == "i8u8" else (first, second)
    name = _INTRINSICS.get((kind, lanes))
    if name is None:
        return None
    operands = [total, *(_fields(emitter, words, 4) for words in unsigned_first)]
    return intrinsic(emitter, name, operands, total.type)


def _fields(emitter: Emitter, words: SSAValue, group: int) -> SSAValue:
    type = vector_of(IntegerType(32 // group), group * lanes_of(words))
    return emitter.shared(("fields", words), lambda: emitter.result(vector.BitcastOp(words, type)))


def _widened(emitter: Emitter, words: SSAValue) -> SSAValue:
    """The two halves of each word, as integers of their own."""
    type = vector_of(i32, 2 * lanes_of(words))
    return emitter.shared(
        ("widened", words),
        lambda: resize_integers(emitter, _fields(emitter, words, 2), type, signed=True),
    )
