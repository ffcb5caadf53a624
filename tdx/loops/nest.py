"""A structured op as a loop nest over operands, which can be cut up without touching the IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)

from tdx.loops.body import Body
from tdx.loops.index import ONE, ZERO, Applied, AxisSize, Index
from tdx.loops.layout import is_tensor, shape_of
from tdx.loops.refusal import Refusal


@dataclass(frozen=True)
class Subscript:
    """`offset`, plus `coefficient * loop` for each of `terms`, plus a `rest` that is not linear."""

    offset: Index = ZERO
    terms: tuple[tuple[int, int], ...] = ()
    rest: AffineExpr | None = None

    def at(self, position: Mapping[int, Index]) -> Index:
        """The linear part's value where the loops are at `position`, or else at 0."""
        index = self.offset
        for loop, coefficient in self.terms:
            if loop in position:
                index += position[loop] * coefficient
        return index


@dataclass(frozen=True)
class Access:
    """An operand and the subscript of each of its axes."""

    value: SSAValue
    subscripts: tuple[Subscript, ...]

    @cached_property
    def loops(self) -> frozenset[int]:
        linear = (loop for subscript in self.subscripts for loop, _ in subscript.terms)
        return self.nonlinear_loops.union(linear)

    @cached_property
    def nonlinear_loops(self) -> frozenset[int]:
        rests = (s.rest for s in self.subscripts if s.rest is not None)
        return frozenset(loop for rest in rests for loop in rest.used_dims())

    @cached_property
    def distinguished_loops(self) -> frozenset[int]:
        """The loops that alone index some axis, so that their iterations never meet."""
        return frozenset(
            s.terms[0][0] for s in self.subscripts if len(s.terms) == 1 and s.rest is None
        )


@dataclass(frozen=True)
class Nest:
    """Loops from 0 to `extents` around `body`. A loop of extent 1 is in no subscript."""

    extents: tuple[Index, ...]
    accesses: tuple[Access, ...]
    body: Body
    indices: tuple[Subscript, ...] = ()
    """The value of each `linalg.index`."""

    @property
    def outputs(self) -> tuple[Access, ...]:
        return self.accesses[self.body.inputs :]

    @property
    def tensors(self) -> list[SSAValue]:
        """The outputs that are tensors, which loops must carry: all of them, or none."""
        return [output.value for output in self.outputs if is_tensor(output.value)]

    @cached_property
    def parallel(self) -> tuple[bool, ...]:
        """Which loops are parallel. That follows from the outputs, whatever the op declares."""
        return tuple(
            extent == ONE or all(loop in output.distinguished_loops for output in self.outputs)
            for loop, extent in enumerate(self.extents)
        )

    def writes_once(self, output: Access) -> bool:
        """Whether every iteration has an element of `output` to itself."""
        moving = (loop for loop, extent in enumerate(self.extents) if extent != ONE)
        return output.distinguished_loops.issuperset(moving)

    def accumulates(self, output: Access) -> bool:
        """Whether there are sequential loops, and none of them moves through `output`."""
        return not all(self.parallel) and all(self.parallel[loop] for loop in output.loops)

    def with_tensors(self, tensors: Sequence[SSAValue]) -> "Nest":
        """This nest on later values of its tensor outputs.

        An input that is updated in place follows its output; reading the old tensor
        instead would make bufferization copy it.
        """
        if not tensors:
            return self
        outputs = [replace(o, value=value) for o, value in zip(self.outputs, tensors, strict=True)]
        in_place = {
            old: new
            for old, new in zip(self.outputs, outputs, strict=True)
            if self.writes_once(old)
        }
        inputs = [in_place.get(access, access) for access in self.accesses[: self.body.inputs]]
        return replace(self, accesses=(*inputs, *outputs))

    def restrict(self, ranges: Mapping[int, tuple[Index, Index]]) -> "Nest":
        """The part of this nest in which each loop of `ranges` has that start and size.

        Loops that some subscript is not linear in must be cut to size 1 all at once.
        """
        starts = {loop: start for loop, (start, _) in ranges.items()}
        extents = tuple(ranges[n][1] if n in ranges else e for n, e in enumerate(self.extents))

        def shift(subscript: Subscript) -> Subscript:
            offset, rest = subscript.at(starts), subscript.rest
            if rest is not None and all(extents[loop] == ONE for loop in rest.used_dims()):
                position = tuple(starts.get(loop, ZERO) for loop in range(len(extents)))
                offset, rest = offset + Index.of(Applied(rest, position)), None
            return Subscript(
                offset, tuple(t for t in subscript.terms if extents[t[0]] != ONE), rest
            )

        accesses = tuple(Access(a.value, tuple(map(shift, a.subscripts))) for a in self.accesses)
        return Nest(extents, accesses, self.body, tuple(map(shift, self.indices)))


def read_nest(op: linalg.GenericOp) -> Nest:
    """The nest of `op`, with the loop bounds that upstream MLIR would give it."""
    loops = range(len(op.iterator_types))
    sizes: dict[int, list[Index]] = {loop: [] for loop in loops}
    accesses: list[Access] = []
    for value, indexing in zip(op.operands, op.indexing_maps, strict=True):
        exprs = indexing.data.results
        accesses.append(Access(value, tuple(map(_read_subscript, exprs))))
        for axis, (expr, size) in enumerate(zip(exprs, shape_of(value), strict=True)):
            if isinstance(expr, AffineDimExpr):
                sizes[expr.position].append(
                    Index.of(AxisSize(value, axis) if size is None else size)
                )
    if unbounded := [loop for loop in loops if not sizes[loop]]:
        raise Refusal(f"no operand gives the extent of loop d{unbounded[0]}")
    extents = tuple(min(sizes[loop], key=lambda size: size.static is None) for loop in loops)
    indices = tuple(Subscript(terms=((loop, 1),)) for loop in loops)
    return Nest(extents, tuple(accesses), Body(op.body.block, len(op.inputs)), indices).restrict({})


def _read_subscript(expr: AffineExpr) -> Subscript:
    constant = 0
    coefficients: dict[int, int] = {}
    rest: AffineExpr | None = None
    pending = [(expr, 1)]
    while pending:
        part, factor = pending.pop()
        match part:
            case AffineConstantExpr(value):
                constant += value * factor
            case AffineDimExpr(loop):
                coefficients[loop] = coefficients.get(loop, 0) + factor
            case AffineBinaryOpExpr(AffineBinaryOpKind.Add, left, right):
                pending += [(left, factor), (right, factor)]
            case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, scaled, AffineConstantExpr(value)):
                pending.append((scaled, factor * value))
            case _:
                term = part if factor == 1 else part * factor
                rest = term if rest is None else rest + term
    return Subscript(Index(constant), tuple(sorted(t for t in coefficients.items() if t[1])), rest)
