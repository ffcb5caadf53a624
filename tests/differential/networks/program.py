"""A random network as a function, which may return some of its activations too."""

from string import Template

from tests.differential.data import FLAVOURS
from tests.differential.networks import images, tokens
from tests.differential.networks.builder import Builder, typed
from tests.differential.resources import resources_text

FAMILIES = {"convnets": images.network, "transformers": tokens.network}
TOLERANCE = 1e-4


class Network:
    """Its data is free to round, so that only under `strict_fp` must the bits be the same."""

    domain, signless_zeros, on_tensors = "any", False, True
    expected = None  # Upstream's own code for it is the reference.

    def __init__(self, rng, family, options):
        self.family, self.data_seed = family, rng.getrandbits(32)
        self.tolerance = 0 if "strict_fp" in options else TOLERANCE
        self._net = net = Builder(rng)
        uses_algebra = "fast_math" in options
        is_wide = uses_algebra and family == "convnets" and rng.random() < 0.5
        last = (images.wide_network if is_wide else FAMILIES[family])(net)
        # Winograd's sums and differences make NaNs of the infinities in a convolution's input.
        is_finite = uses_algebra and any("conv_" in line for line in net.lines)
        self.flavours = [each for each in FLAVOURS if each != "special" or not is_finite]
        others = net.activations[1:-1]
        self.results = [last, *rng.sample(others, min(len(others), rng.choice([0, 0, 0, 1, 2])))]
        self.arguments = net.arguments

    def text(self, name, attributes=""):
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        head = f"func.func @{name}({arguments}) -> ({', '.join(t.type for t in self.results)})"
        head += f" attributes {{{attributes}}} {{" if attributes else " {"
        lines = [head, *self._net.lines, f"func.return {typed(self.results)}", "}\n"]
        text = Template("\n".join(lines)).substitute(name=name)
        return text + resources_text(name, self._net.resources)
