"""Packing a whole constant input once, in the order in which the kernel will stream it.

The buffer has one axis for each loop around the register tile that moves through the input,
outermost first, and then the axes of one panel.
"""

from dataclasses import dataclass, replace
from math import ceil

from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Attribute, Operation, SSAValue

from tdx.codegen.dot_words import word_source
from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.fusing import merge_axes
from tdx.codegen.packing import Spans, plain_source
from tdx.codegen.register_tile import emit_register_tile
from tdx.codegen.spans import Span, tile_at
from tdx.interfaces.schedule import Block, Schedule
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.nest import Access, Nest, Subscript
from tdx.planning.decision import Decision
from tdx.planning.variants import as_scheduled


@dataclass(frozen=True)
class AheadLayout:
    extents: dict[int, int]
    """Of the loops that move through the input."""
    cuts: tuple[tuple[int, int], ...]
    """The loop and step of each outer axis."""
    panel: tuple[int, ...]
    shape: tuple[int, ...]

    def access(self, emitter: Emitter, buffer: SSAValue, spans: Spans) -> Access:
        offsets = {loop: spans[loop].start for loop in self.extents}
        subscripts: list[Subscript] = []
        for loop, step in self.cuts:
            subscripts.append(Subscript(emitter.quotient(offsets[loop], step)))
            offsets[loop] = emitter.remainder(offsets[loop], step)
        for loop in self.panel:
            terms = () if spans[loop].size == ONE else ((loop, 1),)
            subscripts.append(Subscript(offsets[loop], terms))
        return Access(buffer, tuple(subscripts))


def ahead_layouts(decision: Decision) -> dict[int, AheadLayout]:
    schedule = decision.plan.schedule
    problem, block = as_scheduled(decision.problem, schedule), schedule.block.sizes
    layouts: dict[int, AheadLayout] = {}
    for pack in (pack for pack in schedule.packs if pack.ahead):
        extents = {n: problem.extents[n] or 0 for n in sorted(problem.operands[pack.operand].loops)}
        steps = [
            (
                s.loop,
                s.size or ceil(extents[s.loop] / (s.parts or 1) / block[s.loop]) * block[s.loop],
            )
            for group in schedule.splits
            for s in group
            if s.loop in extents
        ]
        steps += [(tile.loop, tile.size) for tile in schedule.tiles]
        steps += [(n, block[n]) for n in schedule.order if problem.parallel[n]]
        sizes, shape = dict(extents), list[int]()
        cuts: list[tuple[int, int]] = []
        for loop, step in steps:
            if step < sizes.get(loop, 0):
                cuts.append((loop, step))
                shape.append(ceil(sizes[loop] / step))
                sizes[loop] = step
        shape += [sizes[loop] for loop in pack.layout]
        layouts[pack.operand] = AheadLayout(extents, tuple(cuts), pack.layout, tuple(shape))
    return layouts


def packed_ahead(decision: Decision) -> dict[int, MemRefType[Attribute]]:
    """The type of the packed buffer of each operand that is packed ahead of time."""
    return {
        operand: MemRefType(
            i32
            if decision.plan.schedule.dot
            else plain_source(decision.nest, operand).body.results[0].type,
            layout.shape,
        )
        for operand, layout in ahead_layouts(decision).items()
    }


def emit_packing(
    decision: Decision, operand: int, source: SSAValue, destination: SSAValue, before: Operation
) -> None:
    """Copy `source`, which has the operand's type, into its packed buffer, in scalar loops."""
    emitter, schedule = Emitter(before), decision.plan.schedule
    layout = ahead_layouts(decision)[operand]
    accesses = list(decision.nest.accesses)
    accesses[operand] = replace(accesses[operand], value=source)
    for outer, _ in schedule.fused:
        accesses[operand] = merge_axes(emitter, accesses[operand], outer)
    nest = replace(decision.nest, accesses=tuple(accesses))
    copy = (
        word_source(emitter, nest, schedule.dot, operand)
        if schedule.dot
        else plain_source(nest, operand)
    )
    count = len(nest.extents)
    whole = Nest(
        tuple(Index(layout.extents.get(n, 1)) for n in range(count)), copy.accesses, copy.body
    )
    scalar = Schedule(Block((1,) * count), tuple(range(count)))
    steps = [*layout.cuts, *((loop, 1) for loop in layout.panel)]

    def descend(spans: Spans, position: list[Index]) -> None:
        if len(position) == len(steps):
            element = whole.restrict({n: (span.start, ONE) for n, span in spans.items()})
            written = Access(destination, tuple(map(Subscript, position)))
            tile = replace(element, accesses=(*element.accesses, written))
            emit_register_tile(emitter, tile, [True] * count, scalar)
            return
        loop, step = steps[len(position)]
        span = spans[loop]

        def body(start: Index, _: Carried) -> Carried:
            inner = {**spans, loop: tile_at(emitter, span, start, step, None)}
            descend(inner, [*position, emitter.quotient(start - span.start, step)])
            return []

        emitter.loop(span.start, span.stop, step, [], body)

    descend({n: Span(ZERO, Index(extent)) for n, extent in layout.extents.items()}, [])
