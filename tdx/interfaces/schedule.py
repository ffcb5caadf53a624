"""How to run one op, in the short form that has one stage.

From the outside in, the code has the `splits`, the `tiles`, one loop over register blocks for
each parallel loop in `order`, and then the sequential loops of `order` around one block.
`tdx.interfaces.tree` has the general form, of which a `Schedule` is an abbreviation.
"""

from dataclasses import dataclass


class ScheduleTree:
    """The base of a `Schedule` and of every node of a schedule tree."""


@dataclass(frozen=True)
class Split:
    """A loop of an `scf.parallel`, over tiles of `size` iterations or over `parts` equal tiles."""

    loop: int
    size: int | None = None
    parts: int | None = None
    multiple_of: int = 1
    """What the size of each of the `parts` is rounded up to."""


@dataclass(frozen=True)
class Tile:
    """A loop over tiles of `size` iterations, sized for the memory level that `level` names."""

    loop: int
    size: int
    level: str = ""


@dataclass(frozen=True)
class Block:
    """The iterations that are unrolled and computed in registers together."""

    sizes: tuple[int, ...]
    """Iterations of each loop."""
    vector_loop: int | None = None
    lanes: int = 1
    masked: bool = False
    """Whether a last, partial vector is masked. Otherwise it is narrower, or done in scalars."""
    unit: str | None = None
    """The vector unit to use, if it is not the most capable one."""


@dataclass(frozen=True)
class Pack:
    """A copy of an input's tile, cut into one contiguous panel for each register block."""

    operand: int
    depth: int
    """How many of the schedule's `tiles` enclose the copy."""
    layout: tuple[int, ...]
    """The loops that index a panel, slowest first."""
    ahead: bool = False
    """Whether all tiles of a constant input are packed once, before any call. `depth` is then 0."""
    prefetch: bool = False
    """Whether register tiles prefetch the panels to come, which must be packed `ahead`."""


@dataclass(frozen=True)
class Dot:
    """The use of an integer dot product instruction, which takes `group` iterations a lane.

    Both inputs are packed into 32-bit words, and the schedule counts `loop` in whole words.
    """

    kind: str
    """A key of `tdx.isa.instructions.DOT_KINDS`."""
    loop: int
    group: int
    biased: int | None = None
    """A signed input that packing makes unsigned, for an instruction that takes no other."""


@dataclass(frozen=True)
class Schedule(ScheduleTree):
    """Loop order, tiles, register block and packing.

    >>> block = Block((4, 8, 1), vector_loop=1, lanes=4)
    >>> Schedule(block, order=(0, 1, 2), tiles=(Tile(2, 64, "L1"),)).tiles
    (Tile(loop=2, size=64, level='L1'),)
    """

    block: Block
    order: tuple[int, ...]
    """Every loop, outermost first; the parallel ones run outside the sequential ones."""
    tiles: tuple[Tile, ...] = ()
    packs: tuple[Pack, ...] = ()
    splits: tuple[tuple[Split, ...], ...] = ()
    """Nested `scf.parallel` ops, outermost first."""
    collapsed: tuple[tuple[int, int], ...] = ()
    """Pairs of loops to collapse first, in turn: the second takes over the first's iterations."""
    dot: Dot | None = None
    alignment_bytes: int = 64
    """Of the packing buffers."""


@dataclass(frozen=True)
class Marker:
    """What a register tile remembers of its schedule, in the tile's own loops."""

    block: tuple[int, ...]
    """Iterations in one register block. For a parallel loop of run-time size, the most."""
    vector_loop: int | None = None
    dot: str | None = None
    """The kind of dot product that the body spells out."""
    unit: str | None = None
    prefetch_bytes: int | None = None
    """How far each iteration of the reduction advances the prefetch just before the tile."""
