"""Signed bytes on a dot product instruction that takes one unsigned input.

Packing adds 128 to that input. As `a * b` is `(a + 128) * b - 128 * b`, the result is put right by
subtracting 128 times the sum of the other input, which is far less work than the product.
"""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i32
from xdsl.ir import SSAValue

from tdx.loops.body import Body, BodyBuilder
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, Site, Stage, over_loops

BIAS = 128


def can_sum(nest: Nest, operand: int) -> bool:
    """Whether this input alone gives the extent of every reduction loop, as linalg requires."""
    axes = {subscript.terms for subscript in nest.accesses[operand].subscripts}
    return all(parallel or ((n, 1),) in axes for n, parallel in enumerate(nest.parallel))


def bias_correction(site: Site, nest: Nest, biased: int) -> tuple[Buffer, list[Stage]]:
    """The stages that take out what the output of `nest` gained from raising input `biased`."""
    other, output = nest.accesses[1 - biased], nest.outputs[0]
    kept = [n for n, parallel in enumerate(nest.parallel) if parallel and n in other.loops]
    sequential = [n for n, parallel in enumerate(nest.parallel) if not parallel]
    sums = Buffer.at(site, "sums", i32, kept)
    clear = Nest(
        over_loops(nest, kept), (sums.access,), Body.of([i32], 0, lambda ops, _: [ops.i32(0)])
    )
    add = Nest(
        over_loops(nest, [*kept, *sequential]), (other, sums.access), Body.of([i8, i32], 1, _add)
    )
    subtract = Nest(
        over_loops(nest, output.loops), (sums.access, output), Body.of([i32, i32], 1, _subtract)
    )
    return sums, [Stage("clear sums", clear), Stage("sum", add), Stage("remove bias", subtract)]


def _add(ops: BodyBuilder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    byte, total = arguments
    return [ops.result(arith.AddiOp(total, ops.result(arith.ExtSIOp(byte, i32))))]


def _subtract(ops: BodyBuilder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    total, old = arguments
    return [ops.result(arith.SubiOp(old, ops.result(arith.MuliOp(total, ops.i32(BIAS)))))]
