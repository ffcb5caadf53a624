"""Cutting a range of iterations into tiles, so that as many as can be have a static size."""

from collections.abc import Callable
from dataclasses import dataclass

from tdx.codegen.emitter import Carried, Emitter
from tdx.interfaces.schedule import Block
from tdx.loops.index import Index
from tdx.planning.lane_access import leftover_size


@dataclass(frozen=True)
class Span:
    """`size` iterations of a loop, from `start`."""

    start: Index
    size: Index
    leftover: int | None = None
    """Of a run-time size: what it leaves after whole register blocks, if it leaves anything."""

    @property
    def stop(self) -> Index:
        return self.start + self.size


Visit = Callable[[Span, Carried], Carried]


def tile_at(emitter: Emitter, span: Span, start: Index, size: int, block: int | None) -> Span:
    """The tile of at most `size` iterations at `start`, in a loop with that register `block`."""
    total = span.size.static
    if size == 1 or (total is not None and (total <= size or total % size == 0)):
        return Span(start, Index(min(size, total or size)))
    leftover = None
    if block is not None and size % block == 0:
        leftover = span.leftover if total is None else total % block
    return Span(start, emitter.minimum(span.stop - start, size), leftover)


def for_tiles(
    emitter: Emitter, span: Span, size: int, block: int | None, carried: Carried, visit: Visit
) -> Carried:
    """Visit the tiles of `span`.

    Where they are cut again into whole register blocks of `block`, one loop serves the last,
    shorter tile too. Otherwise that one is peeled, which keeps both sizes static.
    """
    if span.size.static is not None and (block is None or size % block):
        return _peel(emitter, span, size, carried, visit)

    def body(start: Index, values: Carried) -> Carried:
        return visit(tile_at(emitter, span, start, size, block), values)

    return emitter.loop(span.start, span.stop, size, carried, body)


def for_blocks(
    emitter: Emitter, span: Span, block: Block, loop: int, carried: Carried, visit: Visit
) -> Carried:
    """Visit the register blocks of `span`. Only a masked last vector has a run-time size."""
    size = block.sizes[loop]
    if span.size.static is not None:
        return _peel(emitter, span, size, carried, visit)
    if span.leftover is not None:
        sizes = [size, span.leftover] if span.leftover else [size]
        return _cascade(emitter, span, sizes, carried, visit)
    lanes = block.lanes if loop == block.vector_loop else 1
    last = None if block.masked and lanes > 1 else 1
    sizes = dict.fromkeys((size, leftover_size(size, lanes), last))
    return _cascade(emitter, span, list(sizes), carried, visit)


def for_panels(emitter: Emitter, span: Span, size: int, carried: Carried, visit: Visit) -> Carried:
    """Visit the whole register blocks of `span`, and then all that is left at once."""
    if span.size.static is None and span.leftover is None and size > 1:
        return _cascade(emitter, span, [size, None], carried, visit)
    return for_blocks(emitter, span, Block((size,)), 0, carried, visit)


def _peel(emitter: Emitter, span: Span, size: int, carried: Carried, visit: Visit) -> Carried:
    rest = span.size.constant % size
    carried = _uniform(emitter, span.start, span.stop - rest, size, carried, visit)
    return visit(Span(span.stop - rest, Index(rest)), carried) if rest else carried


def _cascade(
    emitter: Emitter,
    span: Span,
    sizes: list[int | None] | list[int],
    carried: Carried,
    visit: Visit,
) -> Carried:
    """Cover `span` with as many tiles of each size in turn as fit; `None` takes what is left."""
    start, previous = span.start, 0
    for position, size in enumerate(sizes):
        if size is None:

            def rest(at: Index, values: Carried) -> Carried:
                return visit(Span(at, span.stop - at), values)

            return emitter.loop(start, span.stop, previous, carried, rest)
        stop = span.stop
        if position < len(sizes) - 1:
            stop -= emitter.remainder(span.stop - start, size)
        carried = _uniform(emitter, start, stop, size, carried, visit)
        start, previous = stop, size
    return carried


def _uniform(
    emitter: Emitter, start: Index, stop: Index, size: int, carried: Carried, visit: Visit
) -> Carried:
    def body(at: Index, values: Carried) -> Carried:
        return visit(Span(at, Index(size)), values)

    return emitter.loop(start, stop, size, carried, body)
