"""One linalg op on tensors: its text, and its results in NumPy."""

from dataclasses import dataclass
from string import Template

import numpy as np

from tests.differential.graphs import expressions
from tests.differential.graphs.blocks import typed, types
from tests.differential.nest import Operand, generic_text


@dataclass(frozen=True)
class Output:
    """With a `combiner`, `tree` is reduced along the loops that `operand` does not use."""

    operand: Operand
    tree: tuple
    combiner: str | None = None


@dataclass(frozen=True)
class Structured:
    """`named` is the op's own syntax round `$operands`; without it, the op is a generic."""

    sizes: tuple[int, ...]
    inputs: list[Operand]
    outputs: list[Output]
    named: str | None = None

    @property
    def operands(self):
        return self.inputs + [output.operand for output in self.outputs]

    @property
    def reductions(self):
        return {loop for output in self.outputs for loop in self._reduced(output)}

    def _reduced(self, output):
        kept = {loop for axis in output.operand.axes for loop in axis.loops}
        return tuple(loop for loop in range(len(self.sizes)) if loop not in kept)

    def _trees(self):
        return [
            (output.combiner, ("argument", number), output.tree) if output.combiner else output.tree
            for number, output in enumerate(self.outputs, len(self.inputs))
        ]

    def needs_contents(self, number):
        """Whether the results depend on what the output that is operand `number` holds."""
        axes = self.operands[number].axes
        is_covered = all(axis.is_plain for axis in axes) and len(set(axes)) == len(axes)
        leaves = [leaf for tree in self._trees() for leaf in expressions.leaves(tree)]
        return ("argument", number) in leaves or not is_covered

    def apply(self, block, inputs=(), inits=()):
        """Add the op to `block`, choosing the operands that are not given."""
        chosen = list(inputs)
        for operand in self.inputs[len(chosen) :]:
            chosen.append(block.operand(operand.element, operand.shape(self.sizes)))
        chosen += inits
        readable = list(chosen[: len(self.inputs)])
        for number, operand in list(enumerate(self.operands))[len(chosen) :]:
            is_read = self.needs_contents(number)
            others = readable if is_read else chosen
            chosen.append(block.init(operand.element, operand.shape(self.sizes), is_read, others))
            readable += chosen[-1:] * is_read
        inputs, inits = chosen[: len(self.inputs)], chosen[len(self.inputs) :]
        results = block.emit(
            [block.module.like(init) for init in inits],
            self._text(inputs, inits),
            lambda values: self._evaluate([values[tensor] for tensor in chosen], values),
        )
        block.module.ops.append(self)
        return results

    def _text(self, inputs, inits):
        operands = f"ins({typed(inputs)}) " * bool(inputs) + f"outs({typed(inits)})"
        results = f"-> ({types(inits)})" if len(inits) > 1 else f"-> {types(inits)}"
        if self.named:
            return Template(self.named).substitute(operands=operands, results=results)
        body = expressions.write(self._trees(), [operand.element for operand in self.operands])
        text = generic_text(self.operands, self.sizes, self.reductions, operands, body)
        return f"{text} {results}"

    def _evaluate(self, arrays, values):
        indices = np.indices(self.sizes, sparse=True)
        origin = np.zeros((1,) * len(self.sizes), int)
        places = [
            tuple(axis.index(indices, self.sizes) + origin for axis in operand.axes)
            for operand in self.operands
        ]
        arguments = [np.asarray(a[place]) for a, place in zip(arrays, places, strict=True)]
        results = []
        for number, output in enumerate(self.outputs, len(self.inputs)):
            value = expressions.evaluate(output.tree, arguments, indices, values)
            if output.combiner:
                terms, element = np.broadcast_to(value, self.sizes), output.operand.element
                reduced = self._reduced(output)
                value = expressions.reduce(
                    output.combiner, arguments[number], terms, reduced, element
                )
            result = np.array(arrays[number])
            result[places[number]] = value if result.ndim else value.reshape(())
            results.append(result)
        return results
