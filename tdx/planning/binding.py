"""Binding a schedule tree to a nest: one walk that checks it, fills its gaps and applies it.

The built-in model's trees and those of custom models all pass through here, so the emitter can
follow any bound tree without deciding or checking anything.

The walk also carries the fill and the epilogue of a group inward, as far as each can go. As a rule
that is the register tile.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from math import ceil, prod

from tdx.interfaces.schedule import Block, Schedule, ScheduleTree
from tdx.interfaces.tree import Guard, Loop, MicroKernel, Parallel, Stages, Storage
from tdx.loops.bound_tree import BoundMicroKernel, BoundStages, BoundStorage, Lookahead, TileStage
from tdx.loops.groups import Group
from tdx.loops.index import ONE
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, Cut, NestTransform, Rewrite, ScheduleError, Site, Stage
from tdx.loops.transforms.fused_ops import AroundTile
from tdx.planning.expansion import expand
from tdx.planning.planner import Freedom, Planner
from tdx.planning.tile_stages import plan_tile_stage
from tdx.planning.validation import check_loop, check_micro_kernel, check_split, check_tiling_order


def bind(
    tree: ScheduleTree | None, nest: Nest, planner: Planner, group: Group | None = None
) -> ScheduleTree:
    """The bound form of `tree`. Raises `ScheduleError` if it would change the nest's results."""
    members = (group.fill, group.epilogue) if group else (None, None)
    fill, epilogue = (member and member.nest for member in members)
    return _Binder(planner, Site.root(nest), fill=fill, epilogue=epilogue).bind(tree)


