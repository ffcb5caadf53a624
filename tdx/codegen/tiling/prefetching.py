"""Where a register tile starts to prefetch. The vectorizer carries on from there at each step."""

from collections.abc import Sequence
from math import ceil, prod

from xdsl.dialects import memref

from tdx.codegen.emitter import Emitter
from tdx.loops.bound_tree import BoundMicroKernel
from tdx.loops.index import ZERO, Index
from tdx.loops.layout import element_type, stored_bytes, strides_of
from tdx.loops.nest import Nest


def prefetch_range(
    emitter: Emitter, node: BoundMicroKernel, tile: Nest, offsets: Sequence[Index]
) -> tuple[Index, int]:
    """The first address that `tile` prefetches, and the bytes for each of its reduction's steps.

    `offsets` say how far along each loop the tile is from the first one of its micro-kernel.
    """
    assert node.prefetch is not None and node.lookahead is not None
    access, (panel_elements, panels_ahead, sweeps) = tile.accesses[node.prefetch], node.lookahead
    size = stored_bytes(element_type(access.value))
    start = ZERO
    for subscript, stride in zip(access.subscripts, strides_of(access.value), strict=True):
        start += subscript.offset * (stride or 0)
    sweep = ZERO
    for loop, count in sweeps:
        sweep = sweep * count + emitter.quotient(offsets[loop], node.block.sizes[loop])
    share_bytes = ceil(panel_elements * size / prod(count for _, count in sweeps))
    base = emitter.shared(
        ("address", access.value),
        lambda: emitter.result(memref.ExtractAlignedPointerAsIndexOp.get(access.value)),
    )
    first = Index.of(base) + (start + panels_ahead * panel_elements) * size + sweep * share_bytes
    parallel = node.site.tile.parallel
    steps = prod(e.static or 1 for n, e in enumerate(tile.extents) if not parallel[n])
    return first, ceil(share_bytes / steps)
