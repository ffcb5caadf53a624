"""Finding the linalg ops that a target-driven pass works on."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import pairwise

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from tdx.dialects.dlti_target.annotations import TILED
from tdx.graph.bufferization import bufferize
from tdx.graph.control_flow import is_convertible
from tdx.graph.decomposition import decompose
from tdx.graph.kernels import is_reduction
from tdx.graph.size_checks import check_sizes
from tdx.loops.legality import check_described
from tdx.loops.refusal import Refusal
from tdx.scopes import ResolvedTarget, record_default_target, target_of, walk_with_targets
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
    """`op` as a generic, which is dropped afterwards unless it was put in the IR.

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


def described_ops() -> Callable[[Operation], bool]:
    """A test of whether an op's target gives the passes anything to go by."""
    known: dict[Block | None, bool] = {}

    def is_described(op: Operation) -> bool:
        if op.parent not in known:
            try:
                check_described(target_of(op).hardware)
                known[op.parent] = True
            except Refusal:
                known[op.parent] = False
        return known[op.parent]

    return is_described


def ops_on_buffers(root: Operation) -> list[tuple[Operation, ResolvedTarget]]:
    """`structured_ops`, once the function around any that is on tensors has moved to buffers."""
    decompose(root)
    found = list(structured_ops(root))
    if not any(op.results for op, _ in found):
        return found
    is_rebuilt = is_structured(root) or is_convertible(root)
    replacements = bufferize(root, described_ops())
    if not is_rebuilt:
        return list(structured_ops(root))
    return [
        (replacements.get(op, op), target)
        for op, target in found
        if op.parent or op in replacements
    ]


def reductions_first(
    found: list[tuple[Operation, ResolvedTarget]],
) -> list[tuple[Operation, ResolvedTarget]]:
    """`found`, with each reduction ahead of its fill, so that it can take that op in."""
    ordered = list(found)
    for position, ((first, _), (second, _)) in enumerate(pairwise(found)):
        shares_output = first.operands and first.operands[-1:] == second.operands[-1:]
        if shares_output and is_reduction(second) and not is_reduction(first):
            ordered[position : position + 2] = found[position + 1], found[position]
    return ordered


def rewrite_each(
    root: Operation, rewrite: Callable[[Operation, linalg.GenericOp, ResolvedTarget], object]
) -> None:
    """Call `rewrite` with each op, its generic form and its target. It may raise `Refusal`.

    An op that `rewrite` has erased along with another is skipped.
    """
    top = root.get_toplevel_object()
    found = ops_on_buffers(root)
    for op, target in reductions_first(found):
        if op.parent is None and op is not root:
            continue
        with generic_form(op) as generic:
            previous = op.prev_op
            if TILED not in op.attributes:
                check_sizes(op)
            try:
                rewrite(op, generic, target)
            except Refusal:
                while (check := op.prev_op) is not previous and check is not None:
                    Rewriter.erase_op(check)
                if not prints_faithfully(op):
                    Rewriter.replace_op(op, generic)
    assert isinstance(top, Operation)
    keep_generics_parsable(top)
    if any(target.is_default for _, target in found):
        record_default_target(root if root.parent else top)
