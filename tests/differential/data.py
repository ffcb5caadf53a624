"""Random values for a program's arguments, in memory that shows any stray access."""

import ctypes
import mmap
from math import prod

import numpy as np

from tdx.native.signature import DTYPES
from tests.differential.bodies import SMALL, is_float

# Each program runs on all of these. "negative" shows a reduction that starts from a wrong zero.
FLAVOURS = ("plain", "special", "negative")
_NO_ACCESS = 0
_LIBC = ctypes.CDLL(None)
_NOISE = np.random.default_rng(0).integers(0, 256, 4099, np.uint8)


def _integers(rng, count, dtype, domain, flavour):
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
    if domain in ("ones", "zeros"):
        one_bit = np.left_shift(1, rng.integers(0, limits.bits, count)).astype(dtype)
        values = np.where(rng.random(count) < rng.choice([0.01, 0.1, 0.5]), one_bit, 0)
        return ~values if domain == "ones" else values
    if flavour == "special":
        values = rng.choice(np.array([limits.min, limits.min, limits.max, -1, 0, 1], dtype), count)
    elif flavour == "negative":
        values |= limits.min
    return values | 1 if domain == "odd" else values


def random_values(rng, count, element, domain, flavour, zeroed):
    dtype = DTYPES[element]
    if element == "i1":
        return rng.integers(0, 2, count).astype(dtype)
    if domain == "positive":
        return rng.uniform(1, 100, count).astype(dtype)
    if domain == "small":
        values = rng.integers(-SMALL, SMALL + 1, count).astype(float)
    elif domain == "signs":
        values = rng.choice([-1.0, 1.0], count)
    elif is_float(element):
        values = rng.uniform(-2, 2, count)
    else:
        return _integers(rng, count, dtype, domain, flavour)
    if is_float(element) and flavour == "special" and count:
        # Mostly few of them, so that most results of a reduction stay finite.
        places = rng.integers(0, count, rng.choice([1, 3, 3, count // 5 + 1]))
        values[places] = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0], len(places))
    if flavour == "negative" and domain != "signs":
        # Negative zeros times positive numbers must sum to a negative zero.
        values = np.abs(values) * (-1 if domain != "small" else -0.0 if zeroed else 1)
    return values.astype(dtype)


class Guarded:
    """An array between two pages that may not be touched, and right up against one of them.

    The bytes round and between its elements are random, to show a stray write.
    """

    def __init__(self, argument, values, at_end):
        dtype, shape, page = values.dtype, argument.shape, mmap.PAGESIZE
        strides = [stride * dtype.itemsize for stride in argument.strides]
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        used = sum(map(abs, reaches)) + dtype.itemsize if all(shape) else 0
        before = -sum(reach for reach in reaches if reach < 0) if used else 0
        room = (used // page + 1) * page
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
        for guard in (0, page + room):
            address = ctypes.c_void_p(whole.ctypes.data + guard)
            if _LIBC.mprotect(address, ctypes.c_size_t(page), _NO_ACCESS):
                raise OSError("mprotect failed")
        self._bytes = whole[page : page + room]
        self._bytes[:] = np.resize(_NOISE, room)
        start = page + (room - used if at_end else 0) + before
        self.array = np.ndarray(shape, dtype, whole, start, strides)
        self.array[...] = np.zeros((), dtype)
        self._surroundings = self._bytes.copy()
        self.array[...] = values

    def surroundings_changed(self):
        values = self.array.copy()
        self.array[...] = np.zeros((), values.dtype)
        changed = not np.array_equal(self._bytes, self._surroundings)
        self.array[...] = values
        return changed


def random_arrays(program, flavour):
    """A NumPy scalar or array for each argument; the same each time."""
    rng = np.random.default_rng([program.data_seed, FLAVOURS.index(flavour)])
    made = []
    for argument in program.arguments:
        count, element = prod(argument.shape or ()), argument.element
        if argument.below:
            values = rng.integers(0, argument.below, count).astype(DTYPES[element])
        else:
            zeroed = not argument.name.startswith(("%x1", "%t"))
            values = random_values(rng, count, element, program.domain, flavour, zeroed)
        made.append(values[0] if argument.shape is None else values.reshape(argument.shape))
    return made
