"""The register blocks worth considering."""

from collections.abc import Iterator
from itertools import islice, permutations
from math import ceil, prod

from tdx.interfaces.problem import Problem
from tdx.planning.cpu.kernel_cost import KernelModel, Sizes, with_size
from tdx.planning.cpu.machine import Datapath
from tdx.planning.loop_order import address_step

_MOST_LOOPS = 3
"""How many loops are tried as the vector loop, or as an unrolled one. It bounds the search."""
_VECTOR_COUNTS = (1, 2, 3, 4, 6, 8)
_STREAMING_COUNT = 4
"""The most unrolling along a loop where there are no accumulators to keep busy."""
_LONGEST_WINDOW = 7
_MOST_POINTS = 160
_SPARE_ONE_IN = 16
"""One register in this many stays free. LLVM hoists loads, and spills if it has no room."""


def vector_loops(problem: Problem, extents: Sizes, datapath: Datapath) -> list[int | None]:
    """The loops that might run along vectors, or just `None` if the code must be scalar."""
    along = (
        n for n in problem.sequential_loops if problem.reorderable or problem.searches_along(n)
    )
    legal = [*problem.parallel_loops, *along]

    def promise(loop: int) -> float:
        moved = [o for o in problem.operands if loop in o.loops and (o.read or o.written)]
        contiguous = sum(operand.steps.get(loop) == 1 for operand in moved)
        fill = extents[loop] / ceil(extents[loop] / datapath.lanes) / datapath.lanes
        return fill * (1 + contiguous) / (1 + len(moved)) * (1 if problem.parallel[loop] else 0.9)

    best = sorted(legal, key=lambda loop: (promise(loop), loop), reverse=True)[:_MOST_LOOPS]
    return [*best] if best and datapath.lanes > 1 else [None]


def candidate_blocks(model: KernelModel) -> list[Sizes]:
    """Blocks that fit the registers, as sizes of every loop. There is at least one."""
    shapes = _Shapes(model)
    fitting = [sizes for sizes in dict.fromkeys(shapes.all()) if shapes.fits(sizes)]
    return fitting or [shapes.smallest]


