"""Cutting a range of iterations into tiles, so that as many as can be have a static size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import gcd

from tdx.codegen.emitter import Carried, Emitter
from tdx.interfaces.schedule import Block
from tdx.loops.index import Index
from tdx.loops.lane_access import leftover_size


@dataclass(frozen=True)
class Span:
    """`size` iterations of a loop, from `start`, with what is known of a run-time size."""

    start: Index
    size: Index
    most: int | None = None
    """An upper bound."""
    residue: tuple[int, int] | None = None
    """If `(total, step)`, the size is a multiple of `step`, or `total` less such a multiple."""

    @property
    def stop(self) -> Index:
        return self.start + self.size

    def leftover(self, size: int) -> int | None:
        """What a run-time size leaves after whole tiles of `size`, if it leaves anything."""
        if self.residue is None or self.residue[1] % size:
            return None
        return self.residue[0] % size


Visit = Callable[[Span, Carried], Carried]


def tile_at(emitter: Emitter, span: Span, start: Index, size: int) -> Span:
    """The tile of at most `size` iterations at `start`."""
    total = span.size.static
    if size == 1 or (total is not None and (total <= size or total % size == 0)):
        return Span(start, Index(min(size, total or size)))
    residue = span.residue and (span.residue[0], gcd(span.residue[1], size))
    length = emitter.minimum(span.stop - start, size)
    return Span(start, length, size, residue if total is None else (total, size))


def for_tiles(emitter: Emitter, span: Span, size: int, carried: Carried, visit: Visit) -> Carried:
    """Visit the tiles of `span` in one loop, which serves the last, shorter tile too."""

    def body(start: Index, values: Carried) -> Carried:
        return visit(tile_at(emitter, span, start, size), values)

    return emitter.loop(span.start, span.stop, size, carried, body)


def for_peeled_tiles(
    emitter: Emitter, span: Span, size: int, carried: Carried, visit: Visit
) -> Carried:
    """Visit the whole tiles of `span`, and then all that is left at once."""
    return _cover(emitter, span, [size], carried, visit)


def for_blocks(
    emitter: Emitter, span: Span, block: Block, loop: int, carried: Carried, visit: Visit
) -> Carried:
    """Visit the register blocks of `span`. Only a masked last vector has a run-time size."""
    size, lanes = block.sizes[loop], block.lanes if loop == block.vector_loop else 1
    sizes = [size, leftover_size(size, lanes), *([] if block.masked and lanes > 1 else [1])]
    return _cover(emitter, span, list(dict.fromkeys(sizes)), carried, visit)


def _cover(
    emitter: Emitter, span: Span, sizes: Sequence[int], carried: Carried, visit: Visit
) -> Carried:
    """Visit whole tiles of `sizes[0]`, and then the rest.

    A rest whose size is known at compile time is one tile. Any other is covered by as many tiles
    of each further size as fit, and then by one tile of run-time size.
    """
    start, stop = span.start, span.stop
    if (total := span.size.static) is not None:
        rest = total % sizes[0]
        carried = _uniform(emitter, start, stop - rest, sizes[0], carried, visit)
        return visit(Span(stop - rest, Index(rest)), carried) if rest else carried
    if (rest := span.leftover(sizes[0])) is not None:
        sizes = [sizes[0], rest] if rest else sizes[:1]
    is_exact = rest is not None or sizes[-1] == 1
    for size in sizes:
        if size <= (span.most or size):
            is_last = is_exact and size == sizes[-1]
            end = stop if is_last else stop - emitter.remainder(stop - start, size)
            carried = _uniform(emitter, start, end, size, carried, visit)
            start = end
    if is_exact:
        return carried

    def last(at: Index, values: Carried) -> Carried:
        return visit(Span(at, stop - at, sizes[-1] - 1), values)

    return emitter.loop(start, stop, sizes[-1], carried, last)


def _uniform(
    emitter: Emitter, start: Index, stop: Index, size: int, carried: Carried, visit: Visit
) -> Carried:
    def body(at: Index, values: Carried) -> Carried:
        return visit(Span(at, Index(size)), values)

    return emitter.loop(start, stop, size, carried, body)
