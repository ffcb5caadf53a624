"""A random program of several ops. A family is the kinds of op that it is sure to have."""

from string import Template

import numpy as np

from tests.differential.data import FLAVOURS, random_arrays
from tests.differential.graphs import control_flow as flow
from tests.differential.graphs import linalg_ops as linalg
from tests.differential.graphs import tensor_ops as tensor
from tests.differential.graphs.blocks import Function, Module
from tests.differential.graphs.expressions import Inexact
from tests.differential.resources import resources_text

FAMILIES = {
    "inits": [linalg.projections, linalg.init_as_input] * 2 + [linalg.partial_write],
    "slices": [tensor.update_slice] * 3 + [tensor.extract_slice, tensor.insert_slice],
    "reshapes": [tensor.collapse, tensor.expand, *[tensor.overwrite_reshaped] * 2, tensor.cast],
    "outputs": [linalg.several_outputs],
    "joins": [tensor.pad, tensor.pad, tensor.concat, tensor.concat, tensor.assemble],
    "elements": [tensor.insert, tensor.insert, tensor.from_elements, tensor.generate, tensor.splat],
    "lookups": [linalg.lookup],
    "weights": [linalg.linear_layer, linalg.linear_layer, linalg.convolution],
    "repeats": [linalg.repetition],
    "chains": [linalg.chain],
    "branches": [flow.branch, flow.branch, flow.branch, flow.select],
    "loops": [flow.for_loop, flow.for_loop, flow.while_loop],
    "scopes": [flow.scope],
    "calls": [flow.call],
}
_COMMON = [linalg.elementwise] * 5 + [linalg.matmul] * 3
_COMMON += [linalg.transpose, linalg.broadcast, linalg.reduction, linalg.copy, linalg.conversion]
_DEEPEST = 2


def _has_regions(kind):
    return kind.__module__ == flow.__name__


def _add(block, kinds):
    kind = block.rng.choice(kinds)
    if not _has_regions(kind):
        return kind(block)
    if block.depth >= _DEEPEST:
        return _add(block, _COMMON)
    return kind(
        block, lambda inner: _add(inner, kinds if inner.rng.random() < 0.25 else _any(inner))
    )


def _any(block):
    return _COMMON if block.rng.random() < 0.55 else block.rng.choice(list(FAMILIES.values()))


def _random_function(rng, family):
    function = Function(Module(rng))
    own = [FAMILIES[family]] * rng.choice([1, 2])
    others = [_COMMON, _any(function.body)][: rng.choice([1, 2, 2])]
    for kinds in rng.sample(own + others, len(own + others)):
        result = _add(function.body, kinds)
        function.body.wanted += [result] * (kinds in own and rng.random() < 0.7)
    function.results = flow.choose_results(function.body, 5)
    if rng.random() < 0.15:
        function.results.append(function.body.scalar(function.module.element))
    return function


class Graph:
    """A function of `arguments`, and the results `expected` of it on each flavour of data.

    All of its values are whole numbers. One in which a sum could round is made again.
    """

    domain, signless_zeros, on_tensors, tolerance = "small", False, True, 0
    flavours = FLAVOURS

    def __init__(self, rng, family):
        self.family, self.data_seed = family, rng.getrandbits(32)
        while True:
            self._function = _random_function(rng, family)
            self.arguments = self._function.arguments
            try:
                with np.errstate(all="ignore"):
                    self.expected = {
                        flavour: self._function.evaluate(random_arrays(self, flavour))
                        for flavour in FLAVOURS
                    }
            except Inexact:
                continue
            return

    def text(self, name, attributes="", scope=None):
        """The functions and their resources. `scope` holds the keys of each `dlti_target.scope`."""
        module = self._function.module
        parts = [f.text(f"private @{name}_helper{n}") for n, f in enumerate(module.helpers)]
        text = Template("".join([*parts, self._function.text(f"@{name}")])).substitute(
            {"yield": "dlti_target.yield" if scope else "scf.yield"},
            name=name,
            attributes=f" attributes {{{attributes}}}" if attributes else "",
            scope=f"dlti_target.scope <{scope}>" if scope else "scf.execute_region",
        )
        return text + resources_text(name, module.resources)
