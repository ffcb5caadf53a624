"""A structured op as a loop nest over operands, which can be cut up without touching the IR."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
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
from tdx.loops.index import ONE, ZERO, Applied, Index
from tdx.loops.layout import sizes_of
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
class Producer:
    """How to compute an element that is not in memory: `body` on one element of each access."""

    accesses: tuple["Access", ...]
    body: Body


@dataclass(frozen=True)
class Access:
    """An operand and the subscript of each of its axes."""

    value: SSAValue
    subscripts: tuple[Subscript, ...]
    constant: bool = field(default=False, compare=False)
    """Whether it is an input that is known before the call, as weights are."""
    producer: Producer | None = None
    """What the body takes in place of an element of `value`. Packing must compute that first."""

    def with_subscripts(self, change: Callable[[Subscript], Subscript]) -> "Access":
        producer = self.producer
        if producer is not None:
            accesses = tuple(access.with_subscripts(change) for access in producer.accesses)
            producer = Producer(accesses, producer.body)
        return Access(self.value, tuple(map(change, self.subscripts)), self.constant, producer)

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
        """The loops that alone index some axis, so that iterations touch different elements."""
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
    dot: str | None = None
    """The kind of dot product instruction that the body was written for."""

    @property
    def outputs(self) -> tuple[Access, ...]:
        return self.accesses[self.body.inputs :]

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

    def without_constants(self) -> "Nest":
        """This nest for a place from which nothing can be packed ahead of time."""
        if not any(access.constant for access in self.accesses):
            return self
        return replace(self, accesses=tuple(replace(a, constant=False) for a in self.accesses))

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

        accesses = tuple(access.with_subscripts(shift) for access in self.accesses)
        return Nest(extents, accesses, self.body, tuple(map(shift, self.indices)), self.dot)


def read_nest(op: linalg.GenericOp, constants: frozenset[int] = frozenset()) -> Nest:
    """The nest of `op`, with the loop bounds that upstream MLIR would give it.

    `constants` are the inputs that are known before the call.
    """
    loops = range(len(op.iterator_types))
    sizes: dict[int, list[Index]] = {loop: [] for loop in loops}
    accesses: list[Access] = []
    for value, indexing in zip(op.operands, op.indexing_maps, strict=True):
        exprs = indexing.data.results
        constant = len(accesses) in constants and len(accesses) < len(op.inputs)
        accesses.append(Access(value, tuple(map(_read_subscript, exprs)), constant))
        for expr, size in zip(exprs, sizes_of(value), strict=True):
            if isinstance(expr, AffineDimExpr):
                sizes[expr.position].append(size)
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