@dataclass(frozen=True)
class _Binder:
    """The state of the walk at one node."""

    planner: Planner
    site: Site
    buffers: Mapping[Buffer, tuple[Cut, ...]] = field(default_factory=dict[Buffer, tuple[Cut, ...]])
    """The buffers that the nest uses, each with the cuts that no loop has followed yet."""
    storage: Mapping[str, list[Buffer]] = field(default_factory=dict[str, list[Buffer]])
    """For each enclosing `Storage` of this thread, the buffers found for it so far."""
    parallel_depth: int = 0
    is_stage: bool = False
    """Whether the nest serves the op, and is not what remains of the op itself."""
    fill: Nest | None = None
    epilogue: Nest | None = None
    """Those of the op's group that no enclosing node has run."""

    def bind(self, node: ScheduleTree | None) -> ScheduleTree:
        match node:
            case None:
                return self.bind(self._planned())
            case Schedule():
                kind, depth = self.planner.parallel_kind, self.parallel_depth
                return self.bind(expand(node, self.site, lambda n: kind(depth + n)))
            case Loop():
                return self._loop(node)
            case Parallel():
                return self._parallel(node)
            case Guard():
                return self._guard(node)
            case Storage():
                return self._storage(node)
            case Stages():
                return self._stages(node)
            case MicroKernel():
                return self._micro_kernel(node)
            case _:
                raise ScheduleError(f"a {type(node).__name__} is no schedule")

    def _planned(self) -> ScheduleTree:
        """The subtree for a gap. It first walks the panels of the buffers that the nest uses."""
        site = self.site
        # A buffer that is filled ahead of time gets short code, as that runs only once.
        written = {output.value for output in site.nest.outputs}
        ahead = next(
            (b for b in self.buffers if b.constant is not None and b.value in written), None
        )
        if (cut := next((cuts[0] for cuts in self.buffers.values() if cuts), None)) is not None:
            return Loop(*cut, None, peeled=ahead is None)
        if ahead is not None:
            order = (*(n for n in range(len(site.sizes)) if n not in ahead.panel), *ahead.panel)
            return MicroKernel(Block((1,) * len(order)), order)
        if self.is_stage or site.tiled or not all(buffer.is_whole for buffer in self.buffers):
            return self.planner.stage_schedule(site.tile, inside_loops=self.parallel_depth > 0)
        return self.planner.choose(site.tile, Freedom()).schedule

    def _loop(self, node: Loop) -> ScheduleTree:
        check_loop(self.site, node.loop, node.step)
        nest = self.site.nest
        may_be_empty = not nest.parallel[node.loop] and nest.extents[node.loop].static is None
        if may_be_empty and (self.fill or self.epilogue):
            return self._around(node, self.fill, self.epilogue, f"as d{node.loop} may be empty")
        check_tiling_order(self.site, node.loop, self.planner.options.strict_fp)
        inner = self._tiled(node.loop, node.step, static=node.peeled)
        return replace(node, body=inner.bind(node.body))

    def _parallel(self, node: Parallel) -> Parallel:
        loops = [split.loop for split in node.splits]
        if not loops or len(set(loops)) < len(loops):
            raise ScheduleError(f"an scf.parallel needs different loops, not {loops}")
        # Threads must not share a buffer that each of them fills.
        inner = replace(self, storage={}, parallel_depth=self.parallel_depth + 1)
        for split in node.splits:
            check_split(self.site, split)
            if split.size is not None:
                inner = inner._tiled(split.loop, split.size, static=False)
            else:
                inner._follow_cuts(split.loop, split.multiple_of, exact=False)
                site = replace(inner.site, tiled=inner.site.tiled | {split.loop})
                inner = replace(inner, site=site)
        return replace(node, body=inner.bind(node.body))

    def _guard(self, node: Guard) -> Guard:
        site, loop, most = self.site, node.loop, node.at_most
        check_loop(site, loop, most)
        # An operand has one buffer that is packed ahead, which the two branches could not share.
        site = replace(site, nest=site.nest.without_constants())
        bound, size = min(most, site.bounds[loop] or most), site.sizes[loop]
        if site.tile.parallel[loop] and bound > 1:
            size = bound
        small = replace(
            site, sizes=_set(site.sizes, loop, size), bounds=_set(site.bounds, loop, bound)
        )
        then = replace(self, site=small).bind(node.then)
        return replace(node, then=then, otherwise=replace(self, site=site).bind(node.otherwise))

    def _storage(self, node: Storage) -> BoundStorage:
        name, alignment = node.buffer, node.alignment_bytes
        if alignment < 1 or alignment & (alignment - 1):
            raise ScheduleError(f"an alignment of {alignment} bytes is no power of two")
        found: list[Buffer] = []
        body = replace(self, storage={**self.storage, name: found}).bind(node.body)
        if not found:
            raise ScheduleError(f'no stage of the same thread inside its storage fills "{name}"')
        return BoundStorage(name, body, alignment, node.memory_space, buffers=tuple(found))

    def _stages(self, node: Stages) -> ScheduleTree:
        if not isinstance(node.transform, NestTransform):
            raise ScheduleError(f"a {type(node.transform).__name__} is no NestTransform")
        rewrite, given = node.transform.apply(self.site), dict(node.schedules)
        self._check_loops_kept(rewrite, node.transform)
        fill, rewrite = self._carried(self.fill, node.transform, rewrite, rewrite.before)
        epilogue, rewrite = self._carried(self.epilogue, node.transform, rewrite, rewrite.after)
        stuck = (None if fill else self.fill, None if epilogue else self.epilogue)
        if any(stuck):
            return self._around(node, *stuck, f"so as to {node.transform.summary()}")
        stages = (*rewrite.before, *rewrite.after)
        if unknown := given.keys() - {stage.name for stage in stages}:
            raise ScheduleError(f'there is no stage "{min(unknown)}" to {node.transform.summary()}')
        schedules = tuple(
            (stage.name, self._in_stage(stage.nest, rewrite).bind(given.get(stage.name)))
            for stage in stages
        )
        rest = replace(self._in_nest(rewrite.rest, rewrite), fill=fill, epilogue=epilogue)
        body = rest.bind(node.body)
        bound: ScheduleTree = BoundStages(node.transform, body, schedules, rewrite=rewrite)
        for buffer in (buffer for buffer in rewrite.buffers if buffer.constant is None):
            if buffer.name in self.storage:
                self.storage[buffer.name].append(buffer)
            else:
                bound = BoundStorage(buffer.name, bound, buffers=(buffer,))
        return bound

    def _carried(
        self,
        fused: Nest | None,
        transform: NestTransform,
        rewrite: Rewrite,
        passed: tuple[Stage, ...],
    ) -> tuple[Nest | None, Rewrite]:
        """`fused` inside `rewrite`, unless a stage that it would pass needs the accumulator."""
        accumulator = self.site.nest.outputs[0].value
        if fused is None or any(a.value is accumulator for s in passed for a in s.nest.accesses):
            return None, rewrite
        return transform.carry(fused, rewrite) or (None, rewrite)

    def _around(
        self, node: ScheduleTree, fill: Nest | None, epilogue: Nest | None, reason: str
    ) -> ScheduleTree:
        """Run these outside `node`. Outside all loops, each is planned as an op is."""
        transform = AroundTile(fill, epilogue, reason)
        rewrite = transform.apply(self.site)
        schedules = tuple(
            (stage.name, self.planner.choose(stage.nest, Freedom(packs=False)).schedule)
            for stage in (*rewrite.before, *rewrite.after)
            if not self.site.tiled
        )
        others = replace(
            self, fill=None if fill else self.fill, epilogue=None if epilogue else self.epilogue
        )
        return others._stages(Stages(transform, node, schedules))

    def _micro_kernel(self, node: MicroKernel) -> BoundMicroKernel:
        site, inner = self.site, self
        check_micro_kernel(site, node, self.planner.options.strict_fp)
        for loop in node.order if self.buffers or self.fill or self.epilogue else ():
            if site.tile.parallel[loop]:
                inner = inner._tiled(loop, node.block.sizes[loop], static=True)
        for buffer, cuts in inner.buffers.items():
            for loop, step in cuts:
                if (inner.site.bounds[loop] or step + 1) > step:
                    raise _outside_panels(buffer, loop, step)
        fill = self.fill and inner._tile_stage("fill", self.fill, node)
        epilogue = self.epilogue and inner._tile_stage("epilogue", self.epilogue, node)
        lookahead = None if node.prefetch is None else self._lookahead(node, node.prefetch)
        given = node.block, node.order, node.prefetch
        return BoundMicroKernel(
            *given, site=site, lookahead=lookahead, fill=fill, epilogue=epilogue
        )

    def _lookahead(self, kernel: MicroKernel, operand: int) -> Lookahead:
        site, sizes = self.site, kernel.block.sizes
        buffer = next((each for each in self.buffers if each.constant == operand), None)
        if buffer is None:
            raise ScheduleError(f"operand {operand} must be packed ahead of time to be prefetched")
        counts = [(n, ceil((site.bounds[n] or 1) / sizes[n])) for n in kernel.order]
        counts = [(n, count) for n, count in counts if count > 1 and site.tile.parallel[n]]
        reused = list(dropwhile(lambda each: each[0] in buffer.loops, counts))
        return Lookahead(
            prod(size.constant for size in buffer.shape[len(buffer.cuts) :]),
            prod(count for loop, count in reused if loop in buffer.loops),
            tuple((loop, count) for loop, count in reused if loop not in buffer.loops),
        )

    def _tile_stage(self, name: str, nest: Nest, kernel: MicroKernel) -> TileStage:
        stage = self._in_stage(nest, Rewrite(nest))
        schedule, obstacle = plan_tile_stage(
            stage.site, kernel, self.site.nest.outputs[0], self.planner.options.strict_fp
        )
        return TileStage(name, nest, stage.bind(schedule), obstacle)

    def _tiled(self, loop: int, step: int, static: bool) -> "_Binder":
        """Inside a loop over tiles of `step`. If `static`, whole tiles get code of their own."""
        site = self.site
        size = site.sizes[loop] or (step if static or step == 1 else None)
        sizes = _set(site.sizes, loop, size and min(size, step))
        bounds = _set(site.bounds, loop, min(site.bounds[loop] or step, step))
        inner = Site(site.nest, sizes, bounds, site.tiled | {loop})
        return replace(self, site=inner, buffers=self._follow_cuts(loop, step, exact=True))

    def _follow_cuts(self, loop: int, step: int, exact: bool) -> dict[Buffer, tuple[Cut, ...]]:
        """The cuts that remain inside tiles of `step`, or of a multiple of it if not `exact`.

        A tile must be one panel or several whole ones, so that no register tile straddles two.
        """
        remaining: dict[Buffer, tuple[Cut, ...]] = {}
        is_one_tile = exact and (self.site.bounds[loop] or step + 1) <= step
        for buffer, cuts in self.buffers.items():
            cut = next((cut for cut in cuts if cut[0] == loop), None)
            if cut is not None and step % cut[1] and not is_one_tile:
                raise _outside_panels(buffer, *cut)
            followed = exact and cut == (loop, step)
            remaining[buffer] = tuple(other for other in cuts if not (followed and other == cut))
        return remaining

    def _check_loops_kept(self, rewrite: Rewrite, transform: NestTransform) -> None:
        """A transform may change a loop or reshape an operand only outside tiles and panels."""
        old = self.site.nest.extents
        changed = {n for n, extent in enumerate(rewrite.rest.extents) if extent != old[n]}
        changed -= rewrite.positions.keys()
        for stage in (*rewrite.before, *rewrite.after):
            changed |= {n for n, e in enumerate(stage.nest.extents) if e not in (old[n], ONE)}
        if tiled := changed & self.site.tiled:
            raise ScheduleError(f"cannot {transform.summary()} inside the tiles of d{min(tiled)}")
        if (changed or rewrite.views or rewrite.positions) and not all(
            buffer.is_whole for buffer in self.buffers
        ):
            raise ScheduleError(f"cannot {transform.summary()} once an operand is in panels")

    def _in_stage(self, nest: Nest, rewrite: Rewrite) -> "_Binder":
        """A stage has storage of its own, whose names may repeat those of the op's."""
        inner = self._in_nest(nest.without_constants(), rewrite)
        return replace(inner, storage={}, is_stage=True, fill=None, epilogue=None)

    def _in_nest(self, nest: Nest, rewrite: Rewrite) -> "_Binder":
        """At the root of a nest that a transform made. Loops that it kept keep their tiles."""
        site, whole = self.site, Site.root(nest)
        kept = [new == old for new, old in zip(nest.extents, site.nest.extents, strict=True)]
        inner = Site(
            nest,
            tuple((site if same else whole).sizes[n] for n, same in enumerate(kept)),
            tuple((site if same else whole).bounds[n] for n, same in enumerate(kept)),
            frozenset(loop for loop in site.tiled if kept[loop]),
        )
        live = {**self.buffers, **{buffer: buffer.cuts for buffer in rewrite.buffers}}
        used = {access.value for access in nest.accesses}
        buffers = {buffer: cuts for buffer, cuts in live.items() if buffer.value in used}
        return replace(self, site=inner, buffers=buffers)


def _set(values: tuple[int | None, ...], loop: int, value: int | None) -> tuple[int | None, ...]:
    return (*values[:loop], value, *values[loop + 1 :])


def _outside_panels(buffer: Buffer, loop: int, step: int) -> ScheduleError:
    return ScheduleError(
        f'"{buffer.name}" has panels of {step} along d{loop}, so a tile there that is no multiple '
        "of the block, or of that size, would straddle two"
    )
