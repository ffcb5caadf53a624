"""Binding a schedule tree to a nest: one walk that checks it, fills its gaps and applies it.

The built-in model's trees and those of custom models all pass through here, so the emitter can
follow any bound tree without deciding or checking anything.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tdx.interfaces.schedule import Block, Schedule, ScheduleTree
from tdx.interfaces.tree import Guard, Loop, MicroKernel, Parallel, Stages, Storage
from tdx.loops.bound_tree import BoundMicroKernel, BoundStages, BoundStorage
from tdx.loops.index import ONE
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, Cut, NestTransform, Rewrite, ScheduleError, Site
from tdx.planning.expansion import expand
from tdx.planning.planner import Freedom, Planner
from tdx.planning.validation import check_loop, check_micro_kernel, check_split, check_tiling_order


def bind(tree: ScheduleTree | None, nest: Nest, planner: Planner) -> ScheduleTree:
    """The bound form of `tree`. Raises `ScheduleError` if it would change the nest's results."""
    return _Binder(planner, Site.root(nest)).bind(tree)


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

    def _loop(self, node: Loop) -> Loop:
        check_loop(self.site, node.loop, node.step)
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
        stages = (*rewrite.before, *rewrite.after)
        if unknown := given.keys() - {stage.name for stage in stages}:
            raise ScheduleError(f'there is no stage "{min(unknown)}" to {node.transform.summary()}')
        schedules = tuple(
            (stage.name, self._in_stage(stage.nest, rewrite).bind(given.get(stage.name)))
            for stage in stages
        )
        body = self._in_nest(rewrite.rest, rewrite).bind(node.body)
        bound: ScheduleTree = BoundStages(node.transform, body, schedules, rewrite=rewrite)
        for buffer in (buffer for buffer in rewrite.buffers if buffer.constant is None):
            if buffer.name in self.storage:
                self.storage[buffer.name].append(buffer)
            else:
                bound = BoundStorage(buffer.name, bound, buffers=(buffer,))
        return bound

    def _micro_kernel(self, node: MicroKernel) -> BoundMicroKernel:
        site, inner = self.site, self
        check_micro_kernel(site, node, self.planner.options.strict_fp)
        for loop in node.order if self.buffers else ():
            if site.tile.parallel[loop]:
                inner = inner._tiled(loop, node.block.sizes[loop], static=True)
        for buffer, cuts in inner.buffers.items():
            for loop, step in cuts:
                if (inner.site.bounds[loop] or step + 1) > step:
                    raise _outside_panels(buffer, loop, step)
        return BoundMicroKernel(node.block, node.order, site=site)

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
        return replace(self._in_nest(nest.without_constants(), rewrite), storage={}, is_stage=True)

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
