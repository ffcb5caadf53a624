"""Functions and blocks under construction. Every op is kept as text, and as a step in NumPy.

A step takes `values`, which maps each `Value` made so far to its array, and returns the op's
results. No step changes an array, so the evaluation has the value semantics of tensors.
"""

from dataclasses import dataclass, replace
from itertools import count
from math import prod

import numpy as np

from tdx.native.signature import DTYPES
from tests.differential.arguments import Argument, dense_strides, shaped_type
from tests.differential.bodies import SMALL, is_float

MOST_ELEMENTS = 5000


@dataclass(frozen=True, eq=False)
class Value:
    """`shape` is None for a scalar. An integer with a `below` lies in `range(below)`."""

    name: str
    type: str
    element: str
    shape: tuple[int, ...] | None = None
    below: int | None = None

    def __str__(self):
        return self.name


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)


def typed(values):
    return f"{names(values)} : {types(values)}" if values else ""


def literal(number, element):
    return float(number) if is_float(element) else int(number)


class Module:
    """What the functions of one program share.

    Most axes have one of a few `sizes`, so that tensors fit many ops. An axis is dynamic if its
    size is in `dynamic_sizes`, so tensors of one shape have one type.
    """

    def __init__(self, rng):
        self.rng = rng
        self.element = rng.choice(["f32"] * 7 + ["i32", "i32", "f64", "f16"])
        self.sizes = [
            rng.randint(1, 6),
            rng.choice([rng.randint(2, 20), 8, 16, 17, 32, 40]),
            rng.choice([rng.randint(7, 70), 16, 32, 64, 100]),
        ][: rng.choice([2, 3, 3, 3])]
        chance = rng.choice([0, 0, 0, 0.5, 1])
        self.dynamic_sizes = {size for size in self.sizes if size > 1 and rng.random() < chance}
        self.helpers = []
        self.resources = []
        self.ops = []
        self._numbers = count()

    def shape(self, rank=None):
        rank = self.rng.choice([0, 1, 1, 1, *[2] * 12, 3, 3]) if rank is None else rank
        shape = self.rng.choices(self.sizes, k=rank)
        while prod(shape) > MOST_ELEMENTS:
            shape[self.rng.randrange(rank)] = self.sizes[0]
        return tuple(shape)

    def dynamic_axes(self, shape):
        return {axis for axis, size in enumerate(shape) if size in self.dynamic_sizes}

    def value(self, element, shape=None, dynamic=None, below=None):
        type_ = element
        if shape is not None:
            shape = tuple(shape)
            dynamic = self.dynamic_axes(shape) if dynamic is None else dynamic
            type_ = shaped_type("tensor", shape, dynamic, element)
        return Value(f"%t{next(self._numbers)}", type_, element, shape, below)

    def like(self, value):
        return replace(value, name=f"%t{next(self._numbers)}")


class Function:
    """It gains a parameter whenever one of its blocks asks for one."""

    def __init__(self, module):
        self.module = module
        self.parameters, self.arguments, self.results = [], [], []
        self.body = Block(self)

    def parameter(self, element, shape=None, below=None):
        value = self.module.value(element, shape, below=below)
        argument = Argument(value.name, value.type, element, below=below)
        if shape is not None:
            argument.shape, argument.strides = list(shape), dense_strides(shape)
            argument.read_only = self.module.rng.random() < 0.25
        self.parameters.append(value)
        self.arguments.append(argument)
        return value

    def text(self, head):
        parameters = ", ".join(
            f"{each.name}: {each.type}" + " {bufferization.writable = false}" * each.read_only
            for each in self.arguments
        )
        signature = f"func.func {head}({parameters}) -> ({types(self.results)})$attributes"
        return f"{signature} {self.body.text(f'func.return {typed(self.results)}')}\n"

    def evaluate(self, arrays):
        return self.body.evaluate(dict(zip(self.parameters, arrays, strict=True)), self.results)


