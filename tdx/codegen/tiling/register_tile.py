"""One register tile as a marked `linalg.generic` on slices of the operands."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block as IRBlock
from xdsl.ir import Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from tdx.codegen.emitter import Emitter
from tdx.codegen.views import Slice
from tdx.dialects.dlti_target.tile import write_marker
from tdx.interfaces.schedule import Marker
from tdx.loops.bound_tree import BoundMicroKernel
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.nest import Access, Nest


def build_register_tile(
    emitter: Emitter, tile: Nest, kernel: BoundMicroKernel, prefetch_bytes: int | None = None
) -> linalg.GenericOp:
    """Emit the slices of `tile`, and return its op, in no block and with no loop of 1 iteration."""
    block, parallel = kernel.block, kernel.site.tile.parallel
    loops = [n for n in sorted(kernel.order) if parallel[n] and tile.extents[n] != ONE]
    loops += [n for n in kernel.order if not parallel[n] and tile.extents[n] != ONE]
    slices, maps = zip(*(_slice(tile, access, loops) for access in tile.accesses), strict=True)
    operands = [part.extract(emitter) for part in slices]
    inputs, outputs = operands[: tile.body.inputs], operands[tile.body.inputs :]
    kinds = (IteratorTypeAttr.reduction(), IteratorTypeAttr.parallel())
    op = linalg.GenericOp(
        inputs,
        outputs,
        Region(_body(emitter, tile, loops)),
        maps,
        [kinds[parallel[loop]] for loop in loops],
    )
    # A parallel loop of run-time size is the last, masked vector.
    sizes = (
        tile.extents[n].static or min(block.lanes, block.sizes[n])
        if parallel[n]
        else block.sizes[n]
        for n in loops
    )
    marker = Marker(
        tuple(sizes),
        loops.index(block.vector_loop) if block.vector_loop in loops else None,
        tile.dot,
        block.unit,
        prefetch_bytes,
    )
    write_marker(op, marker)
    return op


def _slice(tile: Nest, access: Access, loops: list[int]) -> tuple[Slice, AffineMapAttr]:
    offsets: list[Index] = []
    sizes: list[Index] = []
    exprs: list[AffineExpr] = []
    for subscript in access.subscripts:
        size, backwards = ONE, ZERO
        expr = AffineExpr.constant(0)
        for loop, coefficient in subscript.terms:
            reach = (tile.extents[loop] - 1) * abs(coefficient)
            size += reach
            backwards += reach if coefficient < 0 else ZERO
            dimension = AffineExpr.dimension(loops.index(loop))
            expr += dimension if coefficient == 1 else dimension * coefficient
        assert subscript.rest is None and backwards.static is not None
        offsets.append(subscript.offset - backwards)
        sizes.append(size)
        if subscript.terms:
            exprs.append(expr + backwards.constant)
    indexing = AffineMapAttr(AffineMap(len(loops), 0, tuple(exprs)))
    return Slice(access.value, tuple(offsets), tuple(sizes)), indexing


def _body(emitter: Emitter, tile: Nest, loops: list[int]) -> IRBlock:
    """A copy of the body in which `linalg.index` still counts from the whole op's start."""
    original = tile.body.block
    block = IRBlock(arg_types=original.arg_types)
    values: dict[SSAValue, SSAValue] = {
        **tile.body.captured,
        **dict(zip(original.args, block.args, strict=True)),
    }
    for op in original.ops:
        block.add_op(op.clone(values))
    for op in [op for op in block.walk() if isinstance(op, linalg.IndexOp)]:
        subscript = tile.indices[op.dim.value.data]
        assert op.parent is not None
        value = (
            None
            if subscript.terms and subscript.offset == ZERO
            else emitter.value(subscript.offset)
        )
        if subscript.terms:
            local = linalg.IndexOp(loops.index(subscript.terms[0][0]))
            shifted = [] if value is None else [arith.AddiOp(local, value)]
            op.parent.insert_ops_before([local, *shifted], op)
            value = (shifted or [local])[0].result
        assert value is not None
        op.result.replace_all_uses_with(value)
        op.parent.erase_op(op)
    return block
