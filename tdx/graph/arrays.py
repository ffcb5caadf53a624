"""Building ops on whole tensors and memrefs: sizes, allocation, copies, fills and views."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeVar

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ComplexType,
    DenseArrayBase,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    UnitAttr,
    i32,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.utils import get_dynamic_index_list, split_dynamic_index_list
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

Size = SSAValue | int
Array = TensorType[Attribute] | MemRefType[Attribute]
_Op = TypeVar("_Op", bound=Operation)

ALIGNMENT_BYTES = 64
"""Of every buffer. It is part of no description, as buffers pass between targets."""

FREED_BY_HAND = "bufferization.manual_deallocation"
"""Tells upstream's deallocation pipeline to leave an allocation, or its release, to us."""

_WINDOW_PROPERTIES = ("static_offsets", "static_sizes", "static_strides")


class Window(NamedTuple):
    """A rectangular part of an array."""

    offsets: tuple[Size, ...]
    sizes: tuple[Size, ...]
    steps: tuple[Size, ...]

    @staticmethod
    def of(op: tensor.ExtractSliceOp | tensor.InsertSliceOp | memref.SubviewOp) -> "Window":
        static = (op.static_offsets, op.static_sizes, op.static_strides)
        lists = zip(static, (op.offsets, op.sizes, op.strides), strict=True)
        return Window(
            *(tuple(get_dynamic_index_list(s.get_values(), d, DYNAMIC_INDEX)) for s, d in lists)
        )


def is_plain_element(type: Attribute) -> bool:
    return isinstance(type, FixedBitwidthType | IndexType | ComplexType)


def is_plain_tensor(type: Attribute) -> bool:
    """Whether `type` is a tensor that a dense memref can stand for."""
    is_dense = isa(type, TensorType) and isinstance(type.encoding, NoneAttr)
    return is_dense and isa(type, TensorType) and is_plain_element(type.element_type)


def array_of(value: SSAValue) -> Array:
    assert isa(value.type, TensorType | MemRefType)
    return value.type


def dense_memref(type: Array) -> MemRefType[Attribute]:
    return MemRefType(type.element_type, type.get_shape())


def is_static(type: Array) -> bool:
    return DYNAMIC_INDEX not in type.get_shape()


def size_bytes(type: Array) -> int:
    """Of a static, dense array, with each element padded as LLVM pads it."""
    element, parts = type.element_type, 1
    if isa(element, ComplexType):
        element, parts = element.element_type, 2
    size = element.size if isinstance(element, FixedBitwidthType) else 8
    return type.element_count() * parts * (1 << (size - 1).bit_length())


