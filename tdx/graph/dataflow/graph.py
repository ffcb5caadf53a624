"""A block's steps in order, with the nodes that read and write each array."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from xdsl.ir import Operation

from tdx.graph.dataflow.nodes import Array, Node

Step = Node | Operation
"""An op stays as and where it is. It sees only those arrays that are not temporary."""


class Graph:
    """A step keeps its position when others are replaced or removed."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps: list[Step | None] = []
        self._readers: dict[Array, set[int]] = defaultdict(set)
        self._writers: dict[Array, set[int]] = defaultdict(set)
        for position, step in enumerate(steps):
            self._steps.append(None)
            self.put(position, step)
        for position in reversed(range(len(self._steps))):
            if isinstance(node := self._steps[position], Node):
                arrays = [output.array for output in node.outputs]
                if not any(array.exports or self._readers[array] for array in arrays):
                    self.put(position, None)

    def __getitem__(self, position: int) -> Node:
        node = self._steps[position]
        assert isinstance(node, Node)
        return node

    def put(self, position: int, step: Step | None) -> None:
        old, self._steps[position] = self._steps[position], step
        for node, update in ((old, set[int].discard), (step, set[int].add)):
            if isinstance(node, Node):
                for access in node.loads:
                    update(self._readers[access.array], position)
                for access in node.outputs:
                    update(self._writers[access.array], position)

    def steps(self) -> Iterator[tuple[int, Step]]:
        """Each as it is when its turn comes."""
        return ((n, step) for n, step in enumerate(self._steps) if step is not None)

    def nodes(self) -> Iterator[tuple[int, Node]]:
        return ((n, step) for n, step in self.steps() if isinstance(step, Node))

    def readers(self, array: Array) -> list[int]:
        return sorted(self._readers[array])

    def writers(self, array: Array) -> list[int]:
        return sorted(self._writers[array])
