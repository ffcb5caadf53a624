"""Finding the loops that several nodes can run under together.

    s[h, i, j] = q[h, i, :] . k[h, :, j]          for h, for tiles of i:
    p[h, i, j] = softmax(s[h, i, :])       ->       s[i, j] = ...      // one tile's worth
    o[h, i, d] = p[h, i, :] . v[h, :, d]            p[i, j] = ...
                                                    o[h, i, d] = ...

A loop can be shared if it is parallel in every node, and each of its iterations reads, of what the
nodes write, only what that same iteration wrote.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from tdx.graph.dataflow.axes import axes_in, is_writable, through
from tdx.graph.dataflow.chains import Chain
from tdx.graph.dataflow.nodes import Access, Array, Node, Sizes, dense_strides


@dataclass(frozen=True)
class SharedLoops:
    """The first `depth` loops of each node are the shared ones."""

    nodes: tuple[Node, ...]
    depth: int
    local: frozenset[Array] = frozenset()
    """The arrays that no other step uses."""

    @property
    def extents(self) -> Sizes:
        return self.nodes[0].extents[: self.depth]

    @property
    def outputs(self) -> dict[Array, tuple[Node, Access]]:
        return {output.array: (node, output) for node in self.nodes for output in node.outputs}

    def split(self, loop: int, inner: int) -> "SharedLoops":
        return SharedLoops(tuple(node.split(loop, inner) for node in self.nodes), self.depth + 1)

    def interchanged(self) -> "SharedLoops":
        """With the last two shared loops the other way round."""
        order = [*range(self.depth - 2), self.depth - 1, self.depth - 2]
        return SharedLoops(tuple(_leading(node, order) for node in self.nodes), self.depth)


def alone(chain: Chain) -> SharedLoops:
    return SharedLoops(chain, len(chain[0].parallel_loops))


def joined(first: SharedLoops, second: SharedLoops) -> SharedLoops | None:
    """Both, under those of their loops that they can share. `None` if there is none."""
    if any(a.array in second.outputs for node in first.nodes for a in node.accesses):
        return None
    links = [
        (member, number, access.array)
        for member, node in enumerate(second.nodes)
        for number, access in enumerate(node.inputs)
        if access.array in first.outputs
    ]
    for member, number, array in links:
        while True:
            wrote = first.outputs[array][1].strides[: first.depth]
            read = second.nodes[member].inputs[number].strides[: second.depth]
            if cut := _cut(first.extents, wrote, read):
                first = first.split(*cut)
            elif cut := _cut(second.extents, read, wrote):
                second = second.split(*cut)
            else:
                break
    pairs: dict[int, int] = {}
    for loop in range(first.depth):
        partners = {
            _partner(*first.outputs[array], loop, second.nodes[member], number)
            for member, number, array in links
        }
        if len(partners) == 1 and (partner := partners.pop()) in range(second.depth):
            pairs[loop] = partner or 0
    nodes = (
        *(_leading(node, [*pairs]) for node in first.nodes),
        *(_leading(node, [*pairs.values()]) for node in second.nodes),
    )
    is_valid = pairs and len({*pairs.values()}) == len(pairs) and all(map(is_writable, nodes))
    return SharedLoops(nodes, len(pairs)) if is_valid else None


def _cut(extents: Sizes, strides: Sizes, others: Sizes) -> tuple[int, int] | None:
    """A loop that runs across one of the strides `others`, and the extent to split it at."""
    cuts = (
        (loop, other // stride)
        for loop, (extent, stride) in enumerate(zip(extents, strides, strict=True))
        for other in others
        if stride < other < stride * extent and other % stride == 0
        if extent % (other // stride) == 0
    )
    return next(cuts, None)


def _partner(writer: Node, output: Access, loop: int, reader: Node, number: int) -> int | None:
    """The loop of `reader` that alone walks the whole axis that `loop` of `writer` does."""
    extent, stride = writer.extents[loop], output.strides[loop]
    outer, rest = divmod(output.array.size, extent * stride)
    shape = (outer, extent, stride)
    read = None if rest else axes_in(shape, reader.inputs[number], reader.extents)
    if read is None or axes_in(shape, output, writer.extents) is None or len(read[1].terms) != 1:
        return None
    (partner,) = read[1].terms
    return partner if reader.extents[partner] == extent else None


def _leading(node: Node, loops: Sequence[int]) -> Node:
    return node.reordered([*loops, *(n for n in range(len(node.extents)) if n not in loops)])


def tiles(group: SharedLoops, loop: int, start: int, count: int, size: int) -> SharedLoops:
    """`count` tiles of `size` iterations of `loop` from `start`, inside the loops before it.

    Only those loops are still shared, and each local array shrinks to one tile.
    """
    homes = {array: _tile_of(*group.outputs[array], loop, size) for array in group.local}
    local = frozenset(home.array for _, home in homes.values())

    def part(node: Node) -> Node:
        def placed(access: Access) -> Access:
            if access.array not in homes:
                return access.moved(access.offset + start * access.strides[loop], access.strides)
            shape, home = homes[access.array]
            axes = axes_in(shape, access, node.extents)
            assert axes is not None
            return through(axes, home, len(node.extents))

        def reused(access: Access) -> Access:
            strides = (*access.strides[:loop], 0, *access.strides[loop + 1 :])
            return access.moved(access.offset, strides) if access.array in local else access

        extents = (*node.extents[:loop], count * size, *node.extents[loop + 1 :])
        tiled = node.with_loops(extents, placed).split(loop, size)
        tiled = tiled.with_loops(tiled.extents, reused)
        return tiled.reordered([n for n, extent in enumerate(tiled.extents) if extent > 1])

    return SharedLoops(tuple(map(part, group.nodes)), loop + (count > 1), local)


def _tile_of(writer: Node, output: Access, loop: int, size: int) -> tuple[Sizes, Access]:
    """A shape of the array with an axis for each loop up to `loop`, and a tile's view of that."""
    own = dict(zip(output.strides[: loop + 1], writer.extents, strict=False))
    ends = (stride * extent for stride, extent in own.items())
    cuts = sorted({output.array.size, 1, *own, *ends}, reverse=True)
    shape = tuple(outer // inner for outer, inner in pairwise(cuts))
    kept = [
        size if stride == output.strides[loop] else 1 if stride in own else whole
        for whole, stride in zip(shape, cuts[1:], strict=True)
    ]
    strides = (stride * (n > 1) for stride, n in zip(dense_strides(kept), kept, strict=True))
    return shape, Access(Array((prod(kept),), output.array.element), 0, tuple(strides))
