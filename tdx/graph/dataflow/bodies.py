"""Putting a node's body together from others."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import LocationAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue

from tdx.graph.dataflow.nodes import Access, Node, Sizes


class NodeBuilder:
    """Each element is loaded once, and only if it is used."""

    def __init__(self, extents: Sizes, outputs: Sequence[Access]) -> None:
        self._extents, self._outputs = extents, tuple(outputs)
        self._body = Block(arg_types=[output.array.element for output in outputs])
        self._inputs: dict[Access, SSAValue] = {}
        self.accumulators = self._body.args

    def load(self, access: Access) -> SSAValue:
        if access not in self._inputs:
            self._inputs[access] = self._body.insert_arg(access.array.element, len(self._inputs))
        return self._inputs[access]

    def insert(self, op: Operation) -> None:
        self._body.add_op(op)

    def add(self, op: Operation) -> SSAValue:
        self.insert(op)
        return op.results[0]

    def inline(
        self,
        body: Block,
        argument: Callable[[int], SSAValue],
        values: dict[SSAValue, SSAValue] | None = None,
    ) -> list[SSAValue]:
        """Copy `body` in, with `argument(n)` for each argument. Returns what it yields.

        `values` replace what it takes from outside. Its ops that give any of them are left out.
        """
        values = {} if values is None else values
        *all_ops, end = body.ops
        ops = [op for op in all_ops if values.keys().isdisjoint(op.results)]
        used = {value for op in (*ops, end) for inner in op.walk() for value in inner.operands}
        values |= {each: argument(each.index) for each in body.args if each in used}
        self._body.add_ops(op.clone(values) for op in ops)
        return [values[value] for value in end.operands]

    def finish(self, results: Sequence[SSAValue], location: LocationAttr) -> Node:
        self._body.add_op(linalg.YieldOp(*results))
        return Node(self._extents, tuple(self._inputs), self._outputs, self._body, location)


def copy_node(extents: Sizes, source: Access, destination: Access, location: LocationAttr) -> Node:
    builder = NodeBuilder(extents, [destination])
    return builder.finish([builder.load(source)], location).collapsed()


def is_arithmetic(node: Node) -> bool:
    """Whether its body has plain arithmetic alone, and so no lookups or branches."""
    return all(op.dialect_name() in ("arith", "math", "linalg") for op in node.body.ops)
