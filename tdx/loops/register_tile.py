"""A register tile with all that is decided about its vector code."""

from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation, SSAValue

from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import Block
from tdx.loops.nest import Nest


@dataclass(frozen=True)
class FusedTile:
    """The fill or the epilogue of a register tile, which takes the same registers."""

    op: Operation
    """Its generic, or the `scf.if` that holds nothing else."""
    test: SSAValue | None
    """The condition of that `scf.if`."""
    nest: Nest
    """With as many loops as the reduction has."""
    problem: Problem


@dataclass(frozen=True)
class RegisterTile:
    nest: Nest
    problem: Problem
    block: Block
    dot: str | None
    """The kind of dot product instruction that computes the body, if one does."""
    strict_fp: bool
    index_lanes: IntegerType
    """The type that stands for `index` in a vector."""
    plain_extremes: bool
    """Whether the unit's minimum and maximum are just a comparison and a select."""
    prefetch_bytes: int | None = None
    fill: FusedTile | None = None
    epilogue: FusedTile | None = None
