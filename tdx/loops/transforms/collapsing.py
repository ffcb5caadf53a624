"""Loop collapsing: two loops become one, and so do the two axes that they walk.

    for h in 0..10:                      for i in 0..30:
      for c in 0..3:             ->        out'[i] = f(x'[i])
        out[h, c] = f(x[h, c])

A loop that is too short to fill a vector can so borrow the iterations of its neighbour.
"""

from dataclasses import dataclass, replace
from itertools import pairwise, permutations

from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import SSAValue

from tdx.loops.index import ONE, ZERO
from tdx.loops.layout import memref_type, placeholder, shape_of, strides_of
from tdx.loops.nest import Access, Nest, Subscript
from tdx.loops.stages import CollapsedView, NestTransform, Rewrite, ScheduleError, Site


@dataclass(frozen=True)
class Collapsing(NestTransform):
    """`inner` takes over the iterations of `outer`."""

    outer: int
    inner: int

    def summary(self) -> str:
        return f"collapse d{self.outer} into d{self.inner}"

    def apply(self, site: Site) -> Rewrite:
        nest, outer, inner = site.nest, self.outer, self.inner
        if (outer, inner) not in collapsible_loops(nest):
            raise ScheduleError(f"d{outer} and d{inner} do not walk every operand as one loop")
        return self._collapsed(nest, ())

    def carry(self, fused: Nest, rewrite: Rewrite) -> tuple[Nest, Rewrite] | None:
        if fused.extents[self.outer] == fused.extents[self.inner] == ONE:
            return fused, rewrite
        if (self.outer, self.inner) not in collapsible_loops(fused):
            return None
        own = self._collapsed(fused, rewrite.views)
        return own.rest, replace(rewrite, views=own.views)

    def _collapsed(self, nest: Nest, known: tuple[CollapsedView, ...]) -> Rewrite:
        outer, inner = self.outer, self.inner
        views = {(view.source, view.axis): view for view in known}

        def collapsed(access: Access) -> Access:
            axes = _axes_of(access, outer)
            if not axes:
                return access
            key = value, axis = access.value, axes[0]
            view = views.setdefault(key, _collapsed_view(value, axis))
            subscripts = access.subscripts[:axis] + access.subscripts[axis + 1 :]
            return replace(access, value=view.value, subscripts=subscripts)

        extents = list(nest.extents)
        extents[outer], extents[inner] = ONE, extents[inner] * extents[outer].constant
        accesses = tuple(map(collapsed, nest.accesses))
        rest = replace(nest, extents=tuple(extents), accesses=accesses)
        return Rewrite(rest, views=tuple(views.values()))


def collapsible_loops(nest: Nest) -> frozenset[tuple[int, int]]:
    """The pairs of an outer and an inner loop that walk every operand as one longer loop would."""
    if nest.body.uses_indices or any(access.producer for access in nest.accesses):
        return frozenset()
    static = [n for n, extent in enumerate(nest.extents) if (extent.static or 1) > 1]
    sequential = [n for n, parallel in enumerate(nest.parallel) if not parallel]
    return frozenset(
        (outer, inner)
        for outer, inner in permutations(static, 2)
        if (nest.parallel[outer] and nest.parallel[inner]) or (outer, inner) in pairwise(sequential)
        if all(_walks_as_one(nest, access, outer, inner) for access in nest.accesses)
    )


def _axes_of(access: Access, *loops: int) -> list[int]:
    return [n for n, s in enumerate(access.subscripts) if any(t[0] in loops for t in s.terms)]


def _walks_as_one(nest: Nest, access: Access, outer: int, inner: int) -> bool:
    """Whether the two loops cover two whole, adjacent axes of `access`, or neither touches it."""
    if outer not in access.loops and inner not in access.loops:
        return True
    axes = _axes_of(access, outer, inner)
    if len(axes) != 2:
        return False
    first = axes[0]
    plain = tuple(Subscript(ZERO, ((loop, 1),)) for loop in (outer, inner))
    if access.subscripts[first : first + 2] != plain:
        return False
    shape, strides = shape_of(access.value), strides_of(access.value)
    size, stride = nest.extents[inner].static, strides[first + 1]
    return (
        None not in shape
        and shape[first : first + 2] == (nest.extents[outer].static, size)
        and size is not None
        and stride is not None
        and strides[first] == size * stride
    )


def _collapsed_view(source: SSAValue, axis: int) -> CollapsedView:
    type = memref_type(source)
    shape, layout = list(type.get_shape()), type.layout
    shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
    if not isinstance(layout, NoneAttr):
        strides = [stride for n, stride in enumerate(strides_of(source)) if n != axis]
        layout = StridedLayoutAttr(strides, type.get_offset())
    collapsed = MemRefType(type.element_type, shape, layout, type.memory_space)
    return CollapsedView(placeholder(collapsed), source, axis)
