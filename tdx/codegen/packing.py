"""Copying an input's tile into contiguous panels, in the order in which the kernel reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, SSAValue

from tdx.codegen.emitter import Carried, Emitter
from tdx.codegen.scratch import allocate
from tdx.codegen.spans import Span, for_panels
from tdx.interfaces.schedule import Pack, Schedule
from tdx.loops.body import Body
from tdx.loops.index import ONE, ZERO, Index
from tdx.loops.layout import is_tensor
from tdx.loops.nest import Access, Nest, Subscript
from tdx.xdsl_gaps.vector_arithmetic import with_operands

Spans = Mapping[int, Span]


@dataclass(frozen=True)
class Source:
    """What a packed element is made of: `body` applied to one element of each of `accesses`."""

    accesses: tuple[Access, ...]
    body: Body


def plain_source(nest: Nest, operand: int) -> Source:
    """An input that the body only widens is widened in the copy, which runs far less often."""
    type, extension = nest.body.block.arg_types[operand], nest.body.extension(operand)
    packed = type if extension is None else extension.results[0].type
    copy = Block(arg_types=[type, packed])
    value: SSAValue = copy.args[0]
    if extension is not None:
        copy.add_op(widen := with_operands(extension, [value], [packed]))
        value = widen.results[0]
    copy.add_op(linalg.YieldOp(value))
    return Source((nest.accesses[operand],), Body(copy, 1))


def plain_sources(nest: Nest, operands: Sequence[int]) -> tuple[Nest, dict[int, Source]]:
    """Sources for packing `operands`, and the nest that reads them once packed."""
    sources = {n: plain_source(nest, n) for n in operands}
    original = nest.body.block
    extensions = {n: op for n in operands if (op := nest.body.extension(n)) is not None}
    types = [
        extensions[n].results[0].type if n in extensions else type
        for n, type in enumerate(original.arg_types)
    ]
    if not extensions:
        return nest, sources
    block = Block(arg_types=types)
    values: dict[SSAValue, SSAValue] = dict(zip(original.args, block.args, strict=True))
    values |= {op.results[0]: block.args[n] for n, op in extensions.items()}
    block.add_ops(op.clone(values) for op in original.ops if op not in extensions.values())
    return replace(nest, body=Body(block, nest.body.inputs)), sources


@dataclass(frozen=True)
class PackedInput:
    """A packing buffer: an axis that picks the panel for each of `panels`, then `pack.layout`."""

    pack: Pack
    source: Source
    blocks: Mapping[int, int]
    """The register block of each parallel loop that moves through the input."""
    panels: tuple[int, ...]
    buffer: SSAValue
    origin: Spans | None = None
    """The tile that the buffer holds, once it is filled."""

    @staticmethod
    def allocate(
        emitter: Emitter,
        pack: Pack,
        source: Source,
        schedule: Schedule,
        parallel: Sequence[bool],
        largest: Mapping[int, int],
    ) -> "PackedInput":
        """Allocate for tiles whose loops have at most `largest` iterations."""
        moving = source.accesses[0].loops
        blocks = {n: schedule.block.sizes[n] for n in schedule.order if n in moving and parallel[n]}
        panels = tuple(n for n, size in blocks.items() if largest[n] > size)
        shape = [ceil(largest[n] / blocks[n]) for n in panels]
        shape += [min(blocks.get(n, largest[n]), largest[n]) for n in pack.layout]
        like, element = source.accesses[0].value, source.body.results[0].type
        buffer = allocate(emitter, like, element, [*map(Index, shape)], schedule.alignment_bytes)
        buffer.name_hint = "packed"
        return PackedInput(pack, source, blocks, panels, buffer)

    def fill(
        self, emitter: Emitter, spans: Spans, emit: Callable[[Nest], Carried]
    ) -> "PackedInput":
        """Copy the tile of `spans`, handing the copy of each panel to `emit`."""
        filled = replace(self, origin=spans)
        moving = self.source.accesses[0].loops
        extents = tuple(spans[n].size if n in moving else ONE for n in range(len(spans)))
        whole = Nest(extents, self.source.accesses, self.source.body)

        def copy(loops: tuple[int, ...], part: Spans, carried: Carried) -> Carried:
            if loops:

                def visit(span: Span, values: Carried) -> Carried:
                    return copy(loops[1:], {**part, loops[0]: span}, values)

                return for_panels(emitter, part[loops[0]], self.blocks[loops[0]], carried, visit)
            panel = whole.restrict({n: (part[n].start, part[n].size) for n in moving})
            destination = filled.access(emitter, part, aligned=True)
            nest = replace(panel, accesses=(*panel.accesses, destination))
            return emit(nest.with_tensors(carried))

        tensors = copy(self.panels, spans, [self.buffer] if is_tensor(self.buffer) else [])
        return replace(filled, buffer=tensors[0]) if tensors else filled

    def access(self, emitter: Emitter, spans: Spans, aligned: bool = False) -> Access:
        """Where a tile that lies within one panel is. If `aligned`, it starts where that does."""
        assert self.origin is not None
        offsets = {n: spans[n].start - self.origin[n].start for n in spans}
        subscripts = [Subscript(emitter.quotient(offsets[n], self.blocks[n])) for n in self.panels]
        for n in self.pack.layout:
            offset = offsets[n]
            if n in self.panels:
                whole_block = aligned or spans[n].size.static == self.blocks[n]
                offset = ZERO if whole_block else emitter.remainder(offset, self.blocks[n])
            subscripts.append(Subscript(offset, () if spans[n].size == ONE else ((n, 1),)))
        return Access(self.buffer, tuple(subscripts))
