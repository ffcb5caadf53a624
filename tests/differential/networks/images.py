"""The layers of convolutional networks, on tensors in NCHW order."""

from tests.differential.networks import tokens
from tests.differential.networks.builder import MINUS_INFINITY

CHANNELS = (1, 3, 4, 6, 8, 12, 16, 16, 20, 24, 32, 35)


def image(net):
    rng = net.rng
    height = rng.randint(1, 9)
    width = rng.choice([height, rng.randint(2, 18)])
    return net.argument((rng.choice([1, 1, 1, 2]), rng.choice(CHANNELS), height, width))


def _window(net, source, sides, padding="0.0", strides=(1, 1, 2)):
    """A padded `source`, a window's sizes, the sizes of the result, and the op's attributes."""
    rng, side = net.rng, net.rng.choice(sides)
    window = [side, side] if rng.random() < 0.9 else rng.sample([1, side], 2)
    stride, dilation = rng.choice(strides), rng.choice([1] * 7 + [2])
    spans = [(size - 1) * dilation + 1 for size in window]
    low, high = [span // 2 for span in spans], [span // 2 for span in spans]
    fits = all(size >= span for size, span in zip(source.shape[2:], spans, strict=True))
    if fits and rng.random() < 0.3:  # No padding, or on one side alone as TensorFlow has it.
        low, high = [0, 0], rng.choice([[0, 0], high])
    padded = net.pad(source, [0, 0, *low], [0, 0, *high], padding)
    sizes = [(n - span) // stride + 1 for n, span in zip(padded.shape[2:], spans, strict=True)]
    steps = (
        f"dilations = dense<{dilation}> : vector<2xi64>, strides = dense<{stride}> : vector<2xi64>"
    )
    return padded, window, sizes, f"{{{steps}}}"


def _start(net, shape):
    return net.biased(shape, 1) if net.rng.random() < 0.3 else net.filled(shape)


def convolution(net, source, features=None, sides=(1, 1, 3, 3, 3), strides=(1, 1, 2)):
    batch, channels = source.shape[:2]
    features = features or net.rng.choice([channels, *net.rng.sample(CHANNELS, 2)])
    padded, window, sizes, steps = _window(net, source, sides, strides=strides)
    weights = net.filter((features, channels, *window), channels * window[0] * window[1])
    init = _start(net, (batch, features, *sizes))
    return net.named(f"conv_2d_nchw_fchw {steps}", [padded, weights], init)


def depthwise(net, source):
    batch, channels = source.shape[:2]
    padded, window, sizes, steps = _window(net, source, (3, 3, 3, 5))
    weights = net.collapse(net.filter((channels, 1, *window), window[0] * window[1]), 2, 1, 1)
    init = _start(net, (batch, channels, *sizes))
    return net.named(f"depthwise_conv_2d_nchw_chw {steps}", [padded, weights], init)


def grouped(net, source):
    batch, channels = source.shape[:2]
    if not (divisors := [n for n in (2, 3, 4, 5) if channels % n == 0]):
        return depthwise(net, source)
    groups, features = net.rng.choice(divisors), net.rng.choice([1, 2, 4, 8])

    def split(tensor, axis):
        sizes = enumerate(tensor.shape)
        return net.expand(tensor, *([groups, s // groups] if n == axis else [s] for n, s in sizes))

    padded, window, sizes, steps = _window(net, source, (1, 3, 3))
    terms = channels // groups * window[0] * window[1]
    weights = net.filter((groups * features, channels // groups, *window), terms)
    inputs = [split(padded, 1), split(weights, 0)]
    init = split(_start(net, (batch, groups * features, *sizes)), 1)
    return net.collapse(net.named(f"conv_2d_ngchw_gfchw {steps}", inputs, init), 1, 2, 1, 1)


def pooling(net, source):
    kind, start = net.rng.choice([("max", MINUS_INFINITY), ("max", MINUS_INFINITY), ("sum", "0.0")])
    padded, window, sizes, steps = _window(net, source, (2, 3, 3), start)
    init = net.filled((*source.shape[:2], *sizes), start)
    pooled = net.named(f"pooling_nchw_{kind} {steps}", [padded, net.empty(window)], init)
    return pooled if kind == "max" else net.binary("divf", pooled, window[0] * window[1])


def batch_norm(net, source):
    """In full, or as a scale and a shift."""
    channels = source.shape[1]

    def apply(op, tensor, factors):
        return net.binary(op, tensor, net.expand(factors, [channels, 1, 1]))

    if net.rng.random() < 0.3:
        variance = net.binary("addf", net.weights([channels], 0.5, 2), 1e-5)
        inverse = net.map(
            [net.unary("math.sqrt", variance)],
            f"%p = arith.cmpf one, %a, {net.number('0.0')} : f32",
            'cf.assert %p, "unimplemented: tensor with zero element"',
            f"%r = arith.divf {net.number('1.0')}, %a : f32",
        )
        source = apply("mulf", apply("subf", source, net.weights([channels])), inverse)
    source = apply("mulf", source, net.weights([channels], -1.5, 1.5))
    return apply("addf", source, net.weights([channels]))


def convolution_block(net, source):
    result = net.rng.choice([convolution] * 4 + [depthwise] * 2 + [grouped])(net, source)
    for chance, layer in ((0.35, batch_norm), (0.25, tokens.residual), (0.5, tokens.activation)):
        if net.rng.random() < chance:
            net.activations.append(result)
            result = layer(net, result)
    return result


def separable(net, source):
    """A depthwise and a pointwise convolution, in either order."""
    layers = [depthwise, lambda net, source: convolution(net, source, sides=[1])]
    first, second = net.rng.sample(layers, 2)
    net.activations.append(middle := net.activation(first(net, source)))
    return second(net, middle)


def gate(net, source):
    """Squeeze and excitation: each channel is scaled by a function of all the channels' means."""
    mixed = convolution(net, net.mean(source, 2, 3), source.shape[1], sides=[1])
    return net.binary("mulf", source, net.unary("math.tanh", mixed))


def joined(net, source):
    """The channels of `source` and those of an earlier activation, or a part of the former."""
    channels = source.shape[1]
    if channels > 16:
        return net.slice(source, 1, net.rng.choice([0, channels // 2]), channels // 2)
    fitting = [t for t in net.activations if len(t.shape) == 4 and t.shape[2:] == source.shape[2:]]
    return net.concat([net.rng.choice(fitting), source], 1)


def shuffle(net, source):
    batch, channels, height, width = source.shape
    if channels % 2:
        return net.transpose(source, [0, 1, 3, 2])
    halves = net.expand(source, [batch], [2, channels // 2], [height], [width])
    return net.collapse(net.transpose(halves, [0, 2, 1, 3, 4]), 1, 2, 1, 1)


def classifier(net, source):
    if net.rng.random() < 0.6:
        source = net.mean(source, 2, 3)
    return tokens.linear(net, net.collapse(source, 1, 3))


def patches(net, source):
    """Each pixel becomes a token, as in a vision transformer."""
    result = net.transpose(net.collapse(source, 1, 1, 2), [0, 2, 1])
    return net.rng.choice([tokens.linear, tokens.residual])(net, result)


LAYERS = [convolution_block] * 7 + [pooling] * 3 + [separable] * 2
LAYERS += [batch_norm, gate, joined, shuffle, tokens.residual]


def network(net):
    net.activations.append(result := image(net))
    layers = [convolution_block, *net.rng.choices(LAYERS, k=net.rng.choice([0, 1, 1, 1, 2]))]
    net.rng.shuffle(layers)
    for layer in layers + [net.rng.choice([classifier, patches])] * (net.rng.random() < 0.25):
        net.activations.append(result := layer(net, result))
    return result


def wide_network(net):
    """With enough channels and pixels for Winograd's algorithm to pay."""
    rng = net.rng
    channels, features = rng.choices([32, 40, 48, 64], k=2)
    net.activations.append(result := net.argument((1, 3, *rng.choices(range(6, 16), k=2))))
    for count, side in ((channels, 1), (features, 3)):
        net.activations.append(result := convolution(net, result, count, [side], strides=[1]))
    for layer in rng.sample([batch_norm, tokens.residual, tokens.activation, pooling], 2):
        net.activations.append(result := layer(net, result))
    return result
