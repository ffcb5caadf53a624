"""Running a fill and an epilogue around what is left of a reduction, on the current tile.

    for tile:                         for tile:
      for k: c[tile] += ...     ->      fill c[tile]
                                        for k: c[tile] += ...
                                        epilogue of c[tile]

Binding carries both down to the register tile, and uses this where one can go no further.
"""

from dataclasses import dataclass, field

from tdx.loops.nest import Nest
from tdx.loops.stages import NestTransform, Rewrite, Site, Stage


@dataclass(frozen=True)
class AroundTile(NestTransform):
    fill: Nest | None = field(compare=False, repr=False)
    epilogue: Nest | None = field(compare=False, repr=False)
    reason: str
    """Why they go no further in."""

    def summary(self) -> str:
        return f"fuse no further in, {self.reason}"

    def apply(self, site: Site) -> Rewrite:
        before = (Stage("fill", self.fill, once=True),) if self.fill else ()
        after = (Stage("epilogue", self.epilogue, once=True),) if self.epilogue else ()
        return Rewrite(site.nest, before, after)
