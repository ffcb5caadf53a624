"""A schedule as a tree of loops, storage, stages and guards, with micro-kernels as its leaves.

Each node schedules a range of every loop of one nest. The root has the whole nest, and a `Loop`
or a `Parallel` hands one tile at a time to its body. A body of `None` is left to the built-in
model, and a `Schedule` may stand for any subtree.

>>> kernel = MicroKernel(Block((4, 8, 1), vector_loop=1, lanes=4), order=(0, 1, 2))
>>> tree = Guard(loop=0, at_most=2, then=None, otherwise=Loop(2, 64, kernel))
>>> tree.otherwise.step
64
"""

from dataclasses import dataclass
from typing import Literal

from tdx.interfaces.schedule import Block, ScheduleTree, Split

ParallelKind = Literal["threads", "gpu blocks", "gpu threads"]


class Transform:
    """The base of all that a `Stages` node can apply. `tdx.loops.transforms` has the kinds."""


@dataclass(frozen=True)
class Loop(ScheduleTree):
    """A sequential loop over tiles of `step` iterations."""

    loop: int
    step: int
    body: ScheduleTree | None
    level: str = ""
    """The memory level that a tile is sized for."""
    peeled: bool = True
    """Whether a last, shorter tile gets code of its own, so that whole tiles have a static size."""


@dataclass(frozen=True)
class Parallel(ScheduleTree):
    """One `scf.parallel` over the tiles of some parallel loops."""

    splits: tuple[Split, ...]
    body: ScheduleTree | None
    kind: ParallelKind = "threads"


@dataclass(frozen=True)
class Storage(ScheduleTree):
    """The lifetime of a buffer that a stage further in fills, perhaps many times.

    A buffer that no `Storage` names lives only as long as its `Stages` node runs.
    """

    buffer: str
    body: ScheduleTree | None
    alignment_bytes: int = 64
    memory_space: int | None = None
    """The MLIR memory space of the level to allocate in, or `None` for the heap."""


@dataclass(frozen=True)
class Stages(ScheduleTree):
    """Split the nest by `transform`, and compute the resulting stages at this loop.

    `body` schedules what remains of the nest. `schedules` has the subtrees of the stages that run
    before and after it, by name; the built-in model plans those that it leaves out.
    """

    transform: Transform
    body: ScheduleTree | None
    schedules: tuple[tuple[str, ScheduleTree], ...] = ()


@dataclass(frozen=True)
class Guard(ScheduleTree):
    """A choice by the number of iterations of `loop` here, made at run time if it must be."""

    loop: int
    at_most: int
    then: ScheduleTree | None
    otherwise: ScheduleTree | None


@dataclass(frozen=True)
class MicroKernel(ScheduleTree):
    """Loops over the register blocks of the parallel loops, around one register tile."""

    block: Block
    order: tuple[int, ...]
    """Every loop, outermost first; the parallel ones run outside the sequential ones."""
    prefetch: int | None = None
    """An input that is packed ahead of time, whose next panels the register tiles prefetch."""
