"""Bringing a program as its exporter wrote it into the plain form that the other steps expect."""

from xdsl.ir import Operation

from tdx.graph.assertions import split_assertions
from tdx.graph.dead_values import drop_dead_values
from tdx.graph.decomposition import decompose
from tdx.graph.inlining import inline_tensor_calls


def simplify_tensors(root: Operation) -> None:
    inline_tensor_calls(root)
    decompose(root)
    split_assertions(root)
    drop_dead_values(root)
