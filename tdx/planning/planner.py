"""What the planner of each kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import ClassVar, NamedTuple

from tdx.interfaces.hardware import Hardware, Options, VectorUnit
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Schedule
from tdx.interfaces.tree import ParallelKind
from tdx.loops.nest import Nest
from tdx.planning.estimate import Estimate


@dataclass(frozen=True)
class Freedom:
    """Which steps besides register blocking a schedule may take, and what is fused into it."""

    tiles: bool = True
    """Cache tiles and threads."""
    packs: bool = True
    has_fill: bool = False
    has_epilogue: bool = False


class Choice(NamedTuple):
    schedule: Schedule
    estimate: Estimate | None
    consulted: Mapping[str, bool]
    """The key paths that planning read, each with whether the description had it."""


class LevelFill(NamedTuple):
    """The largest tile of a nest whose data fits one memory level."""

    level: str
    sizes: tuple[int, ...]
    used_bytes: int
    capacity_bytes: int


@dataclass(frozen=True)
class Planner(ABC):
    """The built-in cost model for one target. Every nest that it gets has linear subscripts."""

    hardware: Hardware
    options: Options

    allocates: ClassVar[bool]
    """Whether the code may have buffers that the op did not ask for."""
    vector_obstacle: ClassVar[str | None]
    """Why no op on this kind of target becomes vector code, if none does."""

    @abstractmethod
    def choose(self, nest: Nest, freedom: Freedom) -> Choice:
        """The best schedule for an op."""

    @abstractmethod
    def with_tile_sizes(self, nest: Nest, sizes: Mapping[int, int]) -> Schedule:
        """A schedule around tiles of these sizes, by loop. It packs nothing."""

    @abstractmethod
    def stage_schedule(self, nest: Nest, inside_loops: bool) -> Schedule:
        """The schedule of a stage that serves an op, such as a packing copy."""

    @abstractmethod
    def parallel_kind(self, depth: int) -> ParallelKind:
        """What runs the `scf.parallel` that has `depth` others around it."""

    @abstractmethod
    def unit(self, problem: Problem, name: str | None = None) -> VectorUnit | None:
        """The unit of this name if it suits `problem`, or else the most capable one that does."""

    @abstractmethod
    def level_fills(self, nest: Nest, schedule: Schedule) -> list[LevelFill]:
        """How `schedule` uses each memory level, from the core outward."""


def one_share(extents: tuple[int, ...], schedule: Schedule) -> tuple[int, ...]:
    """The extents inside the outermost `scf.parallel` of `schedule`."""
    sizes = list(extents)
    for split in schedule.splits[0] if schedule.splits else ():
        share = split.size or ceil(sizes[split.loop] / (split.parts or 1))
        sizes[split.loop] = min(sizes[split.loop], share)
    return tuple(sizes)
