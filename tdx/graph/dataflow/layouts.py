"""Choosing the order of each temporary array's axes.

A reduction puts last the axis that suits vectors best. For a convolution that is its channels,
which fill every vector and slide no window. Elementwise nodes then keep the order of what they
read, so the layout spreads from one reduction to the next, and transposes between them vanish.
"""

from collections.abc import Callable
from math import ceil

from tdx.graph.dataflow.axes import natural_axes, split_at, window_loops
from tdx.graph.dataflow.graph import Graph
from tdx.graph.dataflow.nodes import Access, Array, Node, dense_strides
from tdx.graph.dataflow.relocation import relocate

_SLIDING, _GATHERING = 0.8, 0.5
"""The speed of vectors along a window, and along an axis that is not contiguous in some input."""
_INERTIA = 1.05


def choose_layouts(graph: Graph, lanes: Callable[[Array], int]) -> None:
    changed: set[Array] = set()
    for position, node in graph.nodes():
        array = node.output.array
        if not array.is_temporary or array.constant or array in changed:
            continue
        if position != max(graph.writers(array), key=lambda n: _weight(graph[n])):
            continue
        node = split_at(node, len(node.inputs), dense_strides(array.shape))
        if node.reduction_loops:
            last = _vector_loop(node, lanes(array))
            depth = dict(enumerate(node.output.strides))
            depth |= {} if last is None else {last: 0}
        elif leader := _leader(graph, node, changed):
            node = split_at(node, node.inputs.index(leader), dense_strides(leader.array.shape))
            depth = dict(enumerate(next(a for a in node.loads if a.array is leader.array).strides))
        else:
            continue
        if new := _reorder(graph, node, depth):
            changed.add(new)
        elif not node.reduction_loops:
            changed.add(array)


def _weight(node: Node) -> tuple[bool, bool, int]:
    """Of the nodes that write to an array, the greatest by this decides."""
    return (
        bool(node.reduction_loops),
        any(not a.array.constant for a in node.loads),
        node.iterations,
    )


def _vector_loop(node: Node, lanes: int) -> int | None:
    """A loop that is better for vectors than the output's last one, if there is any."""
    loads = [access for access in node.loads if not access.array.constant]
    sliding = {loop for access in loads for loop in window_loops(access, node.extents)}

    def gathers(loop: int) -> bool:
        return any(access.strides[loop] > 1 for access in loads)

    def speed(loop: int) -> float:
        filled = node.extents[loop] / lanes / ceil(node.extents[loop] / lanes)
        stays = node.output.strides[loop] == 1
        return (
            filled * _SLIDING ** (loop in sliding) * _GATHERING ** gathers(loop) * _INERTIA**stays
        )

    best = max(node.parallel_loops, key=speed, default=None)
    return None if best is None or gathers(best) else best


def _leader(graph: Graph, node: Node, changed: set[Array]) -> Access | None:
    """The input whose order an elementwise node should keep.

    Elsewhere the program's own order stays, since a product may want its operand transposed.
    """
    slides = _is_read_by_window(graph, node.output.array)
    whole = (a for a in node.loads if not a.array.constant and node.is_injective(a))
    return next((access for access in whole if slides or access.array in changed), None)


def _is_read_by_window(graph: Graph, array: Array, copies: int = 2) -> bool:
    """Directly, or after a few copies, such as one that pads it."""
    readers = [graph[n] for n in graph.readers(array)]
    return any(
        window_loops(access, reader.extents)
        or (
            copies
            and reader.only_moves
            and _is_read_by_window(graph, reader.output.array, copies - 1)
        )
        for reader in readers
        for access in reader.loads
        if access.array is array
    )


def _reorder(graph: Graph, node: Node, depth: dict[int, int]) -> Array | None:
    """Lay the output out with the loops of least `depth` last. Returns the array if it is new."""
    old, axes = node.output.array, natural_axes(node.output, node.extents)
    keys = [min((depth[loop] for loop in axis.terms), default=float("inf")) for axis in axes]
    order = sorted(range(len(axes)), key=lambda n: -keys[n])
    if order == sorted(order):
        return None
    new = Array(tuple(axes[n].size for n in order), old.element)
    home = Access(new, 0, tuple(dense_strides(new.shape)[order.index(n)] for n in sorted(order)))
    return new if relocate(graph, old, tuple(axis.size for axis in axes), home) else None
