"""From a block of ops on tensors to a graph."""

from collections.abc import Callable, Collection, Sequence
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import UnknownLoc
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, OpResult, SSAValue

from tdx.graph.arrays import ArrayBuilder, Window, array_of, is_plain_tensor, is_static
from tdx.graph.bodies import is_pure
from tdx.graph.dataflow.axes import Axis, split_at, through
from tdx.graph.dataflow.bodies import NodeBuilder, copy_node
from tdx.graph.dataflow.graph import Graph, Step
from tdx.graph.dataflow.nodes import ADDRESS, Access, Array, Sizes, dense_strides, whole
from tdx.graph.dataflow.padding import padding_nodes
from tdx.graph.operands import is_tensor, outside_values, viewed_as_generic
from tdx.graph.splats import splat_scalar
from tdx.loops.layout import shape_of
from tdx.loops.nest import Nest, read_nest
from tdx.loops.refusal import Refusal
from tdx.xdsl_gaps.linalg_ops import is_structured, named_location, written_name

_RESHAPES = (tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.CastOp)
_MOST_ELEMENTS = 1 << 31
"""A flat address must fit an `index`, which may have 32 bits."""


class Reading(NamedTuple):
    graph: Graph
    replaced: list[Operation]
    """The ops that the graph's nodes stand for."""


def read_graph(
    ops: Sequence[Operation],
    constants: Collection[Operation | Block],
    may_rewrite: Callable[[Operation], bool],
) -> Reading:
    """`ops` follow one another and have no effects, but for the last, which is not read.

    `constants` are the ops whose results depend on constants alone.
    """
    reader, (*others, last) = _Reader(constants), ops
    replaced: list[Operation] = []
    for op in others:
        if _is_static(op) and may_rewrite(op) and reader.read(op):
            replaced.append(op)
        elif reader.export(outside_values(op), op):
            reader.steps.append(op)
    gone = {inner for op in replaced for inner in op.walk()}
    results = (result for op in replaced for result in op.results)
    reader.export([r for r in results if any(use.operation not in gone for use in r.uses)], last)
    return Reading(Graph([*reader.steps, last]), replaced)


def _is_static(op: Operation) -> bool:
    tensors = [value for value in (*op.operands, *op.results) if is_tensor(value)]
    return (
        bool(op.results)
        and all(map(is_tensor, op.results))
        and all(is_plain_tensor(value.type) and is_static(array_of(value)) for value in tensors)
        and all(0 < array_of(value).element_count() < _MOST_ELEMENTS for value in tensors)
    )


def _shape(value: SSAValue) -> Sizes:
    return array_of(value).get_shape()


def _is_dense(view: Access, shape: Sizes) -> bool:
    pairs = zip(view.strides, dense_strides(shape), shape, strict=True)
    return all(stride == dense for stride, dense, size in pairs if size > 1)


