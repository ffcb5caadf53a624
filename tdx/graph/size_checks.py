"""Run-time checks of the sizes that ops take on trust.

    linalg.add ins(%a, %b) outs(%c)    ->    %ok = arith.cmpi eq, dim(%a, 0), dim(%b, 0)
      : memref<?xf32>                        cf.assert %ok, "sizes disagree: ..."

In MLIR such an op has undefined behaviour if its sizes disagree. Tiled code takes each loop's
extent from one operand, so it would run past the end of a shorter one.
"""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import affine, arith, cf, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, ShapedType, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from tdx.graph.arrays import ArrayBuilder, Size, Window, array_of, is_static
from tdx.graph.operands import viewed_as_generic
from tdx.xdsl_gaps.linalg_ops import is_structured

SIZES_DISAGREE = "sizes disagree"
"""How the message of each check starts."""


def check_sizes(op: Operation) -> None:
    """Insert before `op` one assertion of all that it assumes about run-time sizes, if anything."""
    checks = _Checks(op)
    match op:
        case tensor.ExtractSliceOp() | memref.SubviewOp():
            checks.within(op.source, Window.of(op))
        case tensor.InsertSliceOp():
            checks.within(op.dest, Window.of(op))
            checks.inserted(op)
        case tensor.CastOp() | memref.CastOp():
            checks.cast(op.operands[0], op.results[0])
        case tensor.ExpandShapeOp() | memref.ExpandShapeOp():
            checks.expansion(op)
        case tensor.ConcatOp():
            checks.concatenation(op)
        case tensor.EmptyOp() | memref.AllocOp():
            for size in op.dynamic_sizes:
                checks.require(0, "sle", size)
        case _ if is_structured(op) and not all(map(_is_static, op.operands)):
            with viewed_as_generic(op) as generic:
                checks.loops(generic)
        case _:
            pass
    checks.finish()


def _is_ranked(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType | MemRefType)


def _is_static(value: SSAValue) -> bool:
    return not _is_ranked(value) or is_static(array_of(value))


class _Checks:
    def __init__(self, op: Operation) -> None:
        self._op, self._builder = op, ArrayBuilder.before(op)
        self._conditions: list[SSAValue] = []
        self._sizes: dict[tuple[SSAValue, int], Size] = {}

    def finish(self) -> None:
        if self._conditions:
            holds = reduce(lambda a, b: self._builder.result(arith.AndIOp(a, b)), self._conditions)
            types = ", ".join(str(t) for t in self._op.operand_types if isinstance(t, ShapedType))
            message = f"{SIZES_DISAGREE} in {self._op.name}" + f" on {types}" * bool(types)
            self._builder.insert(cf.AssertOp(holds, message))

    def _size(self, array: SSAValue, axis: int) -> Size:
        if (array, axis) not in self._sizes:
            self._sizes[array, axis] = self._builder.size(array, axis)
        return self._sizes[array, axis]

    def _compare(self, first: Size, predicate: str, second: Size) -> SSAValue:
        index = self._builder.index
        return self._builder.result(arith.CmpiOp(index(first), index(second), predicate))

    def require(
        self, first: Size, predicate: str, second: Size, unless_zero: Sequence[Size] = ()
    ) -> None:
        """The verifier has checked what is static. Nothing is required of an empty op."""
        if (
            first is second
            or (isinstance(first, int) and isinstance(second, int))
            or 0 in unless_zero
        ):
            return
        holds = self._compare(first, predicate, second)
        for size in unless_zero:
            if not isinstance(size, int):
                holds = self._builder.result(arith.OrIOp(holds, self._compare(size, "eq", 0)))
        self._conditions.append(holds)

    def loops(self, op: linalg.GenericOp) -> None:
        axes = [
            (expr, value, axis)
            for value, indexing in zip(op.operands, op.indexing_maps, strict=True)
            for axis, expr in enumerate(indexing.data.results if _is_ranked(value) else ())
        ]
        extents: dict[int, Size] = {}
        for expr, value, axis in axes:
            if isinstance(expr, AffineDimExpr):
                size = self._size(value, axis)
                self.require(extents.setdefault(expr.position, size), "eq", size)
        compound = [each for each in axes if not isinstance(each[0], AffineDimExpr)]
        if not compound or len(extents) < len(op.iterator_types):
            return
        builder, sizes = self._builder, [extents[loop] for loop in sorted(extents)]
        last = [builder.add(size, -1) for size in sizes]
        for expr, value, axis in compound:
            # As in upstream's verifier, a subscript is extreme at the first or the last iteration.
            for corner in ([0] * len(last), last):
                known = [at if isinstance(at, int) else 0 for at in corner]
                index: Size = expr.eval(known, [])
                if not all(isinstance(corner[loop], int) for loop in expr.used_dims()):
                    function = AffineMapAttr(AffineMap(len(last), 0, (expr,)))
                    index = builder.result(affine.ApplyOp([*map(builder.index, corner)], function))
                self.require(index, "ult", self._size(value, axis), sizes)

    def within(self, array: SSAValue, window: Window) -> None:
        builder = self._builder
        for axis, (offset, size, step) in enumerate(zip(*window, strict=True)):
            limit = self._size(array, axis)
            last = builder.add(offset, builder.multiply(builder.add(size, -1), step))
            self.require(0, "sle", size)
            for index in (offset, last):
                self.require(index, "ult", limit, [size])

    def inserted(self, op: tensor.InsertSliceOp) -> None:
        shape = array_of(op.source).get_shape()
        axes = [axis for axis, size in enumerate(shape) if size == DYNAMIC_INDEX]
        for axis, size in zip(axes, op.sizes, strict=False):
            self.require(self._size(op.source, axis), "eq", size)

    def cast(self, source: SSAValue, result: SSAValue) -> None:
        if _is_ranked(source) and _is_ranked(result):
            for axis, size in enumerate(array_of(result).get_shape()):
                if size != DYNAMIC_INDEX:
                    self.require(self._size(source, axis), "eq", size)

    def expansion(self, op: tensor.ExpandShapeOp | memref.ExpandShapeOp) -> None:
        static = op.static_output_shape.get_values()
        sizes = get_dynamic_index_list(static, op.operands[1:], DYNAMIC_INDEX)
        for axis, group in enumerate(op.reassociation):
            product = reduce(self._builder.multiply, (sizes[n.value.data] for n in group))
            self.require(self._size(op.src, axis), "eq", product)

    def concatenation(self, op: tensor.ConcatOp) -> None:
        for axis, wanted in enumerate(array_of(op.results[0]).get_shape()):
            sizes = [self._size(part, axis) for part in op.inputs]
            if axis == op.dim.value.data:
                sizes = [reduce(self._builder.add, sizes)]
            for size in sizes:
                self.require(size, "eq", sizes[0] if wanted == DYNAMIC_INDEX else wanted)
