"""Fusing two loops into one by merging the axes that they walk."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import (
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import Carried, Emitter
from tdx.loops.index import ONE
from tdx.loops.layout import element_type, shape_of, strides_of
from tdx.loops.nest import Access, Nest


def with_fused_loops(
    emitter: Emitter, nest: Nest, outer: int, inner: int, emit: Callable[[Nest], Carried]
) -> Carried:
    """Emit `nest` with `inner` running over `outer` too. Tensors come back in their own shapes."""
    extents = list(nest.extents)
    extents[outer], extents[inner] = ONE, extents[inner] * extents[outer].constant
    accesses = tuple(merge_axes(emitter, access, outer) for access in nest.accesses)
    results = emit(replace(nest, extents=tuple(extents), accesses=accesses))
    for number, (output, result) in enumerate(zip(nest.outputs, results, strict=False)):
        if (axis := _axis_of(output, outer)) is not None:
            whole = output.value.type
            assert isa(whole, TensorType)
            groups = _groups(len(output.subscripts), axis)
            op = tensor.ExpandShapeOp(result, [], groups, whole.get_shape(), whole)
            results[number] = emitter.result(op)
    return results


def _axis_of(access: Access, loop: int) -> int | None:
    return next((n for n, s in enumerate(access.subscripts) if loop in dict(s.terms)), None)


def merge_axes(emitter: Emitter, access: Access, outer: int) -> Access:
    axis = _axis_of(access, outer)
    if axis is None:
        return access
    key = ("merged", access.value, axis)
    merged = emitter.shared(key, lambda: _collapse(emitter, access.value, axis))
    return Access(merged, access.subscripts[:axis] + access.subscripts[axis + 1 :])


def _collapse(emitter: Emitter, value: SSAValue, axis: int) -> SSAValue:
    shape = [size or 0 for size in shape_of(value)]
    groups = _groups(len(shape), axis)
    shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
    op, type = tensor.CollapseShapeOp, TensorType(element_type(value), shape)
    if isa(source := value.type, MemRefType):
        strides = [stride for n, stride in enumerate(strides_of(value)) if n != axis]
        layout = source.layout
        if not isinstance(layout, NoneAttr):
            layout = StridedLayoutAttr(strides, source.get_offset())
        op, type = (
            memref.CollapseShapeOp,
            MemRefType(source.element_type, shape, layout, source.memory_space),
        )
    properties = {"reassociation": groups}
    return emitter.result(op.create(operands=[value], result_types=[type], properties=properties))


def _groups(rank: int, axis: int) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    groups = [[n, n + 1] if n == axis else [n] for n in range(rank) if n != axis + 1]
    return ArrayAttr(ArrayAttr(IntegerAttr(n, i64) for n in group) for group in groups)
