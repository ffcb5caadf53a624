"""Following a bound schedule tree: the loops, buffers and register tiles that replace one op.

There is one method for each kind of node. None of them knows what kind of stage it is emitting:
a stage is a nest and a subtree, as the op itself is.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from tdx.codegen.dead_buffers import drop_if_never_read
from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.spans import Span, for_blocks, for_peeled_tiles, for_tiles, tile_at
from tdx.codegen.tiling.buffers import FilledBuffer, allocated
from tdx.codegen.tiling.prefetching import prefetch_range
from tdx.codegen.tiling.register_tile import build_register_tile
from tdx.codegen.views import emit_view
from tdx.interfaces.schedule import ScheduleTree, Split
from tdx.interfaces.tree import Guard, Loop, Parallel
from tdx.loops.bound_tree import BoundMicroKernel, BoundStages, BoundStorage, ScheduledOp, TileStage
from tdx.loops.groups import postpone_deallocations
from tdx.loops.index import ZERO, Index
from tdx.loops.nest import Access, Nest, Subscript
from tdx.loops.stages import Buffer
from tdx.xdsl_gaps.prefetch import prefetch


def tile(
    op: Operation, decision: ScheduledOp, packed: Mapping[int, SSAValue] | None = None
) -> list[linalg.GenericOp]:
    """Replace `op` and its group by the code of `decision`, and return the register tiles in it.

    `packed` has the buffer of each operand in `packed_ahead(decision)`.
    """
    if op is not decision.generic:
        Rewriter.replace_op(op, decision.generic)
    group = decision.group
    last = group.epilogue.op if group.epilogue else decision.generic
    postpone_deallocations(group.fill.op if group.fill else decision.generic, last)
    root = TreeEmitter.at_root(Emitter(last), decision.nest, {}, packed or {})
    root.emit(decision.tree)
    for each in (decision.generic, *group.ops):
        Rewriter.erase_op(each)
    if group.temporary is not None:
        drop_if_never_read(group.temporary.memref)
    return root.tiles


@dataclass(frozen=True)
class TreeEmitter:
    """The state of the walk at one node."""

    emitter: Emitter
    nest: Nest
    spans: tuple[Span, ...]
    """The current tile of each loop."""
    packed: Mapping[int, SSAValue]
    """The memory of each input that was packed ahead of time."""
    values: Mapping[SSAValue, SSAValue]
    """The memref that the placeholder of each view and buffer stands for."""
    positions: Mapping[SSAValue, Index] = field(default_factory=dict[SSAValue, Index])
    """The iteration that the placeholder of each loop outside the nest stands for."""
    filled: tuple[FilledBuffer, ...] = ()
    """The buffers that the nest uses."""
    tiles: list[linalg.GenericOp] = field(default_factory=list[linalg.GenericOp])
    """Every register tile emitted so far, by any node."""
    may_finish: bool = True
    """False inside a tile of a reduction that is known not to be its last."""

    @staticmethod
    def at_root(
        emitter: Emitter,
        nest: Nest,
        values: Mapping[SSAValue, SSAValue],
        packed: Mapping[int, SSAValue],
    ) -> "TreeEmitter":
        spans = tuple(_whole(emitter, extent) for extent in nest.extents)
        return TreeEmitter(emitter, nest, spans, packed, values)

    def emit(self, node: ScheduleTree | None) -> None:
        match node:
            case Loop():
                self._loop(node)
            case Parallel():
                self._parallel(node)
            case Guard():
                self._guard(node)
            case BoundStorage():
                self._storage(node)
            case BoundStages():
                self._stages(node)
            case _:
                assert isinstance(node, BoundMicroKernel), "the tree is not bound"
                loops = [n for n in node.order if node.site.tile.parallel[n]]
                self._micro_kernel(node, loops, [span.start for span in self.spans])

    def filling(self, buffer: Buffer) -> "TreeEmitter":
        """With `buffer` set aside for the current tile."""
        is_ahead = buffer.constant is not None
        memory = self.packed[buffer.constant or 0] if is_ahead else self.values[buffer.value]
        origin = {loop: self.spans[loop].start for loop in buffer.loops}
        return replace(self, filled=(*self.filled, FilledBuffer(buffer, memory, origin)))

    def _loop(self, node: Loop) -> None:
        def body(span: Span) -> None:
            inner = self._in_tile(node.loop, node.step, span)
            if ends_short and span.size.static == node.step:
                inner = replace(inner, may_finish=False)
            inner.emit(node.body)

        total = self.spans[node.loop].size.static or 0
        ends_short = node.peeled and not self.nest.parallel[node.loop] and total % node.step > 0
        cover = for_peeled_tiles if node.peeled else for_tiles
        cover(self.emitter, self.spans[node.loop], node.step, [], _carrying_nothing(body))

    def _parallel(self, node: Parallel) -> None:
        emitter, spans = self.emitter, [self.spans[split.loop] for split in node.splits]
        steps = [self._step(split) for split in node.splits]

        def body(offsets: list[Index]) -> None:
            inner = self
            for split, span, offset, step in zip(node.splits, spans, offsets, steps, strict=True):
                start = span.start + offset
                if step.static is not None:
                    share = tile_at(emitter, span, start, step.static)
                else:
                    share = Span(start, step + emitter.minimum(span.size - offset - step, 0))
                inner = inner._in_tile(split.loop, split.size, share)
            inner.emit(node.body)

        emitter.parallel([span.size for span in spans], steps, body)

    def _step(self, split: Split) -> Index:
        if split.size is not None:
            return Index(split.size)
        # One more than the quotient of `size - 1` rounds up, and is positive for no iterations.
        size, multiple = self.spans[split.loop].size, split.multiple_of
        last = size - self.emitter.minimum(size, 1)
        return (self.emitter.quotient(last, multiple * (split.parts or 1)) + 1) * multiple

    def _guard(self, node: Guard) -> None:
        span = self.spans[node.loop]
        small = replace(span, most=min(node.at_most, span.most or node.at_most))
        self.emitter.if_at_most(
            span.size,
            node.at_most,
            lambda: self._in_tile(node.loop, None, small).emit(node.then),
            lambda: self.emit(node.otherwise),
        )

    def _storage(self, node: BoundStorage) -> None:
        with ExitStack() as lifetimes:
            memory = {
                buffer.value: lifetimes.enter_context(allocated(self.emitter, buffer, node))
                for buffer in node.buffers
            }
            replace(self, values={**self.values, **memory}).emit(node.body)

    def _stages(self, node: BoundStages) -> None:
        rewrite = node.rewrite
        views = {
            view.value: emit_view(self.emitter, view, self.values.get(view.source, view.source))
            for view in rewrite.views
        }
        positions = {at: self.spans[loop].start for loop, at in rewrite.positions.items()}
        inner = replace(
            self, values={**self.values, **views}, positions={**self.positions, **positions}
        )
        for buffer in rewrite.buffers:
            inner = inner.filling(buffer)
        done, left = self._progress()
        for stage in rewrite.before:
            if node.filled_ahead(stage) is None:
                inner._stage(stage.nest, node.schedule_of(stage), done if stage.once else ZERO)
        inner._in_nest(rewrite.rest).emit(node.body)
        for stage in rewrite.after:
            inner._stage(stage.nest, node.schedule_of(stage), left if stage.once else ZERO)
        # Nothing here reads the view of an input that was packed ahead of time.
        for view in views.values():
            if view.first_use is None and isinstance(view.owner, Operation):
                Rewriter.erase_op(view.owner)

    def _micro_kernel(self, node: BoundMicroKernel, loops: list[int], first: list[Index]) -> None:
        """The loops over the register blocks of `loops`. The first block starts at `first`."""
        if not loops:
            self._register_tile(node, first)
            return
        loop, size = loops[0], node.block.sizes[loops[0]]

        def body(span: Span) -> None:
            if span.size.static is None:
                # A masked vector. The bound must show in the IR, for the vectorizer to check.
                lanes = min(size, node.block.lanes)
                span = Span(span.start, self.emitter.minimum(span.size, lanes), lanes)
            step = size if span.size.static == size else None
            self._in_tile(loop, step, span)._micro_kernel(node, loops[1:], first)

        for_blocks(self.emitter, self.spans[loop], node.block, loop, [], _carrying_nothing(body))

    def _register_tile(self, node: BoundMicroKernel, first: list[Index]) -> None:
        """The tile's op, after its fill in the first tile and before its epilogue in the last."""
        emitter, tile = self.emitter, self._tile()
        address = step_bytes = None
        if node.prefetch is not None:
            offsets = [span.start - start for span, start in zip(self.spans, first, strict=True)]
            address, step_bytes = prefetch_range(emitter, node, tile, offsets)
        op = build_register_tile(emitter, tile, node, step_bytes)
        done, left = self._progress()
        if node.fill is not None:
            self._tile_stage(node.fill, done)
        if address is not None:
            prefetch(emitter, emitter.value(address))
        self._insert_tile(op)
        if node.epilogue is not None and self.may_finish:
            self._tile_stage(node.epilogue, left)

    def _progress(self) -> tuple[Index, Index]:
        """One index that is 0 in the first tile of the reduction, and one that is 0 in the last."""
        done = left = ZERO
        for loop in (n for n, parallel in enumerate(self.nest.parallel) if not parallel):
            done += self.spans[loop].start
            left += self.nest.extents[loop] - self.spans[loop].stop
        return done, left

    def _stage(self, nest: Nest, schedule: ScheduleTree | None, distance: Index) -> None:
        """Run a stage on the current tile if `distance` is 0."""
        if not distance.static:
            test = self.emitter.at_most(distance, 0) if distance.terms else None
            self.emitter.branch(test, lambda: self._in_nest(nest).emit(schedule))

    def _tile_stage(self, stage: TileStage, distance: Index) -> None:
        """Run `stage` on the current register tile if `distance` is 0."""
        if stage.not_in_registers is not None:
            self._stage(stage.nest, stage.schedule, distance)
            return
        if distance.static:
            return
        emitter, inner, schedule = self.emitter, self._in_nest(stage.nest), stage.schedule
        test = emitter.at_most(distance, 0) if distance.terms else None
        # Its slices stay outside the `scf.if`, so that the vectorizer finds one op there.
        assert isinstance(schedule, BoundMicroKernel)
        op = build_register_tile(emitter, inner._tile(), schedule)
        emitter.branch(test, lambda: self._insert_tile(op))

    def _insert_tile(self, op: linalg.GenericOp) -> None:
        self.emitter.insert(op)
        self.tiles.append(op)

    def _in_tile(self, loop: int, step: int | None, span: Span) -> "TreeEmitter":
        """Inside `span`. With a `step`, it starts a multiple of that into the enclosing tile."""
        filled = self.filled
        if step is not None:
            filled = tuple(each.in_tile(self.emitter, loop, step, span.start) for each in filled)
        spans = (*self.spans[:loop], span, *self.spans[loop + 1 :])
        return replace(self, spans=spans, filled=filled)

    def _in_nest(self, nest: Nest) -> "TreeEmitter":
        """At the root of a nest that a transform made. Loops that it kept keep their tiles."""
        spans = tuple(
            span if new == old else _whole(self.emitter, new)
            for span, old, new in zip(self.spans, self.nest.extents, nest.extents, strict=True)
        )
        used = {access.value for access in nest.accesses}
        filled = tuple(each for each in self.filled if each.buffer.value in used)
        return replace(self, nest=nest, spans=spans, filled=filled)

    def _tile(self) -> Nest:
        """The current tile of the nest, with no placeholder left in its accesses."""
        tile = self.nest.restrict({n: (span.start, span.size) for n, span in enumerate(self.spans)})
        filled = {each.buffer.value: each for each in self.filled}

        def at_position(subscript: Subscript) -> Subscript:
            return replace(subscript, offset=subscript.offset.substituted(self.positions))

        def in_memory(access: Access) -> Access:
            access = access.with_subscripts(at_position) if self.positions else access
            if access.value in filled:
                return filled[access.value].locate(self.emitter, access)
            return replace(access, value=self.values.get(access.value, access.value))

        indices = tuple(map(at_position, tile.indices))
        return replace(tile, accesses=tuple(map(in_memory, tile.accesses)), indices=indices)


def _whole(emitter: Emitter, extent: Index) -> Span:
    """All of a loop. Its extent is computed here, so that no inner loop computes it again."""
    emitter.mixed(extent)
    return Span(ZERO, extent)


def _carrying_nothing(body: Callable[[Span], None]) -> Callable[[Span, Carried], Carried]:
    def visit(span: Span, carried: Carried) -> Carried:
        body(span)
        return carried

    return visit
