"""The code of one register tile: its sequential loops around one unrolled block.

Outputs that the sequential loops do not move through are loaded once, carried through all of
those loops in registers, and stored once. A fill takes the place of the loads, and an epilogue
works on the registers before the stores.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import SSAValue

from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.spans import Span, for_blocks
from tdx.codegen.vector.arithmetic import Arithmetic, splat
from tdx.codegen.vector.dot_products import dot_product
from tdx.codegen.vector.horizontal import combine, first_partial, update_partial
from tdx.codegen.vector.operands import BlockOperand
from tdx.codegen.vector.points import Point, scalar_points, vector_points
from tdx.codegen.vector.register_stages import RegisterStage
from tdx.codegen.vector.shuffles import resize
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.lane_access import streamed_operand
from tdx.loops.nest import Nest, Subscript
from tdx.xdsl_gaps.prefetch import prefetch

Slot = tuple[int, tuple[int, ...]]
"""An accumulator: its operand, and its place in the block."""


@dataclass(frozen=True)
class KernelEmitter:
    emitter: Emitter
    nest: Nest
    problem: Problem
    block: Block
    arithmetic: Arithmetic
    dot: str | None
    fill: RegisterStage | None = None
    epilogue: RegisterStage | None = None
    """With either of these, there is just one output."""
    prefetched: Subscript | None = None
    """The address that each step prefetches."""

    def emit(self) -> None:
        spans = {loop: Span(ZERO, self.nest.extents[loop]) for loop in self.problem.parallel_loops}
        operands = self._operands(spans)
        sizes = self._sizes(spans)
        if self._horizontal:
            points = scalar_points([size.constant for size in sizes])
        else:
            points = vector_points(self.block, sizes, horizontal=False)
        if self.fill is not None:
            self._start(self.fill, operands[-1], points)
        places = [(n, point) for n in self._held for point in points]
        slots = {
            slot: self._first_value(n, operands[n], point)
            for n, point in places
            for slot in self._slots(n, point)
        }
        carried = self._loops(self.problem.sequential_loops, spans, [*slots], [*slots.values()])
        slots = dict(zip(slots, carried, strict=True))
        totals: dict[Point, SSAValue] = {}
        for n, point in places:
            values = [slots[slot] for slot in self._slots(n, point)]
            if self._horizontal:
                values = [combine(self.arithmetic, self._combiner(n), values, operands[n], point)]
            if self.epilogue is None or not self.epilogue.overwrites_accumulator:
                operands[n].store(point, values[0])
            totals[point] = values[0]
        if self.epilogue is not None:
            self._finish(self.epilogue, operands[-1], totals)

    def _start(self, fill: RegisterStage, output: BlockOperand, points: list[Point]) -> None:
        def resume() -> Carried:
            return [splat(self.emitter, output.load(point), point.lanes) for point in points]

        values = self.emitter.branch(fill.test, lambda: fill.fill(points, output.sizes), resume)
        for point, value in zip(points, values, strict=True):
            output.assume(point, value)

    def _finish(
        self, epilogue: RegisterStage, output: BlockOperand, totals: Mapping[Point, SSAValue]
    ) -> None:
        """An epilogue in place shares its stores with the tiles that do not end the reduction."""
        unfinished = (lambda: [*totals.values()]) if epilogue.overwrites_accumulator else None
        values = self.emitter.branch(
            epilogue.test, lambda: epilogue.finish(totals, output.sizes), unfinished
        )
        for point, value in zip(totals, values, strict=False):
            output.store(point, value)

    @cached_property
    def _outputs(self) -> range:
        return range(self.nest.body.inputs, len(self.nest.accesses))

    @cached_property
    def _held(self) -> list[int]:
        return [n for n in self._outputs if self.problem.accumulates(self.problem.operands[n])]

    @cached_property
    def _horizontal(self) -> bool:
        return self.block.vector_loop in self.problem.sequential_loops

    @cached_property
    def _partials(self) -> list[Point]:
        """The vectors of one full step of a horizontal reduction, for one output element."""
        loop = self.block.vector_loop
        assert loop is not None
        size = self.block.sizes[loop]
        span = Span(ZERO, Index(min(size, self.problem.extents[loop] or size)))
        return vector_points(self.block, self._sizes({loop: span}), horizontal=True)

    def _combiner(self, operand: int) -> str:
        kind = self.nest.body.combiner(operand - self.nest.body.inputs)
        assert kind is not None
        return kind

    def _place(self, point: Point) -> tuple[int, ...]:
        """Which accumulator of an output `point` updates."""
        loop, lanes = self.block.vector_loop, self.block.lanes
        return tuple(
            offset if self.problem.parallel[n] else offset // lanes if n == loop else 0
            for n, offset in enumerate(point.offsets)
        )

    def _slots(self, operand: int, point: Point) -> list[Slot]:
        loop = self.block.vector_loop
        if not self._horizontal or loop is None:
            return [(operand, self._place(point))]
        parts = (point.moved(loop, partial.offsets[loop]) for partial in self._partials)
        return list(dict.fromkeys((operand, self._place(part)) for part in parts))

    def _first_value(self, number: int, operand: BlockOperand, point: Point) -> SSAValue:
        if not self._horizontal:
            return splat(self.emitter, operand.load(point), point.lanes)
        lanes = self._partials[0].lanes or 1
        return first_partial(self.emitter, self._combiner(number), operand, point, lanes)

    def _loops(
        self,
        loops: tuple[int, ...],
        spans: Mapping[int, Span],
        slots: list[Slot],
        carried: Carried,
    ) -> Carried:
        if not loops:
            return self._step(spans, slots, carried)

        def visit(span: Span, values: Carried) -> Carried:
            return self._loops(loops[1:], {**spans, loops[0]: span}, slots, values)

        whole = Span(ZERO, self.nest.extents[loops[0]])
        return for_blocks(self.emitter, whole, self.block, loops[0], carried, visit)

    def _step(self, spans: Mapping[int, Span], slots: list[Slot], carried: Carried) -> Carried:
        """One register block."""
        emitter = self.emitter
        totals = dict(zip(slots, carried, strict=True))
        operands = self._operands(spans)
        origin = {loop: span.start for loop, span in spans.items()}
        if self.prefetched is not None:
            prefetch(emitter, emitter.value(self.prefetched.at(origin)))
        for point in self._in_streaming_order(spans, operands):
            place = self._place(point)

            def load(n: int, point: Point = point, place: tuple[int, ...] = place) -> SSAValue:
                if n not in self._held:
                    return operands[n].load(point)
                total = totals[n, place]
                return resize(emitter, total, point.lanes or 1) if self._horizontal else total

            results = self._dot(point, load) or self.arithmetic.evaluate(origin, point, load)
            for n, result in zip(self._outputs, results, strict=True):
                value = splat(emitter, result, point.lanes)
                if n not in self._held:
                    operands[n].store(point, value)
                elif self._horizontal:
                    totals[n, place] = update_partial(emitter, totals[n, place], value, point)
                else:
                    totals[n, place] = value
        return [*totals.values()]

    def _dot(self, point: Point, load: Callable[[int], SSAValue]) -> list[SSAValue] | None:
        if self.dot is None or point.lanes is None:
            return None
        words = (splat(self.emitter, load(n), point.lanes) for n in range(3))
        total = dot_product(self.emitter, self.dot, *words)
        return None if total is None else [total]

    def _in_streaming_order(
        self, spans: Mapping[int, Span], operands: list[BlockOperand]
    ) -> list[Point]:
        """Finish each value of the largest operand before the next, so it needs one register."""
        streamed = operands[
            streamed_operand(
                self.problem, self.block.vector_loop, self.block.lanes, operands[0].sizes
            )
        ]
        ordered = () if self.problem.reorderable else self.problem.sequential_loops
        return sorted(
            vector_points(self.block, self._sizes(spans), self._horizontal),
            key=lambda point: ([point.offsets[loop] for loop in ordered], streamed.rank(point)),
        )

    def _operands(self, spans: Mapping[int, Span]) -> list[BlockOperand]:
        origin = {loop: span.start for loop, span in spans.items()}
        sizes = tuple(size.static or self.block.lanes for size in self._sizes(spans))
        accesses = self.nest.accesses
        operands = [
            BlockOperand(self.emitter, access, operand, origin, sizes, self.block.vector_loop)
            for access, operand in zip(accesses, self.problem.operands, strict=True)
        ]
        # Equal inputs share their loads, also with an output that is updated in place.
        last = dict(zip(accesses, operands, strict=True))
        inputs = self.nest.body.inputs
        return [last[access] for access in accesses[:inputs]] + operands[inputs:]

    def _sizes(self, spans: Mapping[int, Span]) -> list[Index]:
        return [spans[n].size if n in spans else ONE for n in range(len(self.nest.extents))]
