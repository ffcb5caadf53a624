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
from tdx.codegen.vector.points import Point
from tdx.loops.functions import formula_for
from tdx.loops.index import Index
from tdx.loops.nest import Nest
from tdx.xdsl_gaps.vector_arithmetic import apply_to_vectors, vector_of, with_operands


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

    def evaluate(
        self, origin: Mapping[int, Index], point: Point, load: Callable[[int], SSAValue]
    ) -> list[SSAValue]:
        """What the body yields at `point`, given how to `load` each operand."""
        body = self.nest.body
        values: dict[SSAValue, SSAValue] = {}

        def get(value: SSAValue) -> SSAValue:
            if isinstance(value, BlockArgument) and value.block is body.block:
                return load(value.index)
            return values.get(value, value)

        for op in body.ops:
            if isinstance(op, linalg.IndexOp):
                values[op.result] = self._index(op, origin, point)
            elif op.results[0] in self.fused:
                product = self.fused[op.results[0]]
                addend = next(value for value in op.operands if value is not product.result)
                terms = [get(value) for value in (*product.operands, addend)]
                values[op.results[0]] = self._multiply_add(terms, point.lanes)
            elif op not in self.fused.values():
                operands = [get(value) for value in op.operands]
                values.update(zip(op.results, self._apply(op, operands, point.lanes), strict=True))
        return [get(result) for result in body.results]

    def _apply(
        self, op: Operation, operands: list[SSAValue], lanes: int | None
    ) -> Sequence[SSAValue]:
        emitter = self.emitter
        varying = [
            new for old, new in zip(op.operands, operands, strict=True) if new.type != old.type
        ]
        if (formula := formula_for(op, self.strict_fp)) is not None:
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

    def _index(self, op: linalg.IndexOp, origin: Mapping[int, Index], point: Point) -> SSAValue:
        emitter, lanes = self.emitter, point.lanes
        subscript = self.nest.indices[op.dim.value.data]
        loops = dict(subscript.terms)
        first = emitter.value(subscript.at(origin) + sum(point.offsets[loop] for loop in loops))
        if self.vector_loop not in loops or lanes is None:
            return first
        type = vector_of(emitter.index_lanes, lanes)
        ramp = emitter.constant(
            ("ramp", type),
            lambda: DenseIntOrFPElementsAttr.from_list(type, list(range(lanes))),  # pyright: ignore
        )
        start = splat(emitter, first, lanes)
        return emitter.shared((start, ramp), lambda: emitter.result(arith.AddiOp(start, ramp)))
