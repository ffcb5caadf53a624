"""Recognizing and making sums of products: the nodes that the algebraic rewrites work on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, LocationAttr
from xdsl.ir import Attribute

from tdx.graph.dataflow.bodies import NodeBuilder, copy_node
from tdx.graph.dataflow.chains import Chain
from tdx.graph.dataflow.nodes import Access, Array, Node, Sizes, dense_strides

Constants = Callable[[Attribute, Sizes, Sequence[float]], Array]
"""Makes an array of this element type, shape and values. With no shape, it is a scalar."""


class Product(NamedTuple):
    """`start` is what each sum starts from, in the loops of `node`."""

    node: Node
    start: Access

    @property
    def starts_at_zero(self) -> bool:
        value = self.start.array.value
        constant = (
            value.owner.value if value and isinstance(value.owner, arith.ConstantOp) else None
        )
        return isinstance(constant, FloatAttr) and constant.value.data == 0

    def nodes(self) -> list[Node]:
        node = self.node
        extents = tuple(
            n if s else 1 for n, s in zip(node.extents, node.output.strides, strict=True)
        )
        return [copy_node(extents, self.start, node.output, node.location), node.collapsed()]


def product_in(chain: Chain) -> Product | None:
    """If `chain` starts with a fill or a broadcast, and then adds up products of two floats."""
    if len(chain) < 2 or not chain[0].only_moves or len(chain[1].inputs) != 2:
        return None
    first, node = chain[:2]
    return Product(node, in_loops_of(node, first.inputs[0])) if is_sum(node) else None


def is_sum(node: Node) -> bool:
    """Whether it adds to its output its one input, or the product of its two, which are floats."""
    *ops, end = node.body.ops
    *factors, total = node.body.args
    if len(factors) == 2 and ops and isinstance(ops[0], arith.MulfOp):
        if {*ops[0].operands} != {*factors}:
            return False
        factors, ops = [*ops[0].results], ops[1:]
    return (
        len(factors) == len(ops) == 1
        and isinstance(ops[0], arith.AddfOp)
        and isinstance(total.type, AnyFloat)
        and {*ops[0].operands} == {total, *factors}
        and [*end.operands] == [*ops[0].results]
    )


def started(node: Node, scalar: Array) -> list[Node]:
    """A fill of the output of the reduction `node`, and then `node`."""
    return Product(node, Access(scalar, 0, (0,) * len(node.extents))).nodes()


def in_loops_of(reduction: Node, access: Access) -> Access:
    """An access of another node in the same chain."""
    return access.moved(access.offset, (*access.strides, *[0] * len(reduction.reduction_loops)))


def product_node(
    extents: Sizes, a: Access, b: Access, total: Access, location: LocationAttr
) -> Node:
    builder = NodeBuilder(extents, [total])
    term = builder.add(arith.MulfOp(builder.load(a), builder.load(b)))
    return builder.finish([builder.add(arith.AddfOp(builder.accumulators[0], term))], location)


def new_array(extents: Sizes, loops: Sequence[int], like: Array) -> Access:
    """Of a new, dense array that has an axis for each of `loops`."""
    array = Array(tuple(extents[n] for n in loops), like.element, constant=like.constant)
    strides = dict(zip(loops, dense_strides(array.shape), strict=True))
    return Access(array, 0, tuple(strides.get(n, 0) for n in range(len(extents))))


def moving_loops(access: Access) -> list[int]:
    """The slowest first."""
    loops = (loop for loop, stride in enumerate(access.strides) if stride)
    return sorted(loops, key=lambda loop: -access.strides[loop])
