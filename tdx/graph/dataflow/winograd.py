"""Winograd's minimal filtering, for sums of products that slide a window of 3 over constants.

Along each such axis, `m` outputs come from `m + 2` multiplications and not `3m`:

    y = AT ((G w) * (BT x))

The three transforms are themselves small sums of products, so they are tiled and vectorized like
any other. That of the weights runs once. This changes rounding, so it needs fast_math.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product as all_of
from math import ceil, prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation

from tdx.graph.dataflow.axes import Axis, natural_axes, split_at, through
from tdx.graph.dataflow.bodies import NodeBuilder
from tdx.graph.dataflow.chains import chains
from tdx.graph.dataflow.graph import Graph, Step
from tdx.graph.dataflow.nodes import Access, Array, Node, dense_strides, whole
from tdx.graph.dataflow.padding import padding_nodes
from tdx.graph.dataflow.products import (
    Constants,
    Product,
    moving_loops,
    new_array,
    product_in,
    product_node,
)

_TAPS = 3
_POINTS = (0, 1, -1, 2, -2)
"""Where the polynomials are evaluated, besides infinity. More would lose too many digits."""
_TRANSFORM_COST = 2
"""Of a multiplication in a transform, whose short sums spend much time on loads and stores."""
_EXPOSED = 0.5
"""The share of the shorter of arithmetic and streaming that the longer does not hide."""
_MARGIN = 1.15

Matrix = list[list[Fraction]]


@dataclass(frozen=True)
class Rates:
    """For each cycle."""

    vector_bytes: float
    """Of products that are added."""
    streamed_bytes: float
    """From main memory."""


def matrices(outputs: int) -> tuple[Matrix, Matrix, Matrix]:
    """AT, G and BT, from Lagrange interpolation at `_POINTS`.

    >>> [[int(entry) for entry in row] for row in matrices(2)[2]]
    [[-1, 0, 1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]]
    """
    points = [Fraction(point) for point in _POINTS[: outputs + _TAPS - 2]]

    def powers(count: int) -> Matrix:
        at_infinity = [Fraction(n == count - 1) for n in range(count)]
        return [*([point**n for n in range(count)] for point in points), at_infinity]

    def with_roots(roots: Sequence[Fraction]) -> list[Fraction]:
        terms = [Fraction(1)] + [Fraction(0)] * len(points)
        for root in roots:
            terms = [low - root * same for low, same in zip([0, *terms], terms, strict=False)]
        return terms

    others = [[other for other in points if other != point] for point in points]
    scales = [prod(p - q for q in rest) for p, rest in zip(points, others, strict=True)] + [1]
    g = [[entry / scale for entry in row] for row, scale in zip(powers(_TAPS), scales, strict=True)]
    at = [list(column) for column in zip(*powers(outputs), strict=True)]
    return at, g, [*map(with_roots, others), with_roots(points)]


def apply_winograd(graph: Graph, rates: Rates, constants: Constants) -> Graph:
    steps: list[Step] = []
    for chain in chains(graph):
        if isinstance(chain, Operation):
            steps.append(chain)
            continue
        found = (product := product_in(chain)) and _convolution(product)
        if found and (size := found.best_size(rates)) > 1:
            steps += _Rewrite(found, size, constants).nodes()
            chain = chain[2:]
        steps += (node.collapsed() for node in chain)
    return Graph(steps)


@dataclass(frozen=True)
class _Convolution:
    node: Node
    start: Access
    data: Access
    weights: Access
    windows: list[tuple[int, int]]
    """For each axis, the loop over the outputs and the one over the taps."""

    def count(self, access: Access) -> int:
        """The iterations of the loops that move through `access`, but for those of the windows."""
        sliding = {loop for pair in self.windows for loop in pair}
        return prod(self.node.extents[n] for n in moving_loops(access) if n not in sliding)

    def best_size(self, rates: Rates) -> int:
        return min((1, 2, 4), key=lambda size: self._cycles(size, rates))

    def _cycles(self, size: int, rates: Rates) -> float:
        """With `size` outputs in a tile along each axis; 1 is the sum as it is written."""
        extents, axes, side = self.node.extents, len(self.windows), size + _TAPS - 1
        points = side**axes * prod(ceil(extents[loop] / size) for loop, _ in self.windows)
        others = self.node.iterations / prod(extents[n] for pair in self.windows for n in pair)
        transformed = self.count(self.data) + self.count(self.node.output)
        work = points * (others + (size > 1) * _TRANSFORM_COST * axes * size * transformed)
        item_bytes = self.data.array.size_bytes / self.data.array.size
        arithmetic = item_bytes * work / rates.vector_bytes
        streaming = item_bytes * side**axes * self.count(self.weights) / rates.streamed_bytes
        total = max(arithmetic, streaming) + _EXPOSED * min(arithmetic, streaming)
        return total * _MARGIN ** (size > 1)


def _convolution(product: Product) -> _Convolution | None:
    node = product.node
    number = int(node.inputs[0].array.constant)
    if node.inputs[number].array.constant or not node.inputs[1 - number].array.constant:
        return None
    # The start rides along as one more input, so that it is split as the loops are.
    node = replace(node, inputs=(node.inputs[number], node.inputs[1 - number], product.start))
    node = split_at(node, 0, node.inputs[0].strides)
    data, weights, start = node.inputs
    windows: list[tuple[int, int]] = []
    for axis in (axis for axis in natural_axes(data, node.extents) if len(axis.terms) > 1):
        output, tap, *more = sorted(axis.terms, key=lambda loop: not node.output.strides[loop])
        if more or {*axis.terms.values()} != {1} or data.strides[output] == 1:
            return None
        if node.extents[tap] != _TAPS or node.output.strides[tap] or weights.strides[output]:
            return None
        windows.append((output, tap))
    is_valid = 0 < len(windows) <= 2 and data.array.element in (f32, f64)
    if not is_valid or not all(node.output.strides[output] for output, _ in windows):
        return None
    return _Convolution(node, start, data, weights, windows)


class _Rewrite:
    """All new nodes count their loops alike: the old ones, then three more for each window.

    A window's own loop becomes that over its tiles. The three are over the points of a tile, over
    its inputs, and over its outputs.
    """

    def __init__(self, convolution: _Convolution, size: int, constants: Constants) -> None:
        self._old, self._size, self._constants = convolution, size, constants
        self._element, side = convolution.data.array.element, size + _TAPS - 1
        extents, count = list(convolution.node.extents), len(convolution.windows)
        self._points, self._ins, self._outs = (
            [len(extents) + part * count + n for n in range(count)] for part in range(3)
        )
        for loop, _ in convolution.windows:
            extents[loop] = ceil(extents[loop] / size)
        self._extents = (*extents, *[side] * 2 * count, *[size] * count)
        self._zero = Access(constants(self._element, (), [0]), 0, (0,) * len(self._extents))
        self._nodes: list[Node] = []

    def nodes(self) -> list[Node]:
        old, (at, g, bt) = self._old, matrices(self._size)
        tiles, taps = ([pair[n] for pair in old.windows] for n in (0, 1))
        weights = self._widened(old.weights)
        entries = [
            prod(g[point][tap] for point, tap in zip(points, places, strict=True))
            for points in all_of(range(len(g)), repeat=len(taps))
            for places in all_of(range(_TAPS), repeat=len(taps))
        ]
        kept = [n for n in moving_loops(weights) if n not in taps]
        weights = self._sum(
            weights, self._table([*self._points, *taps], entries), [*self._points, *kept]
        )
        data = self._transformed_data([entry for row in bt for entry in row])
        order = moving_loops(old.node.output)
        sums = self._sum(data, weights, self._with_points(order, self._points))
        for n in range(len(tiles)):
            table = self._table([self._outs[n], self._points[n]], [e for row in at for e in row])
            loops = self._with_points(order, self._points[n + 1 :])
            for done in range(n + 1):
                loops.insert(loops.index(tiles[done]) + 1, self._outs[done])
            sums = self._sum(sums, table, loops)
        node, strides = old.node, list(sums.strides[: len(old.node.extents)])
        for tile, out in zip(tiles, self._outs, strict=True):
            strides[tile] = sums.strides[out]
        extents = tuple(n if s else 1 for n, s in zip(node.extents, strides, strict=True))
        builder = NodeBuilder(extents, node.outputs)
        result = builder.load(sums.moved(0, strides))
        if not Product(node, old.start).starts_at_zero:
            result = builder.add(arith.AddfOp(builder.load(old.start), result))
        return [*self._nodes, builder.finish([result], node.location).collapsed()]

    def _with_points(self, loops: Sequence[int], points: Sequence[int]) -> list[int]:
        """`loops` with `points` after the last loop over tiles, so that a tile's data is close."""
        after = max(loops.index(tile) for tile, _ in self._old.windows) + 1
        return [*loops[:after], *points, *loops[after:]]

    def _transformed_data(self, entries: Sequence[Fraction]) -> Access:
        old, size, data = self._old, self._size, self._widened(self._padded_data())
        tiles, taps = ([pair[n] for pair in old.windows] for n in (0, 1))
        order = [loop for loop in moving_loops(old.data) if loop not in taps]
        for n, (tile, tap) in enumerate(old.windows):
            strides, extents = list(data.strides), list(self._extents)
            strides[self._ins[n]], strides[tap] = strides[tile], 0
            strides[tile] *= size
            for later, its_tap in old.windows[n + 1 :]:  # These still walk all of their axes.
                extents[later], strides[its_tap] = extents[later] * size + _TAPS - 1, 0
            table = self._table([self._points[n], self._ins[n]], entries)
            loops = self._with_points(order, self._points[: n + 1])
            if n + 1 < len(tiles):
                loops = [
                    *order[: order.index(tile) + 1],
                    self._points[n],
                    *order[order.index(tile) + 1 :],
                ]
            data = self._sum(data.moved(data.offset, strides), table, loops, tuple(extents))
        return data

    def _padded_data(self) -> Access:
        """With zeros for the last tiles to read, where those reach past the end."""
        old = self._old
        axes: list[Axis] = natural_axes(old.data, old.node.extents)
        reach = {tile: self._extents[tile] * self._size + _TAPS - 1 for tile, _ in old.windows}
        shape = tuple(axis.size for axis in axes)
        needed = tuple(
            max([axis.size, *(axis.offset + reach[n] for n in axis.terms if n in reach)])
            for axis in axes
        )
        if needed == shape:
            return old.data
        padded, source = (
            Array(needed, self._element),
            Access(old.data.array, 0, dense_strides(shape)),
        )
        low, zero = [0] * len(shape), self._zero.array
        self._nodes += padding_nodes(source, shape, padded, low, zero, old.node.location)
        return through(axes, whole(padded), len(old.node.extents))

    def _widened(self, access: Access) -> Access:
        more = len(self._extents) - len(access.strides)
        return access.moved(access.offset, (*access.strides, *[0] * more))

    def _table(self, loops: Sequence[int], entries: Sequence[Fraction | int]) -> Access:
        access = new_array(self._extents, loops, self._zero.array)
        array = self._constants(self._element, access.array.shape, [*map(float, entries)])
        return access._replace(array=array)

    def _sum(
        self, a: Access, b: Access, loops: Sequence[int], extents: tuple[int, ...] | None = None
    ) -> Access:
        """A new array over `loops`: the products of `a` and `b`, summed over their other loops."""
        extents = extents or self._extents
        total = new_array(extents, loops, a.array)
        used = tuple(
            n if s or t else 1 for n, s, t in zip(extents, a.strides, b.strides, strict=True)
        )
        node = product_node(used, a, b, total, self._old.node.location)
        self._nodes += Product(node, self._zero).nodes()
        return total
