"""Finding the linalg ops that a target-driven pass works on."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from tdx.loops.refusal import Refusal
from tdx.scopes import ResolvedTarget, record_default_target, walk_with_targets
from tdx.scopes.holders import blaming
from tdx.xdsl_gaps.generic_syntax import keep_generics_parsable
from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured, prints_faithfully


def structured_ops(root: Operation) -> Iterator[tuple[Operation, ResolvedTarget]]:
    """The linalg ops under `root` with their targets, but for those in the body of another."""
    inside: set[Operation] = set()
    for op, target in walk_with_targets(root):
        if is_structured(op) and op not in inside:
            inside.update(inner for inner in op.walk() if is_structured(inner))
            yield op, target


@contextmanager
def generic_form(op: Operation) -> Generator[linalg.GenericOp]:
    """`op` as a generic, which is dropped afterwards unless `op` was replaced.

    An error raised meanwhile names `op`.
    """
    with blaming(op):
        generic = as_generic(op)
        assert generic is not None
        try:
            yield generic
        finally:
            if generic is not op and op.parent is not None:
                generic.erase()


def rewrite_each(
    root: Operation, rewrite: Callable[[Operation, linalg.GenericOp, ResolvedTarget], object]
) -> None:
    """Call `rewrite` with each op, its generic form and its target. It may raise `Refusal`."""
    found = list(structured_ops(root))
    for op, target in found:
        with generic_form(op) as generic:
            try:
                rewrite(op, generic, target)
            except Refusal:
                if not prints_faithfully(op):
                    Rewriter.replace_op(op, generic)
    keep_generics_parsable(root)
    if any(target.is_default for _, target in found):
        record_default_target(root)
