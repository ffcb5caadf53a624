"""Padding, as a copy into the middle of a larger array and fills of its border alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from xdsl.dialects.builtin import LocationAttr
from xdsl.dialects.linalg import ops as linalg

from tdx.graph.dataflow.bodies import copy_node
from tdx.graph.dataflow.nodes import Access, Array, Node, Sizes, whole
from tdx.xdsl_gaps.linalg_ops import named_location


def padding_nodes(
    source: Access,
    shape: Sizes,
    padded: Array,
    low: Sequence[int],
    scalar: Array,
    location: LocationAttr,
) -> Iterator[Node]:
    """`source` has a stride for each axis of `shape`, and goes to the position `low`."""
    strides = whole(padded).strides
    starts = [0, *accumulate(n * stride for n, stride in zip(low, strides, strict=True))]
    middle = Access(padded, starts[-1], strides)
    yield copy_node(shape, source, middle, named_location(location, linalg.CopyOp.name))
    for axis, stride in enumerate(strides):
        far = low[axis] + shape[axis]
        high = padded.shape[axis] - far
        # Each side is a start and a width. Two of width 1 become one node, with a loop of 2.
        count = 2 if low[axis] == high == 1 else 1
        for start, width in [(0, low[axis]), (far, high)][: 3 - count]:
            extents = (count, *shape[:axis], width, *padded.shape[axis + 1 :])
            border = Access(padded, starts[axis] + start * stride, (far * stride, *strides))
            if width:
                value = Access(scalar, 0, (0,) * len(extents))
                yield copy_node(
                    extents, value, border, named_location(location, linalg.FillOp.name)
                )
