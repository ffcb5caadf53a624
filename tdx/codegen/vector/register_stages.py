"""A fill or an epilogue, computed on the accumulators while they are in registers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from tdx.codegen.vector.arithmetic import Arithmetic, splat
from tdx.codegen.vector.operands import BlockOperand
from tdx.codegen.vector.points import Point
from tdx.interfaces.problem import Problem


@dataclass(frozen=True)
class RegisterStage:
    arithmetic: Arithmetic
    problem: Problem
    accumulator: frozenset[int]
    """The operands that are the reduction's output."""
    test: SSAValue | None
    """Whether the stage runs in this tile of the reduction, if it does not in every one."""

    @property
    def overwrites_accumulator(self) -> bool:
        return max(self.accumulator) >= self.arithmetic.nest.body.inputs

    def fill(self, points: Sequence[Point], sizes: tuple[int, ...]) -> list[SSAValue]:
        """The first value of the accumulator at each point. Nothing is stored."""
        operands = self._operands(sizes)
        return [self._results(point, operands, None)[0] for point in points]

    def finish(self, totals: Mapping[Point, SSAValue], sizes: tuple[int, ...]) -> list[SSAValue]:
        """Store what the stage makes of `totals`, but return any new values of the accumulator."""
        operands, inputs = self._operands(sizes), self.arithmetic.nest.body.inputs
        updated: list[SSAValue] = []
        for point, total in totals.items():
            for number, value in enumerate(self._results(point, operands, total), inputs):
                if number in self.accumulator:
                    updated.append(value)
                else:
                    operands[number].store(point, value)
        return updated

    def _results(
        self, point: Point, operands: list[BlockOperand], total: SSAValue | None
    ) -> list[SSAValue]:
        def load(n: int) -> SSAValue:
            return total if total is not None and n in self.accumulator else operands[n].load(point)

        results = self.arithmetic.evaluate({}, point, load)
        return [splat(self.arithmetic.emitter, result, point.lanes) for result in results]

    def _operands(self, sizes: tuple[int, ...]) -> list[BlockOperand]:
        emitter, loop = self.arithmetic.emitter, self.arithmetic.vector_loop
        pairs = zip(self.arithmetic.nest.accesses, self.problem.operands, strict=True)
        return [
            BlockOperand(emitter, access, operand, {}, sizes, loop) for access, operand in pairs
        ]
