"""Following a schedule: the loops, packing copies and register tiles that replace one op."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from xdsl.dialects import memref
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from tdx.codegen.ahead import AheadLayout, ahead_layouts
from tdx.codegen.buffers import on_buffers
from tdx.codegen.destinations import without_needless_copies
from tdx.codegen.dot_bias import remove_bias
from tdx.codegen.dot_words import group_into_words
from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.fusing import with_fused_loops
from tdx.codegen.packing import PackedInput, Source, Spans, plain_sources
from tdx.codegen.register_tile import emit_register_tile
from tdx.codegen.scratch import free
from tdx.codegen.spans import Span, for_blocks, for_tiles, tile_at
from tdx.interfaces.schedule import Schedule, Split
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.nest import Nest
from tdx.planning.decision import Decision


def tile(
    op: Operation, decision: Decision, packed: Mapping[int, SSAValue] | None = None
) -> list[linalg.GenericOp]:
    """Replace `op` by the code that `decision` describes, and return the register tiles in it.

    `packed` has the buffer of each operand in `packed_ahead(decision)`.
    """
    if op is not decision.generic:
        Rewriter.replace_op(op, decision.generic)
    op = decision.generic
    ahead = {n: (layout, (packed or {})[n]) for n, layout in ahead_layouts(decision).items()}
    tiler = _Tiler(Emitter(op), decision.plan_part, ahead)
    nest, schedule = (
        without_needless_copies(tiler.emitter, decision.nest, op),
        decision.plan.schedule,
    )
    emit = partial(tiler.pinned, loops=decision.pinned, schedule=schedule)
    if nest.tensors and schedule.splits:
        results = on_buffers(tiler.emitter, nest, op, emit)
    else:
        results = emit(nest)
    for old, new in zip(op.results, results, strict=True):
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    op.detach()
    op.erase()
    for n in ahead:
        _erase_unused_views(decision.nest.accesses[n].value)
    return tiler.tiles


def _erase_unused_views(value: SSAValue) -> None:
    for view in [use.operation for use in value.uses]:
        if isinstance(view, memref.CollapseShapeOp):
            _erase_unused_views(view.result)
            if view.result.first_use is None:
                Rewriter.erase_op(view)


@dataclass
class _Tiler:
    emitter: Emitter
    plan_part: Callable[[Nest], Schedule]
    ahead: Mapping[int, tuple[AheadLayout, SSAValue]]
    tiles: list[linalg.GenericOp] = field(default_factory=list[linalg.GenericOp])

    def pinned(self, nest: Nest, loops: tuple[int, ...], schedule: Schedule) -> Carried:
        def descend(position: dict[int, Index], carried: Carried) -> Carried:
            if len(position) == len(loops):
                part = nest.restrict({loop: (at, ONE) for loop, at in position.items()})
                return self.scheduled(part.with_tensors(carried), schedule)
            loop = loops[len(position)]

            def body(at: Index, values: Carried) -> Carried:
                return descend({**position, loop: at}, values)

            return self.emitter.loop(ZERO, nest.extents[loop], 1, carried, body)

        return descend({}, nest.tensors)

    def part(self, nest: Nest) -> Carried:
        """Emit a nest that a schedule gives rise to: a packing copy, or leftover iterations."""
        return nest.tensors if ZERO in nest.extents else self.scheduled(nest, self.plan_part(nest))

    def scheduled(self, nest: Nest, schedule: Schedule) -> Carried:
        if schedule.fused:
            emit = partial(self.scheduled, schedule=replace(schedule, fused=schedule.fused[1:]))
            return with_fused_loops(self.emitter, nest, *schedule.fused[0], emit)
        if schedule.dot is None:
            packed, sources = plain_sources(nest, [pack.operand for pack in schedule.packs])
            return _LoopNest(self, packed, schedule, sources).emit()
        dot, emitter = schedule.dot, self.emitter
        extent = nest.extents[dot.loop]
        words = emitter.quotient(extent, dot.group)
        grouped, sources = group_into_words(emitter, nest, dot, words)
        tensors = _LoopNest(self, grouped, schedule, sources).emit()
        covered = words * dot.group
        if dot.biased is not None:
            done = nest.restrict({dot.loop: (ZERO, covered)}).with_tensors(tensors)
            tensors = remove_bias(emitter, done, dot.biased, schedule.alignment_bytes, self.part)
        return self.part(
            nest.restrict({dot.loop: (covered, extent - covered)}).with_tensors(tensors)
        )


@dataclass(frozen=True)
class _LoopNest:
    """The loops of one schedule, from its parallel ones down to a register tile."""

    tiler: _Tiler
    nest: Nest
    schedule: Schedule
    sources: Mapping[int, Source]

    @property
    def emitter(self) -> Emitter:
        return self.tiler.emitter

    def emit(self) -> Carried:
        spans = {loop: Span(ZERO, extent) for loop, extent in enumerate(self.nest.extents)}
        for span in spans.values():
            self.emitter.mixed(span.size)
        return self._splits(0, spans)

    def _splits(self, depth: int, spans: Spans) -> Carried:
        if depth == len(self.schedule.splits):
            buffers = [
                self._allocate(n) for n, pack in enumerate(self.schedule.packs) if not pack.ahead
            ]
            tensors = self._tiles(0, spans, buffers, self.nest.tensors)
            for buffer in buffers:
                free(self.emitter, buffer.buffer)
            return tensors
        splits = self.schedule.splits[depth]
        steps = [self._step(split, spans[split.loop].size) for split in splits]

        def body(offsets: list[Index]) -> None:
            inner = dict(spans)
            for split, offset, step in zip(splits, offsets, steps, strict=True):
                span, block = spans[split.loop], self.schedule.block.sizes[split.loop]
                start = span.start + offset
                if step.static is not None:
                    inner[split.loop] = tile_at(self.emitter, span, start, step.static, block)
                else:
                    excess = self.emitter.minimum(span.size - offset - step, 0)
                    inner[split.loop] = Span(start, step + excess)
            self._splits(depth + 1, inner)

        self.emitter.parallel([spans[split.loop].size for split in splits], steps, body)
        return []

    def _step(self, split: Split, size: Index) -> Index:
        if split.size is not None:
            return Index(split.size)
        # One more than the quotient of `size - 1` rounds up, and is positive for no iterations.
        block = self.schedule.block.sizes[split.loop]
        last = size - self.emitter.minimum(size, 1)
        return (self.emitter.quotient(last, block * (split.parts or 1)) + 1) * block

    def _allocate(self, position: int) -> PackedInput:
        schedule, pack = self.schedule, self.schedule.packs[position]
        largest = {n: e.static for n, e in enumerate(self.nest.extents) if e.static is not None}
        limits = [(tile.loop, tile.size) for tile in schedule.tiles[: pack.depth]]
        for split in (split for group in schedule.splits for split in group):
            if split.size is not None or split.loop in largest:
                limits.append(
                    (split.loop, self._step(split, self.nest.extents[split.loop]).constant)
                )
        for loop, size in limits:
            largest[loop] = min(size, largest.get(loop, size))
        source = self.sources[pack.operand]
        return PackedInput.allocate(
            self.emitter, pack, source, schedule, self.nest.parallel, largest
        )

    def _tiles(
        self, depth: int, spans: Spans, buffers: list[PackedInput], carried: Carried
    ) -> Carried:
        buffers = [
            buffer.fill(self.emitter, spans, self.tiler.part)
            if buffer.pack.depth == depth
            else buffer
            for buffer in buffers
        ]
        if depth == len(self.schedule.tiles):
            loops = tuple(loop for loop in self.schedule.order if self.nest.parallel[loop])
            return self._blocks(loops, spans, buffers, carried)
        tile = self.schedule.tiles[depth]
        block = self.schedule.block.sizes[tile.loop] if self.nest.parallel[tile.loop] else None

        def visit(span: Span, values: Carried) -> Carried:
            return self._tiles(depth + 1, {**spans, tile.loop: span}, buffers, values)

        return for_tiles(self.emitter, spans[tile.loop], tile.size, block, carried, visit)

    def _blocks(
        self, loops: tuple[int, ...], spans: Spans, buffers: list[PackedInput], carried: Carried
    ) -> Carried:
        if loops:

            def visit(span: Span, values: Carried) -> Carried:
                return self._blocks(loops[1:], {**spans, loops[0]: span}, buffers, values)

            return for_blocks(
                self.emitter, spans[loops[0]], self.schedule.block, loops[0], carried, visit
            )
        ranges = {loop: (span.start, span.size) for loop, span in spans.items()}
        tile = self.nest.with_tensors(carried).restrict(ranges)
        accesses = list(tile.accesses)
        for buffer in buffers:
            accesses[buffer.pack.operand] = buffer.access(self.emitter, spans)
        for pack in self.schedule.packs:
            if pack.ahead:
                layout, packed = self.tiler.ahead[pack.operand]
                accesses[pack.operand] = layout.access(self.emitter, packed, spans)
        tile = replace(tile, accesses=tuple(accesses))
        op, tensors = emit_register_tile(self.emitter, tile, self.nest.parallel, self.schedule)
        self.tiler.tiles.append(op)
        return tensors
