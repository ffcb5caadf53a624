"""Each public function adds ops of the tensor dialect to a block, and returns the last result."""

from dataclasses import dataclass
from math import prod

import numpy as np

from tdx.native.signature import DTYPES
from tests.differential.graphs import expressions, linalg_ops
from tests.differential.graphs.blocks import MOST_ELEMENTS, Value, names, types


@dataclass(frozen=True)
class Window:
    """A slice: `shape` is `sizes`, perhaps without an axis of size one."""

    offsets: list[int | Value]
    sizes: list[int]
    steps: list[int]
    shape: tuple[int, ...]
    text: str

    def key(self, values):
        starts = [int(values.get(offset, offset)) for offset in self.offsets]
        return tuple(
            slice(start, start + (size - 1) * step + 1, step)
            for start, size, step in zip(starts, self.sizes, self.steps, strict=True)
        )


def _window(block, offsets, sizes, steps, shape):
    dynamic = block.module.dynamic_sizes
    shown = [block.size(size) if size in dynamic else size for size in sizes]
    text = " ".join(f"[{', '.join(map(str, part))}]" for part in (offsets, shown, steps))
    return Window(offsets, sizes, steps, tuple(shape), text)


def _random_window(block, whole, like=None):
    rng, offsets, sizes, steps = block.rng, [], [], []
    for axis, length in enumerate(whole.shape):
        fitting = [size for size in block.module.sizes if size <= length]
        size = like.sizes[axis] if like else rng.choice([1, *[(length + 1) // 2] * 2, *fitting])
        step = 2 if 2 * size <= length and rng.random() < 0.2 else 1
        room = length - (size - 1) * step
        is_dynamic = rng.random() < (0.6 if block.counters else 0.15)
        offsets.append(block.position(room) if is_dynamic else rng.choice([0, room - 1, room // 2]))
        sizes.append(size)
        steps.append(step)
    shape = list(like.shape if like else sizes)
    if not like and shape.count(1) == 1 and rng.random() < 0.5:
        shape.remove(1)
    return _window(block, offsets, sizes, steps, shape)


def _extract(block, whole, window):
    result = block.module.value(whole.element, window.shape)
    text = f"tensor.extract_slice {whole}{window.text} : {whole.type} to {result.type}"
    return block.emit_one(
        result, text, lambda values: values[whole][window.key(values)].reshape(window.shape)
    )


def _updated(array, key, part):
    array = np.array(array)
    array[key] = part
    return array


def _insert(block, part, whole, window):
    return block.emit_one(
        block.module.like(whole),
        f"tensor.insert_slice {part} into {whole}{window.text} : {part.type} into {whole.type}",
        lambda v: _updated(v[whole], window.key(v), v[part].reshape(window.sizes)),
    )


def extract_slice(block):
    whole = block.tensor(1, 2, 3)
    return block.keep(_extract(block, whole, _random_window(block, whole)))


def insert_slice(block):
    """What goes in may be another slice of the same tensor, and overlap its destination."""
    whole = block.tensor(1, 2, 3)
    window = _random_window(block, whole)
    if block.rng.random() < 0.4:
        part = _extract(block, whole, _random_window(block, whole, window))
    else:
        part = block.operand(whole.element, window.shape)
    return block.keep(_insert(block, part, whole, window))


def update_slice(block, whole=None):
    """Take a slice, compute on it, and put it back: mostly where it came from."""
    rng, whole = block.rng, whole or block.tensor(1, 2, 2, 3)
    window = _random_window(block, whole)
    part = _extract(block, whole, window)
    if rng.random() < 0.3:
        block.keep(part)
    is_matrix = len(part.shape) == 2 and part.shape[0] <= 64
    if is_matrix and part.element not in linalg_ops.SUMS and rng.random() < 0.5:
        left = block.operand(part.element, part.shape[:1] * 2)
        part = linalg_ops.matmul(block, left, part if rng.random() < 0.5 else None, part)
    elif rng.random() < 0.6:
        part = linalg_ops.elementwise(block, part, part)
    else:
        other = _extract(block, whole, _random_window(block, whole, window))
        part = linalg_ops.elementwise(block, other, part)
    block.made.remove(part)
    if rng.random() < 0.35:
        window = _random_window(block, whole, window)
    return block.keep(_insert(block, part, whole, window))


def _joined(block):
    """Tensors to join, the axis, and the shape that they make."""
    rng, first = block.rng, block.tensor(1, 2, 3)
    axis, parts = rng.randrange(len(first.shape)), [first]

    def shape(size):
        return (*first.shape[:axis], size, *first.shape[axis + 1 :])

    for _ in range(rng.choice([1, 1, 2])):
        size = rng.choice([first.shape[axis], block.module.sizes[0]])
        parts.append(block.operand(first.element, shape(size if prod(first.shape) < 2000 else 1)))
    return parts, axis, shape(sum(part.shape[axis] for part in parts))


def concat(block):
    parts, axis, shape = _joined(block)
    dynamic = {n for part in parts for n in block.module.dynamic_axes(part.shape)}
    result = block.module.value(parts[0].element, shape, dynamic)
    text = f"tensor.concat dim({axis}) {names(parts)} : ({types(parts)}) -> {result.type}"
    return block.keep(
        block.emit_one(result, text, lambda v: np.concatenate([v[part] for part in parts], axis))
    )


def assemble(block):
    """A concatenation, written as insertions into an empty tensor."""
    parts, axis, shape = _joined(block)
    whole, offsets = block.empty(parts[0].element, shape), [0] * len(shape)
    for part in parts:
        window = _window(block, list(offsets), list(part.shape), [1] * len(shape), part.shape)
        whole = _insert(block, part, whole, window)
        offsets[axis] += part.shape[axis]
    return block.keep(whole)


def _region(rank, tree):
    """A region that yields `tree`, in which a loop's index is an argument."""
    indices = [f"%i{axis}" for axis in range(rank)]
    body = expressions.write([tree], [], indices)
    [value] = body.yielded
    label = f"^bb0({', '.join(f'{index}: index' for index in indices)}):"
    end = f"tensor.yield {value.name} : {value.element}"
    return "\n".join(["{", label, *body.lines, end, "}"])


def _tabulate(tree, shape, values):
    array = expressions.evaluate(tree, (), np.indices(shape, sparse=True), values)
    return np.broadcast_to(array, shape)


def pad(block):
    """The padding is mostly one value, but may depend on its place."""
    rng, source = block.rng, block.tensor(1, 2, 3, 4)
    amounts = [0, 0, 1, 2] if prod(source.shape) < MOST_ELEMENTS else [0]
    low, high = (rng.choices(amounts, k=len(source.shape)) for _ in range(2))
    shape = [sum(sizes) for sizes in zip(low, source.shape, high, strict=True)]
    dynamic, shown = block.module.dynamic_axes(source.shape), list(low)
    if rng.random() < 0.2:
        shown[0] = block.number(low[0])
        dynamic.add(0)
    tree = ("outer", block.scalar(source.element))
    if rng.random() < 0.15:
        tree = ("add", tree, ("cast", ("index", len(shape) - 1), source.element))
    result = block.module.value(source.element, shape, dynamic)
    text = (
        f"tensor.pad {source} low[{', '.join(map(str, shown))}] high{high} "
        f"{_region(len(shape), tree)} : {source.type} to {result.type}"
    )
    inside = tuple(slice(n, n + size) for n, size in zip(low, source.shape, strict=True))
    return block.keep(
        block.emit_one(
            result, text, lambda v: _updated(_tabulate(tree, shape, v), inside, v[source])
        )
    )


def generate(block):
    """Each element is its index plus an element of another tensor."""
    table = block.tensor(1, 2)
    indices = [("index", axis) for axis in range(len(table.shape))]
    tree = ("add", ("lookup", table, *indices), ("cast", indices[-1], table.element))
    sizes, region = block.dynamic_sizes(table.shape), _region(len(indices), tree)
    text = f'"tensor.generate"({names(sizes)}) ({region}) : ({types(sizes)}) -> {table.type}'
    result = block.module.like(table)
    return block.keep(block.emit_one(result, text, lambda v: _tabulate(tree, table.shape, v)))


def insert(block):
    whole = block.tensor()
    scalar, place = block.scalar(whole.element), [block.position(size) for size in whole.shape]
    return block.keep(
        block.emit_one(
            block.module.like(whole),
            f"tensor.insert {scalar} into {whole}[{names(place)}] : {whole.type}",
            lambda v: _updated(v[whole], tuple(v[index] for index in place), v[scalar]),
        )
    )


def from_elements(block):
    element, size = block.module.element, block.module.sizes[0]
    scalars = block.rng.choices([block.scalar(element) for _ in range(2)], k=size)
    result = block.module.value(element, [size], dynamic=())
    text = f"tensor.from_elements {names(scalars)} : {result.type}"
    return block.keep(
        block.emit_one(result, text, lambda v: np.array([v[s] for s in scalars], DTYPES[element]))
    )


def splat(block):
    element, shape = block.module.element, block.module.shape()
    scalar, result = block.scalar(element), block.module.value(element, shape, dynamic=())
    text = f"tensor.splat {scalar} : {result.type}"
    return block.keep(block.emit_one(result, text, lambda v: np.full(shape, v[scalar])))


def cast(block):
    """To dynamic sizes and back: a second name for one tensor."""
    source = block.tensor(1, 2, 3)
    return block.keep(block.cast(source, set(range(len(source.shape)))))


def _groups(rank, axis):
    """The reassociation that joins `axis` and the next, in a tensor of `rank` axes."""
    return [[n, n + 1] if n == axis else [n] for n in range(rank) if n != axis + 1]


def collapse(block, source=None):
    source = source or block.tensor(2, 3, 4)
    groups = _groups(len(source.shape), block.rng.randrange(len(source.shape) - 1))
    shape = [prod(source.shape[axis] for axis in group) for group in groups]
    unknown = block.module.dynamic_axes(source.shape)
    dynamic = {axis for axis, group in enumerate(groups) if unknown.intersection(group)}
    result = block.module.value(source.element, shape, dynamic)
    text = f"tensor.collapse_shape {source} {groups} : {source.type} into {result.type}"
    return block.keep(block.emit_one(result, text, lambda v: v[source].reshape(shape)))


def expand(block, source=None):
    rng, source = block.rng, source or block.tensor(1, 2)
    axis = rng.randrange(len(source.shape))
    size = source.shape[axis]
    factor = rng.choice([n for n in range(1, size + 1) if size % n == 0])
    shape = (*source.shape[:axis], size // factor, factor, *source.shape[axis + 1 :])
    dynamic = {n + (n > axis) for n in block.module.dynamic_axes(source.shape)}
    shown = ", ".join(str(block.size(s) if n in dynamic else s) for n, s in enumerate(shape))
    result = block.module.value(source.element, shape, dynamic)
    text = (
        f"tensor.expand_shape {source} {_groups(len(shape), axis)} output_shape [{shown}] "
        f": {source.type} into {result.type}"
    )
    return block.keep(block.emit_one(result, text, lambda v: v[source].reshape(shape)))


def overwrite_reshaped(block):
    """One of a tensor and its reshaped view is an init, and the other lives on."""
    source = block.tensor(2)
    pair = [source, block.rng.choice([collapse, expand])(block, source)]
    init, survivor = block.rng.sample(pair, 2)
    if len(init.shape) == 2 and init.element not in linalg_ops.SUMS and block.rng.random() < 0.5:
        left = block.operand(init.element, (init.shape[0], block.module.sizes[1]))
        result = linalg_ops.matmul(block, left, init=init)
    else:
        result = linalg_ops.elementwise(block, block.operand(init.element, init.shape), init)
    block.keep(survivor)
    return result
