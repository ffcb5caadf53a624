"""Named structured ops of each kind, as a random `Nest`.

`$operands` stands for `ins(...) outs(...)`, and `$results` for the arrow and the result types.
"""

from tests.differential.bodies import (
    APPROXIMATED,
    SIGNIFICAND_BITS,
    Body,
    is_float,
    random_body,
    random_combiner,
)
from tests.differential.families import ELEMENTS, LARGE, element_pair, shuffled, sum_of
from tests.differential.nest import Nest, Operand, plain, window

# The loops are batch, group, feature, height, width, channel, and the window's rows and columns.
_CONVOLUTIONS = {
    "conv_2d_nchw_fchw": ("ncHW", "fcrs", "nfhw"),
    "conv_2d_nhwc_hwcf": ("nHWc", "rscf", "nhwf"),
    "conv_2d_nhwc_fhwc": ("nHWc", "frsc", "nhwf"),
    "conv_2d_ngchw_fgchw": ("ngcHW", "fgcrs", "ngfhw"),
    "conv_2d_ngchw_gfchw": ("ngcHW", "gfcrs", "ngfhw"),
    "conv_2d_nhwgc_gfhwc": ("nHWgc", "gfrsc", "nhwgf"),
    "pooling_nchw_max": ("nfHW", "rs", "nfhw"),
    "pooling_nhwc_max": ("nHWf", "rs", "nhwf"),
    "pooling_nchw_sum": ("nfHW", "rs", "nfhw"),
    "depthwise_conv_2d_nchw_chw": ("nfHW", "frs", "nfhw"),
    "depthwise_conv_2d_nhwc_hwc": ("nHWf", "rsf", "nhwf"),
}
# The loops are batch, rows, columns and depth; capitals are those within a tile.
_PRODUCTS = {
    "matmul": ("mk", "kn", "mn"),
    "batch_matmul": ("bmk", "bkn", "bmn"),
    "batch_reduce_matmul": ("bmk", "bkn", "mn"),
    "matvec": ("mk", "k", "m"),
    "vecmat": ("k", "kn", "n"),
    "dot": ("k", "k", ""),
    "mmt4d": ("mkMK", "nkNK", "mnMN"),
}
_ELEMENTWISE = {"add": 2, "sub": 2, "mul": 2, "max": 2, "min": 2, "exp": 1, "log": 1, "sqrt": 1}


def _implied_body(rng, combiner="last", element=None):
    """A named op has no body to write, but its data must still suit it."""
    body = Body(rng, [])
    body.expect_combiner(combiner, element)
    body.overwrites = combiner == "last"
    return body


def named_elementwise(rng):
    name = rng.choice([*_ELEMENTWISE, "select", "fill", "copy"])
    loops = rng.choice([0, 1, 2, 2, 3])
    axes = plain(*range(loops))
    element = rng.choice(list(SIGNIFICAND_BITS) if _ELEMENTWISE.get(name) == 1 else ELEMENTS)
    if name == "add" and rng.random() < 0.3:
        element = "i1"
    if name == "fill":
        inputs = [Operand(element, None)]
    elif name == "copy":
        source, element = element_pair(rng)
        inputs = [Operand(source, axes)]
    elif name == "select":
        inputs = [Operand(each, axes) for each in ("i1", element, element)]
    else:
        inputs = [Operand(element, axes) for _ in range(_ELEMENTWISE[name])]
    text = f"linalg.{name} $operands $results"
    body = _implied_body(rng)
    if f"math.{name}" in APPROXIMATED:
        body.tolerance = 16 * 2.0 ** (1 - SIGNIFICAND_BITS[element])
    return Nest(loops, set(), inputs, [Operand(element, axes)], body, text)


def named_layout(rng):
    loops, element = range(rng.randint(1, 4)), rng.choice(ELEMENTS)
    if rng.random() < 0.6:
        source, output = loops, shuffled(rng, loops)
        text = f"linalg.transpose $operands permutation = {output}"
    else:
        added = sorted(rng.sample(loops, rng.randint(1, len(loops))))
        source, output = [loop for loop in loops if loop not in added], loops
        text = f"linalg.broadcast $operands dimensions = {added}"
    inputs, outputs = [Operand(element, plain(*source))], [Operand(element, plain(*output))]
    return Nest(len(loops), set(), inputs, outputs, _implied_body(rng), text)


def named_reduce(rng):
    loops, element = range(rng.randint(1, 3)), rng.choice(ELEMENTS)
    reduced = sorted(rng.sample(loops, rng.randint(1, len(loops))))
    body = random_body(rng, [element] * 2, 0, random_combiner(rng, element), "product")
    arguments, block = body.text()
    text = f"linalg.reduce $operands dimensions = {reduced} {arguments} {{\n{block}\n}}"
    output = Operand(element, plain(*(loop for loop in loops if loop not in reduced)))
    return Nest(len(loops), set(reduced), [Operand(element, plain(*loops))], [output], body, text)


def named_matmul(rng):
    name, (narrow, wide) = rng.choice(["matmul"] * 5 + list(_PRODUCTS)), element_pair(rng)
    layouts = _PRODUCTS[name]
    loop = {letter: n for n, letter in enumerate(dict.fromkeys(layouts[2] + layouts[0]))}
    *inputs, output = (
        Operand(element, plain(*map(loop.get, layout)))
        for element, layout in zip((narrow, narrow, wide), layouts, strict=True)
    )
    if name in ("matmul", "batch_matmul") and not is_float(wide) and rng.random() < 0.4:
        name = f"quantized_{name}"
        inputs += [Operand("i32", None), Operand("i32", None)]
    body, text = _implied_body(rng, sum_of(wide), wide), f"linalg.{name} $operands $results"
    reductions = set(range(len(layouts[2]), len(loop)))
    short, long = ({loop[each] for each in letters if each in loop} for letters in ("b", "mnk"))
    return Nest(len(loop), reductions, inputs, [output], body, text, LARGE, short, long)


def named_convolution(rng):
    name = rng.choice(list(_CONVOLUTIONS))
    layouts = _CONVOLUTIONS[name]
    loop = {letter: n for n, letter in enumerate(dict.fromkeys(layouts[2] + layouts[1]))}
    strides, dilations = rng.choices([1, 1, 2, 3], k=2), rng.choices([1, 1, 2], k=2)
    axes = {letter: plain(n)[0] for letter, n in loop.items()}
    axes["H"] = window(loop["h"], loop["r"], strides[0], dilations[0])
    axes["W"] = window(loop["w"], loop["s"], strides[1], dilations[1])
    narrow, wide = element_pair(rng)
    *inputs, output = (
        Operand(element, [axes[letter] for letter in layout])
        for element, layout in zip((narrow, narrow, wide), layouts, strict=True)
    )
    attributes = ", ".join(
        f"{key} = dense<{values}> : tensor<2xi64>"
        for key, values in (("dilations", dilations), ("strides", strides))
    )
    body = _implied_body(rng, "maximumf" if "max" in name else sum_of(wide), wide)

    def loops(letters):
        return {loop[letter] for letter in letters if letter in loop}

    text = f"linalg.{name} {{{attributes}}} $operands $results"
    return Nest(
        len(loop), loops("crs"), inputs, [output], body, text, LARGE, loops("ngrs"), loops("wf")
    )
