"""Bodies of structured ops as trees, which can be written as MLIR and evaluated on whole arrays.

A tree is a tuple: ("argument", n), ("number", 3, element), ("index", loop), ("outer", value),
("cast", tree, element), ("lookup", table, tree, ...), or a name from `ARITHMETIC` and two trees.
"""

import numpy as np

from tdx.native.signature import DTYPES
from tests.differential.bodies import SIGNIFICAND_BITS, Body, Value, is_float


class Inexact(Exception):
    """A sum may round, so its value depends on the order of its terms."""


def maximum(a, b):
    """`arith.maximumf`: NumPy's leaves open which of two zeros is the greater."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": maximum}


def reduce(combiner, start, terms, axes, element):
    """`start` combined with `terms` along `axes`, which stay, with a size of one."""
    dtype = DTYPES[element]
    if not is_float(element):
        function = np.add if combiner == "add" else np.maximum
        return function(start, function.reduce(terms, axes, dtype, keepdims=True))
    terms = terms.astype(np.float64)
    if combiner == "max":
        top = terms.max(axes, keepdims=True)
        has_plus = (~np.signbit(terms)).any(axes, keepdims=True)
        return maximum(start, np.where(top == 0, np.where(has_plus, 0.0, -0.0), top).astype(dtype))
    start = start.astype(np.float64)
    reach = np.abs(terms).sum(axes, keepdims=True, where=np.isfinite(terms))
    if (reach + np.nan_to_num(np.abs(start), posinf=0) > 2 ** SIGNIFICAND_BITS[element]).any():
        raise Inexact
    return (start + terms.sum(axes, keepdims=True, initial=-0.0)).astype(dtype)


def evaluate(tree, arguments, indices, values):
    def visit(tree):
        match tree:
            case ("argument", number):
                return arguments[number]
            case ("number", number, element):
                return np.asarray(number, DTYPES[element])
            case ("index", loop):
                return indices[loop]
            case ("outer", value):
                return np.asarray(values[value])
            case ("cast", operand, element):
                return visit(operand).astype(DTYPES[element])
            case ("lookup", table, *place):
                return np.asarray(values[table][tuple(map(visit, place))])
            case (name, a, b):
                return np.asarray(ARITHMETIC[name](visit(a), visit(b)))

    return visit(tree)


def leaves(tree):
    yield tree
    for part in tree[1:]:
        if isinstance(part, tuple):
            yield from leaves(part)


def write(trees, elements, index_of=None):
    """A `Body` that yields `trees`. `index_of` names a loop's index, if `linalg.index` does not."""
    body = Body(None, elements)

    def to_index(tree, size):
        index = visit(tree)
        if index.element == "index":
            return index
        index = body.emit(f"arith.index_cast {index.name} : {index.element} to index", "index")
        limit = body.constant(size, "index")
        inside = body.emit(f"arith.cmpi ult, {index.name}, {limit.name} : index", "i1")
        body.lines.append(f'cf.assert {inside.name}, "index out of range"')
        return index

    def visit(tree):
        match tree:
            case ("argument", number):
                return body.arguments[number]
            case ("number", number, element):
                return body.constant(number, element)
            case ("index", loop) if index_of:
                return Value(index_of[loop], "index")
            case ("index", loop):
                return body.emit(f"linalg.index {loop} : index", "index")
            case ("outer", value):
                return Value(value.name, value.element)
            case ("cast", operand, element):
                value = visit(operand)
                if value.element == "index":
                    value = body.emit(f"arith.index_cast {value.name} : index to i32", "i32")
                return body.cast(value, element)
            case ("lookup", table, *place):
                indices = ", ".join(index.name for index in map(to_index, place, table.shape))
                return body.emit(f"tensor.extract {table}[{indices}] : {table.type}", table.element)
            case ("max", a, b):
                a, b = visit(a), visit(b)
                return body.op("maximumf" if is_float(a.element) else "maxsi", a, b)
            case (name, a, b):
                return body.arith(name, visit(a), visit(b))

    body.yielded = [visit(tree) for tree in trees]
    return body
