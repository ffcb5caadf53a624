"""A function under construction, and the ops of PyTorch that all kinds of network use."""

from dataclasses import dataclass
from itertools import count
from math import prod

import numpy as np

from tests.differential.arguments import dense_argument, shaped_type

MINUS_INFINITY = "0xFF800000"


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    element: str = "f32"

    @property
    def type(self):
        return shaped_type("tensor", self.shape, (), self.element)

    def __str__(self):
        return self.name


def typed(tensors):
    return f"{', '.join(map(str, tensors))} : {', '.join(each.type for each in tensors)}"


def _loops(rank):
    return [f"d{loop}" for loop in range(rank)]


class Builder:
    """Scalar constants come first, and equal `tensor.empty`s and fills are shared.

    `activations` are the results of whole layers, for later layers to use a second time.
    """

    def __init__(self, rng):
        self.rng = rng
        self.arguments, self.resources, self.activations = [], [], []
        self._constants, self._lines, self._shared = [], [], {}
        self._numbers = count()

    @property
    def lines(self):
        return self._constants + self._lines

    def _once(self, key, make):
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _tensor(self, shape, element="f32"):
        return Tensor(f"%n{next(self._numbers)}", tuple(shape), element)

    def emit(self, text, shape, element="f32"):
        """`text` is an op, up to the type of its result."""
        result = self._tensor(shape, element)
        self._lines.append(f"{result} = {text} {result.type}")
        return result

    def number(self, value, element="f32"):
        def make():
            name = f"%n{next(self._numbers)}"
            self._constants.append(f"{name} = arith.constant {value} : {element}")
            return name

        return self._once((value, element), make)

    def argument(self, shape):
        tensor = self._tensor(shape)
        self.arguments.append(dense_argument(tensor.name, "tensor", "f32", list(shape)))
        return tensor

    def constant(self, array):
        tensor = self._tensor(array.shape)
        blob = f"dense_resource<${{name}}_blob{len(self.resources)}>"
        self._constants.append(f"{tensor} = arith.constant {blob} : {tensor.type}")
        self.resources.append(array.astype(np.float32))
        return tensor

    def weights(self, shape, low=-1.0, high=1.0):
        return self.constant(
            np.random.default_rng(self.rng.getrandbits(32)).uniform(low, high, shape)
        )

    def filter(self, shape, terms):
        """Weights for sums of so many `terms`, which keep activations at about their size."""
        limit = (3 / terms) ** 0.5
        return self.weights(shape, -limit, limit)

    def empty(self, shape, element="f32"):
        key = ("empty", tuple(shape), element)
        return self._once(key, lambda: self.emit("tensor.empty() :", shape, element))

    def filled(self, shape, value="0.0", element="f32"):
        def make():
            scalar, init = self.number(value, element), self.empty(shape, element)
            text = f"linalg.fill ins({scalar} : {element}) outs({typed([init])}) ->"
            return self.emit(text, shape, element)

        return self._once(("filled", tuple(shape), value, element), make)

    def named(self, op, inputs, init):
        return self.emit(f"linalg.{op} ins({typed(inputs)}) outs({typed([init])}) ->", init.shape)

    def _moved(self, op, source, shape, detail):
        result, init = self._tensor(shape), self.empty(shape)
        operands = f"ins({typed([source])}) outs({typed([init])})"
        self._lines.append(f"{result} = linalg.{op} {operands} {detail}")
        return result

    def transpose(self, source, order):
        shape = [source.shape[axis] for axis in order]
        return self._moved("transpose", source, shape, f"permutation = {list(order)}")

    def biased(self, shape, axis):
        """An init that holds a bias for each position along `axis`."""
        others = [n for n in range(len(shape)) if n != axis]
        bias = self.weights([shape[axis]])
        return self._moved("broadcast", bias, shape, f"dimensions = {others}")

    def expand(self, source, *groups):
        """Each of `groups` has the sizes that one axis is split into."""
        shape = [size for group in groups for size in group]
        text = f"{_association(map(len, groups))} output_shape {shape} : {source.type} into"
        return self.emit(f"tensor.expand_shape {source} {text}", shape, source.element)

    def collapse(self, source, *lengths):
        """Each of `lengths` is a number of axes that become one."""
        groups = _association(lengths)
        shape = [prod(source.shape[axis] for axis in group) for group in groups]
        text = f"tensor.collapse_shape {source} {groups} : {source.type} into"
        return self.emit(text, shape, source.element)

    def pad(self, source, low, high, value="0.0"):
        if not any(low + high):
            return source
        indices = ", ".join(f"%i{axis}: index" for axis in range(len(low)))
        body = f"{{\n^bb0({indices}):\ntensor.yield {self.number(value)} : f32\n}}"
        text = f"tensor.pad {source} low{low} high{high} {body} : {source.type} to"
        return self.emit(text, map(sum, zip(source.shape, low, high, strict=True)))

    def slice(self, source, axis, start, size):
        offsets, shape = [0] * len(source.shape), list(source.shape)
        offsets[axis], shape[axis] = start, size
        window = f"{offsets} {shape} {[1] * len(shape)}"
        return self.emit(f"tensor.extract_slice {source}{window} : {source.type} to", shape)

    def concat(self, parts, axis):
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        names, types = typed(parts).split(" : ")
        return self.emit(f"tensor.concat dim({axis}) {names} : ({types}) ->", shape)

    def generic(self, operands, maps, kinds, body, outputs=1):
        """`body` reads `%a`, `%b`, ..., one for each operand, and ends with its `linalg.yield`."""
        loops, inputs, inits = (
            ", ".join(_loops(len(kinds))),
            operands[:-outputs],
            operands[-outputs:],
        )
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(each)})>" for each in maps)
        kinds = ", ".join(f'"{kind}"' for kind in kinds)
        arguments = ", ".join(f"%{n}: {t.element}" for n, t in zip("abcd", operands, strict=False))
        results = [self._tensor(init.shape, init.element) for init in inits]
        names, types = typed(results).split(" : ")
        self._lines += [
            f"{names} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({typed(inputs)}) outs({typed(inits)}) {{",
            f"^bb0({arguments}):",
            *body,
            f"}} -> ({types})" if outputs > 1 else f"}} -> {types}",
        ]
        return results[0]

    def map(self, inputs, *body, element=None, shape=None):
        """An elementwise op, whose inputs are broadcast as in NumPy. `body` computes `%r`."""
        shape = shape or np.broadcast_shapes(*(each.shape for each in inputs))
        init, loops = self.empty(shape, element or inputs[0].element), _loops(len(shape))
        maps = [
            [loops[n] if each.shape[n] == shape[n] else "0" for n in range(-len(each.shape), 0)]
            for each in inputs
        ]
        end = f"linalg.yield {'%r' if body else '%a'} : {init.element}"
        return self.generic(
            [*inputs, init], [*maps, loops], ["parallel"] * len(shape), [*body, end]
        )

    def binary(self, op, left, right):
        """`right` is a tensor or a number."""
        if isinstance(right, Tensor):
            return self.map([left, right], f"%r = arith.{op} %a, %b : {left.element}")
        if isinstance(right, float):  # Python's floats are of 64 bits.
            narrow = f"%x = arith.truncf {self.number(f'{right:e}', 'f64')} : f64 to f32"
            return self.map([left], narrow, f"%r = arith.{op} %a, %x : f32")
        number = self.number(float(right), left.element)
        return self.map([left], f"%r = arith.{op} %a, {number} : {left.element}")

    def unary(self, op, source):
        return self.map([source], f"%r = {op} %a : {source.element}")

    def convert(self, source, op, element):
        text = f"%r = arith.{op} %a : {source.element} to {element}"
        return self.map([source], text, element=element)

    def sum(self, source, *axes):
        """The axes stay, with a size of one."""
        loops, element = _loops(len(source.shape)), source.element
        axes = {axis % len(loops) for axis in axes}
        shape = [1 if n in axes else size for n, size in enumerate(source.shape)]
        return self.generic(
            [source, self.filled(shape, element=element)],
            [loops, ["0" if n in axes else loop for n, loop in enumerate(loops)]],
            ["reduction" if n in axes else "parallel" for n in range(len(loops))],
            [f"%r = arith.addf %a, %b : {element}", f"linalg.yield %r : {element}"],
        )

    def mean(self, source, *axes):
        return self.binary("divf", self.sum(source, *axes), prod(source.shape[n] for n in axes))

    def maximum(self, source):
        """Along the last axis, which stays. The op also finds the index, which nothing uses."""
        loops, rows = _loops(len(source.shape)), source.shape[:-1]
        largest = self.generic(
            [source, self.filled(rows, MINUS_INFINITY), self.filled(rows, "0", "i64")],
            [loops, loops[:-1], loops[:-1]],
            ["parallel"] * len(rows) + ["reduction"],
            [
                f"%i = linalg.index {len(rows)} : index",
                "%at = arith.index_cast %i : index to i64",
                "%r = arith.maximumf %a, %b : f32",
                "%above = arith.cmpf ogt, %a, %b : f32",
                "%where = arith.select %above, %at, %c : i64",
                "linalg.yield %r, %where : f32, i64",
            ],
            outputs=2,
        )
        return self.expand(largest, *([size] for size in rows[:-1]), [rows[-1], 1])

    def activation(self, source):
        zero, one, six, half = map(self.number, ("0.0", "1.0", "6.0", "0.5"))
        bodies = {
            "relu": [f"%p = arith.cmpf ugt, %a, {zero}", f"%r = arith.select %p, %a, {zero}"],
            "relu6": [
                f"%p = arith.cmpf ult, %a, {zero}",
                f"%x = arith.select %p, {zero}, %a",
                f"%q = arith.cmpf ugt, %x, {six}",
                f"%r = arith.select %q, {six}, %x",
            ],
            "gelu": [
                f"%x = arith.divf %a, {self.number('1.41421354')}",
                "%e = math.erf %x",
                f"%s = arith.addf %e, {one}",
                f"%h = arith.mulf %s, {half}",
                "%r = arith.mulf %a, %h",
            ],
            "silu": [
                "%x = arith.negf %a",
                "%e = math.exp %x",
                f"%s = arith.addf %e, {one}",
                f"%r = arith.divf {one}, %s",
            ],
            "tanh": ["%r = math.tanh %a"],
        }
        name = self.rng.choice(["relu", "relu", *bodies])
        result = self.map([source], *(f"{line} : f32" for line in bodies[name]))
        return self.binary("mulf", result, source) if name == "silu" else result

    def residual(self, source):
        """`source` plus an earlier activation of its shape, or else a new argument."""
        earlier = [t for t in self.activations if t.shape == source.shape and t != source]
        other = self.rng.choice(earlier) if earlier else self.argument(source.shape)
        return self.binary("addf", *self.rng.sample([source, other], 2))


def _association(lengths):
    axes = count()
    return [[next(axes) for _ in range(length)] for length in lengths]