class _Reader:
    """A tensor is a view: an access that has one stride for each of the tensor's axes."""

    def __init__(self, constants: Collection[Operation | Block]) -> None:
        self.steps: list[Step] = []
        self._constants = constants
        self._views: dict[SSAValue, Access] = {}
        self._computed: set[SSAValue] = set()
        """The tensors that will be gone from the IR, unless they are exported."""
        self._exported: set[SSAValue] = set()
        self._captures: dict[SSAValue, Array] = {}

    def read(self, op: Operation) -> bool:
        """Whether `op` became part of the graph."""
        if is_structured(op) and is_pure(op):
            with viewed_as_generic(op) as generic:
                views = self._structured(op, generic)
        elif isinstance(op, tensor.PadOp):
            views = self._padded(op)
        elif isinstance(op, tensor.ConcatOp):
            views = self._concatenated(op)
        elif isinstance(op, (*_RESHAPES, tensor.ExtractSliceOp)):
            views = self._viewed(op)
            if views and op.operands[0] not in self._computed:
                self._views[op.results[0]] = views[0]
                return False
        else:
            return False
        self._views |= zip(op.results, views, strict=False)
        self._computed.update(op.results[: len(views)])
        return bool(views)

    def export(self, values: Sequence[SSAValue], user: Operation) -> bool:
        """Make tensors of those `values` that nodes compute. Returns whether there are any."""
        for value in values:
            if value in self._computed and value not in self._exported:
                view, shape = self._view(value), _shape(value)
                is_whole = prod(shape) == view.array.size and _is_dense(view, shape)
                if view.array.value is None or not is_whole:
                    view = self._copied(user, value)
                view.array.exports.append(value)
                self._exported.add(value)
        return not self._computed.isdisjoint(values)

    def _view(self, value: SSAValue) -> Access:
        if value not in self._views:
            owner = value.owner
            if isinstance(owner, arith.ConstantOp) and (scalar := splat_scalar(owner)):
                captured = self._capture(ArrayBuilder.before(owner).result(scalar))
                self._views[value] = Access(captured, 0, (0,) * len(_shape(value)))
            else:
                array = Array(_shape(value), array_of(value).element_type, value)
                array.constant = self._is_constant(value)
                self._views[value] = whole(array)
        return self._views[value]

    def _is_constant(self, value: SSAValue) -> bool:
        return isinstance(value.owner, arith.ConstantOp) or value.owner in self._constants

    def _capture(self, value: SSAValue) -> Array:
        if value not in self._captures:
            constant = self._is_constant(value)
            self._captures[value] = Array((), value.type, value, constant, in_memory=False)
        return self._captures[value]

    def _new_array(self, value: SSAValue) -> Array:
        return Array(_shape(value), array_of(value).element_type, constant=self._is_constant(value))

    def _copy(self, op: Operation, value: SSAValue, destination: Access) -> None:
        location = named_location(op.location, linalg.CopyOp.name)
        self.steps.append(copy_node(_shape(value), self._view(value), destination, location))

    def _copied(self, op: Operation, value: SSAValue) -> Access:
        self._copy(op, value, dense := whole(self._new_array(value)))
        return dense

    def _viewed(self, op: Operation) -> list[Access]:
        source, shape = op.operands[0], _shape(op.results[0])
        view = self._view(source)
        if isinstance(op, tensor.ExtractSliceOp):
            offsets, sizes, steps = cast(tuple[Sizes, Sizes, Sizes], Window.of(op))
            if len(op.operands) > 1 or min(steps, default=1) < 1:
                return []
            offset = sum(o * s for o, s in zip(offsets, view.strides, strict=True))
            moving = (s * t for s, t, n in zip(view.strides, steps, sizes, strict=True) if n > 1)
            return [view.moved(view.offset + offset, (next(moving) if n > 1 else 0 for n in shape))]
        reshaped = _reshaped(view, _shape(source), shape)
        if reshaped is None and source in self._computed:
            reshaped = whole(self._copied(op, source).array, shape)
        return [reshaped] if reshaped else []

    def _padded(self, op: tensor.PadOp) -> list[Access]:
        low, high = op.static_low.get_values(), op.static_high.get_values()
        *others, end = op.regions[0].block.ops
        padding = end.operands[0]
        if isinstance(padding.owner, arith.ConstantOp) and others == [padding.owner]:
            padding = ArrayBuilder.before(op).result(padding.owner.clone())
        if min((0, *low, *high)) < 0:  # So is a dynamic amount.
            return []
        if op.is_ancestor(padding.owner) or not is_pure(op):
            return []
        padded, scalar = self._new_array(op.result), self._capture(padding)
        source, shape = self._view(op.source), _shape(op.source)
        self.steps += padding_nodes(source, shape, padded, low, scalar, op.location)
        return [whole(padded)]

    def _concatenated(self, op: tensor.ConcatOp) -> list[Access]:
        view, axis, start = whole(self._new_array(op.results[0])), op.dim.value.data, 0
        for part in op.inputs:
            self._copy(op, part, view.moved(start * view.strides[axis], view.strides))
            start += _shape(part)[axis]
        return [view]

    def _structured(self, op: Operation, generic: linalg.GenericOp) -> list[Access]:
        try:
            nest = read_nest(generic)
        except Refusal:
            return []
        body, first = generic.body.block, len(generic.inputs)
        extents = tuple(extent.constant for extent in nest.extents)
        subscripts = [
            [Axis(0, each.offset.constant, dict(each.terms)) for each in access.subscripts]
            for access in nest.accesses
        ]
        used = (value for inner in body.walk() for value in inner.operands)
        captured = [value for value in used if not generic.is_ancestor(value.owner)]
        indices = [inner for inner in generic.walk() if isinstance(inner, linalg.IndexOp)]
        if (
            not _is_regular(nest)
            or any(index.parent is not body for index in indices)
            or not self._computed.isdisjoint(captured)
            or any(is_structured(inner) for inner in body.walk())
        ):
            return []
        reduces, loops = not all(nest.parallel), len(extents)

        def accessed(number: int, view: Access) -> Access:
            return through(subscripts[number], view, loops)

        views = [self._destination(op, result, reduces) for result in op.results]
        builder = NodeBuilder(extents, [accessed(n, view) for n, view in enumerate(views, first)])

        def outside(value: SSAValue) -> SSAValue:
            return builder.load(Access(self._capture(value), 0, (0,) * loops))

        def argument(number: int) -> SSAValue:
            if number >= first and (reduces or views[number - first].array.value):
                return builder.accumulators[number - first]
            value = generic.operands[number]
            if not is_tensor(value):
                return outside(value)
            return builder.load(accessed(number, self._view(value)))

        values = {value: outside(value) for value in captured}
        for index in indices:
            strides = tuple(int(n == index.dim.value.data) for n in range(loops))
            values[index.result] = builder.load(Access(ADDRESS, 0, strides))
        location = named_location(op.location, written_name(op))
        node = builder.finish(builder.inline(body, argument, values), location)
        self.steps.append(node.collapsed())
        return views

    def _destination(self, op: Operation, result: OpResult, reduces: bool) -> Access:
        """An op that updates a tensor from outside still does, so that it can be done in place."""
        position = len(op.operands) - len(op.results) + result.index
        init, view = op.operands[position], whole(self._new_array(result))
        if isinstance(init.owner, tensor.EmptyOp):
            return view
        if init not in self._computed and not self._is_constant(init):
            view.array.value = init
        elif reduces:
            self._copy(op, init, view)
        return view


