"""Grouping an integer product into the 32-bit words that dot product instructions take.

    for k in 0..10:                 for w in 0..2:
      c += a[k] * b[k]       ->       c += dot(word(a[4w .. 4w+3]), word(b[4w .. 4w+3]))
                                    for k in 8..10:
                                      c += a[k] * b[k]

Each input gets a producer that joins its elements into words, which packing must then compute.
The new body takes the words apart again, so it is ordinary linalg that is right on any target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i32
from xdsl.ir import SSAValue

from tdx.interfaces.schedule import Dot
from tdx.isa.instructions import DOT_KINDS
from tdx.loops.body import Body, BodyBuilder
from tdx.loops.dot_body import dot_body
from tdx.loops.index import ZERO, Index, floor_quotient
from tdx.loops.layout import element_type
from tdx.loops.nest import Access, Nest, Producer, Subscript
from tdx.loops.stages import NestTransform, Rewrite, ScheduleError, Site, Stage
from tdx.loops.transforms.dot_bias import BIAS, bias_correction, can_sum


@dataclass(frozen=True)
class DotGrouping(NestTransform):
    """Count the loop of `dot` in whole words. Both inputs must be packed further in."""

    dot: Dot

    def summary(self) -> str:
        return f"group d{self.dot.loop} by {self.dot.group} for {self.dot.kind} dot products"

    def apply(self, site: Site) -> Rewrite:
        nest, dot = site.nest, self.dot
        if not can_group(nest, dot):
            raise ScheduleError(f"{dot} does not compute the body of this op")
        extent = nest.extents[dot.loop]
        words = floor_quotient(extent, dot.group)
        covered = words * dot.group
        after: list[Stage] = []
        buffers = ()
        if dot.biased is not None:
            done = nest.restrict({dot.loop: (ZERO, covered)})
            sums, after = bias_correction(site, done, dot.biased)
            buffers = (sums,)
        if extent != covered:
            after.append(Stage("leftover", nest.restrict({dot.loop: (covered, extent - covered)})))
        # A constant can be packed ahead only if no other stage reads it as it was given.
        read_later = {access.value for stage in after for access in stage.nest.accesses}
        inputs = (
            replace(
                access,
                producer=_word_producer(nest, dot, number),
                constant=access.constant and access.value not in read_later,
            )
            for number, access in enumerate(nest.accesses[:2])
        )
        extents = tuple(words if n == dot.loop else e for n, e in enumerate(nest.extents))
        rest = Nest(extents, (*inputs, *nest.outputs), dot_body(dot.kind), dot=dot.kind)
        return Rewrite(rest, after=tuple(after), buffers=buffers)


def can_group(nest: Nest, dot: Dot) -> bool:
    """Whether `dot` computes the body of `nest`, along a reduction of at least two words."""
    kind, inputs = DOT_KINDS.get(dot.kind), nest.body.integer_product
    return (
        kind is not None
        and inputs is not None
        and kind.takes(inputs, dot.biased)
        and kind.instruction.group == dot.group
        and nest.accumulates(nest.outputs[0])
        and all(dot.loop in access.loops for access in nest.accesses[:2])
        and not nest.parallel[dot.loop]
        and (dot.biased is None or can_sum(nest, 1 - dot.biased))
        and (nest.extents[dot.loop].static or 2 * dot.group) >= 2 * dot.group
    )


def _word_producer(nest: Nest, dot: Dot, number: int) -> Producer:
    assert nest.body.integer_product is not None
    access, field = nest.accesses[number], IntegerType(32 // dot.group)
    extend = arith.ExtSIOp if nest.body.integer_product[number][0] == "i" else arith.ExtUIOp

    def join(ops: BodyBuilder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        word: SSAValue | None = None
        for position, value in enumerate(arguments[: dot.group]):
            value = value if value.type == field else ops.result(extend(value, field))
            value = ops.result(arith.ExtUIOp(value, i32))
            if word is not None:
                shifted = ops.result(arith.ShLIOp(value, ops.i32(position * field.bitwidth)))
                value = ops.result(arith.OrIOp(word, shifted))
            word = value
        assert word is not None
        if number == dot.biased:
            # Adding 128 to a signed byte only flips its top bit.
            top_bits = int.from_bytes(bytes([BIAS] * dot.group), signed=True)
            word = ops.result(arith.XOrIOp(word, ops.i32(top_bits)))
        return [word]

    types = [*[element_type(access.value)] * dot.group, i32]
    accesses = tuple(_nth_of_each_word(access, dot, n) for n in range(dot.group))
    return Producer(accesses, Body.of(types, dot.group, join))


def _nth_of_each_word(access: Access, dot: Dot, position: int) -> Access:
    subscripts = (
        Subscript(
            subscript.at({dot.loop: Index(position)}),
            tuple((n, c * dot.group if n == dot.loop else c) for n, c in subscript.terms),
        )
        for subscript in access.subscripts
    )
    return Access(access.value, tuple(subscripts))
