"""From nodes back to `linalg.generic` ops, on reshapes and slices of tensors."""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import prod
from operator import add
from typing import NamedTuple

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    UnitAttr,
    i8,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from tdx.dialects.dlti_target.annotations import INDEPENDENT
from tdx.graph.arrays import ArrayBuilder, Size, Window, array_of
from tdx.graph.bodies import bounded_loops
from tdx.graph.dataflow.axes import Axis, natural_axes
from tdx.graph.dataflow.nodes import ADDRESS, Access, Array, Node, Sizes, dense_strides
from tdx.graph.dataflow.shared_loops import SharedLoops


def write_graph(steps: Iterable[Node | SharedLoops | Operation]) -> None:
    """Put each node before the op that follows it. The last step must be an op."""
    tensors: dict[Array, SSAValue] = {}
    pending: list[Node | SharedLoops] = []
    for step in steps:
        if not isinstance(step, Operation):
            pending.append(step)
        elif pending:
            writer = _Writer(InsertPoint.before(step), tensors)
            for each in pending:
                writer.write(each) if isinstance(each, Node) else writer.write_loop(each)
            writer.put_parts_back()
            pending = []
    for array, whole in tensors.items():
        for old in array.exports:
            assert isinstance(whole.owner, Operation)
            new = _reshaped(
                ArrayBuilder(InsertPoint.after(whole.owner)), whole, array_of(old).get_shape()
            )
            old.replace_all_uses_with(new)


class _Part(NamedTuple):
    """A slice that has been written, and is yet to be put back in its tensor."""

    key: tuple[Access, Sizes]
    value: SSAValue
    window: Window


class _Writer:
    """`position` has the index of each loop that is shared, and so is none of a generic's own."""

    def __init__(
        self, point: InsertPoint, tensors: dict[Array, SSAValue], position: Sequence[SSAValue] = ()
    ) -> None:
        self._builder, self._tensors, self._position = ArrayBuilder(point), tensors, position
        self._parts: dict[Array, _Part] = {}

    def whole(self, array: Array, shape: Sizes | None = None) -> SSAValue:
        """The latest version of `array`, in `shape` if one is given."""
        if part := self._parts.pop(array, None):
            self._tensors[array] = self._builder.insert_window(
                part.value, self._tensors[array], part.window
            )
        value = self._tensors.get(array, array.value)
        if value is None:
            return self._builder.empty(
                TensorType(array.element, array.shape if shape is None else shape), ()
            )
        return value if shape is None else _reshaped(self._builder, value, shape)

    def put_parts_back(self) -> None:
        for array in list(self._parts):
            self.whole(array)

    def write(self, node: Node) -> None:
        outer = len(self._position)
        extents = node.extents[outer:]
        inputs = [self._operand(node, access) for access in node.loads]
        inits = [self._operand(node, access, is_written=True) for access in node.outputs]
        maps = [AffineMap(len(extents), 0, exprs) for _, exprs, _ in (*inputs, *inits)]
        operands, outputs = [v for v, _, _ in inputs], [v for v, _, _ in inits]
        is_fill = len(node.body.ops) == len(node.outputs) == len(node.inputs) == 1 and not inputs
        if is_fill and (scalar := node.inputs[0].array).value and all(node.output.strides[outer:]):
            results = [self._builder.fill(scalar.value, outputs[0])]
        else:
            if free := sorted(set(range(len(extents))) - bounded_loops(maps)):
                # A pooling window: an operand that is never read gives these loops their extents.
                operands.append(self._builder.empty(TensorType(i8, [extents[n] for n in free]), ()))
                maps.insert(
                    len(inputs), AffineMap(len(extents), 0, tuple(map(AffineDimExpr, free)))
                )
            iterators = [
                IteratorTypeAttr.parallel() if stride else IteratorTypeAttr.reduction()
                for stride in node.output.strides[outer:]
            ]
            body, types = self._body(node, [*operands, *outputs]), [each.type for each in outputs]
            op = linalg.GenericOp(
                operands, outputs, Region(body), [*map(AffineMapAttr, maps)], iterators, types
            )
            results = list(self._builder.insert(op).results)
        assert isinstance(results[0].owner, Operation)
        results[0].owner.location = node.location
        for access, result, (_, _, window) in zip(node.outputs, results, inits, strict=True):
            if window is None:
                self._tensors[access.array] = result
            else:
                self._parts[access.array] = _Part(_key(access, node.extents), result, window)

    def _operand(
        self, node: Node, access: Access, is_written: bool = False
    ) -> tuple[SSAValue, tuple[AffineExpr, ...], Window | None]:
        """The tensor for `access`, its subscripts, and its place in the array if it is a slice."""
        outer, axes = len(self._position), natural_axes(access, node.extents)
        shape = tuple(axis.size for axis in axes)
        terms = [{n - outer: c for n, c in axis.terms.items() if n >= outer} for axis in axes]
        assert not is_written or all(len(each) < 2 for each in terms)
        exprs = tuple(_subscript(each) for each in terms if each)
        part = self._parts.get(access.array)
        if part is not None and part.key == _key(access, node.extents):
            return part.value, exprs, part.window
        whole, extents = self.whole(access.array, shape), node.extents[outer:]
        sizes = tuple(_slice_size(each, extents) for each in terms)
        if sizes == shape:
            return whole, exprs, None
        if is_written:
            self._tensors[access.array] = whole
        steps = tuple(max(each.values()) if len(each) == 1 else 1 for each in terms)
        window = Window(tuple(self._start(axis) for axis in axes), sizes, steps)
        return (
            self._builder.extract_window(whole, window, [n for n in sizes if n > 1]),
            exprs,
            window,
        )

    def _start(self, axis: Axis) -> Size:
        shared = ((self._position[n], c) for n, c in axis.terms.items() if n < len(self._position))
        return _linear(self._builder, axis.offset, shared)

    def _body(self, node: Node, operands: Sequence[SSAValue]) -> Block:
        body = Block(arg_types=[array_of(value).element_type for value in operands])
        builder, loaded = ArrayBuilder(InsertPoint.at_end(body)), iter(body.args)
        arguments: list[SSAValue] = []
        for access in node.inputs:
            if access.array is ADDRESS:
                outer = len(self._position)
                terms = [
                    (
                        self._position[n]
                        if n < outer
                        else builder.result(linalg.IndexOp(n - outer)),
                        c,
                    )
                    for n, c in enumerate(access.strides)
                    if c
                ]
                arguments.append(builder.index(_linear(builder, access.offset, terms)))
            else:
                value = access.array.value
                arguments.append(next(loaded) if access.array.in_memory or value is None else value)
        arguments += body.args[-len(node.outputs) :]
        values: dict[SSAValue, SSAValue] = dict(zip(node.body.args, arguments, strict=True))
        body.add_ops(op.clone(values) for op in node.body.ops)
        return body

    def write_loop(self, loop: SharedLoops) -> None:
        """One `scf.for` counts through all the shared loops, and carries what outlives them."""
        builder, extents = self._builder, loop.extents
        shapes = {
            access.array: tuple(axis.size for axis in natural_axes(access, node.extents))
            for node in loop.nodes
            for access in node.outputs
            if access.array not in loop.local
        }
        inits = [self.whole(array, shape) for array, shape in shapes.items()]
        self.put_parts_back()
        body = Block(arg_types=[IndexType(), *(init.type for init in inits)])
        inside, position = ArrayBuilder(InsertPoint.at_end(body)), list[SSAValue]()
        for number, (extent, stride) in enumerate(
            zip(extents, dense_strides(extents), strict=True)
        ):
            index = body.args[0]
            if stride > 1:
                index = inside.result(arith.DivUIOp(index, inside.index(stride)))
            if number:
                index = inside.result(arith.RemUIOp(index, inside.index(extent)))
            position.append(index)
        read = {access.array for node in loop.nodes for access in node.loads}
        tensors = {array: self._tensors[array] for array in read if array in self._tensors}
        writer = _Writer(
            InsertPoint.at_end(body),
            tensors | dict(zip(shapes, body.args[1:], strict=True)),
            position,
        )
        for node in loop.nodes:
            writer.write(node)
        results = [writer.whole(array) for array in shapes]
        body.add_op(scf.YieldOp(*results))
        low, high, step = (builder.index(bound) for bound in (0, prod(extents), 1))
        op = builder.insert(scf.ForOp(low, high, step, inits, body))
        op.location, op.attributes[INDEPENDENT] = loop.nodes[0].location, UnitAttr()
        self._tensors |= zip(shapes, op.results, strict=True)


