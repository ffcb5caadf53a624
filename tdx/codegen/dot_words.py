"""An integer product as a sum over 32-bit words, each of several inputs along the reduction.

That is the layout that dot product instructions take. The body of the new nest takes the words
apart again, so it is ordinary linalg that is right on any target.
"""

from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i32
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue

from tdx.codegen.dot_bias import BIAS
from tdx.codegen.emitter import Emitter
from tdx.codegen.packing import Source
from tdx.interfaces.schedule import Dot
from tdx.loops.body import Body
from tdx.loops.index import Index
from tdx.loops.layout import element_type
from tdx.loops.nest import Access, Nest, Subscript


def group_into_words(
    emitter: Emitter, nest: Nest, dot: Dot, words: Index
) -> tuple[Nest, dict[int, Source]]:
    """The nest over the first `words` whole words, and how to pack its inputs."""
    assert nest.body.integer_product is not None
    signed = [
        name[0] == "i" and n != dot.biased for n, name in enumerate(nest.body.integer_product)
    ]
    sources = {n: word_source(emitter, nest, dot, n) for n in (0, 1)}
    # An unsigned byte is not negative in a 16-bit field, so those are all signed.
    fields = [is_signed or dot.group == 2 for is_signed in signed]
    extents = tuple(words if n == dot.loop else e for n, e in enumerate(nest.extents))
    return replace(nest, extents=extents, body=_product_body(emitter, dot.group, fields)), sources


def word_source(emitter: Emitter, nest: Nest, dot: Dot, operand: int) -> Source:
    assert nest.body.integer_product is not None
    access, biased = nest.accesses[operand], operand == dot.biased
    signed = nest.body.integer_product[operand][0] == "i" and not biased
    return Source(
        tuple(_every_nth(access, dot, first) for first in range(dot.group)),
        _joining_body(emitter, access, dot.group, signed, biased),
    )


def _every_nth(access: Access, dot: Dot, first: int) -> Access:
    subscripts = (
        Subscript(
            subscript.at({dot.loop: Index(first)}),
            tuple((n, c * dot.group if n == dot.loop else c) for n, c in subscript.terms),
        )
        for subscript in access.subscripts
    )
    return Access(access.value, tuple(subscripts))


def _extend(emitter: Emitter, value: SSAValue, type: IntegerType, signed: bool) -> SSAValue:
    op: Operation = arith.ExtSIOp(value, type) if signed else arith.ExtUIOp(value, type)
    return emitter.result(op)


def _joining_body(emitter: Emitter, access: Access, group: int, signed: bool, biased: bool) -> Body:
    field = IntegerType(32 // group)
    block = Block(arg_types=[*[element_type(access.value)] * group, i32])
    with emitter.inside(block):
        word: SSAValue | None = None
        for position, argument in enumerate(block.args[:group]):
            value = (
                argument if argument.type == field else _extend(emitter, argument, field, signed)
            )
            value = _extend(emitter, value, i32, signed=False)
            if word is not None:
                shift = emitter.number(position * field.bitwidth, i32)
                value = emitter.result(
                    arith.OrIOp(word, emitter.result(arith.ShLIOp(value, shift)))
                )
            word = value
        assert word is not None
        if biased:
            sign_bits = int.from_bytes(bytes([BIAS] * group), signed=True)
            word = emitter.result(arith.XOrIOp(word, emitter.number(sign_bits, i32)))
        emitter.insert(linalg.YieldOp(word))
    return Body(block, group)


def _product_body(emitter: Emitter, group: int, signed: list[bool]) -> Body:
    field = IntegerType(32 // group)
    block = Block(arg_types=[i32] * 3)

    def part(operand: int, position: int) -> SSAValue:
        word: SSAValue = block.args[operand]
        if position:
            word = emitter.result(
                arith.ShRUIOp(word, emitter.number(position * field.bitwidth, i32))
            )
        return _extend(emitter, emitter.result(arith.TruncIOp(word, field)), i32, signed[operand])

    with emitter.inside(block):
        products = [emitter.result(arith.MuliOp(part(0, n), part(1, n))) for n in range(group)]
        total = products[0]
        for term in (*products[1:], block.args[2]):
            total = emitter.result(arith.AddiOp(total, term))
        emitter.insert(linalg.YieldOp(total))
    return Body(block, 2)
