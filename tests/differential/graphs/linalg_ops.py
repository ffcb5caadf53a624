"""Each public function adds linalg ops to a block, and returns the last one's first result."""

from dataclasses import replace
from math import prod

from tests.differential.bodies import is_float
from tests.differential.graphs.blocks import MOST_ELEMENTS
from tests.differential.graphs.expressions import ARITHMETIC, leaves
from tests.differential.graphs.structured import Output, Structured
from tests.differential.nest import Axis, Operand, plain, window

MOST_ITERATIONS = 200_000
FIRST, SECOND, THIRD = (("argument", number) for number in range(3))
# No float becomes an integer, which is undefined for NaN.
CASTS = {
    "f32": ["f64", "f16", "bf16"],
    "i32": ["f32", "i8"],
    "i8": ["i32"],
    **{element: ["f32"] for element in ("f64", "f16", "bf16")},
}
SUMS = {"i8": "i32", "bf16": "f32"}


def _add(block, op, inputs=(), inits=()):
    return block.keep(*op.apply(block, inputs, inits))


def _identity(tensor):
    return Operand(tensor.element, plain(*range(len(tensor.shape))))


def _cast(tree, source, element):
    return tree if source == element else ("cast", tree, element)


def _random_tree(block, parts, element, loops):
    rng, parts = block.rng, list(parts)
    extra = rng.random()
    if extra < 0.15:
        parts.append(("outer", block.scalar(element)))
    elif extra < 0.25 and loops:
        parts.append(("cast", ("index", rng.randrange(loops)), element))
    elif extra < 0.5 or len(parts) < 2:
        parts.append(("number", rng.choice([0, 1, 2, -1, 3]), element))
    tree, *others = rng.sample(parts, len(parts))
    for other in others:
        tree = (rng.choice(["add", "add", *ARITHMETIC]), *rng.sample([tree, other], 2))
    return tree


def elementwise(block, source=None, init=None):
    """Its other inputs may be broadcast or transposed, and it may read its init."""
    rng, source = block.rng, source or block.tensor()
    inits, same = [init] * (init is not None), _identity(source)
    if rng.random() < 0.25:
        name = rng.choice(list(ARITHMETIC))
        output = Output(same, (name, FIRST, SECOND))
        op = Structured(source.shape, [same] * 2, [output], f"linalg.{name} $operands $results")
        return _add(block, op, [source], inits)
    loops, inputs = range(len(source.shape)), [same]
    for _ in range(rng.choice([0, 1, 1, 2])):
        kept = rng.sample(loops, rng.randint(0, len(loops))) if rng.random() < 0.5 else loops
        inputs.append(Operand(source.element, plain(*kept)))
    reads_init = rng.random() < (0.6 if init else 0.2)
    parts = [("argument", n) for n in range(len(inputs) + reads_init)]
    output = Output(same, _random_tree(block, parts, source.element, len(loops)))
    return _add(block, Structured(source.shape, inputs, [output]), [source], inits)


def accumulate(block, source, init):
    same = _identity(source)
    op = Structured(source.shape, [same], [Output(same, ("add", FIRST, SECOND))])
    return _add(block, op, [source], [init])


def conversion(block, source=None):
    source = source or block.tensor()
    element = block.rng.choice(CASTS[source.element])
    output = Output(replace(_identity(source), element=element), ("cast", FIRST, element))
    return _add(block, Structured(source.shape, [_identity(source)], [output]), [source])


def copy(block, source=None):
    source = source or block.tensor()
    same = _identity(source)
    op = Structured(source.shape, [same], [Output(same, FIRST)], "linalg.copy $operands $results")
    return _add(block, op, [source])


def transpose(block, source=None, order=None):
    source = source or block.tensor(2, 3)
    loops = range(len(source.shape))
    order = order or block.rng.choice([list(loops)[::-1], block.rng.sample(loops, len(loops))])
    named = f"linalg.transpose $operands permutation = {order}"
    output = Output(Operand(source.element, plain(*order)), FIRST)
    is_named = order and block.rng.random() < 0.7
    op = Structured(source.shape, [_identity(source)], [output], named if is_named else None)
    return _add(block, op, [source])


def broadcast(block, source=None):
    rng, source = block.rng, source or block.tensor(0, 1, 2)
    size = rng.choice(block.module.sizes)
    size = size if size * prod(source.shape) <= MOST_ELEMENTS else 1
    axis = rng.randint(0, len(source.shape))
    sizes = (*source.shape[:axis], size, *source.shape[axis:])
    loops = range(len(sizes))
    operand = Operand(source.element, plain(*(loop for loop in loops if loop != axis)))
    named = f"linalg.broadcast $operands dimensions = [{axis}]" if rng.random() < 0.6 else None
    output = Output(Operand(source.element, plain(*loops)), FIRST)
    return _add(block, Structured(sizes, [operand], [output], named), [source])


