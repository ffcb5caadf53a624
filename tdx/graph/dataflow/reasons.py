"""Saying why a chain's result is stored, and not passed on in registers, for `tdx explain`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xdsl.ir import Operation

from tdx.graph.dataflow.bodies import is_arithmetic
from tdx.graph.dataflow.chains import Chain
from tdx.graph.dataflow.graph import Graph
from tdx.graph.dataflow.nodes import Node
from tdx.xdsl_gaps.notes import with_note


def with_reasons(graph: Graph, steps: Iterable[Chain | Operation]) -> Iterator[Chain | Operation]:
    """`steps`, with the reason as a note in each node's location."""
    for step in steps:
        if isinstance(step, Operation):
            yield step
        else:
            note = f"its result is stored, as {_reason(graph, step[-1])}"
            yield tuple(replace(node, location=with_note(node.location, note)) for node in step)


def _reason(graph: Graph, node: Node) -> str:
    array = node.output.array
    readers = [graph[n] for n in graph.readers(array)]
    reads = [access for reader in readers for access in reader.loads if access.array is array]
    if array.exports:
        return "it is returned, or used by an op that cannot be fused"
    if len(readers) > 1:
        return f"{len(readers)} kernels read it"
    if len(reads) > 1 or not readers[0].is_injective(reads[0]):
        return "the next kernel reads each element several times"
    if len({graph[n].output.offset for n in graph.writers(array)}) > 1:
        return "it is one part of a padded or concatenated array"
    if not (is_arithmetic(node) and is_arithmetic(readers[0])):
        return "it or the next kernel has more than arithmetic in its body"
    if readers[0].reduction_loops or not node.is_elementwise:
        return "a kernel holds one reduction, which its epilogue must read one to one"
    return "the next kernel's body would grow too long, or its loops do not line up"
