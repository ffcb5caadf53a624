"""What runs on threads: the loops that `fuse-by-target` made do, and small kernels do not."""

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from tdx.dialects.dlti_target import OptionsAttr, ScopeOp, YieldOp
from tdx.dialects.dlti_target.annotations import INDEPENDENT, OPTIONS
from tdx.graph.operands import viewed_as_generic
from tdx.loops.nest import read_nest
from tdx.loops.op_cost import op_cost
from tdx.loops.refusal import Refusal
from tdx.scopes import target_of
from tdx.xdsl_gaps.linalg_ops import is_structured

_LEAST_SHARED_INSTRUCTIONS = 1 << 16
"""Counted for each element. With vectors that is a microsecond or two, which is what it takes to
start the threads, wait for them, and move their data between cores."""


def is_too_small_for_threads(ops: Sequence[Operation]) -> bool:
    total = 0
    for op in filter(is_structured, ops):
        with viewed_as_generic(op) as generic:
            try:
                extents = [extent.static for extent in read_nest(generic).extents]
            except Refusal:
                return False
            each = sum(op_cost(inner, False).instructions for inner in generic.body.block.ops)
            total += each * prod(_LEAST_SHARED_INSTRUCTIONS if n is None else n for n in extents)
    return total < _LEAST_SHARED_INSTRUCTIONS


def on_one_thread(attributes: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """The attributes of a function, with its `num_threads` set to 1."""
    old = attributes.get(OPTIONS)
    options = {**(old.data if isinstance(old, OptionsAttr) else {}), "num_threads": 1}
    return {**attributes, OPTIONS: OptionsAttr(**options)}


def parallelize_loops(root: Operation) -> None:
    """Each thread takes whole iterations, so the ops inside are planned for one thread."""
    for loop in [op for op in root.walk() if INDEPENDENT in op.attributes]:
        if not isinstance(loop, scf.ForOp) or loop.results:
            continue
        del loop.attributes[INDEPENDENT]
        if target_of(loop).options.num_threads == 1 or not _writes_apart(loop):
            continue
        old, body = loop.body.block, Block(arg_types=[IndexType()])
        old.args[0].replace_all_uses_with(body.args[0])
        old.erase_arg(old.args[0])
        assert old.last_op is not None
        Rewriter.replace_op(old.last_op, YieldOp())
        scope = ScopeOp(loop.detach_region(0), options=OptionsAttr(num_threads=1))
        body.add_ops([scope, scf.ReduceOp()])
        parallel = scf.ParallelOp([loop.lb], [loop.ub], [loop.step], Region(body))
        scope.location = parallel.location = loop.location
        Rewriter.replace_op(loop, parallel)


def _writes_apart(loop: scf.ForOp) -> bool:
    """False if bufferization had to add a copy to a buffer that all iterations share."""
    for op in filter(is_structured, loop.walk()):
        with viewed_as_generic(op) as generic:
            if not all(_is_own(output, loop) for output in generic.outputs):
                return False
    return True


def _is_own(buffer: SSAValue, loop: scf.ForOp) -> bool:
    while loop.is_ancestor(view := buffer.owner) and isinstance(view, Operation):
        if isinstance(view, memref.AllocOp) or (
            isinstance(view, memref.SubviewOp) and view.offsets
        ):
            return True
        if not view.operands:
            break
        buffer = view.operands[0]
    return False