def _reduced_operand(rng, source):
    loops = range(len(source.shape))
    reduced = rng.choice([loops[-1:], rng.sample(loops, rng.randint(1, len(loops)))])
    return Operand(source.element, plain(*(loop for loop in loops if loop not in reduced)))


def reduction(block):
    rng, source = block.rng, block.tensor(1, 2, 3)
    output = Output(_reduced_operand(rng, source), FIRST, rng.choice(["add", "add", "max"]))
    return _add(block, Structured(source.shape, [_identity(source)], [output]), [source])


def _product(narrow):
    wide = SUMS.get(narrow, narrow)
    return wide, ("mul", _cast(FIRST, narrow, wide), _cast(SECOND, narrow, wide))


def matmul(block, left=None, right=None, init=None):
    rng, left = block.rng, left or block.tensor(2)
    rows, depth = left.shape
    columns = (right or init).shape[1] if right or init else rng.choice(block.module.sizes)
    if not (right or init) and rows * max(depth, 20) * columns > MOST_ITERATIONS:
        columns = block.module.sizes[0]
    wide, tree = _product(left.element)
    is_named = right or rng.random() < 0.8
    inputs = [Operand(left.element, plain(*loops)) for loops in ((0, 2), (2, 1), (1, 2))]
    op = Structured(
        (rows, columns, depth),
        inputs[:2] if is_named else inputs[::2],
        [Output(Operand(wide, plain(0, 1)), tree, "add")],
        "linalg.matmul $operands $results" if is_named else None,
    )
    return _add(block, op, [left, right] if right else [left], [init] if init else [])


def projections(block):
    """Two products of few rows that start from one init, as in an attention layer."""
    rng, element = block.rng, block.module.element
    rows, depth, columns = *block.module.sizes[:2], rng.randint(17, 130)
    init = rng.choice([block.constant, block.filled, block.operand])(element, (rows, columns))
    matmul(block, block.operand(element, (rows, depth)), init=init)
    return matmul(block, block.operand(element, (rows, depth)), init=init)


def init_as_input(block):
    """A sum that reads its own init, also as an input, under a map that is hard to tile."""
    rng, source = block.rng, block.tensor(1)
    element, term = source.element, ((1, 1),)
    twisted = rng.choice([Axis(term), Axis(term, "floordiv", 2), Axis(term, "mod", 2)])
    inputs = [Operand(element, axes) for axes in (plain(0), plain(0, 1), [twisted])]
    output = Output(inputs[0], ("mul", ("mul", FIRST, SECOND), THIRD), "add")
    op = Structured((*source.shape, rng.randint(2, 6)), inputs, [output])
    return _add(block, op, [source, *_operands(block, op, 1)], [source])


def _operands(block, op, start):
    return [block.operand(each.element, each.shape(op.sizes)) for each in op.inputs[start:]]


def partial_write(block):
    """The body never reads its init, but most of that survives."""
    source = block.tensor(1)
    if source.shape[0] > 70:
        source = block.operand(source.element, block.module.sizes[:1])
    term = ((0, 1),)
    axes = block.rng.choice([plain(0, 0), [Axis(term, "+", 2)], [Axis(((0, 2),))]])
    output = Output(Operand(source.element, axes), FIRST)
    return _add(block, Structured(source.shape, [_identity(source)], [output]), [source])


def several_outputs(block):
    """Maps and reductions in one op. Their inits may be one tensor, and results may be dead."""
    rng, source = block.rng, block.tensor(1, 2, 3)
    same, reduced, outputs = _identity(source), _reduced_operand(rng, source), []
    kinds = rng.choice(["mm", "mm", "rr", "mr", "rm", "mmr"])
    for number, kind in enumerate(kinds, 1):
        if kind == "r":
            outputs.append(Output(reduced, FIRST, rng.choice(["add", "max"])))
        else:
            parts = [FIRST] + [("argument", number)] * (rng.random() < 0.6)
            operand = same if rng.random() < 0.8 else Operand(source.element, same.axes[::-1])
            tree = _random_tree(block, parts, source.element, len(source.shape))
            outputs.append(Output(operand, tree))
    op = Structured(source.shape, [same], outputs)
    first, second = (output.operand.shape(source.shape) for output in outputs[:2])
    inits = []
    if first == second and rng.random() < 0.6:
        is_read = op.needs_contents(1) or op.needs_contents(2)
        inits = [block.init(source.element, first, is_read, [source])] * 2
    results = op.apply(block, [source], inits)
    block.keep(*results)
    block.wanted += [result for result in results if rng.random() < 0.7]
    return results[0]


