"""The body of a linalg op, computed for one vector of iterations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IndexType, VectorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import BlockArgument, Operation, SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.formulas import emit_formula
from tdx.codegen.vector.lookups import Consecutive, look_up
from tdx.codegen.vector.points import Point
from tdx.loops.body import LOOKUPS
from tdx.loops.functions import extreme_formula, formula_for
from tdx.loops.functions.formula import Formula
from tdx.loops.index import Index
from tdx.loops.nest import Nest
from tdx.xdsl_gaps.vector_arithmetic import apply_to_vectors, vector_of, with_operands

_Lanes = SSAValue | Consecutive
"""A scalar, a vector, or indices that become a vector only if some op needs one."""


def is_vector(value: SSAValue) -> bool:
    return isinstance(value.type, VectorType)


def splat(emitter: Emitter, value: SSAValue, lanes: int | None) -> SSAValue:
    """`value` in every lane. A vector, and anything in scalar code, stays as it is."""
    if lanes is None or is_vector(value):
        return value
    if isinstance(value.type, IndexType):
        index, type = value, emitter.index_lanes
        value = emitter.shared(
            (index, type), lambda: emitter.result(arith.IndexCastOp(index, type))
        )
    return emitter.broadcast(value, vector_of(value.type, lanes))


@dataclass(frozen=True)
class Arithmetic:
    """Values that are equal in all lanes stay scalars until a vector needs them."""

    emitter: Emitter
    nest: Nest
    vector_loop: int | None
    fused: Mapping[SSAValue, arith.MulfOp]
    """For each sum that becomes a fused multiply-add, its multiplication."""
    strict_fp: bool
    plain_extremes: bool
    """Whether the unit's minimum and maximum are just a comparison and a select."""

    def evaluate(
        self,
        origin: Mapping[int, Index],
        point: Point,
        load: Callable[[int], SSAValue],
        wanted: Sequence[SSAValue] | None = None,
    ) -> list[SSAValue]:
        """What the body yields at `point`, or its `wanted` values, given how to `load` operands."""
        body, lanes = self.nest.body, point.lanes
        values: dict[SSAValue, _Lanes] = {}

        def known(value: SSAValue) -> _Lanes:
            if isinstance(value, BlockArgument) and value.block is body.block:
                return load(value.index)
            return values.get(value, value)

        def get(value: SSAValue) -> SSAValue:
            return self._in_lanes(known(value), lanes)

        for op in body.ops if wanted is None else body.ops_for(wanted):
            if isinstance(op, linalg.IndexOp):
                values[op.result] = self._index(op, origin, point)
            elif op.results[0] in self.fused:
                product = self.fused[op.results[0]]
                addend = next(value for value in op.operands if value is not product.result)
                terms = [get(value) for value in (*product.operands, addend)]
                values[op.results[0]] = self._multiply_add(terms, lanes)
            elif op not in self.fused.values():
                if (result := self._addressing(op, [*map(known, op.operands)], lanes)) is not None:
                    values[op.results[0]] = result
                else:
                    results = self.apply(op, [*map(get, op.operands)], lanes)
                    values.update(zip(op.results, results, strict=True))
        return [*map(get, body.results if wanted is None else wanted)]

    def formula(self, op: Operation) -> Formula | None:
        """What is computed in place of the scalar `op`."""
        cheaper = self.plain_extremes and not self.strict_fp and extreme_formula(op)
        return cheaper or formula_for(op, self.strict_fp)

    def _addressing(
        self, op: Operation, operands: list[_Lanes], lanes: int | None
    ) -> _Lanes | None:
        """The result of a lookup that differs between lanes, or of moving consecutive indices."""
        scalars = [v for v in operands if isinstance(v, SSAValue) and not is_vector(v)]
        if lanes is None or len(scalars) == len(operands):
            return None
        if isinstance(op, LOOKUPS):
            table, indices = scalars[0], operands[1:]
            return self.emitter.shared(
                (op, *operands, lanes), lambda: look_up(self.emitter, op, table, indices, lanes)
            )
        if isinstance(op, arith.AddiOp) and scalars:
            moved = (v.first + Index.of(scalars[0]) for v in operands if isinstance(v, Consecutive))
            return next(map(Consecutive, moved), None)
        return None

    def apply(
        self, op: Operation, operands: list[SSAValue], lanes: int | None
    ) -> Sequence[SSAValue]:
        """The results of the scalar `op` on `operands`, of which any may be a vector."""
        emitter = self.emitter
        varying = [
            new for old, new in zip(op.operands, operands, strict=True) if new.type != old.type
        ]
        if (formula := self.formula(op)) is not None:
            used = operands[: len(formula.block.args)]
            used = [splat(emitter, value, lanes if varying else None) for value in used]
            return [emitter.shared((op, *used), lambda: emit_formula(emitter, formula, op, used))]
        if varying:
            vectors = [splat(emitter, value, lanes) for value in operands]
            return [emitter.shared((op, *vectors), lambda: apply_to_vectors(emitter, op, vectors))]

        def build() -> SSAValue:
            return emitter.result(with_operands(op, operands, op.result_types))

        first = emitter.shared((op, *operands), build)
        assert isinstance(first.owner, Operation)
        return first.owner.results

    def _multiply_add(self, terms: list[SSAValue], lanes: int | None) -> SSAValue:
        emitter = self.emitter
        if lanes is not None:
            return emitter.result(vector.FMAOp(*(splat(emitter, term, lanes) for term in terms)))
        # `math.fma` would be a library call on a core that has no such instruction.
        contract = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_CONTRACT])
        product = emitter.result(arith.MulfOp(terms[0], terms[1], contract))
        return emitter.result(arith.AddfOp(terms[2], product, contract))

    def _index(self, op: linalg.IndexOp, origin: Mapping[int, Index], point: Point) -> _Lanes:
        subscript = self.nest.indices[op.dim.value.data]
        loops = dict(subscript.terms)
        first = subscript.at(origin) + sum(point.offsets[loop] for loop in loops)
        if self.vector_loop not in loops or point.lanes is None:
            return self.emitter.value(first)
        return Consecutive(first)

    def _in_lanes(self, value: _Lanes, lanes: int | None) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        assert lanes is not None
        emitter = self.emitter
        type = vector_of(emitter.index_lanes, lanes)
        ramp = emitter.constant(
            ("ramp", type),
            lambda: DenseIntOrFPElementsAttr.from_list(type, list(range(lanes))),  # pyright: ignore
        )
        start = splat(emitter, emitter.value(value.first), lanes)
        return emitter.shared((start, ramp), lambda: emitter.result(arith.AddiOp(start, ramp)))
