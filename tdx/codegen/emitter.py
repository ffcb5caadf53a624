"""Builds clean IR: constants are shared, known indices are folded, and nothing is computed twice.

xDSL's `canonicalize` would remove little afterwards, and it verifies every op after every pass.
"""

from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager

from xdsl.dialects import affine, arith, memref, scf, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from tdx.loops.index import Applied, Atom, AxisSize, Index, Quotient

INDEX = IndexType()

Carried = list[SSAValue]
"""The values that a loop hands from one iteration to the next."""


class Emitter:
    """Inserts ops before a given one."""

    def __init__(self, before: Operation, index_lanes: IntegerType = i64) -> None:
        assert before.parent is not None
        self.index_lanes = index_lanes
        """The type that stands for `index` in a vector."""
        self._block, self._before = before.parent, before
        self._known: dict[Hashable, SSAValue] = {}
        self._constants: dict[Hashable, SSAValue] = {}
        # Constants go outside all loops, but never outside a scope, which may be outlined.
        self._top = before
        while isinstance(parent := self._top.parent_op(), scf.ForOp | scf.IfOp | scf.ParallelOp):
            self._top = parent
        self._reuse_constants()

    def insert(self, op: Operation) -> None:
        if self._before is None:
            self._block.add_op(op)
        else:
            self._block.insert_op_before(op, self._before)

    def result(self, op: Operation) -> SSAValue:
        self.insert(op)
        return op.results[0]

    def symbol_table(self) -> Operation:
        """The module that the code goes in."""
        op = self._top
        while not op.has_trait(SymbolTable) and (parent := op.parent_op()) is not None:
            op = parent
        return op

    def shared(self, key: Hashable, build: Callable[[], SSAValue]) -> SSAValue:
        """The value built for `key` in this block or an enclosing one, or else a new one."""
        if key not in self._known:
            self._known[key] = build()
        return self._known[key]

    def number(self, value: int | float, type: Attribute) -> SSAValue:
        """A constant, splat if `type` is a vector. xDSL misreads some dense float constants."""
        if isa(type, VectorType):
            return self.broadcast(self.number(value, type.element_type), type)
        if isinstance(type, AnyFloat):
            return self.constant((repr(value), type), lambda: FloatAttr(float(value), type))
        assert isa(type, IntegerType | IndexType) and isinstance(value, int)
        return self.constant((value, type), lambda: IntegerAttr(value, type))

    def constant(self, key: Hashable, attribute: Callable[[], Attribute]) -> SSAValue:
        if key not in self._constants:
            op = arith.ConstantOp(attribute())  # pyright: ignore[reportArgumentType]
            assert self._top.parent is not None
            self._top.parent.insert_op_before(op, self._top)
            self._constants[key] = op.result
        return self._constants[key]

    def broadcast(self, scalar: SSAValue, type: VectorType[Attribute]) -> SSAValue:
        return self.shared((scalar, type), lambda: self.result(vector.BroadcastOp(scalar, type)))

    def value(self, index: Index) -> SSAValue:
        if not index.terms:
            return self.number(index.constant, INDEX)
        return self.shared(index, lambda: self._compute(index))

    def mixed(self, index: Index) -> SSAValue | int:
        """The form that slices take: a number where there is one."""
        return self.value(index) if index.terms else index.constant

    def minimum(self, index: Index, limit: int) -> Index:
        return self._fold(arith.MinSIOp, min, index, limit)

    def quotient(self, index: Index, divisor: int) -> Index:
        """Of an index that is not negative."""
        return (
            index if divisor == 1 else self._fold(arith.DivUIOp, int.__floordiv__, index, divisor)
        )

    def remainder(self, index: Index, divisor: int) -> Index:
        """Of an index that is not negative."""
        return Index(0) if divisor == 1 else self._fold(arith.RemUIOp, int.__mod__, index, divisor)

    def loop(
        self,
        start: Index,
        stop: Index,
        step: int,
        carried: Carried,
        body: Callable[[Index, Carried], Carried],
    ) -> Carried:
        """An `scf.for`, or just its body where it is known to run once."""
        length = (stop - start).static
        if length is not None and length <= step:
            return body(start, carried) if length > 0 else carried
        block = Block(arg_types=[INDEX, *(value.type for value in carried)])
        bounds = [self.value(bound) for bound in (start, stop, Index(step))]
        with self.inside(block):
            self.insert(scf.YieldOp(*body(Index.of(block.args[0]), list(block.args[1:]))))
        loop = scf.ForOp(bounds[0], bounds[1], bounds[2], carried, block)
        self.insert(loop)
        return list(loop.results)

    def parallel(
        self, stops: Sequence[Index], steps: Sequence[Index], body: Callable[[list[Index]], object]
    ) -> None:
        """An `scf.parallel` whose loops start at 0."""
        block = Block(arg_types=[INDEX] * len(stops))
        starts = [self.number(0, INDEX)] * len(stops)
        upper, strides = [self.value(i) for i in stops], [self.value(i) for i in steps]
        with self.inside(block):
            body([Index.of(argument) for argument in block.args])
            self.insert(scf.ReduceOp())
        self.insert(scf.ParallelOp(starts, upper, strides, Region(block)))

    def if_at_most(
        self, index: Index, limit: int, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        """An `scf.if`, or just the branch that is known to be taken."""
        if index.static is not None:
            (then if index.static <= limit else otherwise)()
            return
        self.branch(self.at_most(index, limit), then, otherwise)

    def at_most(self, index: Index, limit: int) -> SSAValue:
        def build() -> SSAValue:
            return self.result(arith.CmpiOp(self.value(index), self.number(limit, INDEX), "sle"))

        return self.shared(("at most", index, limit), build)

    def branch(
        self,
        test: SSAValue | None,
        then: Callable[[], Carried | None],
        otherwise: Callable[[], Carried | None] | None = None,
    ) -> Carried:
        """An `scf.if` and its results, or just `then` if there is no `test`."""
        if test is None:
            return then() or []
        regions = [Region(), Region()]
        values: Carried = []
        for region, body in zip(regions, (then, otherwise), strict=True):
            if body is not None:
                region.add_block(Block())
                with self.inside(region.block):
                    values = body() or []
                    self.insert(scf.YieldOp(*values))
        self.insert(op := scf.IfOp(test, [value.type for value in values], regions[0], regions[1]))
        return list(op.results)

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        """Append to `block`, which is to be nested at the current position."""
        outside = self._block, self._before, self._known
        self._block, self._before, self._known = block, None, dict(self._known)
        yield
        self._block, self._before, self._known = outside

    def _reuse_constants(self) -> None:
        op = self._top.prev_op
        while isinstance(op, arith.ConstantOp):
            if isa(op.value, IntegerAttr):
                self._constants[op.value.value.data, op.result.type] = op.result
            op = op.prev_op

    def _fold(
        self,
        op: type[arith.SignlessIntegerBinaryOperation],
        function: Callable[[int, int], int],
        index: Index,
        number: int,
    ) -> Index:
        if not index.terms:
            return Index(function(index.constant, number))

        def build() -> SSAValue:
            return self.result(op(self.value(index), self.number(number, INDEX)))

        return Index.of(self.shared((op, index, number), build))

    def _compute(self, index: Index) -> SSAValue:
        added = tuple(term for term in index.terms if term[1] > 0)
        subtracted = tuple((atom, -weight) for atom, weight in index.terms if weight < 0)
        if subtracted:
            left, right = Index(index.constant, added), Index(0, subtracted)
            return self.result(arith.SubiOp(self.value(left), self.value(right)))
        if index.constant:
            left, right = Index(0, added), Index(index.constant)
        elif len(added) > 1:
            left, right = Index(0, added[:-1]), Index(0, added[-1:])
        else:
            atom, weight = index.terms[0]
            if weight == 1:
                return self._atom(atom)
            return self.result(arith.MuliOp(self.value(Index.of(atom)), self.number(weight, INDEX)))
        return self.result(arith.AddiOp(self.value(left), self.value(right)))

    def _atom(self, atom: Atom) -> SSAValue:
        if isinstance(atom, AxisSize):
            return self.result(memref.DimOp(atom.value, self.number(atom.axis, INDEX)))
        if isinstance(atom, Quotient):
            return self.value(self.quotient(atom.dividend, atom.divisor))
        if isinstance(atom, Applied):
            function = AffineMapAttr(AffineMap(len(atom.dimensions), 0, (atom.expr,)))
            return self.result(affine.ApplyOp([self.value(d) for d in atom.dimensions], function))
        return atom