def _key(access: Access, extents: Sizes) -> tuple[Access, Sizes]:
    """Equal for accesses that touch the same elements, whatever the order of their loops."""
    moving = sorted(pair for pair in zip(access.strides, extents, strict=True) if pair[0])
    return access.moved(access.offset, (s for s, _ in moving)), tuple(e for _, e in moving)


def _subscript(terms: dict[int, int]) -> AffineExpr:
    """A loop that has an axis to itself walks a slice that starts and steps as it does."""
    parts = (
        AffineDimExpr(n) if c == 1 or len(terms) == 1 else AffineDimExpr(n) * c
        for n, c in terms.items()
    )
    return reduce(add, parts)


def _slice_size(terms: dict[int, int], extents: Sizes) -> int:
    return 1 + sum((extents[n] - 1) * (c if len(terms) > 1 else 1) for n, c in terms.items())


def _linear(builder: ArrayBuilder, offset: int, terms: Iterable[tuple[SSAValue, int]]) -> Size:
    return reduce(builder.add, (builder.multiply(index, c) for index, c in terms), offset)


def _reshaped(builder: ArrayBuilder, value: SSAValue, shape: Sizes) -> SSAValue:
    """By one collapse and one expansion, through the finest shape that both are made of."""
    old, element = array_of(value).get_shape(), array_of(value).element_type
    if old == shape:
        return value
    ends = sorted(set(_totals(old)) & set(_totals(shape)) - {1})
    middle = tuple(end // start for start, end in zip([1, *ends], ends, strict=False))
    if old != middle:
        op = tensor.CollapseShapeOp.create(
            operands=[value],
            result_types=[TensorType(element, middle)],
            properties={"reassociation": _groups(old, ends)},
        )
        value = builder.result(op)
    if shape != middle:
        type = TensorType(element, shape)
        value = builder.result(tensor.ExpandShapeOp(value, [], _groups(shape, ends), shape, type))
    return value


def _totals(shape: Sizes) -> list[int]:
    return [prod(shape[: axis + 1]) for axis in range(len(shape))]


def _groups(shape: Sizes, ends: Sequence[int]) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    """The axes of `shape`, in runs that end where the product so far is one of `ends`."""
    totals = _totals(shape)
    return ArrayAttr(
        ArrayAttr(
            IntegerAttr(axis, i64) for axis, total in enumerate(totals) if start < total <= end
        )
        for start, end in zip([0, *ends], ends, strict=False)
    )
