"""Replacing a register tile by vector code."""

from dataclasses import replace

from xdsl.dialects import tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue

from tdx.codegen.destinations import reinsertion
from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.arithmetic import Arithmetic
from tdx.codegen.vector.kernel import Kernel
from tdx.codegen.vector.storage import fastest_axis_last
from tdx.loops.describe import fused_products
from tdx.loops.index import Index
from tdx.loops.layout import kept_axes, shape_of, slice_bounds
from tdx.loops.nest import Access, Subscript
from tdx.planning.register_tiles import TilePlan


def vectorize(op: linalg.GenericOp, plan: TilePlan) -> None:
    """Replace `op`, whose parallel loops make one register block, by the code of that block."""
    emitter, nest, block = Emitter(op), plan.nest, plan.block
    finals: list[SSAValue] = list(op.results)
    accesses = list(nest.accesses)
    # On tensors, work in the whole of an output: bufferization would leave a copy of each tile
    # onto itself, which only the right order of later passes removes.
    sliced = {access.value for access in nest.accesses[: nest.body.inputs]}
    for number, (output, result) in enumerate(zip(nest.outputs, op.results, strict=False)):
        insert = reinsertion(output.value, result)
        if insert is not None and _is_plain_slice(output.value):
            finals[number] = insert.result
            accesses = [_in_source(a) if a.value is output.value else a for a in accesses]
        sliced.discard(output.value)
    accesses = [
        _in_source(a) if a.value in sliced and _is_plain_slice(a.value) else a for a in accesses
    ]
    nest = replace(nest, accesses=tuple(fastest_axis_last(emitter, access) for access in accesses))
    arithmetic = Arithmetic(
        emitter, nest, block.vector_loop, {} if plan.strict_fp else fused_products(nest)
    )
    results = Kernel(emitter, nest, plan.problem, block, arithmetic, plan.dot).emit()
    for old, new in zip(finals, results, strict=True):
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    views = [value.owner for value in op.operands if isinstance(value.owner, tensor.ExtractSliceOp)]
    inserts = [value.owner for value in finals if isinstance(value.owner, tensor.InsertSliceOp)]
    spent: list[Operation] = [*inserts, op, *dict.fromkeys(views)]
    for old in spent:
        if all(result.first_use is None for result in old.results):
            old.detach()
            old.erase()


def _is_plain_slice(value: SSAValue) -> bool:
    """Whether `value` is a slice in unit steps that is not there to drop trailing unit axes."""
    view = value.owner
    if not isinstance(view, tensor.ExtractSliceOp):
        return False
    return set(view.static_strides.get_values()) <= {1} and shape_of(view.source)[-1:] != (1,)


def _in_source(access: Access) -> Access:
    """An access to a slice as an access to the tensor that it is cut from."""
    view = access.value.owner
    assert isinstance(view, tensor.ExtractSliceOp)
    offsets, _, _ = slice_bounds(view)
    inner = dict(zip(kept_axes(view), access.subscripts, strict=True))
    subscripts = (
        replace(subscript, offset=subscript.offset + Index.of(offset))
        for axis, offset in enumerate(offsets)
        for subscript in [inner.get(axis, Subscript())]
    )
    return Access(view.source, tuple(subscripts))
