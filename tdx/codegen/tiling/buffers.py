"""The buffers between stages: allocating them, and finding an element among their panels."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerAttr, NoneAttr, UnitAttr, i64
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.interfaces.tree import Storage
from tdx.loops.index import Index
from tdx.loops.nest import Access, Subscript
from tdx.loops.stages import Buffer, Cut

# Without this, upstream's deallocation pipeline refuses a function that frees its own buffers.
_FREED_BY_HAND = {"bufferization.manual_deallocation": UnitAttr()}


@contextmanager
def allocated(emitter: Emitter, buffer: Buffer, storage: Storage) -> Generator[SSAValue]:
    """Memory for `buffer`, which is freed after the code that is emitted meanwhile."""
    type, space = buffer.type, storage.memory_space
    allocation = memref.AllocOp.get(
        type.element_type,
        storage.alignment_bytes,
        type.get_shape(),
        [emitter.value(size) for size in buffer.shape if size.static is None],
        memory_space=NoneAttr() if space is None else IntegerAttr(space, i64),
    )
    allocation.attributes.update(_FREED_BY_HAND)
    memory = emitter.result(allocation)
    memory.name_hint = next((word for word in buffer.name.split() if word.isidentifier()), None)
    yield memory
    deallocation = memref.DeallocOp.get(memory)
    deallocation.attributes.update(_FREED_BY_HAND)
    emitter.insert(deallocation)


@dataclass(frozen=True)
class FilledBuffer:
    """A buffer that holds one tile, and how far the enclosing loops have narrowed it to a panel."""

    buffer: Buffer
    memory: SSAValue
    origin: Mapping[int, Index]
    """For each of its loops, the first iteration of the part that is selected so far."""
    selected: Mapping[Cut, Index] = field(default_factory=dict[Cut, Index])
    """The index along the axis of each cut that a loop has followed."""

    def in_tile(self, emitter: Emitter, loop: int, step: int, start: Index) -> "FilledBuffer":
        """Inside the tile of `step` iterations at `start`, which may select a panel."""
        pending = (cut for cut in self.buffer.cuts if cut[0] == loop and cut not in self.selected)
        if next(pending, None) != (loop, step):
            return self
        index = emitter.quotient(start - self.origin[loop], step)
        selected = {**self.selected, (loop, step): index}
        return replace(self, origin={**self.origin, loop: start}, selected=selected)

    def locate(self, emitter: Emitter, access: Access) -> Access:
        """`access`, which stays within one panel of the buffer, as an access to its memory."""
        subscripts = dict(zip(self.buffer.loops, access.subscripts, strict=True))
        offsets = {loop: s.offset - self.origin[loop] for loop, s in subscripts.items()}
        panel: list[Subscript] = []
        for loop, step in self.buffer.cuts:
            if (index := self.selected.get((loop, step))) is None:
                index = emitter.quotient(offsets[loop], step)
                offsets[loop] = emitter.remainder(offsets[loop], step)
            panel.append(Subscript(index))
        within = (replace(subscripts[loop], offset=offsets[loop]) for loop in self.buffer.panel)
        return Access(self.memory, (*panel, *within))
