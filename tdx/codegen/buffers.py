"""Running a nest on the buffers of its tensors: xDSL has no `scf.forall` for parallel loops."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects import bufferization, tensor
from xdsl.dialects.builtin import MemRefType, TensorType, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from tdx.codegen.destinations import (
    copied,
    is_spent,
    is_undefined,
    reinsertion,
    uninitialized,
    whole_of,
)
from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.slices import subview
from tdx.loops.layout import is_tensor, kept_axes, slice_bounds
from tdx.loops.nest import Nest


def on_buffers(
    emitter: Emitter, nest: Nest, op: Operation, emit: Callable[[Nest], object]
) -> Carried:
    """Emit `nest`, which stands for `op`, on memrefs, and return its results as tensors.

    Each result is materialized in its destination. That copies nothing, and tells bufferization
    that the two share a buffer, which it must know before it lets a later op overwrite either.
    """
    wholes: list[SSAValue] = []
    views: list[tensor.ExtractSliceOp | None] = []
    for output, result in zip(nest.outputs, op.results, strict=True):
        whole, view = _destination(emitter, output.value, result, op, wholes)
        wholes.append(whole)
        views.append(view)
    # An input that shares a destination's buffer is copied, rather than the destination twice.
    overwritten = {whole_of(whole) for whole in wholes}
    inputs = [
        replace(access, value=copied(emitter, access.value))
        if nest.body.reads(number)
        and whole_of(access.value) in overwritten
        and not (access in nest.outputs and nest.writes_once(access))
        else access
        for number, access in enumerate(nest.accesses[: nest.body.inputs])
    ]
    nest = replace(nest, accesses=(*inputs, *nest.outputs))
    # Writers come first, so that bufferization sees the conflict with any other view of them.
    buffers = [_to_buffer(emitter, whole, read_only=False) for whole in wholes]
    moved = nest.with_tensors(
        [_view(emitter, b, view) for b, view in zip(buffers, views, strict=True)]
    )
    known = dict(zip(wholes, buffers, strict=True))
    accesses = (replace(a, value=_input(emitter, a.value, known)) for a in moved.accesses)
    emit(replace(moved, accesses=tuple(accesses)))
    results: Carried = []
    for buffer, whole, view, old in zip(buffers, wholes, views, op.results, strict=True):
        source = emitter.result(bufferization.ToTensorOp(buffer, restrict=True, writable=True))
        tie = bufferization.MaterializeInDestinationOp.create(
            operands=[source, whole], result_types=[whole.type]
        )
        result = emitter.result(tie)
        if view is not None and (insert := reinsertion(view.result, old)) is not None:
            Rewriter.replace_op(insert, [], [result])
        elif view is not None:
            result = emitter.result(view.clone({view.source: result}))
        results.append(result)
    return results


def _destination(
    emitter: Emitter, value: SSAValue, result: SSAValue, op: Operation, taken: list[SSAValue]
) -> tuple[SSAValue, tensor.ExtractSliceOp | None]:
    """A tensor whose buffer the op may overwrite, and the slice of it that `value` stands for."""
    view = value.owner
    if isinstance(view, tensor.ExtractSliceOp) and value.has_one_use() and view.source not in taken:
        insert = reinsertion(value, result)
        alone = view.source not in op.operands and not is_undefined(view.source)
        if alone and is_spent(view.source, op, ignoring=[insert]):
            return view.source, view
    # Bufferization finds no conflict between writers of an undefined tensor.
    if is_undefined(value):
        return uninitialized(emitter, value), None
    if value in taken or not is_spent(value, op):
        return copied(emitter, value), None
    return value, None


def _input(emitter: Emitter, value: SSAValue, known: dict[SSAValue, SSAValue]) -> SSAValue:
    """A slice becomes a view of its source's buffer; a buffer of its own would be a copy."""
    if value in known:
        return known[value]
    if isinstance(view := value.owner, tensor.ExtractSliceOp):
        return _view(emitter, _input(emitter, view.source, known), view)
    return _to_buffer(emitter, value, read_only=True) if is_tensor(value) else value


def _view(emitter: Emitter, buffer: SSAValue, view: tensor.ExtractSliceOp | None) -> SSAValue:
    return (
        buffer if view is None else subview(emitter, buffer, *slice_bounds(view), kept_axes(view))
    )


def _to_buffer(emitter: Emitter, value: SSAValue, *, read_only: bool) -> SSAValue:
    assert isa(value.type, TensorType)
    op = bufferization.ToBufferOp.create(
        operands=[value],
        result_types=[MemRefType(value.type.element_type, value.type.shape)],
        properties={"read_only": UnitAttr()} if read_only else {},
    )
    return emitter.result(op)
