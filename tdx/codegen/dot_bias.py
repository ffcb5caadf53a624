"""Signed bytes on a dot product instruction that takes one unsigned input.

Packing adds 128 to that input. As `a * b` is `(a + 128) * b - 128 * b`, the result is put right by
subtracting 128 times the sum of the other input, which is far less work than the product.
"""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i32
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, SSAValue

from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.scratch import allocate, free
from tdx.loops.body import Body
from tdx.loops.index import ONE
from tdx.loops.nest import Access, Nest, Subscript

BIAS = 128


def remove_bias(
    emitter: Emitter, nest: Nest, biased: int, alignment_bytes: int, emit: Callable[[Nest], Carried]
) -> Carried:
    """Take out of the output of `nest` what it gained by running with input `biased` raised."""
    other, output = nest.accesses[1 - biased], nest.outputs[0]
    kept = [n for n, parallel in enumerate(nest.parallel) if parallel and n in other.loops]
    buffer = allocate(emitter, output.value, i32, [nest.extents[n] for n in kept], alignment_bytes)
    buffer.name_hint = "sums"

    def run(
        loops: set[int], inputs: list[Access], out: Access, compute: Callable[..., SSAValue]
    ) -> SSAValue:
        types: list[Attribute] = [i8 if access is other else i32 for access in (*inputs, out)]
        block = Block(arg_types=types)
        with emitter.inside(block):
            emitter.insert(linalg.YieldOp(compute(*block.args)))
        extents = tuple(extent if n in loops else ONE for n, extent in enumerate(nest.extents))
        return (emit(Nest(extents, (*inputs, out), Body(block, len(inputs)))) or [out.value])[0]

    def sums(value: SSAValue) -> Access:
        return Access(value, tuple(Subscript(terms=((n, 1),)) for n in kept))

    def clear(_: SSAValue) -> SSAValue:
        return emitter.number(0, i32)

    def add(byte: SSAValue, total: SSAValue) -> SSAValue:
        return emitter.result(arith.AddiOp(total, emitter.result(arith.ExtSIOp(byte, i32))))

    def subtract(total: SSAValue, old: SSAValue) -> SSAValue:
        excess = emitter.result(arith.MuliOp(total, emitter.number(BIAS, i32)))
        return emitter.result(arith.SubiOp(old, excess))

    sequential = {n for n, parallel in enumerate(nest.parallel) if not parallel}
    cleared = run({*kept}, [], sums(buffer), clear)
    summed = run({*kept, *sequential}, [other], sums(cleared), add)
    result = run({*output.loops}, [sums(summed)], output, subtract)
    free(emitter, buffer)
    return [result] if nest.tensors else []
