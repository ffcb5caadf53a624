"""The transforms that an op needs whatever its schedule is, before any cost model is asked."""

from dataclasses import dataclass

from tdx.interfaces.schedule import ScheduleTree
from tdx.interfaces.tree import Loop, Stages
from tdx.loops.nest import Nest
from tdx.loops.problem import is_reorderable
from tdx.loops.stages import NestTransform, Site
from tdx.loops.transforms.untiled_loops import OneIteration, untiled_loops
from tdx.loops.transforms.wide_accumulators import WideAccumulators, narrow_accumulators
from tdx.planning.planner import Planner


@dataclass(frozen=True)
class Prepared:
    nest: Nest
    """What is left for the cost model to schedule."""
    transforms: tuple[NestTransform, ...]
    untiled: tuple[int, ...]

    def around(self, tree: ScheduleTree) -> ScheduleTree:
        """The schedule of the whole op, given that of `nest`."""
        if self.untiled:
            tree = Stages(OneIteration(self.untiled), tree)
        for loop in reversed(self.untiled):
            tree = Loop(loop, 1, tree, "untiled")
        for transform in reversed(self.transforms):
            tree = Stages(transform, tree)
        return tree


def prepare(nest: Nest, planner: Planner) -> Prepared:
    """Raises `Refusal` if no loop would be left to schedule."""
    strict_fp = planner.options.strict_fp
    transforms: list[NestTransform] = []
    if planner.allocates and not strict_fp and narrow_accumulators(nest):
        widened = WideAccumulators().apply(Site.root(nest)).rest
        # If another output fixes the order anyway, this one keeps its roundings too.
        if is_reorderable(widened, strict_fp):
            transforms.append(WideAccumulators())
            nest = widened
    if untiled := untiled_loops(nest, strict_fp):
        sizes = tuple(1 if n in untiled else e.static for n, e in enumerate(nest.extents))
        nest = OneIteration(untiled).apply(Site(nest, sizes, sizes)).rest
    return Prepared(nest, tuple(transforms), untiled)
