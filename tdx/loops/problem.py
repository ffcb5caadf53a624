"""From a loop nest to the problem that a cost model solves."""

from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FixedBitwidthType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue

from tdx.interfaces.problem import Axis, Operand, Problem, Work
from tdx.loops.layout import element_type, memory_order, stored_bytes, strides_of
from tdx.loops.nest import Access, Nest
from tdx.loops.op_cost import op_cost
from tdx.loops.transforms.collapsing import collapsible_loops


def problem_of(nest: Nest, strict_fp: bool) -> Problem:
    """The problem of a nest whose subscripts are all linear."""
    work, chain, temporaries = _arithmetic(nest, strict_fp)
    return Problem(
        extents=tuple(extent.static for extent in nest.extents),
        parallel=nest.parallel,
        operands=tuple(_operand(nest, number) for number in range(len(nest.accesses))),
        reorderable=is_reorderable(nest, strict_fp),
        work=work,
        chain=chain,
        temporaries=temporaries,
        may_trap=nest.body.may_trap,
        revisits=not all(nest.writes_once(o) or nest.accumulates(o) for o in nest.outputs),
        integer_product=nest.body.integer_product,
        collapsible=collapsible_loops(nest),
        selects=all(map(nest.accumulates, nest.outputs)) and nest.body.selects,
    )


def _arithmetic(nest: Nest, strict_fp: bool) -> tuple[tuple[Work, ...], int, int]:
    """The `work`, `chain` and `temporaries` of the body."""
    if nest.dot is not None:
        # One instruction computes all that the body spells out.
        return (Work(1, nest.accesses[0].loops | nest.accesses[1].loops),), 1, 0
    body = nest.body
    products = () if strict_fp else fused_products(nest).values()
    loops: dict[SSAValue, frozenset[int]] = {
        argument: access.loops
        for argument, access in zip(body.block.args, nest.accesses, strict=True)
    }
    depths: dict[SSAValue, int] = dict.fromkeys(body.block.args[body.inputs :], 0)
    work: dict[frozenset[int], float] = {}
    invariants: set[SSAValue] = set()
    inner_values = 0
    for op in body.ops:
        operands = [value for inner in op.walk() for value in inner.operands]
        varying = frozenset[int]().union(*(loops.get(value, ()) for value in operands))
        if isinstance(op, linalg.IndexOp):
            varying = frozenset(loop for loop, _ in nest.indices[op.dim.value.data].terms)
        loops.update(dict.fromkeys(op.results, varying))
        cost = op_cost(op, strict_fp)
        count = 0 if op in products else cost.instructions
        if varying:
            work[varying] = work.get(varying, 0) + count
            invariants.update(value for value in operands if not loops.get(value))
            invariants |= cost.constants
            inner_values = max(inner_values, cost.temporaries)
        if chained := [depths[value] for value in operands if value in depths]:
            depths.update(dict.fromkeys(op.results, max(chained) + count))
    instructions = round(sum(work.values()))
    return (
        tuple(Work(count, varying) for varying, count in work.items() if count),
        max((depths.get(result, 0) for result in body.results), default=0),
        len(invariants) + max(inner_values, min(4, instructions) if instructions > 1 else 0),
    )


def is_reorderable(nest: Nest, strict_fp: bool) -> bool:
    """Whether the sequential loops may be interchanged, and their iterations regrouped."""

    def commutes(number: int, output: Access) -> bool:
        is_float = isinstance(element_type(output.value), AnyFloat)
        fixed = (strict_fp and is_float) or nest.body.rounds_coarsely(number)
        return nest.accumulates(output) and nest.body.combiner(number) is not None and not fixed

    return all(nest.writes_once(o) or commutes(n, o) for n, o in enumerate(nest.outputs))


def fused_products(nest: Nest) -> dict[SSAValue, arith.MulfOp]:
    """The sums of a reduction that may become fused multiply-adds, each with its multiplication."""
    return {
        nest.body.results[number]: product
        for number, output in enumerate(nest.outputs)
        if isinstance(product := nest.body.product(number), arith.MulfOp)
        and nest.accumulates(output)
    }


def _operand(nest: Nest, number: int) -> Operand:
    access = nest.accesses[number]
    element, strides = element_type(access.value), strides_of(access.value)
    axes = (Axis(access.subscripts[n].terms, strides[n]) for n in memory_order(access.value))
    extension = nest.body.extension(number)
    operand = Operand(
        element_type=str(element),
        element_bytes=stored_bytes(element),
        axes=tuple(axis for axis in axes if axis.terms),
        read=nest.body.reads(number),
        written=number >= nest.body.inputs,
        bit_packed=not isinstance(element, FixedBitwidthType)
        or element.bitwidth != 8 * stored_bytes(element),
        widened_bytes=None if extension is None else stored_bytes(extension.results[0].type),
        constant=access.constant,
    )
    if access.producer is None:
        return operand
    # Elements that the producer takes from one contiguous run count as a single, larger one.
    starts = [part.subscripts for part in access.producer.accesses]
    run = [n for n, subscript in enumerate(starts[0]) if subscript != starts[-1][n]]
    joined = len(starts) if [strides[n] for n in run] == [1] else 1
    return replace(
        operand,
        element_bytes=operand.element_bytes * joined,
        widened_bytes=stored_bytes(access.producer.body.results[0].type),
    )