class ArrayBuilder:
    """Inserts ops at one point. They take the location of `origin`, for errors and `explain`."""

    def __init__(self, point: InsertPoint, origin: Operation | None = None) -> None:
        self._builder, self._origin = Builder(point), origin

    @staticmethod
    def before(op: Operation) -> "ArrayBuilder":
        return ArrayBuilder(InsertPoint.before(op), op)

    def insert(self, op: _Op) -> _Op:
        if self._origin is not None:
            op.location = self._origin.location
        return self._builder.insert(op)

    def result(self, op: Operation) -> SSAValue:
        return self.insert(op).results[0]

    def index(self, size: Size) -> SSAValue:
        if isinstance(size, int):
            return self.result(arith.ConstantOp(IntegerAttr(size, IndexType())))
        return size

    def add(self, first: Size, second: Size) -> Size:
        if isinstance(first, int) and isinstance(second, int):
            return first + second
        if first == 0 or second == 0:
            return second if first == 0 else first
        return self.result(arith.AddiOp(self.index(first), self.index(second)))

    def multiply(self, first: Size, second: Size) -> Size:
        if isinstance(first, int) and isinstance(second, int):
            return first * second
        if first == 1 or second == 1:
            return second if first == 1 else first
        return self.result(arith.MuliOp(self.index(first), self.index(second)))

    def size(self, array: SSAValue, axis: int) -> Size:
        shape, owner = array_of(array).get_shape(), array.owner
        if shape[axis] != DYNAMIC_INDEX:
            return shape[axis]
        if isinstance(owner, tensor.EmptyOp | memref.AllocOp):
            return owner.dynamic_sizes[shape[:axis].count(DYNAMIC_INDEX)]
        return self._dim(array, self.index(axis))

    def dim(self, array: SSAValue, axis: SSAValue) -> SSAValue:
        """The size along an axis that may be known only at run time."""
        constant = axis.owner.value if isinstance(axis.owner, arith.ConstantOp) else None
        if isa(constant, IntegerAttr) and 0 <= constant.value.data < array_of(array).get_num_dims():
            return self.index(self.size(array, constant.value.data))
        return self._dim(array, axis)

    def _dim(self, array: SSAValue, axis: SSAValue) -> SSAValue:
        dim = tensor.DimOp if isinstance(array.type, TensorType) else memref.DimOp
        return self.result(dim(array, axis))

    def sizes(self, array: SSAValue) -> list[Size]:
        return [self.size(array, axis) for axis in range(array_of(array).get_num_dims())]

    def _dynamic(self, type: Array, sizes: Sequence[Size]) -> list[SSAValue]:
        shape = type.get_shape()
        return [self.index(sizes[axis]) for axis, n in enumerate(shape) if n == DYNAMIC_INDEX]

    def empty(self, type: Array, sizes: Sequence[Size]) -> SSAValue:
        return self.result(tensor.EmptyOp(self._dynamic(type, sizes), type))

    def allocate(self, type: Array, sizes: Sequence[Size] = ()) -> SSAValue:
        """A dense memref of the shape of `type`."""
        dynamic, alignment = self._dynamic(type, sizes), IntegerAttr(ALIGNMENT_BYTES, i64)
        return self.result(memref.AllocOp(dynamic, [], dense_memref(type), alignment))

    def free(self, buffer: SSAValue) -> None:
        self.insert(memref.DeallocOp.get(buffer)).attributes[FREED_BY_HAND] = UnitAttr()

    def copy(self, source: SSAValue, destination: SSAValue) -> Operation:
        return self._assign(linalg.CopyOp, source, destination)

    def fill(self, scalar: SSAValue, destination: SSAValue) -> SSAValue:
        """Returns the filled tensor."""
        return self._assign(linalg.FillOp, scalar, destination).results[0]

    def _assign(self, kind: type[Operation], source: SSAValue, destination: SSAValue) -> Operation:
        # The constructors of these ops refuse `index` elements.
        body = Block(arg_types=[array_of(destination).element_type] * 2)
        body.add_op(linalg.YieldOp(body.args[0]))
        op = kind.create(
            operands=[source, destination],
            result_types=[destination.type] * isinstance(destination.type, TensorType),
            properties={"operandSegmentSizes": DenseArrayBase.from_list(i32, [1, 1])},
            regions=[Region(body)],
        )
        return self.insert(op)

    def insert_slice(self, part: SSAValue, whole: SSAValue, offsets: Sequence[Size]) -> SSAValue:
        window = Window(tuple(offsets), tuple(self.sizes(part)), (1,) * len(offsets))
        return self.insert_window(part, whole, window)

    def insert_window(self, part: SSAValue, whole: SSAValue, window: Window) -> SSAValue:
        return self._sliced(tensor.InsertSliceOp, [part, whole], window, whole.type)

    def extract_window(self, whole: SSAValue, window: Window, shape: Sequence[int]) -> SSAValue:
        """A slice of this shape, which may leave out axes of size 1."""
        type = TensorType(array_of(whole).element_type, shape)
        return self._sliced(tensor.ExtractSliceOp, [whole], window, type)

    def _sliced(
        self, kind: type[IRDLOperation], tensors: list[SSAValue], window: Window, type: Attribute
    ) -> SSAValue:
        lists = [split_dynamic_index_list(values, DYNAMIC_INDEX) for values in window]
        op = kind.build(
            operands=[*tensors, *(dynamic for _, dynamic in lists)],
            result_types=[type],
            properties={
                name: DenseArrayBase.from_list(i64, static)
                for name, (static, _) in zip(_WINDOW_PROPERTIES, lists, strict=True)
            },
        )
        return self.result(op)

    def subview(self, source: SSAValue, window: Window, like: Array) -> SSAValue:
        """A view with the shape of `like`, which may leave out axes of size 1."""
        assert isa(source.type, MemRefType)
        full = memref.SubviewOp.infer_result_type(source.type, *window)
        shape, kept = like.get_shape(), list[int | None]()
        for size, stride in zip(full.get_shape(), full.get_strides() or (), strict=True):
            if len(kept) < len(shape) and size == shape[len(kept)]:
                kept.append(stride)
        layout = StridedLayoutAttr(kept, full.get_offset())
        type = MemRefType(full.element_type, shape, layout, full.memory_space)
        return self.result(memref.SubviewOp.get(source, *window, type))

    def reshaped(self, source: SSAValue, like: Array) -> SSAValue:
        """A static, dense memref seen with another static shape."""
        type, shape = dense_memref(like), like.get_shape()
        if source.type == type:
            return source
        strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return self.result(memref.ReinterpretCastOp.from_dynamic(source, [0], shape, strides, type))
