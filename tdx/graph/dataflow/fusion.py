"""Computing an elementwise node inside the node that reads it, so that it is never stored.

    t[i, j] = a[i, j] + b[j]          ->      y[j, i] = max(a[i, j] + b[j], 0)
    y[j, i] = max(t[i, j], 0)

Nothing costlier than a cast is ever computed twice.
"""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from tdx.graph.dataflow.axes import axes_in, is_writable, split_at, through
from tdx.graph.dataflow.bodies import NodeBuilder, is_arithmetic
from tdx.graph.dataflow.graph import Graph
from tdx.graph.dataflow.nodes import Access, Node

_MOST_OPS, _MOST_LOADS = 96, 12
"""A larger body gains little, as it has too few registers, and takes long to plan."""
_WIDENING = (arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp)


def fuse_elementwise(graph: Graph) -> None:
    _inline_where(graph, _is_worth_fusing)


def fold_copies(graph: Graph) -> None:
    """Have a node that reads a copy many times read the original, where that is no slower."""
    _inline_where(graph, _is_worth_folding)


def _inline_where(graph: Graph, pays: Callable[[Node, Node, int], bool]) -> None:
    """`pays` takes a producer, a consumer and the number of all its consumers."""
    for position, producer in graph.nodes():
        array = producer.output.array
        if not (array.is_temporary and producer.is_elementwise and is_arithmetic(producer)):
            continue
        readers = graph.readers(array)
        if graph.writers(array) == [position]:
            for reader in (n for n in readers if pays(producer, graph[n], len(readers))):
                graph.put(reader, inlined(producer, graph[reader]) or graph[reader])
            if not graph.readers(array):
                graph.put(position, None)


def _is_worth_fusing(producer: Node, consumer: Node, consumers: int) -> bool:
    array, (*ops, _) = producer.output.array, producer.body.ops
    if not ops and not producer.loads:
        return True
    reads = [access for access in consumer.inputs if access.array is array]
    reads_once = all(map(consumer.is_injective, reads))
    if not is_arithmetic(consumer):
        return False
    if all(isinstance(op, _WIDENING) for op in ops) and _keeps_order(producer):
        return reads_once or consumer.is_elementwise
    return (
        consumers == len(reads) == 1
        and reads_once
        and array.constant == consumer.output.array.constant
        and len(ops) + len(consumer.body.ops) <= _MOST_OPS
        and len(producer.loads) + len(consumer.loads) <= _MOST_LOADS
    )


def _is_worth_folding(copy: Node, consumer: Node, consumers: int) -> bool:
    """The order of a constant is no matter to a reduction, which packs it ahead of time."""
    is_packed = copy.output.array.constant and bool(consumer.reduction_loops)
    return copy.only_moves and (is_packed or _keeps_order(copy))


def _keeps_order(producer: Node) -> bool:
    """Whether it reads along memory as it writes along memory."""
    return all(access.strides[-1:] in ((), (0,), (1,)) for access in producer.loads)


def inlined(producer: Node, consumer: Node) -> Node | None:
    """`consumer`, computing what it read of the output of `producer`, which is collapsed."""
    array = producer.output.array
    numbers = [n for n, access in enumerate(consumer.inputs) if access.array is array]
    for number in numbers:
        consumer = split_at(consumer, number, producer.output.strides)
    found = {n: axes_in(producer.extents, consumer.inputs[n], consumer.extents) for n in numbers}
    if None in found.values() or not is_writable(consumer):
        return None
    builder, loops = NodeBuilder(consumer.extents, consumer.outputs), len(consumer.extents)

    def argument(number: int) -> SSAValue:
        if number >= len(consumer.inputs):
            return builder.accumulators[number - len(consumer.inputs)]
        if (axes := found.get(number)) is None:
            return builder.load(consumer.inputs[number])
        accesses: list[Access] = [through(axes, access, loops) for access in producer.inputs]
        return builder.inline(producer.body, lambda n: builder.load(accesses[n]))[0]

    location = producer.location if consumer.only_moves else consumer.location
    return builder.finish(builder.inline(consumer.body, argument), location).collapsed()