class _Shapes:
    def __init__(self, model: KernelModel) -> None:
        self._model, self._problem, self._extents = model, model.problem, model.extents
        self._vector = model.vector_loop
        self._used = [o for o in self._problem.operands if o.read or o.written]
        self._accumulates = any(map(self._problem.accumulates, self._used))
        self._registers = model.datapath.registers - model.datapath.registers // _SPARE_ONE_IN
        self._verdicts: dict[Sizes, bool] = {}
        self.smallest = (1,) * len(self._extents)
        if self._vector is not None:
            self.smallest = self._with(self.smallest, self._vector, model.lanes)

    def fits(self, sizes: Sizes) -> bool:
        if sizes not in self._verdicts:
            self._verdicts[sizes] = (
                prod(sizes) <= _MOST_POINTS * self._model.lanes
                and self._model.registers(sizes) <= self._registers
            )
        return self._verdicts[sizes]

    def all(self) -> Iterator[Sizes]:
        loops = self._unrollable()
        for base in self._bases():
            yield base
            for loop in loops:
                if base[loop] == 1:
                    yield from self._filled(base, loop, loops)
        if self._vector is None or not self._problem.parallel[self._vector]:
            for first, second in permutations(loops[:2], 2):
                for size in (2, 3, 4):
                    yield from self._filled(self._with(self.smallest, first, size), second, loops)

    def _with(self, sizes: Sizes, loop: int, size: int) -> Sizes:
        return with_size(sizes, loop, min(size, self._extents[loop]))

    def _bases(self) -> Iterator[Sizes]:
        """The blocks to add rows to: some vectors, perhaps with a window or a transposed tile."""
        vector, lanes = self._vector, self._model.lanes
        most = _VECTOR_COUNTS[-1] if self._accumulates else _STREAMING_COUNT
        plain = [self.smallest]
        if vector is not None:
            counts = (count for count in _VECTOR_COUNTS if count <= most)
            if self._problem.extents[vector] is None:
                counts = (count for count in counts if count.bit_count() == 1)
            plain = list(
                dict.fromkeys(self._with(self.smallest, vector, n * lanes) for n in counts)
            )
        yield from plain
        for window in self._windows():
            yield from (self._with(sizes, window, self._extents[window]) for sizes in plain[:4])
        for loop in self._transposing():
            # A narrower tile would use only part of each line that it touches.
            for sizes in plain[:2]:
                tiles = (self._with(sizes, loop, lanes >> n) for n in range(lanes.bit_length() - 1))
                yield from islice(filter(self.fits, tiles), 1)

    def _filled(self, base: Sizes, loop: int, loops: list[int]) -> Iterator[Sizes]:
        """`base` with as many iterations of `loop` as fit, and with fewer that divide it better."""
        extent, model = self._extents[loop], self._model
        vectors = prod(
            ceil(size / model.lanes) if n == self._vector else size
            for n, size in enumerate(base)
            if self._problem.parallel[n] or n == self._vector
        )
        most = min(
            extent,
            (self._registers - 2 - self._problem.temporaries) // vectors
            if self._accumulates
            else _STREAMING_COUNT,
        )
        while most > 1 and not self.fits(self._with(base, loop, most)):
            most -= 1
        if most < 2:
            return
        even = ceil(extent / ceil(extent / most))
        divisor = next(size for size in range(most, 0, -1) if extent % size == 0)
        power = 1 << (most.bit_length() - 1)
        # Sizes that are known only at run time tend to have many factors of two.
        known = self._problem.extents[loop] is not None
        sizes = (even, divisor, power) if known else (power, min(most, 6))
        yield from (self._with(base, loop, size) for size in sizes)
        if known and most == extent and self._accumulates:
            whole = self._with(base, loop, most)
            further = next((other for other in loops if whole[other] == 1), None)
            if further is not None:
                yield from self._filled(whole, further, [])

    def _unrollable(self) -> list[int]:
        """Parallel loops, those that share loads or keep the output contiguous first."""

        def promise(loop: int) -> tuple[int, bool, float]:
            shared = [o for o in self._used if o.loops and not o.written and loop not in o.loops]
            vectors = sum(self._vector in operand.loops for operand in shared)
            return (
                2 * vectors + len(shared),
                self._extents[loop] >= 4,
                -address_step(self._problem, loop),
            )

        known = self._problem.extents
        loops = [
            n
            for n in self._problem.parallel_loops
            if n != self._vector and (known[n] or self._extents[n] >= 4)
        ]
        ranked = sorted(loops, key=promise, reverse=True)
        if not self._accumulates:
            return [loop for loop in ranked if promise(loop)[0]][:1]
        return ranked[:_MOST_LOOPS]

    def _may_unroll(self, loop: int) -> bool:
        problem = self._problem
        if problem.parallel[loop]:
            return True
        return not problem.revisits and (
            problem.reorderable or loop == problem.sequential_loops[-1]
        )

    def _windows(self) -> list[int]:
        """Short sequential loops whose iterations share loads with those of a parallel loop."""
        axes = [dict(axis.terms) for operand in self._used for axis in operand.axes]
        return [
            loop
            for loop in self._problem.sequential_loops
            if self._extents[loop] <= _LONGEST_WINDOW
            and self._problem.reorderable
            and loop != self._vector
            and any(loop in axis and len(axis) > 1 and self._vector not in axis for axis in axes)
        ][:_MOST_LOOPS]

    def _transposing(self) -> list[int]:
        moving = (o for o in self._used if not self._problem.accumulates(o))
        across = (o for o in moving if self._vector in o.loops and self._vector not in o.steps)
        loops = (loop for operand in across for loop, step in operand.steps.items() if step == 1)
        return [loop for loop in dict.fromkeys(loops) if self._may_unroll(loop)][:_MOST_LOOPS]
