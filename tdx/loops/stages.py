"""What a transform makes of a nest: stages, which are nests too, and the buffers between them.

All the stages of an op number their loops as the op does. A stage that is computed inside some
loops therefore covers just the current tile of each loop that it has.

To add a kind of stage, subclass `NestTransform`. The planner plans its stages like any nest, and
the emitter needs no change.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, SSAValue

from tdx.interfaces.errors import TdxError
from tdx.interfaces.tree import Transform
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.layout import placeholder
from tdx.loops.nest import Access, Nest, Subscript

Cut = tuple[int, int]
"""A loop and the size of the tiles that it is cut into."""


class ScheduleError(TdxError):
    """A schedule that would not compute what its op does."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"the schedule cannot be followed: {fault}")


@dataclass(frozen=True)
class Site:
    """A place in a schedule tree: the nest there, and what the loops around it leave of that."""

    nest: Nest
    sizes: tuple[int | None, ...]
    """The iterations of each loop in a whole tile, or `None` if known only at run time."""
    bounds: tuple[int | None, ...]
    """The most iterations that each loop can have here, if there is a limit."""
    tiled: frozenset[int] = frozenset()
    """The loops that an enclosing node cuts into tiles."""

    @staticmethod
    def root(nest: Nest) -> "Site":
        extents = tuple(extent.static for extent in nest.extents)
        return Site(nest, extents, extents)

    @cached_property
    def tile(self) -> Nest:
        """The first whole tile, as a nest of its own."""
        sizes = {n: Index(size) for n, size in enumerate(self.sizes) if size is not None}
        ranges = {n: (ZERO, size) for n, size in sizes.items() if size != self.nest.extents[n]}
        return self.nest.restrict(ranges) if ranges else self.nest


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory for the tile of some loops at the site of a stage.

    Nests see it as the array `value`, with one axis for each of `loops`. In memory it has one
    axis for each of `cuts`, which together pick a panel, and then one for each loop of `panel`.
    """

    name: str
    value: SSAValue
    loops: tuple[int, ...]
    cuts: tuple[Cut, ...]
    panel: tuple[int, ...]
    shape: tuple[Index, ...]
    is_whole: bool
    """Whether it covers all of its loops in one panel, so that `value` is the memory itself."""
    constant: int | None = None
    """The constant input that it holds, if it is filled ahead of time."""

    @staticmethod
    def at(
        site: Site,
        name: str,
        element: Attribute,
        panel: Sequence[int],
        cuts: Sequence[Cut] = (),
        constant: int | None = None,
    ) -> "Buffer":
        """A buffer for the largest tile at `site`. The loops of `cuts` must have a bound."""
        loops = (*dict.fromkeys(loop for loop, _ in cuts if loop not in panel), *panel)
        sizes = {
            n: site.nest.extents[n] if (bound := site.bounds[n]) is None else Index(bound)
            for n in loops
        }
        counts: list[tuple[Cut, Index]] = []
        for loop, step in cuts:
            if step < sizes[loop].constant:
                counts.append(((loop, step), Index(ceil(sizes[loop].constant / step))))
                sizes[loop] = Index(step)
        value = placeholder(_dense(element, [sizes[n] for n in loops]))
        shape = (*(count for _, count in counts), *(sizes[n] for n in panel))
        is_whole = loops == tuple(panel) and not counts and site.tiled.isdisjoint(loops)
        kept = tuple(cut for cut, _ in counts)
        return Buffer(name, value, loops, kept, tuple(panel), shape, is_whole, constant)

    @property
    def type(self) -> MemRefType[Attribute]:
        """Of the memory."""
        assert isinstance(self.value.type, MemRefType)
        return _dense(self.value.type.element_type, self.shape)  # pyright: ignore

    @property
    def access(self) -> Access:
        subscripts = tuple(Subscript(terms=((loop, 1),)) for loop in self.loops)
        return Access(self.value, subscripts)


@dataclass(frozen=True)
class CollapsedView:
    """`source` with `axis` and the next one merged."""

    value: SSAValue
    source: SSAValue
    axis: int


@dataclass(frozen=True)
class Stage:
    name: str
    nest: Nest
    once: bool = field(default=False, kw_only=True)
    """Whether it runs only before the first tile of the reduction, or only after the last."""


@dataclass(frozen=True)
class Rewrite:
    """Running `before`, then `rest`, then `after` computes what the original nest does."""

    rest: Nest
    before: tuple[Stage, ...] = ()
    after: tuple[Stage, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    views: tuple[CollapsedView, ...] = ()
    positions: Mapping[int, SSAValue] = field(default_factory=dict[int, SSAValue])
    """For loops that run outside `rest`, the placeholder of their current iteration."""


class NestTransform(Transform, ABC):
    """A pure function from a nest to stages. It builds no op outside the bodies of its nests."""

    @abstractmethod
    def apply(self, site: Site) -> Rewrite:
        """Transform `site.nest`. Raises `ScheduleError` if that would change its results."""

    @abstractmethod
    def summary(self) -> str:
        """What it does, in a few words for `tdx explain`."""

    def carry(self, fused: Nest, rewrite: Rewrite) -> tuple[Nest, Rewrite] | None:
        """A fill or an epilogue in the loops of `rewrite.rest`, if it can be put in those.

        It comes with `rewrite` and any views that it adds to that.
        """
        return None if rewrite.views or rewrite.positions else (fused, rewrite)


def over_loops(nest: Nest, loops: Sequence[int] | frozenset[int]) -> tuple[Index, ...]:
    """The extents of a stage that has only some of the loops of `nest`."""
    return tuple(extent if n in loops else ONE for n, extent in enumerate(nest.extents))


def _dense(element: Attribute, sizes: Sequence[Index]) -> MemRefType[Attribute]:
    return MemRefType(element, [DYNAMIC_INDEX if s.static is None else s.static for s in sizes])