def _is_regular(nest: Nest) -> bool:
    """Whether the subscripts are linear, rising and in bounds, and each output is all written."""
    for access in nest.accesses:
        for subscript, size in zip(access.subscripts, shape_of(access.value), strict=True):
            reach = sum(c * (nest.extents[n].constant - 1) for n, c in subscript.terms)
            if subscript.rest is not None or any(c < 0 for _, c in subscript.terms):
                return False
            if not 0 <= subscript.offset.constant < (size or 0) - reach:
                return False
    return all(
        (all(nest.parallel) or nest.accumulates(output))
        and sum(len(subscript.terms) for subscript in output.subscripts) == len(output.loops)
        and prod(nest.extents[n].constant for n in output.loops) == prod(_shape(output.value))
        for output in nest.outputs
    )


def _reshaped(view: Access, old: Sizes, new: Sizes) -> Access | None:
    """`view`, of the shape `old`, in the shape `new`. `None` if that has no strides."""
    dense = whole(Array(old, view.array.element))
    node = split_at(copy_node(old, view, dense, UnknownLoc()), 1, dense_strides(new))
    if node.extents != tuple(size for size in new if size > 1):
        return None
    strides = iter(node.inputs[0].strides)
    return view.moved(view.offset, (next(strides) if size > 1 else 0 for size in new))