class Block:
    """`tensors` are those that an op here may read, the newest last.

    `inits` are empty and filled tensors, for ops to share, and `counters` are induction variables.
    `made` are the results of this block's own ops, of which the `wanted` are sure to be returned.
    """

    def __init__(self, function, parent=None):
        self.function, self.module, self.rng = function, function.module, function.module.rng
        self.depth = parent.depth + 1 if parent else 0
        self.tensors = list(parent.tensors) if parent else []
        self.inits = dict(parent.inits) if parent else {}
        self.counters = list(parent.counters) if parent else []
        self.made, self.wanted = [], []
        self._lines, self._steps = [], []

    def nested(self):
        return Block(self.function, self)

    def text(self, terminator, label=""):
        return "\n".join(["{" + label, *self._lines, terminator, "}"])

    def evaluate(self, values, results):
        for made, step in self._steps:
            values.update(zip(made, step(values), strict=True))
        return [values[result] for result in results]

    def emit(self, results, text, step):
        self._lines.append(f"{names(results)} = {text}")
        self._steps.append((results, step))
        return results

    def emit_one(self, result, text, step):
        return self.emit([result], text, lambda values: [step(values)])[0]

    def keep(self, *tensors):
        """Offer `tensors` to later ops, and return the first."""
        usual = [self.cast(tensor) for tensor in tensors]
        self.tensors += usual
        self.made += usual
        return usual[0]

    def cast(self, tensor, dynamic=None):
        """`tensor` with these dynamic axes, or with the usual type for its shape."""
        result = self.module.value(tensor.element, tensor.shape, dynamic)
        if result.type == tensor.type:
            return tensor
        text = f"tensor.cast {tensor} : {tensor.type} to {result.type}"
        return self.emit_one(result, text, lambda values: values[tensor])

    def number(self, number, element="index"):
        text = f"arith.constant {literal(number, element)} : {element}"
        return self.emit_one(
            self.module.value(element), text, lambda _: DTYPES[element].type(number)
        )

    def size(self, size):
        """An index that holds `size`, measured on a tensor if there is one to measure."""
        tensors = [tensor for tensor in self.tensors if size in tensor.shape]
        if not tensors:
            return self.number(size)
        tensor = self.rng.choice(tensors)
        text = f"tensor.dim {tensor}, {self.number(tensor.shape.index(size))} : {tensor.type}"
        return self.emit_one(self.module.value("index"), text, lambda _: size)

    def dynamic_sizes(self, shape):
        return [self.size(size) for size in shape if size in self.module.dynamic_sizes]

    def constant(self, element, shape):
        """A splat, a list of numbers, or a `dense_resource`."""
        rng, dtype = self.rng, DTYPES[element]
        array = np.random.default_rng(rng.getrandbits(32)).integers(-SMALL, SMALL + 1, shape)
        array = np.asarray(array).astype(dtype)
        form = rng.choice(["splat", "list", "resource"])
        if form == "splat":
            array = np.full(shape, rng.choice([0, 0, 1, -2]), dtype)
            attribute = f"dense<{literal(array.flat[0], element)}>"
        elif form == "list" and array.size <= 200:
            attribute = f"dense<{array.astype(float if is_float(element) else int).tolist()}>"
        elif form == "list":
            attribute = f'dense<"0x{array.tobytes().hex().upper()}">'
        else:
            attribute = f"dense_resource<${{name}}_blob{len(self.module.resources)}>"
            self.module.resources.append(array)
        result = self.module.value(element, shape, dynamic=())
        text = f"arith.constant {attribute} : {result.type}"
        return self.cast(self.emit_one(result, text, lambda _: array))

    def source(self, element, shape):
        """A new argument or constant."""
        is_constant = self.rng.random() < 0.25
        tensor = (self.constant if is_constant else self.function.parameter)(element, shape)
        self.tensors.insert(0, tensor)
        return tensor

    def _recent(self, tensors):
        return tensors[-1] if self.rng.random() < 0.5 else self.rng.choice(tensors)

    def tensor(self, *ranks):
        """Any tensor, of one of `ranks` if there are any."""
        fitting = [t for t in self.tensors if not ranks or len(t.shape) in ranks]
        if fitting and self.rng.random() < 0.9:
            return self._recent(fitting)
        rank = self.rng.choice(ranks) if ranks else None
        return self.source(self.module.element, self.module.shape(rank))

    def matching(self, element, shape):
        return [t for t in self.tensors if (t.element, t.shape) == (element, tuple(shape))]

    def operand(self, element, shape):
        if (fitting := self.matching(element, shape)) and self.rng.random() < 0.75:
            return self._recent(fitting)
        return self.source(element, tuple(shape))

    def position(self, size):
        """An index below `size`."""
        counters = [counter for counter in self.counters if counter.below <= size]
        if counters and self.rng.random() < 0.8:
            return self.rng.choice(counters)
        if self.rng.random() < 0.3:
            return self.function.parameter("index", below=size)
        return self.number(self.rng.randrange(size))

    def scalar(self, element):
        """A constant, an argument, or an element of a tensor."""
        tensors = [tensor for tensor in self.tensors if tensor.element == element]
        choice = self.rng.random()
        if choice < 0.4:
            return self.number(self.rng.choice([0, 0, 1, -1, 2]), element)
        if choice < 0.6 or not tensors:
            return self.function.parameter(element)
        tensor = self._recent(tensors)
        place = [self.position(size) for size in tensor.shape]
        return self.emit_one(
            self.module.value(element),
            f"tensor.extract {tensor}[{names(place)}] : {tensor.type}",
            lambda values: values[tensor][tuple(values[index] for index in place)],
        )

    def _shared(self, key, make):
        if key not in self.inits or self.rng.random() < 0.2:
            self.inits[key] = make()
        return self.inits[key]

    def empty(self, element, shape):
        """Its contents are undefined, so it is only ever overwritten."""

        def make():
            result = self.module.value(element, shape)
            text = f"tensor.empty({names(self.dynamic_sizes(shape))}) : {result.type}"
            return self.emit_one(result, text, lambda _: np.zeros(shape, DTYPES[element]))

        return self._shared(("empty", element, tuple(shape)), make)

    def filled(self, element, shape):
        def make():
            scalar = self.number(0, element) if self.rng.random() < 0.5 else self.scalar(element)
            init = (self.empty if self.rng.random() < 0.8 else self.operand)(element, shape)
            return self.emit_one(
                self.module.like(init),
                f"linalg.fill ins({typed([scalar])}) outs({typed([init])}) -> {init.type}",
                lambda values: np.full(shape, values[scalar], DTYPES[element]),
            )

        return self._shared(("filled", element, tuple(shape)), make)

    def init(self, element, shape, is_read, others=()):
        """A tensor for `outs`. It may be one of `others`, the op's other operands."""
        same = [t for t in others if (t.element, t.shape) == (element, tuple(shape))]
        if same and self.rng.random() < 0.35:
            return self.rng.choice(same)
        kinds = [self.filled, self.constant, self.operand, self.empty]
        [kind] = self.rng.choices(kinds, [4, 2, 4, 0] if is_read else [0.5, 0.5, 3, 6])
        return kind(element, shape)
