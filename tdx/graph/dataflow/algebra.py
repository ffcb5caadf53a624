"""Moving scales and shifts to where they cost least. This changes rounding, so it needs fast_math.

(sum(x * w) - mean) * scale     ->    -mean * scale + sum(x * (w * scale))
sum(e / total * v)              ->    sum(e * v) / total
x[i, j] / d[i]                  ->    x[i, j] * (1 / d[i])
"""

from collections.abc import Iterator

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from tdx.graph.dataflow.axes import window_loops
from tdx.graph.dataflow.bodies import NodeBuilder
from tdx.graph.dataflow.chains import chains
from tdx.graph.dataflow.fusion import inlined
from tdx.graph.dataflow.graph import Graph, Step
from tdx.graph.dataflow.nodes import Access, Node, Sizes
from tdx.graph.dataflow.products import (
    Product,
    in_loops_of,
    moving_loops,
    new_array,
    product_in,
    product_node,
)

_SCALING = (arith.MulfOp, arith.DivfOp)
_SHIFTING = (arith.AddfOp, arith.SubfOp)


def apply_algebra(graph: Graph) -> Graph:
    steps: list[Step] = []
    for chain in chains(graph):
        if isinstance(chain, Operation):
            steps.append(chain)
        elif (product := product_in(chain)) is None:
            steps += (node.collapsed() for node in chain)
        elif deferred := _scaled_afterwards(graph, product):
            steps += [*deferred, *(node.collapsed() for node in chain[2:])]
        else:
            steps += _folded_into_weights(product, *chain[2:])
    return Graph(steps)


def _other_operand(op: Operation | None, value: SSAValue) -> BlockArgument | None:
    """`c`, if `op` is `value + c`, `value - c`, `value * c` or `value / c` for an input `c`."""
    if not isinstance(op, (*_SCALING, *_SHIFTING)):
        return None
    commutes = isinstance(op, arith.AddfOp | arith.MulfOp)
    other = op.rhs if op.lhs is value else op.lhs if commutes else None
    return other if isinstance(other, BlockArgument) and other is not value else None


def _combined(op: Operation, extents: Sizes, a: Access, b: Access, out: Access, like: Node) -> Node:
    assert isinstance(op, (*_SCALING, *_SHIFTING))
    used = tuple(n if stride else 1 for n, stride in zip(extents, out.strides, strict=True))
    builder = NodeBuilder(used, [out])
    result = builder.add(type(op)(builder.load(a), builder.load(b)))
    return builder.finish([result], like.location).collapsed()


def _folded_into_weights(product: Product, epilogue: Node | None = None) -> Iterator[Node]:
    node, start = product
    while epilogue is not None and start.array.constant:
        number = next(n for n, a in enumerate(epilogue.inputs) if a.array is node.output.array)
        total = epilogue.body.args[number]
        op = total.get_user_of_unique_use()
        if op is None or (other := _other_operand(op, total)) is None:
            break
        operand = in_loops_of(node, epilogue.inputs[other.index])
        if not operand.array.constant:
            break
        if isinstance(op, _SCALING):
            data, weights = sorted(node.inputs, key=lambda access: access.array.constant)
            loops = moving_loops(weights)
            if not weights.array.constant or window_loops(weights, node.extents):
                break
            if not {*moving_loops(operand)} <= {*loops}:
                break
            scaled = new_array(node.extents, loops, weights.array)
            yield _combined(op, node.extents, weights, operand, scaled, epilogue)
            node = product_node(node.extents, data, scaled, node.output, node.location)
        loops = sorted({*moving_loops(start), *moving_loops(operand)})
        shifted = new_array(node.extents, loops, start.array)
        yield _combined(op, node.extents, start, operand, shifted, epilogue)
        start, epilogue = shifted, _without(epilogue, op, number)
    yield from Product(node, start).nodes()
    if epilogue is not None:
        yield epilogue.collapsed()


def _without(node: Node, op: Operation, number: int) -> Node:
    """`node`, with its input `number` in place of the result of `op`."""
    builder = NodeBuilder(node.extents, node.outputs)
    values: dict[SSAValue, SSAValue] = {op.results[0]: builder.load(node.inputs[number])}
    results = builder.inline(node.body, lambda n: builder.load(node.inputs[n]), values)
    return builder.finish(results, node.location)


def _scaled_afterwards(graph: Graph, product: Product) -> list[Node]:
    """If an input is scaled by what is the same all through a sum, scale the sum."""
    for access in product.node.loads if product.starts_at_zero else ():
        array, writers = access.array, graph.writers(access.array)
        if not array.is_temporary or array.constant or len(writers) != 1:
            continue
        producer, size = graph[writers[0]], product.node.output.array.size
        op, *others = producer.body.ops
        if not (producer.is_elementwise and isinstance(op, _SCALING) and len(others) == 1):
            continue
        # Inlining puts the two operands of the scaling in the product's loops.
        fused = inlined(producer, product.node)
        if fused is None or len(fused.inputs) != 3 or size > array.size:
            continue
        op = next(iter(fused.body.ops))
        for value in op.operands:
            assert isinstance(value, BlockArgument)
            if (other := _other_operand(op, value)) is None:
                continue
            scale, extents = fused.inputs[other.index], fused.extents
            if not any(scale.strides[loop] for loop in fused.reduction_loops):
                a, b = (each for each in fused.inputs if each != scale)
                sums = new_array(extents, fused.parallel_loops, fused.output.array)
                zero = product.start.moved(0, [0] * len(extents))
                nodes = Product(product_node(extents, a, b, sums, fused.location), zero).nodes()
                return [*nodes, _combined(op, extents, sums, scale, fused.output, producer)]
    return []


def use_reciprocals(graph: Graph) -> None:
    """Where a divisor stays the same along a row, its reciprocal is computed once for the row."""
    for position, node in graph.nodes():
        invariant = [n for n, access in enumerate(node.inputs) if access.strides[-1:] == (0,)]
        if any(_divides_by(op, invariant) for op in node.body.ops):
            builder = NodeBuilder(node.extents, node.outputs)
            arguments = [*map(builder.load, node.inputs), *builder.accumulators]
            values: dict[SSAValue, SSAValue] = dict(zip(node.body.args, arguments, strict=True))
            *ops, end = node.body.ops
            for op in ops:
                if _divides_by(op, invariant):
                    dividend, divisor = (values[value] for value in op.operands)
                    assert isinstance(divisor.type, AnyFloat)
                    one = builder.add(arith.ConstantOp(FloatAttr(1.0, divisor.type)))
                    reciprocal = builder.add(arith.DivfOp(one, divisor))
                    values[op.results[0]] = builder.add(arith.MulfOp(dividend, reciprocal))
                else:
                    builder.insert(op.clone(values))
            graph.put(position, builder.finish([values[v] for v in end.operands], node.location))


def _divides_by(op: Operation, inputs: list[int]) -> bool:
    divisor = op.rhs if isinstance(op, arith.DivfOp) else None
    return (
        isinstance(divisor, BlockArgument)
        and divisor.index in inputs
        and isinstance(divisor.type, AnyFloat)
        and divisor.type.bitwidth >= 32  # The reciprocal of an f16 is often out of its range.
    )
