"""A schedule tree that is bound to an op: checked, complete, and ready for the emitter.

Binding keeps `Loop`, `Parallel` and `Guard` nodes as they are, and gives the others the nests and
buffers that they stand for. A bound tree is still a schedule tree, and can be bound again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.linalg import ops as linalg

from tdx.interfaces.schedule import ScheduleTree
from tdx.interfaces.tree import Guard, Loop, MicroKernel, Parallel, Stages, Storage
from tdx.loops.groups import Group
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, Rewrite, Site, Stage


@dataclass(frozen=True, kw_only=True)
class BoundStorage(Storage):
    buffers: tuple[Buffer, ...] = field(compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class BoundStages(Stages):
    """Its `schedules` has a subtree for every stage."""

    rewrite: Rewrite = field(compare=False, repr=False)

    def schedule_of(self, stage: Stage) -> ScheduleTree:
        return dict(self.schedules)[stage.name]

    def filled_ahead(self, stage: Stage) -> Buffer | None:
        """The buffer that `stage` fills, if it runs ahead of time and not in each call."""
        written = {output.value for output in stage.nest.outputs}
        buffers = (buffer for buffer in self.rewrite.buffers if buffer.constant is not None)
        return next((buffer for buffer in buffers if buffer.value in written), None)


@dataclass(frozen=True)
class TileStage(Stage):
    """A fill or an epilogue that runs on each register tile, as its reduction starts or ends."""

    schedule: ScheduleTree
    not_in_registers: str | None
    """Why it goes through memory, if it does. Otherwise it has the reduction's register block."""


class Lookahead(NamedTuple):
    """How the register tiles that read one panel share out the prefetching of a later one."""

    panel_elements: int
    panels_ahead: int
    """As many as the tiles read before they come back to the first."""
    sweeps: tuple[tuple[int, int], ...]
    """The loops that reuse a panel, outermost first, each with its number of register blocks."""


@dataclass(frozen=True, kw_only=True)
class BoundMicroKernel(MicroKernel):
    site: Site = field(compare=False, repr=False)
    lookahead: Lookahead | None = None
    fill: TileStage | None = field(default=None, compare=False, repr=False)
    epilogue: TileStage | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class ScheduledOp:
    """All that the emitter needs to replace an op."""

    generic: linalg.GenericOp
    nest: Nest
    tree: ScheduleTree
    group: Group
    """The ops that the tree computes as well."""


def main_path(node: ScheduleTree | None) -> Iterator[ScheduleTree]:
    """The nodes down to the micro-kernel of the op itself. At a guard, that for large sizes."""
    while node is not None:
        yield node
        if isinstance(node, Loop | Parallel | Storage | Stages):
            node = node.body
        else:
            node = node.otherwise if isinstance(node, Guard) else None
