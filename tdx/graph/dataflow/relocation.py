"""Giving a temporary array another place, and so getting rid of the copy that took it there.

t[i] = a[i] + b[i]                        padded[i + 1] = a[i] + b[i]
padded[i + 1] = t[i]            ->        y[i] = f(padded[i + 1])
y[i] = f(t[i])
"""

from dataclasses import replace

from tdx.graph.dataflow.axes import axes_in, is_writable, split_at, through
from tdx.graph.dataflow.graph import Graph
from tdx.graph.dataflow.nodes import Access, Array, Node, Sizes, dense_strides


def relocate(graph: Graph, array: Array, shape: Sizes, home: Access) -> bool:
    """Move `array`, seen in `shape`, to `home`, which has a stride for each axis of that.

    Changes nothing, and returns false, if some access to it would no longer be linear.
    """
    positions = {*graph.readers(array), *graph.writers(array)}
    nodes = {n: moved for n in positions if (moved := _relocated(graph[n], array, shape, home))}
    if len(nodes) == len(positions):
        for position, node in nodes.items():
            graph.put(position, node)
    return len(nodes) == len(positions)


def _relocated(node: Node, array: Array, shape: Sizes, home: Access) -> Node | None:
    numbers = [n for n, access in enumerate(node.accesses) if access.array is array]
    for number in numbers:
        node = split_at(node, number, dense_strides(shape))
    accesses, count = list(node.accesses), len(node.inputs)
    for number in numbers:
        if (axes := axes_in(shape, accesses[number], node.extents)) is None:
            return None
        accesses[number] = through(axes, home, len(node.extents))
    node = replace(
        node, inputs=tuple(accesses[:count]), outputs=tuple(accesses[count:])
    ).collapsed()
    return node if is_writable(node) else None


def remove_copies(graph: Graph) -> None:
    """Compute a copy's source in its destination, if vectors can still be stored there whole."""
    for position, copy in graph.nodes():
        if copy.only_moves and copy.loads and _may_remove(graph, position, copy):
            ordered = copy.in_order_of(copy.loads[0])
            graph.put(position, None)
            if not relocate(graph, copy.loads[0].array, ordered.extents, ordered.output):
                graph.put(position, copy)


def _may_remove(graph: Graph, position: int, copy: Node) -> bool:
    source, destination = copy.loads[0].array, copy.output.array
    if not (source.is_temporary and destination.value is None and copy.covers(copy.loads[0])):
        return False
    users, others = (
        {*graph.readers(array), *graph.writers(array)} - {position}
        for array in (source, destination)
    )
    is_updated = any(
        n > position and not graph[n].is_elementwise for n in graph.writers(destination)
    )
    return (
        source.constant == destination.constant
        and copy.loads[0].strides[-1:] == copy.output.strides[-1:]
        # A node that read one part of a tensor and wrote another would need a copy of it.
        and users.isdisjoint(others)
        and not (is_updated and graph.readers(source) != [position])
        # A node with several outputs needs a tensor for each.
        and all(len(graph[n].outputs) == 1 for n in graph.writers(source))
    )
