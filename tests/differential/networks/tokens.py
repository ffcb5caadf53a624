"""The layers of transformers, on tensors with axes for the batch, the tokens and the features."""

import numpy as np

WIDTHS = (4, 8, 12, 16, 16, 24, 30, 32, 48, 70)


def activation(net, source):
    return net.activation(source)


def residual(net, source):
    return net.residual(source)


def _product(net, left, right):
    """Of matrices, or of batches of them along one axis or two."""
    if len(left.shape) == 4:
        batches = _product(net, net.collapse(left, 2, 1, 1), net.collapse(right, 2, 1, 1))
        return net.expand(batches, left.shape[:2], *([size] for size in batches.shape[1:]))
    init = net.filled((*left.shape[:-1], right.shape[-1]))
    return net.named("matmul" if len(left.shape) == 2 else "batch_matmul", [left, right], init)


def linear(net, source, features=None):
    rng, (*rows, depth) = net.rng, source.shape
    features = features or rng.choice([rng.choice(WIDTHS), min(depth, max(WIDTHS))])
    if rng.random() < 0.7:
        weights = net.transpose(net.filter((features, depth), depth), [1, 0])
    else:
        weights = net.filter((depth, features), depth)
    if len(rows) == 1:
        result = _product(net, source, weights)
    elif rng.random() < 0.5:
        result = _product(net, source, net.map([weights], shape=(rows[0], depth, features)))
    else:
        result = net.expand(_product(net, net.collapse(source, 2, 1), weights), rows, [features])
    return net.binary("addf", result, net.weights([features])) if rng.random() < 0.6 else result


def feed_forward(net, source):
    net.activations.append(hidden := net.activation(linear(net, source)))
    if net.rng.random() < 0.2:
        hidden = net.binary("mulf", hidden, linear(net, source, hidden.shape[-1]))
    return linear(net, hidden, source.shape[-1])


def softmax(net, source):
    powers = net.unary("math.exp", net.binary("subf", source, net.maximum(source)))
    net.activations.append(powers)
    return net.binary("divf", powers, net.sum(powers, -1))


def _spread(net, column, shape):
    """`column` as it is, or copied along its last axis."""
    if net.rng.random() < 0.6:
        return column
    return net.map([column], shape=shape)


def _variance(net, source):
    wide = net.convert(source, "extf", "f64")
    deviation = net.binary("subf", wide, _spread(net, net.mean(wide, -1), wide.shape))
    return net.convert(net.mean(net.binary("mulf", deviation, deviation), -1), "truncf", "f32")


def layer_norm(net, source):
    """With its variance in f64 or in f32, or with no mean at all."""
    kind = net.rng.choice(["f64", "f32", "rms"])
    centred = source
    if kind != "rms":
        centred = net.binary("subf", source, _spread(net, net.mean(source, -1), source.shape))
    if kind == "f64":
        variance = _variance(net, source)
    else:
        variance = net.mean(net.binary("mulf", centred, centred), -1)
    # A smaller epsilon would magnify the rounding errors in a row of nearly equal values.
    scale = net.unary("math.rsqrt", net.binary("addf", variance, 1e-2))
    net.activations += [centred, scale]
    result = net.binary("mulf", centred, _spread(net, scale, source.shape))
    if net.rng.random() < 0.5:
        result = net.binary("mulf", result, net.weights(source.shape[-1:]))
        result = net.binary("addf", result, net.weights(source.shape[-1:]))
    return result


def attention(net, source):
    """Keys and values are the queries, new arguments, or parts of one projection."""
    rng, (batch, length, width) = net.rng, source.shape
    heads = rng.choice([n for n in (1, 2, 2, 3, 4) if width % n == 0])
    parts, choice = [source] * 3, rng.random()
    if choice < 0.25:
        whole = linear(net, source, 3 * width)
        parts = [net.slice(whole, 2, n * width, width) for n in range(3)]
    elif choice < 0.8:
        shape = (batch, rng.choice([length, rng.randint(1, 40)]), width)
        parts = [source, net.argument(shape), net.argument(shape)]

    def by_head(tensor, order):
        if heads == 1:
            return tensor if order[-1] == 3 else net.transpose(tensor, [0, 2, 1])
        split = net.expand(tensor, [batch], [tensor.shape[1]], [heads, width // heads])
        return net.transpose(split, order)

    queries, keys, values = map(by_head, parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    scores = net.binary("mulf", _product(net, queries, keys), (width // heads) ** -0.5)
    if rng.random() < 0.4:
        hidden = np.triu(np.ones(scores.shape[-2:], bool), 1)
        scores = net.binary("addf", scores, net.constant(np.where(hidden, -np.inf, 0)))
    net.activations += [scores, shares := softmax(net, scores)]
    mixed = _product(net, shares, values)
    return mixed if heads == 1 else net.collapse(net.transpose(mixed, [0, 2, 1, 3]), 1, 1, 2)


def convolution(net, source):
    """Along the tokens, as in a speech encoder."""
    (batch, length, width), stride = source.shape, net.rng.choice([1, 2])
    padded = net.pad(net.transpose(source, [0, 2, 1]), [0, 0, 1], [0, 0, 1])
    steps = f"dilations = dense<1> : vector<1xi64>, strides = dense<{stride}> : vector<1xi64>"
    init = net.biased((batch, width, (length - 1) // stride + 1), 1)
    inputs = [padded, net.filter((width, width, 3), 3 * width)]
    result = net.named(f"conv_1d_ncw_fcw {{{steps}}}", inputs, init)
    return net.transpose(net.activation(result), [0, 2, 1])


LARGE_LAYERS = [attention] * 3 + [feed_forward] * 2 + [layer_norm] * 3 + [softmax]
SMALL_LAYERS = [linear] * 3 + [residual] * 3 + [activation, convolution]


def network(net):
    rng = net.rng
    length = rng.choice([rng.randint(1, 6), rng.randint(7, 40), 16])
    net.activations.append(
        result := net.argument((rng.choice([1, 1, 2]), length, rng.choice(WIDTHS)))
    )
    layers = [rng.choice(LARGE_LAYERS), *rng.choices(SMALL_LAYERS, k=rng.choice([0, 1, 1, 2]))]
    for layer in rng.sample(layers, len(layers)):
        net.activations.append(result := layer(net, result))
    return result
