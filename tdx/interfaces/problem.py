"""A linalg op as a cost model sees it: loops, operands and work, with no IR and no op name.

Loops are known by their position in the op's indexing maps. Equal ops give equal problems.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property


@dataclass(frozen=True)
class Axis:
    """One dimension of an operand, indexed by the sum of `coefficient * loop` over `terms`."""

    terms: tuple[tuple[int, int], ...]
    """Pairs of loop and coefficient. Loops of extent 1 are left out."""
    stride: int | None
    """Elements between neighbours along this axis, or `None` if known only at run time."""


@dataclass(frozen=True)
class Operand:
    """An input or output, with its axes ordered from the slowest in memory to the fastest."""

    element_type: str
    element_bytes: int
    axes: tuple[Axis, ...]
    read: bool = True
    written: bool = False
    bit_packed: bool = False
    """Whether a vector of these elements is laid out unlike an array of them, as with `i1`."""
    widened_bytes: int | None = None
    """The size of an element once packed, if packing takes over its conversion to a wider type."""
    constant: bool = False
    """Whether this input is known before the call, as weights are. It starts in main memory."""

    @cached_property
    def loops(self) -> frozenset[int]:
        """The loops that move through this operand."""
        return frozenset(loop for axis in self.axes for loop, _ in axis.terms)

    @cached_property
    def steps(self) -> dict[int, int]:
        """Elements per iteration, for each loop that moves along the contiguous axis alone."""
        if self.bit_packed or not self.axes or self.axes[-1].stride != 1:
            return {}
        elsewhere = {loop for axis in self.axes[:-1] for loop, _ in axis.terms}
        return {loop: step for loop, step in self.axes[-1].terms if loop not in elsewhere}


@dataclass(frozen=True)
class Work:
    """Arithmetic of the body that changes with the same loops."""

    instructions: float
    loops: frozenset[int]


@dataclass(frozen=True)
class Problem:
    """What must be computed, and in which orders it may be."""

    extents: tuple[int | None, ...]
    """Iterations of each loop, or `None` if known only at run time."""
    parallel: tuple[bool, ...]
    """For each loop, whether its iterations write different elements of every output."""
    operands: tuple[Operand, ...]
    reorderable: bool
    """Whether the iterations of the other, sequential loops may run in any order."""
    work: tuple[Work, ...]
    chain: int
    """The length of the dependency chain from an output's old value to its new one."""
    temporaries: int
    """Registers that the body needs besides its operands."""
    may_trap: bool = False
    """Whether the body can fault, as a division can on the zeros in masked-off lanes."""
    revisits: bool = False
    """Whether a sequential loop moves through an output and comes back to its elements."""
    integer_product: tuple[str, str] | None = None
    """If the body adds the product of two narrow integers to an `i32`: their types, like `u8`."""
    collapsible: frozenset[tuple[int, int]] = frozenset()
    """Pairs of an outer and an inner loop that walk every operand as one longer loop would."""
    selects: bool = False
    """Whether each output only ever keeps its value or takes a better one, as in argmax."""
    origin: object = field(default=None, compare=False, repr=False)
    """In a `Request`, the loop nest that this was read from. `tdx.plan` transforms that nest."""

    @cached_property
    def parallel_loops(self) -> tuple[int, ...]:
        """The parallel loops that have more than one iteration."""
        return tuple(n for n, p in enumerate(self.parallel) if p and self.extents[n] != 1)

    @cached_property
    def sequential_loops(self) -> tuple[int, ...]:
        """The loops that are not parallel: reductions, as a rule."""
        return tuple(n for n, parallel in enumerate(self.parallel) if not parallel)

    def searches_along(self, loop: int | None) -> bool:
        """Whether `loop` keeps its order, but vectors can skip iterations that change nothing."""
        return self.selects and not self.reorderable and (loop,) == self.sequential_loops[-1:]

    def accumulates(self, operand: Operand) -> bool:
        """Whether `operand` is an output that can stay in registers across the reduction."""
        sequential = self.sequential_loops
        return operand.written and bool(sequential) and operand.loops.isdisjoint(sequential)

    def can_pack_ahead(self, operand: Operand) -> bool:
        """Whether all of `operand` can be packed once, into a static buffer of about its size."""
        return (
            operand.constant
            and operand.read
            and not operand.bit_packed
            and bool(operand.loops)
            and all(len(axis.terms) == 1 for axis in operand.axes)
            and all(self.extents[loop] is not None for loop in operand.loops)
        )

    def with_extents(self, extents: dict[int, int | None]) -> "Problem":
        """This problem with other extents for some loops."""
        return replace(self, extents=tuple(extents.get(n, e) for n, e in enumerate(self.extents)))
