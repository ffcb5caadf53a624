"""Whether a nest may be transformed at all, and which of its loops cannot be tiled."""

from tdx.interfaces.hardware import Hardware
from tdx.loops.describe import is_reorderable
from tdx.loops.index import ONE, ZERO
from tdx.loops.layout import is_tensor, strides_of
from tdx.loops.nest import Nest
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal


def check_described(hardware: Hardware) -> None:
    if hardware.kind == "other" and not hardware.memory and not hardware.vector_units:
        raise Refusal("its target describes no memory and no units, and is no cpu or gpu")


def check_transformable(nest: Nest, overlaps: Overlaps | None) -> None:
    """Raise `Refusal` unless the iterations of parallel loops are free of one another.

    With no `overlaps`, the operands are known to be apart.
    """
    if (effect := nest.body.side_effect) is not None:
        raise Refusal(f"{effect.name} in the body may have side effects")
    if not nest.outputs:
        raise Refusal("it has no output")
    if ZERO in nest.extents:
        raise Refusal("it has no iterations")
    if len({is_tensor(access.value) for access in nest.accesses if access.subscripts}) > 1:
        raise Refusal("it mixes tensors and memrefs")
    for access in nest.accesses:
        strides_of(access.value)
    if overlaps is not None:
        overlaps.check(nest)


def pinned_loops(nest: Nest, strict_fp: bool) -> tuple[int, ...]:
    """The loops that must run outermost, one iteration at a time.

    A tile is a rectangular view with an indexing map that holds no run-time value. No such view
    fits a `floordiv` or `mod`, nor a loop that runs backwards over a tile of run-time size.
    """
    pinned = {loop for access in nest.accesses for loop in access.nonlinear_loops}
    pinned.update(
        loop
        for access in nest.accesses
        for subscript in access.subscripts
        for loop, coefficient in subscript.terms
        if coefficient < 0 and nest.extents[loop].static is None and not nest.parallel[loop]
    )
    sequential = [loop for loop, parallel in enumerate(nest.parallel) if not parallel]
    if not is_reorderable(nest, strict_fp):
        last = max(pinned.intersection(sequential), default=-1)
        pinned.update(loop for loop in sequential if loop < last)
    if pinned and all(n in pinned or extent == ONE for n, extent in enumerate(nest.extents)):
        raise Refusal("no loop can be tiled, as each is under a floordiv, a mod or a reversal")
    return tuple(sorted(pinned))
