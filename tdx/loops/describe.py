"""From a loop nest to the problem that a cost model solves."""

from itertools import pairwise, permutations

from xdsl.dialects import arith, bufferization, func, tensor
from xdsl.dialects.builtin import AnyFloat, FixedBitwidthType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tdx.interfaces.problem import Axis, Operand, Problem, Work
from tdx.loops.index import ZERO
from tdx.loops.layout import (
    element_type,
    is_tensor,
    memory_order,
    shape_of,
    strides_of,
)
from tdx.loops.nest import Access, Nest, Subscript
from tdx.xdsl_gaps.linalg_ops import is_structured

_INSTRUCTIONS = {
    "arith.constant": 0,
    "arith.cmpf": 5,
    "arith.divf": 8,
    "math.absf": 1,
    "math.absi": 1,
    "math.fma": 1,
    "math.sqrt": 8,
} | {f"arith.{name}f": 2 for name in ("minnum", "maxnum", "minimum", "maximum")}
"""Rough instruction counts, where an op is not one instruction."""
_LIBRARY_CALL_INSTRUCTIONS = 40


def describe(nest: Nest, strict_fp: bool, constants: frozenset[int] = frozenset()) -> Problem:
    """The problem of a nest whose subscripts are all linear."""
    body = nest.body
    products = () if strict_fp else fused_products(nest).values()
    loops: dict[SSAValue, frozenset[int]] = {
        argument: access.loops
        for argument, access in zip(body.block.args, nest.accesses, strict=True)
    }
    depths: dict[SSAValue, int] = dict.fromkeys(body.block.args[body.inputs :], 0)
    work: dict[frozenset[int], float] = {}
    invariants: set[SSAValue] = set()
    for op in body.ops:
        operands = [value for inner in op.walk() for value in inner.operands]
        varying = frozenset[int]().union(*(loops.get(value, ()) for value in operands))
        if isinstance(op, linalg.IndexOp):
            varying = frozenset(loop for loop, _ in nest.indices[op.dim.value.data].terms)
        loops.update(dict.fromkeys(op.results, varying))
        count = 0 if op in products else _instructions(op)
        if varying:
            work[varying] = work.get(varying, 0) + count
            invariants.update(value for value in operands if not loops.get(value))
        if chained := [depths[value] for value in operands if value in depths]:
            depths.update(dict.fromkeys(op.results, max(chained) + count))
    instructions = round(sum(work.values()))
    return Problem(
        extents=tuple(extent.static for extent in nest.extents),
        parallel=nest.parallel,
        operands=tuple(_operand(nest, n, n in constants) for n in range(len(nest.accesses))),
        reorderable=is_reorderable(nest, strict_fp),
        work=tuple(Work(count, varying) for varying, count in work.items() if count),
        chain=max((depths.get(result, 0) for result in body.results), default=0),
        temporaries=len(invariants) + (min(4, instructions) if instructions > 1 else 0),
        may_trap=body.may_trap,
        revisits=not all(nest.writes_once(o) or nest.accumulates(o) for o in nest.outputs),
        integer_product=body.integer_product,
        fusible=_fusible_loops(nest),
    )


def is_reorderable(nest: Nest, strict_fp: bool) -> bool:
    """Whether the sequential loops may be interchanged, and their iterations regrouped."""

    def commutes(number: int, output: Access) -> bool:
        rounds = strict_fp and isinstance(element_type(output.value), AnyFloat)
        return nest.accumulates(output) and nest.body.combiner(number) is not None and not rounds

    return all(nest.writes_once(o) or commutes(n, o) for n, o in enumerate(nest.outputs))


def fused_products(nest: Nest) -> dict[SSAValue, arith.MulfOp]:
    """The sums of a reduction that may take in a multiplication without rounding it."""
    return {
        nest.body.results[number]: product
        for number, output in enumerate(nest.outputs)
        if isinstance(product := nest.body.product(number), arith.MulfOp)
        and nest.accumulates(output)
    }


def _instructions(op: Operation) -> int:
    slow = op.dialect_name() == "math" or op.name.startswith(("arith.div", "arith.rem"))
    return _INSTRUCTIONS.get(op.name, _LIBRARY_CALL_INSTRUCTIONS if slow else 1)


def _operand(nest: Nest, number: int, constant: bool) -> Operand:
    access = nest.accesses[number]
    element, strides = element_type(access.value), strides_of(access.value)
    axes = (Axis(access.subscripts[n].terms, strides[n]) for n in memory_order(access.value))
    extension = nest.body.extension(number)
    return Operand(
        element_type=str(element),
        element_bytes=_bytes(element),
        axes=tuple(axis for axis in axes if axis.terms),
        read=nest.body.reads(number),
        written=number >= nest.body.inputs,
        bit_packed=not isinstance(element, FixedBitwidthType)
        or element.bitwidth != 8 * _bytes(element),
        widened_bytes=None if extension is None else _bytes(extension.results[0].type),
        constant=constant,
    )


def _bytes(element: Attribute) -> int:
    """The size of an array element. Types of no fixed width count as a pointer."""
    size = element.size if isinstance(element, FixedBitwidthType) else 8
    return 1 << (size - 1).bit_length()


def _fusible_loops(nest: Nest) -> frozenset[tuple[int, int]]:
    if nest.body.uses_indices:
        return frozenset()
    static = [n for n, extent in enumerate(nest.extents) if (extent.static or 1) > 1]
    sequential = [n for n, parallel in enumerate(nest.parallel) if not parallel]
    return frozenset(
        (outer, inner)
        for outer, inner in permutations(static, 2)
        if (nest.parallel[outer] and nest.parallel[inner]) or (outer, inner) in pairwise(sequential)
        if all(_walks_as_one(nest, access, outer, inner) for access in nest.accesses)
    )


def _walks_as_one(nest: Nest, access: Access, outer: int, inner: int) -> bool:
    """Whether the two loops cover two whole, adjacent axes of `access`, or neither touches it."""
    axes = [n for n, s in enumerate(access.subscripts) if {outer, inner} & dict(s.terms).keys()]
    if not axes:
        return True
    plain = tuple(Subscript(ZERO, ((loop, 1),)) for loop in (outer, inner))
    first = axes[0]
    if len(axes) != 2 or access.subscripts[first : first + 2] != plain:
        return False
    shape, strides = shape_of(access.value), strides_of(access.value)
    size, stride = nest.extents[inner].static, strides[first + 1]
    return (
        None not in shape
        and shape[first : first + 2] == (nest.extents[outer].static, size)
        and size is not None
        and stride is not None
        and strides[first] == size * stride
        and (not is_tensor(access.value) or _is_whole_buffer(access.value))
    )


def _is_whole_buffer(value: SSAValue) -> bool:
    """Whether a tensor is sure to bufferize to no strided view, which reshaping would copy."""
    while not isinstance(owner := value.owner, Block):
        if is_structured(owner):
            outputs = owner.operands[-len(owner.results) :]
            value = outputs[list(owner.results).index(value)]  # pyright: ignore[reportArgumentType]
        elif isinstance(owner, tensor.CollapseShapeOp | tensor.ExpandShapeOp):
            value = owner.src
        else:
            fresh = (tensor.EmptyOp, tensor.PadOp, arith.ConstantOp, bufferization.AllocTensorOp)
            return isinstance(owner, fresh)
    return isinstance(owner.parent_op(), func.FuncOp)
