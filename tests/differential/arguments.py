"""A function's arguments: their types, and how their elements lie in memory."""

from dataclasses import dataclass
from math import prod


def dense_strides(shape):
    return [prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape))]


def shaped_type(kind, shape, dynamic, element, layout=""):
    sizes = "".join("?x" if n in dynamic else f"{size}x" for n, size in enumerate(shape))
    return f"{kind}<{sizes}{element}{layout}>"


def strided(strides, offset):
    return f", strided<[{', '.join(map(str, strides))}], offset: {offset}>"


@dataclass
class Argument:
    """`shape` is None for a scalar. `strides` and `offset` count elements.

    With `below`, it holds indices: its values lie in `range(below)`.
    """

    name: str
    type: str
    element: str
    shape: list[int] | None = None
    strides: list[int] | None = None
    offset: int = 0
    below: int | None = None
    read_only: bool = False

    @property
    def is_tensor(self):
        return self.type.startswith("tensor")


def dense_argument(name, kind, element, shape, dynamic=()):
    type_ = shaped_type(kind, shape, dynamic, element)
    return Argument(name, type_, element, shape, dense_strides(shape))


def strided_argument(rng, name, element, shape, dynamic, is_written):
    """A memref with padded rows, gaps between elements, or its axes in another order.

    An axis may run backwards or, if the memref is only read, repeat one element.
    """
    order = list(range(len(shape)))
    if rng.random() < 0.2:
        rng.shuffle(order)
    strides, step = [0] * len(shape), rng.choice([1, 1, 1, 2, 3])
    for axis in reversed(order):
        strides[axis] = step
        step = step * max(shape[axis], 1) + rng.choice([0, 1, 5])
    offset = rng.choice([0, 1, 7])
    if shape and rng.random() < 0.3:
        axis = rng.choice([len(shape) - 1, rng.randrange(len(shape))])
        if is_written or rng.random() < 0.5:
            offset += strides[axis] * max(shape[axis] - 1, 0)
            strides[axis] *= -1
        else:
            strides[axis] = 0
    known = rng.choice(["all", "all", "unit", "none"])
    shown = [s if known == "all" or (known == "unit" and s == 1) else "?" for s in strides]
    layout = strided(shown, offset if known == "all" else "?")
    type_ = shaped_type("memref", shape, dynamic, element, layout)
    return Argument(name, type_, element, shape, strides, offset)