def lookup(block):
    """Rows or elements of a table, by indices that the body checks with `cf.assert`."""
    rng, table = block.rng, block.tensor(1, 2)
    length, element = rng.choice([table.shape[0], *block.module.sizes]), rng.choice(["i64", "i32"])
    indices = block.function.parameter(element, (length,), below=table.shape[0])
    sizes = (length, *table.shape[1:])
    tree = ("lookup", table, FIRST, *[("index", 1)] * (len(sizes) - 1))
    output = Output(Operand(table.element, plain(*range(len(sizes)))), tree)
    init = block.init(table.element, sizes, False, [table])
    return _add(block, Structured(sizes, [Operand(element, plain(0))], [output]), [indices], [init])


def _from_constants(block, element, shape, order):
    """A tensor of `shape` that depends on constants alone, and ends as a transpose by `order`."""
    stored = [shape[order.index(axis)] for axis in range(len(shape))]
    weights = block.constant(element, stored)
    if block.rng.random() < 0.4:
        same = _identity(weights)
        tree = (block.rng.choice(list(ARITHMETIC)), FIRST, SECOND)
        op = Structured(weights.shape, [same, Operand(element, plain(0))], [Output(same, tree)])
        scales, init = block.constant(element, stored[:1]), block.empty(element, stored)
        weights = _add(block, op, [weights, scales], [init])
    if block.rng.random() < 0.2:
        return block.constant(element, shape)
    return transpose(block, weights, order)


def linear_layer(block):
    """A product with transposed weights, sometimes on narrow integers or floats."""
    rng, source = block.rng, block.tensor(2)
    narrow = {wide: narrow for narrow, wide in SUMS.items()}.get(source.element)
    if narrow and rng.random() < (0.15 if is_float(narrow) else 0.6):
        source = block.operand(narrow, source.shape)
    sizes = block.module.sizes
    columns = rng.choice([n for n in sizes if n * prod(source.shape) <= MOST_ITERATIONS] or [1])
    weights = _from_constants(block, source.element, (source.shape[1], columns), [1, 0])
    return matmul(block, source, weights)


def convolution(block):
    """Its weights depend on constants alone, as in an exported network."""
    rng, element = block.rng, block.module.element
    channels_first, stride, side = rng.random() < 0.6, rng.choice([1, 1, 2]), rng.choice([1, 3, 3])
    features, channels = rng.choice([3, 8, 16, 21, 32]), rng.choice([1, 3, 4, 8])
    sizes = (1, features, rng.randint(1, 4), rng.randint(2, 12), channels, side, side)
    n, f, h, w, c, r, s = plain(*range(7))
    rows, columns = window(2, 5, stride), window(3, 6, stride)
    name, maps = "nhwc_hwcf", ([n, rows, columns, c], [r, s, c, f], [n, h, w, f])
    if channels_first:
        name, maps = "nchw_fchw", ([n, c, rows, columns], [f, c, r, s], [n, f, h, w])
    image, kernel, result = (Operand(element, axes) for axes in maps)
    steps = f"dilations = dense<1> : tensor<2xi64>, strides = dense<{stride}> : tensor<2xi64>"
    named = f"linalg.conv_2d_{name} {{{steps}}} $operands $results"
    op = Structured(sizes, [image, kernel], [Output(result, _product(element)[1], "add")], named)
    weights = _from_constants(block, element, kernel.shape(sizes), rng.sample(range(4), 4))
    return _add(block, op, [block.operand(element, image.shape(sizes)), weights])


def _with_other_numbers(tree):
    if tree[0] == "number":
        return ("number", tree[1] + 1, tree[2])
    return tuple(_with_other_numbers(part) if isinstance(part, tuple) else part for part in tree)


def repetition(block):
    """An earlier op again, on other operands. One whose numbers differ must not share its code."""
    closed = [
        op
        for op in block.module.ops
        if not {leaf[0] for o in op.outputs for leaf in leaves(o.tree)} & {"outer", "lookup"}
    ]
    if not closed:
        return matmul(block)
    op = block.rng.choice(closed)
    if block.rng.random() < 0.4:
        op = replace(op, outputs=[replace(o, tree=_with_other_numbers(o.tree)) for o in op.outputs])
    return _add(block, op)


def chain(block):
    """Elementwise ops, each on the result of the last, with broadcasts and transposes between."""
    rng, tensor = block.rng, block.tensor(1, 2)
    for _ in range(rng.randint(1, 2)):
        tensor = rng.choice([elementwise, broadcast, transpose, conversion])(block, tensor)
    return elementwise(block, tensor)
