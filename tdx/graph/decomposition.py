"""Rewrites `linalg.softmax`, `pack` and `unpack` into loop nests and reshapes.

    softmax(x)  ->  m = max(x);  e = exp(x - m);  s = sum(e);  e / s
    pack(x)     ->  transpose(expand_shape(pad(x)))
    unpack(x)   ->  copy(extract_slice(collapse_shape(transpose(x))))

The softmax has the steps, and so the rounding, of upstream's own decomposition.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, tensor
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    TensorType,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.linalg.composite_ops import PackOp, RelayoutOp, SoftmaxOp
from tdx.xdsl_gaps.linalg.generalization import element_type
from tdx.xdsl_gaps.linalg_ops import set_written_name

_Size = int | SSAValue
_Indexed = tuple[SSAValue, Sequence[int]]
"""An operand, and the loop that runs along each of its axes."""


def decompose(root: Operation) -> None:
    """Rewrite each such op under `root`, unless it is on tensors with an encoding."""
    for op in [op for op in root.walk() if isinstance(op, SoftmaxOp | RelayoutOp)]:
        tensors = [type for type in op.operand_types if isa(type, TensorType)]
        if any(not isinstance(type.encoding, NoneAttr) for type in tensors):
            continue
        if isinstance(op, RelayoutOp):
            result = _pack(op) if isinstance(op, PackOp) else _unpack(op)
        elif len(tensors) != 1 and _is_on_one_float_type(op):
            result = _softmax(op)
        else:
            continue
        Rewriter.replace_op(op, [], [result] if op.results else [])


def _is_on_one_float_type(op: SoftmaxOp) -> bool:
    type = element_type(op.input)
    return isinstance(type, AnyFloat) and type == element_type(op.output)


def _softmax(op: SoftmaxOp) -> SSAValue:
    emit, type = _Emitter(op), element_type(op.input)
    assert isinstance(type, AnyFloat)
    every = range(len(_shape(op.input)))
    rows = [axis for axis in every if axis != op.dimension.value.data]
    row_sizes = [emit.size(op.input, axis) for axis in rows]

    def reduce(value: SSAValue, start: float, combine: Callable[..., Operation]) -> SSAValue:
        scalar = emit(arith.ConstantOp(FloatAttr(start, type)))
        init = emit.nest([(scalar, [])], (emit.new_like(op.output, row_sizes), range(len(rows))))

        def step(x: SSAValue, total: SSAValue) -> list[Operation]:
            return [combine(x, total)]

        return emit.nest([(value, every)], (init, rows), step)

    def share(total: SSAValue, power: SSAValue) -> list[Operation]:
        return [arith.DivfOp(power, total)]

    def exponential(x: SSAValue, largest: SSAValue, _: SSAValue) -> list[Operation]:
        return [difference := arith.SubfOp(x, largest), math_ops.ExpOp(difference)]

    # A NaN is the identity of maxnumf.
    largest = reduce(op.input, math.nan, arith.MaxnumfOp)
    powers = emit.nest([(op.input, every), (largest, rows)], (op.output, every), exponential)
    total = reduce(powers, 0.0, arith.AddfOp)
    result = emit.nest([(total, rows)], (powers, every), share)
    if not op.results:
        emit.insert(memref.DeallocOp.get(largest), memref.DeallocOp.get(total))
    return result


def _pack(op: PackOp) -> SSAValue:
    emit, groups = _Emitter(op), op.packed_axes()
    value = op.source
    if op.padding_value is not None:
        amounts = [
            emit.padding(value, axis, [emit.size(op.dest, packed) for packed in group])
            for axis, group in enumerate(groups)
        ]
        value = emit.pad(value, amounts, op.padding_value)
    order = list(chain(*groups))
    sizes = [[emit.size(op.dest, axis) for axis in group] for group in groups]
    output = op.dest, range(len(order))
    if all(len(_dynamic(group)) < 2 for group in sizes):
        return emit.nest([(emit.expand(value, sizes), order)], output)

    # Upstream crashes as it lowers a split of an axis into two of dynamic size, so index by hand.
    tiles = [emit.index(group[-1]) for group in sizes]

    def gather(_: SSAValue) -> list[Operation]:
        ops: list[Operation] = []
        indices: list[SSAValue] = []
        for (outer, *inner), tile in zip(groups, tiles, strict=True):
            ops.append(count := linalg.IndexOp(outer))
            if inner:
                start, within = arith.MuliOp(count, tile), linalg.IndexOp(*inner)
                ops += start, within, arith.AddiOp(start, within)
            indices.append(ops[-1].results[0])
        return [*ops, tensor.ExtractOp(value, indices, element_type(value))]

    return emit.nest([], output, gather)


def _unpack(op: RelayoutOp) -> SSAValue:
    emit, groups = _Emitter(op), op.packed_axes()
    source, dest = op.operands[:2]
    sizes = [[emit.size(source, axis) for axis in group] for group in groups]
    order, shape = list(chain(*groups)), _shape(dest)
    is_exact = DYNAMIC_INDEX not in shape and _collapsed_shape(sizes) == list(shape)
    init = emit.expand(dest, sizes) if is_exact else emit.new_like(dest, list(chain(*sizes)))
    loops = [order.index(axis) for axis in range(len(order))]
    whole = emit.collapse(emit.nest([(source, loops)], (init, range(len(order)))), sizes)
    if is_exact:
        return whole
    every = range(len(shape))
    kept = [emit.size(dest, axis) for axis in every]
    part = emit(tensor.ExtractSliceOp(whole, [0] * len(shape), kept, [1] * len(shape), dest.type))
    return emit.nest([(part, every)], (dest, every))


def _shape(value: SSAValue) -> tuple[int, ...]:
    assert isa(value.type, TensorType | MemRefType)
    return value.type.get_shape()


def _static(sizes: Sequence[_Size]) -> list[int]:
    return [size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes]


def _dynamic(sizes: Sequence[_Size]) -> list[SSAValue]:
    return [size for size in sizes if not isinstance(size, int)]


def _collapsed_shape(groups: Sequence[Sequence[_Size]]) -> list[int]:
    return [DYNAMIC_INDEX if _dynamic(group) else math.prod(_static(group)) for group in groups]


def _reassociation(groups: Sequence[Sequence[_Size]]) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    ends = accumulate(map(len, groups))
    return ArrayAttr(
        ArrayAttr(IntegerAttr(axis, i64) for axis in range(end - len(group), end))
        for group, end in zip(groups, ends, strict=True)
    )


class _Emitter:
    """Inserts ops before the one that they replace, with its position and name."""

    def __init__(self, op: Operation) -> None:
        self._op = op
        self._builder = Builder(InsertPoint.before(op))

    def insert(self, *ops: Operation) -> None:
        for op in ops:
            op.location = self._op.location
            self._builder.insert(op)

    def __call__(self, op: Operation) -> SSAValue:
        self.insert(op)
        return op.results[0]

    def index(self, size: _Size) -> SSAValue:
        if isinstance(size, int):
            return self(arith.ConstantOp(IntegerAttr(size, IndexType())))
        return size

    def size(self, value: SSAValue, axis: int) -> _Size:
        if (size := _shape(value)[axis]) != DYNAMIC_INDEX:
            return size
        dim = tensor.DimOp if isa(value.type, TensorType) else memref.DimOp
        return self(dim(value, self.index(axis)))

    def new_like(self, value: SSAValue, sizes: Sequence[_Size]) -> SSAValue:
        """An uninitialized array of the kind and element type of `value`."""
        type, shape = element_type(value), _static(sizes)
        if isa(value.type, TensorType):
            return self(tensor.EmptyOp(_dynamic(sizes), TensorType(type, shape)))
        return self(memref.AllocOp(_dynamic(sizes), [], MemRefType(type, shape)))

    def nest(
        self,
        inputs: Sequence[_Indexed],
        output: _Indexed,
        compute: Callable[..., Sequence[Operation]] | None = None,
    ) -> SSAValue:
        """The output of a generic that stores the last op of `compute`, or else its input."""
        operands, (init, parallel) = [*inputs, output], output
        count = max(len(loops) for _, loops in operands)
        block = Block(arg_types=[element_type(value) for value, _ in operands])
        block.add_ops(ops := compute(*block.args) if compute else [])
        block.add_op(linalg.YieldOp(ops[-1] if ops else block.args[0]))
        generic = linalg.GenericOp(
            [value for value, _ in inputs],
            [init],
            Region(block),
            [
                AffineMapAttr(AffineMap(count, 0, tuple(map(AffineDimExpr, loops))))
                for _, loops in operands
            ],
            [
                IteratorTypeAttr.parallel() if loop in parallel else IteratorTypeAttr.reduction()
                for loop in range(count)
            ],
            [init.type] if isa(init.type, TensorType) else [],
        )
        self.insert(generic)
        set_written_name(generic, self._op.name)
        return generic.results[0] if generic.results else init

    def padding(self, value: SSAValue, axis: int, packed: Sequence[_Size]) -> _Size:
        """How much longer than `axis` of `value` its tiles are together."""
        if len(packed) == 1:
            return 0
        size = self.size(value, axis)
        if isinstance(size, int) and not _dynamic(packed):
            return math.prod(_static(packed)) - size
        whole = self(arith.MuliOp(*map(self.index, packed)))  # pyright: ignore[reportArgumentType]
        return self(arith.SubiOp(whole, self.index(size)))

    def pad(self, value: SSAValue, amounts: Sequence[_Size], filler: SSAValue) -> SSAValue:
        if all(amount == 0 for amount in amounts):
            return value
        pairs = zip(_shape(value), _static(amounts), strict=True)
        shape = [DYNAMIC_INDEX if DYNAMIC_INDEX in pair else sum(pair) for pair in pairs]
        body = Region(Block([tensor.YieldOp(filler)], arg_types=[IndexType()] * len(shape)))
        low, type = [0] * len(shape), TensorType(element_type(value), shape)
        return self(tensor.PadOp(value, [], _dynamic(amounts), body, low, _static(amounts), type))

    def expand(self, value: SSAValue, groups: Sequence[Sequence[_Size]]) -> SSAValue:
        """`value` with each axis split into a group of axes of these sizes."""
        sizes, type = list(chain(*groups)), element_type(value)
        if len(sizes) == len(groups):
            return value
        if (collapsed := TensorType(type, _collapsed_shape(groups))) != value.type:
            value = self(tensor.CastOp(value, collapsed))
        shape = _static(sizes)
        return self(
            tensor.ExpandShapeOp(
                value, _dynamic(sizes), _reassociation(groups), shape, TensorType(type, shape)
            )
        )

    def collapse(self, value: SSAValue, groups: Sequence[Sequence[_Size]]) -> SSAValue:
        """The inverse of `expand`."""
        if len(_shape(value)) == len(groups):
            return value
        return self(
            tensor.CollapseShapeOp.create(
                operands=[value],
                result_types=[TensorType(element_type(value), _collapsed_shape(groups))],
                properties={"reassociation": _reassociation(groups)},
            )
        )
