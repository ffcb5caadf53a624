"""Online softmax: sums over `exp(x - max(x))` that need only a block of the row at a time.

    m = max(x[:])                            for each block b:
    e[j] = exp(x[j] - m)           ->          top[b] = max(x[b, :])
    y = sum(e[:] * v[:])                       part[b] = sum(exp(x[b, :] - top[b]) * v[b, :])
                                             y = sum(part[:] * exp(top[:] - max(top[:])))

The blocks are independent, so `cache_tiles` can keep one in the cache from the product that makes
`x` to the product that consumes `e`. That pays only where rows are too long to stay there whole.
It changes rounding, so it needs fast_math.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import FloatAttr, f32, f64
from xdsl.ir import SSAValue

from tdx.graph.dataflow.axes import axes_in, split_at, through
from tdx.graph.dataflow.bodies import NodeBuilder
from tdx.graph.dataflow.graph import Graph, Step
from tdx.graph.dataflow.nodes import Access, Array, Node, whole
from tdx.graph.dataflow.products import Constants, is_sum, new_array, product_node, started

_LOWEST = {f32: -3.4028234663852886e38, f64: -sys.float_info.max}
_LEAST_BLOCK = 64


def split_long_softmaxes(graph: Graph, row_bytes: float, constants: Constants) -> Graph:
    """`row_bytes` is the longest that a row may be for a tile of rows to stay in the cache."""
    changes: dict[int, list[Node]] = {}
    for position, node in graph.nodes():
        if _is_softmax(graph, position):
            length, array = node.extents[-1], node.output.array
            most = int(row_bytes * array.size / array.size_bytes)
            sizes = (n for n in range(most, max(most // 4, _LEAST_BLOCK), -1) if length % n == 0)
            # A size with more factors of two fills more of its vectors.
            size = max(sizes, key=lambda n: min(n & -n, _LEAST_BLOCK), default=None)
            users = {*graph.readers(array), *graph.readers(node.inputs[1].array)}
            if length > most and size and users.isdisjoint(changes):
                changes |= _in_blocks(graph, position, size, constants)
    steps: list[Step] = [new for n, step in graph.steps() for new in changes.get(n, [step])]
    return Graph(steps) if changes else graph


def _is_softmax(graph: Graph, position: int) -> bool:
    """Whether the node is `exp(x - max(x))` on dense rows, and only sums along those read it."""
    node = graph[position]
    kinds = [type(op) for op in node.body.ops][:-1]
    if kinds != [arith.SubfOp, math_ops.ExpOp] or len(node.loads) != 2 or len(node.extents) != 2:
        return False
    (x, top), array, (subtraction, exp, end) = node.loads, node.output.array, node.body.ops
    *_, maximum = (graph[n] for n in [position, *graph.writers(top.array)])
    sums = graph.readers(array)
    return (
        node.is_elementwise
        and array.element in _LOWEST
        and (*subtraction.operands, *exp.operands, *end.operands)
        == (*node.body.args[:2], *subtraction.results, *exp.results)
        and node.output == whole(array, node.extents)
        and node.covers(node.output)
        and array.is_temporary
        and top.array.is_temporary
        and graph.readers(top.array) == [position]
        and (maximum.extents, maximum.inputs, maximum.outputs) == (node.extents, (x,), (top,))
        and top.strides[1] == 0
        and _is_maximum(maximum)
        and bool(sums)
        and all(_along_rows(graph[n], node) for n in sums)
        # The second half of each sum moves down to the last of them.
        and not any(graph[n].output.array.exports for n in sums[:-1])
        and all(r > sums[-1] for n in sums for r in graph.readers(graph[n].output.array))
        and len({graph[n].output.array for n in sums}) == len(sums)
    )


def _is_maximum(node: Node) -> bool:
    first, *_, end = node.body.ops
    return (
        isinstance(first, arith.MaximumfOp | arith.MaxnumfOp)
        and {*first.operands} == {*node.body.args}
        and end.operands[0].owner is first
    )


def _along_rows(reader: Node, powers: Node) -> Node | None:
    """`reader`, if it sums along whole rows of `powers` in its last loop, which alone reduces."""
    numbers = [n for n, a in enumerate(reader.inputs) if a.array is powers.output.array]
    if len(numbers) != 1 or not is_sum(reader):
        return None
    reader = split_at(reader, numbers[0], powers.extents[1:])
    axes = axes_in(powers.extents, reader.inputs[numbers[0]], reader.extents)
    last = len(reader.extents) - 1
    walks_rows = (
        axes is not None and axes[1].terms == {last: 1} and reader.reduction_loops == (last,)
    )
    return reader if walks_rows and reader.extents[last] == powers.extents[1] else None


def _shifted_exp(node: Node, x: Access, top: Access, out: Access, clamped: int) -> Node:
    """`exp(x - top)`, with one of the two kept finite, as a block may be masked all through."""
    builder = NodeBuilder(node.extents, [out])
    values: list[SSAValue] = [builder.load(x), builder.load(top)]
    type = f32 if out.array.element == f32 else f64
    lowest = builder.add(arith.ConstantOp(FloatAttr(_LOWEST[type], type)))
    values[clamped] = builder.add(arith.MaximumfOp(values[clamped], lowest))
    difference = builder.add(arith.SubfOp(values[0], values[1]))
    return builder.finish([builder.add(math_ops.ExpOp(difference))], node.location).collapsed()


def _in_blocks(
    graph: Graph, position: int, size: int, constants: Constants
) -> dict[int, list[Node]]:
    node = graph[position]
    last_writer, element = graph.writers(node.loads[1].array)[-1], node.output.array.element
    maximum, powers = graph[last_writer].split(1, size), node.split(1, size)
    tops, weights = (new_array(maximum.extents, (0, 1), node.output.array) for _ in range(2))
    lowest, zero = constants(element, (), [-math.inf]), constants(element, (), [0])
    over_blocks = replace(maximum, extents=(*maximum.extents[:2], 1), inputs=(tops,))
    changes = {
        last_writer: started(replace(maximum, outputs=(tops,)), lowest),
        position: [_shifted_exp(powers, powers.loads[0], tops, powers.output, 1)],
    }
    combining = [
        over_blocks.collapsed(),
        _shifted_exp(over_blocks, tops, maximum.output, weights, 0),
    ]
    sums = graph.readers(node.output.array)
    for n in sums:
        *changes[n], total = _sum_in_blocks(graph[n], node, size, weights.array, zero)
        combining.append(total)
    changes[sums[-1]] += combining
    return changes


def _sum_in_blocks(
    reader: Node, powers: Node, size: int, weights: Array, zero: Array
) -> Iterator[Node]:
    """The nodes that give each block's sum, and last the one that adds those up."""
    reader = _along_rows(reader, powers) or reader
    block = len(reader.extents) - 1
    reader = reader.split(block, size)
    read = next(access for access in reader.inputs if access.array is powers.output.array)
    axes = axes_in((*weights.shape, size), read, reader.extents)
    assert axes is not None
    parts = new_array(reader.extents, (block, *reader.parallel_loops), powers.output.array)
    yield from started(replace(reader, outputs=(parts,)), zero)
    weight = through(axes[:2], whole(weights), len(reader.extents))
    extents = (*reader.extents[:-1], 1)
    yield product_node(extents, parts, weight, reader.output, reader.location).collapsed()
