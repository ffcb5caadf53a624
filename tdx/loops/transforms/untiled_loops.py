"""Taking the loops that cannot be tiled out of a nest, so that its subscripts become linear.

    for i, j:                        for i:
      out[i, j] = x[i / 2, j]   ->     row = i / 2
                                       for j: out[i, j] = x[row, j]

A tile is a rectangular view with an indexing map that holds no run-time value. No such view fits
a `floordiv` or a `mod`, nor a loop that runs backwards over a tile of run-time size.

Nor may a tile run along a negative stride. Upstream MLIR lowers a load to an address computation
that is undefined below the view's first element, and LLVM exploits that in the short loops of a
tile. The offset of a subview has no such limit.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType

from tdx.loops.index import ONE, Index
from tdx.loops.layout import placeholder, strides_of
from tdx.loops.nest import Nest
from tdx.loops.problem import is_reorderable
from tdx.loops.refusal import Refusal
from tdx.loops.stages import NestTransform, Rewrite, ScheduleError, Site


@dataclass(frozen=True)
class OneIteration(NestTransform):
    """What remains of a nest inside `loops`, each of which must be tiled by 1 around this."""

    loops: tuple[int, ...]

    def summary(self) -> str:
        return f"in each iteration of {', '.join(f'd{loop}' for loop in self.loops)}"

    def apply(self, site: Site) -> Rewrite:
        if any(site.sizes[loop] != 1 for loop in self.loops):
            raise ScheduleError(f"the loops {list(self.loops)} must first be tiled by 1")
        positions = {loop: placeholder(IndexType()) for loop in self.loops}
        rest = site.nest.restrict({n: (Index.of(at), ONE) for n, at in positions.items()})
        return Rewrite(rest.without_constants(), positions=positions)


def untiled_loops(nest: Nest, strict_fp: bool) -> tuple[int, ...]:
    """The loops that must run outermost, one iteration at a time."""
    untiled = {loop for access in nest.accesses for loop in access.nonlinear_loops}
    untiled.update(
        loop
        for access in nest.accesses
        for subscript in access.subscripts
        for loop, coefficient in subscript.terms
        if coefficient < 0 and nest.extents[loop].static is None and not nest.parallel[loop]
    )
    untiled.update(
        loop
        for access in nest.accesses
        for subscript, stride in zip(access.subscripts, strides_of(access.value), strict=True)
        for loop, _ in subscript.terms
        if (stride or 0) < 0
    )
    sequential = [loop for loop, parallel in enumerate(nest.parallel) if not parallel]
    if not is_reorderable(nest, strict_fp):
        last = max(untiled.intersection(sequential), default=-1)
        untiled.update(loop for loop in sequential if loop < last)
    if untiled and all(n in untiled or extent == ONE for n, extent in enumerate(nest.extents)):
        raise Refusal("no loop can be tiled, as each is under a floordiv, a mod or a reversal")
    return tuple(sorted(untiled))
