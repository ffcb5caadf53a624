"""From an access's flat addresses back to a subscript for each axis of some shape."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tdx.graph.dataflow.nodes import Access, Node, Sizes, dense_strides


class Axis(NamedTuple):
    """Its subscript is `offset`, plus each loop of `terms` times its coefficient."""

    size: int
    offset: int
    terms: dict[int, int]


def _is_boundary(access: Access, extents: Sizes, stride: int) -> bool:
    """Whether an axis can have this stride: the loops below it never carry into it."""
    pairs = zip(access.strides, extents, strict=True)
    reach = sum(step * (extent - 1) for step, extent in pairs if step % stride)
    return access.offset % stride + reach < stride


def axes_in(shape: Sequence[int], access: Access, extents: Sizes) -> list[Axis] | None:
    """The subscripts of `access` if its array had this shape, or `None` if they are not linear."""
    strides = dense_strides(shape)
    if not all(_is_boundary(access, extents, stride) for stride in strides):
        return None
    return [
        Axis(
            size,
            access.offset // stride % size,
            {
                loop: step // stride
                for loop, step in enumerate(access.strides)
                if stride <= step < stride * size
            },
        )
        for size, stride in zip(shape, strides, strict=True)
    ]


def natural_axes(access: Access, extents: Sizes) -> list[Axis]:
    """The subscripts in the shape that gives as many loops as it can an axis to themselves."""
    cuts = [access.array.size]
    for stride in sorted({*access.strides, *dense_strides(access.array.shape), 1}, reverse=True):
        if 0 < stride < cuts[-1] and cuts[-1] % stride == 0:
            cuts += [stride] * _is_boundary(access, extents, stride)
    axes = axes_in([outer // inner for outer, inner in pairwise(cuts)], access, extents)
    assert axes is not None
    return axes


def window_loops(access: Access, extents: Sizes) -> set[int]:
    """The loops that share an axis with another, as those of a convolution's input do."""
    axes = natural_axes(access, extents)
    return {loop for axis in axes if len(axis.terms) > 1 for loop in axis.terms}


def is_writable(node: Node) -> bool:
    """Whether each output is a rectangular part of some shape of its array."""
    return not any(window_loops(output, node.extents) for output in node.outputs)


def split_at(node: Node, number: int, boundaries: Iterable[int]) -> Node:
    """`node` with its loops split, where they divide, at these strides of access `number`."""
    for boundary in boundaries:
        for loop in reversed(range(len(node.extents))):
            stride, extent = node.accesses[number].strides[loop], node.extents[loop]
            if stride < boundary < stride * extent and boundary % stride == 0:
                inner = boundary // stride
                node = node if extent % inner else node.split(loop, inner)
    return node


def through(axes: Sequence[Axis], view: Access, loops: int) -> Access:
    """The access that has the subscripts `axes` in `view`, which has a stride for each axis."""
    offset, strides = view.offset, [0] * loops
    for axis, stride in zip(axes, view.strides, strict=True):
        offset += axis.offset * stride
        for loop, coefficient in axis.terms.items():
            strides[loop] += coefficient * stride
    return view.moved(offset, strides)
