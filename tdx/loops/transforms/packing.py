"""Packing: copying an input's tile into contiguous panels, in the order that the kernel reads.

    for i, j, k:                          for j, k:
      c[i, j] += a[i, k] * b[j, k]   ->     packed[j / 16, k, j % 16] = b[j, k]
                                          for i, j, k:
                                            c[i, j] += a[i, k] * packed[j / 16, k, j % 16]

Work that depends on that input alone moves into the copy, which runs far less often: the input's
producer if it has one, or else an extension to a wider type.
"""

from dataclasses import dataclass, replace

from tdx.loops.body import Body
from tdx.loops.nest import Nest, Producer
from tdx.loops.stages import (
    Buffer,
    Cut,
    NestTransform,
    Rewrite,
    ScheduleError,
    Site,
    Stage,
    over_loops,
)
from tdx.xdsl_gaps.vector_arithmetic import with_operands


@dataclass(frozen=True)
class Packing(NestTransform):
    """Copy the tile of `operand` at this site into the buffer named `packed N`."""

    operand: int
    layout: tuple[int, ...]
    """The loops that index a panel, slowest first."""
    cuts: tuple[Cut, ...] = ()
    """The loops and steps that pick a panel, slowest first. A register tile reads one panel."""
    ahead: bool = False
    """Whether the copy is made once, before any call. The operand must be a constant."""

    @property
    def buffer(self) -> str:
        return f"packed {self.operand}"

    def summary(self) -> str:
        panel = " x ".join(f"d{loop}" for loop in self.layout) or "1"
        return f"pack operand {self.operand} in panels of {panel}" + ", ahead of time" * self.ahead

    def apply(self, site: Site) -> Rewrite:
        self._check(site)
        nest, number = site.nest, self.operand
        producer, body = _split_body(nest, number)
        element, constant = producer.body.results[0].type, number if self.ahead else None
        buffer = Buffer.at(site, self.buffer, element, self.layout, self.cuts, constant)
        extents = over_loops(nest, nest.accesses[number].loops)
        copy = Nest(extents, (*producer.accesses, buffer.access), producer.body)
        accesses = (*nest.accesses[:number], buffer.access, *nest.accesses[number + 1 :])
        rest = replace(nest, accesses=accesses, body=body)
        return Rewrite(rest, before=(Stage("copy", copy),), buffers=(buffer,))

    def _check(self, site: Site) -> None:
        nest, what = site.nest, f"packing operand {self.operand}"
        if self.operand not in range(nest.body.inputs) or not nest.accesses[self.operand].loops:
            raise ScheduleError(f"{what} needs an input that some loop moves through")
        access = nest.accesses[self.operand]
        if any(loop not in access.loops or step < 1 for loop, step in self.cuts):
            raise ScheduleError(f"{what} can only cut its own loops, by positive steps")
        needed = access.loops - {loop for loop, step in self.cuts if step == 1}
        listed = set(self.layout)
        if len(listed) < len(self.layout) or not needed <= listed <= access.loops:
            raise ScheduleError(f"{what} must list each of the loops {sorted(needed)} once")
        if unbounded := [loop for loop in sorted(access.loops) if site.bounds[loop] is None]:
            raise ScheduleError(
                f"{what} has no bound on d{unbounded[0]}, which needs a tile around it"
            )
        if self.ahead and (site.tiled or not access.constant):
            raise ScheduleError(f"{what} ahead of time needs a constant input, outside all loops")


def _split_body(nest: Nest, number: int) -> tuple[Producer, Body]:
    """What the copy computes for one element, and the body that then reads the packed element."""
    access, body = nest.accesses[number], nest.body
    if access.producer is not None:
        return access.producer, body
    type, extension = body.block.arg_types[number], body.extension(number)
    if extension is None:
        return Producer((access,), Body.of([type, type], 1, lambda _, x: [x[0]])), body
    wide = extension.results[0].type
    widening = Body.of(
        [type, wide], 1, lambda ops, x: [ops.result(with_operands(extension, x[:1], [wide]))]
    )
    return Producer((access,), widening), body.without_extension(number)
