"""Vector code for a reduction that must keep its order but seldom changes, such as argmax.

    for j:                              for each block of j:
      if x[j] > best:             ->      if any lane of x[block] > best:
        best, at = x[j], j                  for j in block: the scalar body

Every lane sees the outputs as they were before the block. If none would change them, then nor would
the iterations in their order. So the result is exact, whatever the body does with ties and NaNs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerType, VectorType, i1
from xdsl.ir import Attribute, SSAValue

from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.spans import Span, for_blocks
from tdx.codegen.vector.arithmetic import splat
from tdx.codegen.vector.kernel import KernelEmitter, Slot
from tdx.codegen.vector.points import Point, vector_points
from tdx.codegen.vector.rare_branches import any_lane, rarely
from tdx.interfaces.schedule import Block
from tdx.loops.index import ONE, ZERO, Index
from tdx.xdsl_gaps.vector_arithmetic import compare_integers, element_of, lanes_of, vector_of


@dataclass(frozen=True, kw_only=True)
class SearchEmitter(KernelEmitter):
    """A scalar kernel that skips the blocks in which nothing changes."""

    vectors: KernelEmitter
    """The same kernel with vectors along its innermost loop. It only tests blocks."""

    @staticmethod
    def of(vectors: KernelEmitter) -> "SearchEmitter":
        loop = vectors.block.vector_loop
        sizes = tuple(1 if n == loop else size for n, size in enumerate(vectors.block.sizes))
        parts = {field.name: getattr(vectors, field.name) for field in fields(vectors)}
        return replace(SearchEmitter(**parts, vectors=vectors), block=Block(sizes))

    def _loops(
        self, loops: tuple[int, ...], spans: Mapping[int, Span], slots: list[Slot], carried: Carried
    ) -> Carried:
        if len(loops) != 1:
            return super()._loops(loops, spans, slots, carried)
        emitter, (loop,) = self.emitter, loops

        def iteration(at: Index, values: Carried) -> Carried:
            return self._step({**spans, loop: Span(at, ONE)}, slots, values)

        def visit(span: Span, values: Carried) -> Carried:
            def in_order() -> Carried:
                return emitter.loop(span.start, span.stop, 1, values, iteration)

            if span.size == ONE:
                return in_order()
            changes = self._changes({**spans, loop: span}, dict(zip(slots, values, strict=True)))
            return rarely(emitter, changes, in_order, values)

        whole = Span(ZERO, self.nest.extents[loop])
        return for_blocks(emitter, whole, self.vectors.block, loop, carried, visit)

    def _changes(self, spans: Mapping[int, Span], totals: Mapping[Slot, SSAValue]) -> SSAValue:
        """Whether some lane of a block would change an output. A masked-off one may say so too."""
        emitter, operands = self.emitter, self.vectors._operands(spans)
        origin = {loop: span.start for loop, span in spans.items()}
        masks: dict[Attribute, list[SSAValue]] = {}
        for point in vector_points(self.vectors.block, self._sizes(spans), horizontal=True):

            def load(n: int, point: Point = point) -> SSAValue:
                held = n in self._held
                return totals[n, self._place(point)] if held else operands[n].load(point)

            for mask in self._changed_lanes(origin, point, load):
                masks.setdefault(mask.type, []).append(mask)

        def either(a: SSAValue, b: SSAValue) -> SSAValue:
            return a if a is b else emitter.result(arith.OrIOp(a, b))

        return reduce(either, [any_lane(emitter, reduce(either, each)) for each in masks.values()])

    def _changed_lanes(
        self, origin: Mapping[int, Index], point: Point, load: Callable[[int], SSAValue]
    ) -> list[SSAValue]:
        """For each output. A select's condition is enough, so an index is never computed."""
        emitter, body, lanes = self.emitter, self.nest.body, point.lanes or 1
        selects = [result.owner for result in body.results]
        wanted = [
            op.cond if isinstance(op, arith.SelectOp) else result
            for op, result in zip(selects, body.results, strict=True)
        ]
        values = self.arithmetic.evaluate(origin, point, load, wanted)
        masks: list[SSAValue] = []
        for n, op, value in zip(self._outputs, selects, values, strict=True):
            value = splat(emitter, value, lanes)
            if not isinstance(op, arith.SelectOp):
                pair = (_bits(emitter, each) for each in (value, splat(emitter, load(n), lanes)))
                value = compare_integers(emitter, "ne", *pair)
            elif op.lhs is body.block.args[n]:
                value = emitter.result(arith.XOrIOp(value, emitter.number(1, vector_of(i1, lanes))))
            masks.append(value)
        return masks


def _bits(emitter: Emitter, vector: SSAValue) -> SSAValue:
    if not isinstance(element := element_of(vector), AnyFloat):
        return vector
    type = VectorType(IntegerType(element.bitwidth), [lanes_of(vector)])
    return emitter.shared(("bits", vector), lambda: emitter.result(arith.BitcastOp(vector, type)))
