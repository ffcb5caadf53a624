"""Loop nests that address flat arrays.

    %t = linalg.transpose %x : 4x6 -> 6x4             for i in 0..6, j in 0..4:
    %r = tensor.collapse_shape %t          ->           y[4i + j] = exp(x[i + 6j])
    %y = linalg.exp %r

An access is an offset and a stride for each loop. Reshapes and slices thus leave no trace, and
fusing, transposing and changing a layout are all the same arithmetic on strides.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, permutations
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, LocationAttr, TensorType
from xdsl.ir import Attribute, Block, SSAValue

from tdx.graph.arrays import size_bytes

Sizes = tuple[int, ...]


def dense_strides(shape: Sequence[int]) -> Sizes:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False)
class Array:
    """The elements of a tensor, in row-major order. Each is final before any node reads it."""

    shape: Sizes
    element: Attribute
    value: SSAValue | None = None
    """The tensor that holds its elements before any node writes to it, if one does."""
    constant: bool = False
    """Whether it depends on constants alone."""
    exports: list[SSAValue] = field(default_factory=list[SSAValue])
    """The old values that it stands for, and that other ops still use."""
    in_memory: bool = True
    """If not, a body takes `value` itself, as it does a scalar from outside."""

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def size_bytes(self) -> int:
        return size_bytes(TensorType(self.element, [self.size]))

    @property
    def is_temporary(self) -> bool:
        """Whether only nodes see it, so that it may be laid out anew or never be stored."""
        return self.in_memory and self.value is None and not self.exports


ADDRESS = Array((), IndexType(), constant=True, in_memory=False)
"""Reading this gives the address that was read, which is how a body gets its loops' indices."""


class Access(NamedTuple):
    array: Array
    offset: int
    strides: Sizes

    def moved(self, offset: int, strides: Iterable[int]) -> "Access":
        return Access(self.array, offset, tuple(strides))


def whole(array: Array, shape: Sizes | None = None) -> Access:
    """With a stride for each axis of `shape`, or else of the array's own."""
    return Access(array, 0, dense_strides(array.shape if shape is None else shape))


@dataclass(frozen=True, eq=False)
class Node:
    """`body` takes an element of each input and output, and uses no value from outside."""

    extents: Sizes
    inputs: tuple[Access, ...]
    outputs: tuple[Access, ...]
    body: Block
    location: LocationAttr

    @property
    def accesses(self) -> tuple[Access, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def loads(self) -> tuple[Access, ...]:
        return tuple(access for access in self.inputs if access.array.in_memory)

    @property
    def output(self) -> Access:
        """The first. The same loops move through all."""
        return self.outputs[0]

    @cached_property
    def parallel_loops(self) -> Sizes:
        return tuple(loop for loop, stride in enumerate(self.output.strides) if stride)

    @cached_property
    def reduction_loops(self) -> Sizes:
        return tuple(loop for loop, stride in enumerate(self.output.strides) if not stride)

    @property
    def iterations(self) -> int:
        return prod(self.extents)

    @property
    def is_elementwise(self) -> bool:
        """Whether it computes each element of its one output from the inputs alone."""
        return (
            len(self.outputs) == 1
            and not self.reduction_loops
            and self.body.args[-1].first_use is None
        )

    @property
    def only_moves(self) -> bool:
        """Whether it is a fill or a copy, which may transpose, slice or broadcast."""
        return (
            self.is_elementwise and len(self.body.ops) == 1 and self.inputs[0].array is not ADDRESS
        )

    def is_injective(self, access: Access) -> bool:
        """Whether no two iterations meet at an element of `access`."""
        reach = 0
        for stride, extent in sorted(zip(access.strides, self.extents, strict=True)):
            if stride <= reach:
                return False
            reach += stride * (extent - 1)
        return True

    def covers(self, access: Access) -> bool:
        """Whether it visits each element of the array just once."""
        return self.iterations == access.array.size and self.is_injective(access)

    def with_loops(self, extents: Iterable[int], change: Callable[[Access], Access]) -> "Node":
        inputs, outputs = tuple(map(change, self.inputs)), tuple(map(change, self.outputs))
        return replace(self, extents=tuple(extents), inputs=inputs, outputs=outputs)

    def reordered(self, loops: Sequence[int]) -> "Node":
        """With only these loops, in this order."""
        return self.with_loops(
            (self.extents[n] for n in loops),
            lambda access: access.moved(access.offset, (access.strides[n] for n in loops)),
        )

    def split(self, loop: int, inner: int) -> "Node":
        """With `loop` as two, of which the second has the extent `inner`."""

        def change(access: Access) -> Access:
            old = access.strides
            return access.moved(access.offset, (*old[:loop], old[loop] * inner, *old[loop:]))

        before, after = self.extents[:loop], self.extents[loop + 1 :]
        return self.with_loops((*before, self.extents[loop] // inner, inner, *after), change)

    def collapsed(self) -> "Node":
        """With the fewest loops: those of the output in its order, and then the reduction's."""
        node = self.reordered([n for n, extent in enumerate(self.extents) if extent > 1])
        while True:
            pairs = (*permutations(node.parallel_loops, 2), *pairwise(node.reduction_loops))
            for outer, inner in pairs:
                extents, size = list(node.extents), node.extents[inner]
                if all(a.strides[outer] == a.strides[inner] * size for a in node.accesses):
                    extents[inner] *= extents[outer]
                    kept = [n for n in range(len(extents)) if n != outer]
                    node = replace(node, extents=tuple(extents)).reordered(kept)
                    break
            else:
                return node.in_order_of(node.output)

    def in_order_of(self, access: Access) -> "Node":
        """With the loops that move through `access` first, the slowest of them outermost."""
        return self.reordered(sorted(range(len(self.extents)), key=lambda n: -access.strides[n]))
