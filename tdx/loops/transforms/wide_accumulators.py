"""Keeping the partial results of an `f16` or `bf16` sum or product in `f32`.

    for i, k:                     for i:     wide[i] = extf(out[i])
      out[i] += x[i, k]     ->    for i, k:  wide[i] += extf(x[i, k])
                                  for i:     out[i] = truncf(wide[i])

Such a reduction may be reordered only after this. In its own type, a partial sum that the
original order never forms could overflow, or lose all of the small terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from tdx.loops.body import Body, BodyBuilder
from tdx.loops.layout import element_type, memory_order
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, NestTransform, Rewrite, Site, Stage, over_loops
from tdx.xdsl_gaps.vector_arithmetic import with_operands


@dataclass(frozen=True)
class WideAccumulators(NestTransform):
    """Every output of `narrow_accumulators` accumulates in a buffer named `wide N`."""

    def summary(self) -> str:
        return "accumulate in f32"

    def apply(self, site: Site) -> Rewrite:
        nest, narrow = site.nest, narrow_accumulators(site.nest)
        accesses = list(nest.accesses)
        buffers: list[Buffer] = []
        before: list[Stage] = []
        after: list[Stage] = []
        for number in (nest.body.inputs + output for output in narrow):
            output = accesses[number]
            type, extents = element_type(output.value), over_loops(nest, output.loops)
            terms = (output.subscripts[axis].terms for axis in memory_order(output.value))
            layout = dict.fromkeys(loop for axis in terms for loop, _ in axis)
            buffer = Buffer.at(site, f"wide {number}", f32, list(layout))
            widen = Body.of([type, f32], 1, lambda ops, x: [ops.result(arith.ExtFOp(x[0], f32))])
            before.append(Stage(f"widen {number}", Nest(extents, (output, buffer.access), widen)))
            rounding = Nest(extents, (buffer.access, output), Body.of([f32, type], 1, _round))
            after.append(Stage(f"round {number}", rounding))
            buffers.append(buffer)
            accesses[number] = buffer.access
        rest = replace(nest, accesses=tuple(accesses), body=_widened_body(nest.body, narrow))
        return Rewrite(rest, tuple(before), tuple(after), tuple(buffers))


def narrow_accumulators(nest: Nest) -> list[int]:
    """The outputs, counted from the first, that add or multiply in a float of 16 bits."""
    return [
        number
        for number, output in enumerate(nest.outputs)
        if nest.accumulates(output) and not output.nonlinear_loops
        if nest.body.rounds_coarsely(number)
    ]


def _round(ops: BodyBuilder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    wide, old = arguments
    return [ops.result(arith.TruncFOp.create(operands=[wide], result_types=[old.type]))]


def _widened_body(body: Body, outputs: list[int]) -> Body:
    """Each combiner works in `f32`, and so does a product that it sums, as if they were fused."""
    types = list(body.block.arg_types)
    wide: set[object] = set()
    for number in outputs:
        types[body.inputs + number] = f32
        wide |= {body.results[number].owner, body.product(number)}

    def rewrite(ops: BodyBuilder, op: Operation, operands: list[SSAValue]) -> SSAValue | None:
        if op not in wide:
            return None
        widened = {
            value: value if value.type == f32 else ops.result(arith.ExtFOp(value, f32))
            for value in dict.fromkeys(operands)
        }
        return ops.result(with_operands(op, [widened[value] for value in operands], [f32]))

    return body.rewritten(types, rewrite)
