"""Views of memrefs: rectangular slices, and views with two axes merged."""

from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, i64
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.layout import sizes_of, subview_type
from tdx.loops.stages import CollapsedView


@dataclass(frozen=True)
class Slice:
    """A rectangular part of a memref, without its axes of size 1."""

    source: SSAValue
    offsets: tuple[Index, ...]
    sizes: tuple[Index, ...]

    def extract(self, emitter: Emitter) -> SSAValue:
        if (
            set(self.offsets) <= {ZERO}
            and ONE not in self.sizes
            and self.sizes == sizes_of(self.source)
        ):
            return self.source
        kept = [axis for axis, size in enumerate(self.sizes) if size != ONE]
        return emitter.shared(self, lambda: self.subview(emitter, kept))

    def subview(self, emitter: Emitter, kept: list[int]) -> SSAValue:
        """A new view of the slice, with only the axes in `kept`."""
        static = [[index.static for index in values] for values in (self.offsets, self.sizes)]
        type = subview_type(self.source, static[0], static[1], kept)
        offsets, sizes = ([*map(emitter.mixed, values)] for values in (self.offsets, self.sizes))
        steps = [1] * len(sizes)
        return emitter.result(memref.SubviewOp.get(self.source, offsets, sizes, steps, type))


def emit_view(emitter: Emitter, view: CollapsedView, source: SSAValue) -> SSAValue:
    """The value that `view` stands for, given the one that its source stands for."""
    axes = range(len(sizes_of(source)))
    groups = [[n, n + 1] if n == view.axis else [n] for n in axes if n != view.axis + 1]
    merged = ArrayAttr(ArrayAttr(IntegerAttr(n, i64) for n in group) for group in groups)
    op = memref.CollapseShapeOp.create(
        operands=[source], result_types=[view.value.type], properties={"reassociation": merged}
    )
    return emitter.result(op)
