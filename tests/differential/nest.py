"""The loops and operands of one structured op."""

import operator
from dataclasses import dataclass, field
from math import prod

_TWISTS = {"+": operator.add, "floordiv": operator.floordiv, "mod": operator.mod}


@dataclass(frozen=True)
class Axis:
    """The index of one operand axis: a sum of (loop, factor) terms, then `twist` by `constant`."""

    terms: tuple[tuple[int, int], ...]
    twist: str = "+"  # or "floordiv", "mod", "reversed"
    constant: int = 0
    slack: int = 0  # Elements at the end that no iteration touches.

    @property
    def loops(self):
        return [loop for loop, _ in self.terms]

    @property
    def is_plain(self):
        return self == plain(*self.loops[:1])[0] if self.terms else False

    def _highest_sum(self, sizes):
        return sum(max(sizes[loop] - 1, 0) * factor for loop, factor in self.terms)

    def text(self, sizes):
        total = " + ".join(f"d{loop}" + f" * {n}" * (n != 1) for loop, n in self.terms) or "0"
        if self.twist == "reversed":
            return f"{self._highest_sum(sizes)} - ({total})"
        return f"({total}) {self.twist} {self.constant}" if self.constant else total

    def index(self, indices, sizes):
        """Its value, from an index or an array of them for each loop."""
        total = sum(indices[loop] * factor for loop, factor in self.terms)
        if self.twist == "reversed":
            return self._highest_sum(sizes) - total
        return _TWISTS[self.twist](total, self.constant)

    def size(self, sizes):
        if any(sizes[loop] == 0 for loop in self.loops):
            return 0
        highest = self._highest_sum(sizes)
        if self.twist == "floordiv":
            highest //= self.constant
        elif self.twist == "mod":
            highest = min(highest, self.constant - 1)
        else:
            highest += self.constant
        return highest + 1 + self.slack


def plain(*loops):
    return [Axis(((loop, 1),)) for loop in loops]


def window(position, offset, stride=1, dilation=1):
    return Axis(((position, stride), (offset, dilation)), slack=stride - 1)


@dataclass
class Operand:
    """`axes` is None for a scalar."""

    element: str
    axes: list[Axis] | None

    def shape(self, sizes):
        return [axis.size(sizes) for axis in self.axes]


@dataclass
class Nest:
    """`named` is the op's own syntax round `$operands`; without it, the op is a generic."""

    loops: int
    reductions: set[int]
    inputs: list[Operand]
    outputs: list[Operand]
    body: object
    named: str | None = None
    points: int = 30_000
    short_loops: set[int] = field(default_factory=set)
    long_loops: set[int] = field(default_factory=set)

    @property
    def operands(self):
        return self.inputs + self.outputs


def generic_text(operands, sizes, reductions, ins_and_outs, body):
    """A `linalg.generic`, up to its result types."""
    loops = ", ".join(f"d{loop}" for loop in range(len(sizes)))
    maps = ", ".join(
        f"affine_map<({loops}) -> ({', '.join(axis.text(sizes) for axis in operand.axes or ())})>"
        for operand in operands
    )
    iterators = ", ".join(
        '"reduction"' if loop in reductions else '"parallel"' for loop in range(len(sizes))
    )
    arguments, block = body.text()
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}\n"
        f"{ins_and_outs} {{\n^bb0{arguments}:\n{block}\n}}"
    )


def _random_size(rng, is_long):
    near_a_multiple = rng.choice([4, 8, 16, 16, 32, 64]) * rng.randint(1, 5) + rng.randint(-1, 1)
    if is_long:
        return rng.choice([near_a_multiple, rng.randint(8, 70), rng.randint(64, 300)])
    small = [1, rng.randint(2, 5), rng.randint(2, 9), rng.randint(6, 40)]
    return rng.choice([*small, near_a_multiple, near_a_multiple, rng.randint(40, 700)])


def random_sizes(rng, nest, reduction_points):
    """Trip counts within the nest's budget, with at most `reduction_points` terms to a result."""
    sizes = [
        rng.choice([1, 2, 3, 3, 5])
        if loop in nest.short_loops
        else _random_size(rng, loop in nest.long_loops and rng.random() < 0.9)
        for loop in range(nest.loops)
    ]
    for loops, limit in (
        (sorted(nest.reductions), reduction_points),
        (range(nest.loops), nest.points),
    ):
        while prod(sizes[loop] for loop in loops) > max(limit, 1):
            [loop] = rng.choices(loops, [sizes[loop] ** 0.5 - 1 for loop in loops])
            sizes[loop] //= 2
    if sizes and rng.random() < 0.03:
        sizes[rng.randrange(nest.loops)] = 0
    return sizes
