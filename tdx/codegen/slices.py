"""Rectangular parts of memrefs and tensors, without their axes of size 1."""

from dataclasses import dataclass

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    MemRefType,
    StridedLayoutAttr,
    TensorType,
    i64,
)
from xdsl.dialects.utils import split_dynamic_index_list
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Emitter
from tdx.loops.index import ONE, ZERO, AxisSize, Index
from tdx.loops.layout import Bounds, element_type, is_tensor, shape_of


@dataclass(frozen=True)
class Slice:
    source: SSAValue
    offsets: tuple[Index, ...]
    sizes: tuple[Index, ...]

    @property
    def axes(self) -> list[int]:
        """The axes of `source` that the slice keeps."""
        return [axis for axis, size in enumerate(self.sizes) if size != ONE]

    @property
    def is_whole(self) -> bool:
        return all(
            offset == ZERO and ONE != size == Index.of(full or AxisSize(self.source, axis))
            for axis, (offset, size, full) in enumerate(
                zip(self.offsets, self.sizes, shape_of(self.source), strict=True)
            )
        )

    def extract(self, emitter: Emitter) -> SSAValue:
        if self.is_whole:
            return self.source
        return emitter.shared(self, lambda: self._view(emitter))

    def insert(self, emitter: Emitter, part: SSAValue) -> SSAValue:
        """The source tensor with this slice replaced by `part`."""
        if self.is_whole:
            return part
        lists = [split_dynamic_index_list(values, DYNAMIC_INDEX) for values in self._lists(emitter)]
        names = ("static_offsets", "static_sizes", "static_strides")
        op = tensor.InsertSliceOp.build(
            operands=[part, self.source, *(dynamic for _, dynamic in lists)],
            result_types=[self.source.type],
            properties={
                name: DenseArrayBase.from_list(i64, static)
                for name, (static, _) in zip(names, lists, strict=True)
            },
        )
        return emitter.result(op)

    def _lists(self, emitter: Emitter) -> list[Bounds]:
        steps = [ONE] * len(self.sizes)
        return [[emitter.mixed(i) for i in values] for values in (self.offsets, self.sizes, steps)]

    def _view(self, emitter: Emitter) -> SSAValue:
        offsets, sizes, steps = self._lists(emitter)
        if not is_tensor(self.source):
            return subview(emitter, self.source, offsets, sizes, steps, self.axes)
        type = TensorType(element_type(self.source), _shape(sizes, self.axes))
        return emitter.result(tensor.ExtractSliceOp(self.source, offsets, sizes, steps, type))


def subview(
    emitter: Emitter,
    source: SSAValue,
    offsets: Bounds,
    sizes: Bounds,
    steps: Bounds,
    axes: list[int],
) -> SSAValue:
    """A view of the memref `source` that keeps only `axes`."""
    assert isa(source.type, MemRefType)
    full = memref.SubviewOp.infer_result_type(source.type, offsets, sizes, steps)
    strides = full.get_strides() or ()
    layout = StridedLayoutAttr([strides[n] for n in axes], full.get_offset())
    type = MemRefType(full.element_type, _shape(sizes, axes), layout, full.memory_space)
    return emitter.result(memref.SubviewOp.get(source, offsets, sizes, steps, type))


def _shape(sizes: Bounds, axes: list[int]) -> list[int]:
    return [size if isinstance(size := sizes[n], int) else DYNAMIC_INDEX for n in axes]
