"""Builds the scalar body of a named linalg op, choosing each instruction by its operands' type."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, complex, math
from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    i1,
    i32,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tdx.interfaces.errors import TdxError

_Build = Callable[..., Operation]

UNARY: dict[str, _Build] = {
    "abs": math.AbsFOp,
    "ceil": math.CeilOp,
    "erf": math.ErfOp,
    "exp": math.ExpOp,
    "floor": math.FloorOp,
    "log": math.LogOp,
    "negf": arith.NegfOp,
    "round": math.RoundOp,
    "rsqrt": math.RsqrtOp,
    "sqrt": math.SqrtOp,
    "tanh": math.TanhOp,
}
"""Functions of one float."""

BINARY: dict[str, tuple[_Build | None, _Build | None, _Build | None]] = {
    "add": (arith.AddfOp, arith.AddiOp, arith.OrIOp),
    "sub": (arith.SubfOp, arith.SubiOp, None),
    "mul": (arith.MulfOp, arith.MuliOp, arith.AndIOp),
    "div": (arith.DivfOp, arith.DivSIOp, None),
    "div_unsigned": (None, arith.DivUIOp, None),
    "max_signed": (arith.MaximumfOp, arith.MaxSIOp, arith.MaxSIOp),
    "min_signed": (arith.MinimumfOp, arith.MinSIOp, arith.MinSIOp),
    "max_unsigned": (None, arith.MaxUIOp, None),
    "min_unsigned": (None, arith.MinUIOp, None),
    "powf": (math.PowFOp, None, None),
}
"""The op for floats, for integers and for booleans."""

_COMPLEX: dict[str, _Build] = {
    "add": complex.AddOp,
    "sub": complex.SubOp,
    "mul": complex.MulOp,
    "div": complex.DivOp,
}


class MeaninglessOpError(TdxError):
    """The operands or attributes of a linalg op give it no meaning."""


class BodyBuilder:
    """A block under construction, with an argument for each operand of the op called `name`."""

    def __init__(self, name: str, element_types: Sequence[Attribute], unsigned: bool) -> None:
        self._name, self._unsigned = name, unsigned
        self._block = Block(arg_types=element_types)
        *self.inputs, self.out = self._block.args

    def add(self, op: Operation) -> SSAValue:
        self._block.add_op(op)
        return op.results[0]

    def constant(self, value: Any, type: Attribute) -> SSAValue:
        if isinstance(type, AnyFloat):
            return self.add(arith.ConstantOp(FloatAttr(value, type)))
        assert type == i32
        return self.add(arith.ConstantOp(IntegerAttr(value, i32)))

    def apply(self, function: str, *values: SSAValue) -> SSAValue:
        """One of upstream's unary, binary or ternary functions."""
        type = values[-1].type
        is_float = isinstance(type, AnyFloat)
        if len(values) == 1 and is_float:
            if function in UNARY:
                return self.add(UNARY[function](*values))
            if function == "square":
                return self.apply("mul", *values, *values)
            if function == "reciprocal":
                return self.apply("div", self.constant(1.0, type), *values)
        elif len(values) == 2 and function in BINARY and values[0].type == type:
            if isinstance(type, ComplexType) and function in _COMPLEX:
                return self.add(_COMPLEX[function](*values))
            for_floats, for_integers, for_booleans = BINARY[function]
            build = for_floats if is_float else for_booleans if type == i1 else for_integers
            if build and (is_float or _signless_bits(values[0].type)):
                return self.add(build(*values))
        elif function == "select" and [value.type for value in values] == [i1, type, type]:
            return self.add(arith.SelectOp(*values))
        types = " and ".join(str(value.type) for value in values)
        raise self._unsupported(f"there is no {function} of {types}")

    def cast(self, value: SSAValue, wanted: Attribute | None = None) -> SSAValue:
        """`value` as a `wanted`, which defaults to an element of the output."""
        source, wanted = value.type, wanted or self.out.type
        if source == wanted:
            return value
        build = _cast_class(source, wanted, signed=not self._unsigned)
        if build is None:
            raise self._unsupported(f"there is no cast from {source} to {wanted}")
        return self.add(build(value, wanted))

    def finish(self, result: SSAValue) -> Region:
        if result.type != self.out.type:
            reason = f"it cannot store {result.type} in an output of {self.out.type}"
            raise self._unsupported(reason)
        self._block.add_op(linalg.YieldOp(result))
        return Region(self._block)

    def _unsupported(self, reason: str) -> TdxError:
        return MeaninglessOpError(f"{self._name} is not valid on these element types: {reason}")


def _cast_class(source: Attribute, wanted: Attribute, *, signed: bool) -> _Build | None:
    source_bits, wanted_bits = _signless_bits(source), _signless_bits(wanted)
    if source_bits and wanted_bits:
        if source_bits > wanted_bits:
            return arith.TruncIOp
        return arith.ExtSIOp if signed else arith.ExtUIOp
    if wanted_bits and isinstance(source, IndexType):
        return arith.IndexCastOp
    if source_bits and isinstance(wanted, AnyFloat):
        return arith.SIToFPOp if signed else arith.UIToFPOp
    if wanted_bits and isinstance(source, AnyFloat):
        return arith.FPToSIOp if signed else arith.FPToUIOp
    if (
        isinstance(source, AnyFloat)
        and isinstance(wanted, AnyFloat)
        and source.bitwidth != wanted.bitwidth
    ):
        return arith.ExtFOp if source.bitwidth < wanted.bitwidth else arith.TruncFOp
    return None


def _signless_bits(type_: Attribute) -> int | None:
    if isinstance(type_, IntegerType) and type_ == IntegerType(type_.bitwidth):
        return type_.bitwidth
    return None
