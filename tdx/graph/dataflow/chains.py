"""Lining a reduction up with the node that starts its sums and the one that takes its results.

The three come one after another, with the same parallel loops in the same order, so that the
tiler can keep the sums in registers from first to last.
"""

from collections.abc import Iterator
from math import prod

from xdsl.ir import Operation

from tdx.graph.dataflow.axes import is_writable, split_at
from tdx.graph.dataflow.graph import Graph
from tdx.graph.dataflow.nodes import Array, Node

Chain = tuple[Node, ...]
"""One node, or several whose first loops are the same parallel ones."""


def chains(graph: Graph) -> Iterator[Chain | Operation]:
    """All steps in order. A chain stands where its last node stood."""
    found: dict[int, Chain] = {}
    taken: set[int] = set()
    for position, node in graph.nodes():
        if node.reduction_loops and len(node.outputs) == 1:
            members = [n for n in _neighbours(graph, position) if n not in taken]
            if chain := _aligned([graph[n] for n in members], node.output.array):
                found[members[-1]] = chain
                taken.update(members)
            elif len(members) == 3 and (
                chain := _aligned([graph[n] for n in members[:2]], node.output.array)
            ):
                found[position] = chain
                taken.update(members[:2])
    for position, step in graph.steps():
        if position in found:
            yield found[position]
        elif position not in taken:
            yield (step,) if isinstance(step, Node) else step


def _neighbours(graph: Graph, position: int) -> list[int]:
    node = graph[position]
    array, size = node.output.array, prod(node.extents[n] for n in node.parallel_loops)
    writers, readers = graph.writers(array), graph.readers(array)

    def is_alike(other: Node) -> bool:
        return other.is_elementwise and other.iterations == size

    starts = (n for n in writers if n < position and graph[n].output.offset == node.output.offset)
    members = [*(n for n in list(starts)[-1:] if is_alike(graph[n])), position]
    if len(readers) == 1 and writers == members and not array.exports:
        reader = graph[readers[0]]
        reads = [access for access in reader.loads if access.array is array]
        members += readers * (is_alike(reader) and len(reads) == 1 and reader.covers(reads[0]))
    return members


def _aligned(nodes: list[Node], array: Array) -> Chain | None:
    numbers = [next(n for n, a in enumerate(node.accesses) if a.array is array) for node in nodes]
    pairs = list(zip(nodes, numbers, strict=True))
    boundaries = sorted({stride for node, n in pairs for stride in node.accesses[n].strides})
    pairs = [(split_at(node, n, boundaries), n) for node, n in pairs]
    pairs = [(node.in_order_of(node.accesses[n]), n) for node, n in pairs]
    walks = {
        tuple(p for p in zip(node.accesses[n].strides, node.extents, strict=True) if p[0])
        for node, n in pairs
    }
    chain = tuple(node for node, _ in pairs)
    return chain if len(walks) == 1 and all(map(is_writable, chain)) else None
