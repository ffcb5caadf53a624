"""The vector form of scalar arithmetic, including what xDSL's `arith` rejects on vectors.

Integer casts and comparisons go through the `llvm` dialect, selects and the remaining casts
through LLVM's target-independent `vp` intrinsics, and float comparisons through integers.
All keep the scalar op's value for every input. Lanes of `index` type are integers of its width.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    Float32Type,
    Float64Type,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

_EXPONENT_BITS: dict[type[Attribute], int] = {
    Float16Type: 5,
    BFloat16Type: 8,
    Float32Type: 8,
    Float64Type: 11,
}
_VP_CASTS = ("arith.fptosi", "arith.fptoui", "arith.uitofp")
_INTEGER_CASTS = (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp)
_SCALAR_ONLY = ("math.fpowi", "math.ipowi")


class Builder(Protocol):
    """Where the ops go."""

    index_lanes: IntegerType
    """The type that stands for `index` in a vector."""

    def result(self, op: Operation) -> SSAValue: ...

    def number(self, value: int | float, type: Attribute) -> SSAValue: ...

    def symbol_table(self) -> Operation: ...


def is_lane_type(type: Attribute) -> bool:
    if isa(type, IntegerType):
        return type.signedness.data == Signedness.SIGNLESS and type.bitwidth <= 64
    return isinstance(type, (IndexType, *_EXPONENT_BITS))


def has_vector_form(op: Operation) -> bool:
    return (
        op.dialect_name() in ("arith", "math")
        and op.name not in _SCALAR_ONLY
        and len(op.results) == 1
        and all(map(is_lane_type, (*op.operand_types, *op.result_types)))
    )


def vector_of(element: Attribute, lanes: int) -> VectorType[Attribute]:
    return VectorType(element, [lanes])


def lanes_of(vector: SSAValue) -> int:
    return _vector_type(vector).get_shape()[0]


def element_of(vector: SSAValue) -> Attribute:
    return _vector_type(vector).element_type


def apply_to_vectors(builder: Builder, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
    """What the scalar `op` gives on each lane of `operands`."""
    lanes = lanes_of(operands[0])
    element = op.results[0].type
    type = vector_of(builder.index_lanes if isinstance(element, IndexType) else element, lanes)
    if isinstance(op, _INTEGER_CASTS):
        return resize_integers(builder, operands[0], type, signed=not isinstance(op, arith.ExtUIOp))
    if isinstance(op, arith.SIToFPOp):
        return builder.result(llvm.SIToFPOp(operands[0], type))
    if op.name in _VP_CASTS:
        every_lane = builder.number(1, vector_of(i1, lanes))
        arguments = [operands[0], every_lane, builder.number(lanes, i32)]
        types = f"{_suffix(type)}.{_suffix(_vector_type(operands[0]))}"
        name = f"{op.name.replace('arith', 'llvm.vp')}.{types}"
        return intrinsic(builder, name, arguments, type)
    if isinstance(op, arith.SelectOp):
        return select(builder, *operands)
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        return _compare_integers(builder, predicate, *operands)
    if isinstance(op, arith.CmpfOp):
        predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
        return _compare_floats(builder, predicate, *operands)
    return builder.result(with_operands(op, operands, [type]))


def with_operands(
    op: Operation, operands: Sequence[SSAValue], result_types: Sequence[Attribute]
) -> Operation:
    """`op` on other values. It loses any promise not to overflow, which regrouping would break."""
    properties = dict(op.properties)
    if isinstance(properties.get("overflowFlags"), arith.IntegerOverflowAttr):
        properties["overflowFlags"] = arith.IntegerOverflowAttr("none")
    return op.create(
        operands=operands,
        result_types=result_types,
        properties=properties,
        attributes=op.attributes,
    )


def select(builder: Builder, mask: SSAValue, chosen: SSAValue, otherwise: SSAValue) -> SSAValue:
    arguments = [mask, chosen, otherwise, builder.number(lanes_of(mask), i32)]
    return intrinsic(
        builder, f"llvm.vp.select.{_suffix(_vector_type(chosen))}", arguments, chosen.type
    )


def intrinsic(
    builder: Builder, name: str, operands: Sequence[SSAValue], type: Attribute
) -> SSAValue:
    """Call an LLVM intrinsic, whose `name` has its type suffixes, through a declaration.

    Upstream's buffer deallocation refuses `llvm.call_intrinsic`, whose effects it does not know.
    """
    module = builder.symbol_table()
    if SymbolTable.lookup_symbol(module, name) is None:
        signature = llvm.LLVMFunctionType([operand.type for operand in operands], type)
        declaration = llvm.FuncOp(name, signature, llvm.LinkageAttr("external"))
        Rewriter.insert_op(declaration, InsertPoint.at_start(module.regions[0].block))
    return builder.result(llvm.CallOp(name, *operands, return_type=type))


def _suffix(type: VectorType[Attribute]) -> str:
    return f"v{type.get_shape()[0]}{type.element_type}"


def resize_integers(
    builder: Builder, vector: SSAValue, type: VectorType[Attribute], *, signed: bool
) -> SSAValue:
    source, target = element_of(vector), type.element_type
    assert isinstance(source, IntegerType) and isinstance(target, IntegerType)
    if source == target:
        return vector
    extend = llvm.SExtOp if signed else llvm.ZExtOp
    return builder.result(
        (llvm.TruncOp if target.bitwidth < source.bitwidth else extend)(vector, type)
    )


def _vector_type(vector: SSAValue) -> VectorType[Attribute]:
    assert isinstance(vector.type, VectorType)
    return vector.type  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


def _compare_integers(
    builder: Builder, predicate: str, left: SSAValue, right: SSAValue
) -> SSAValue:
    code = IntegerAttr(llvm.ICmpPredicateFlag(predicate).to_int(), i64)
    return builder.result(llvm.ICmpOp(left, right, code))


def _compare_floats(builder: Builder, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
    """Floats order as their sign and magnitude do, and a NaN's magnitude exceeds infinity's."""
    element, lanes = element_of(left), lanes_of(left)
    if predicate in ("false", "true"):
        return builder.number(int(predicate == "true"), vector_of(i1, lanes))
    assert isinstance(element, Float16Type | BFloat16Type | Float32Type | Float64Type)
    bits, exponent_bits = element.bitwidth, _EXPONENT_BITS[type(element)]
    integers = vector_of(IntegerType(bits), lanes)
    keys: list[SSAValue] = []
    magnitudes: list[SSAValue] = []
    for value in (left, right):
        raw = builder.result(arith.BitcastOp(value, integers))
        magnitude = builder.result(arith.AndIOp(raw, builder.number(2 ** (bits - 1) - 1, integers)))
        sign = builder.result(arith.ShRSIOp(raw, builder.number(bits - 1, integers)))
        flipped = builder.result(arith.XOrIOp(magnitude, sign))
        keys.append(builder.result(arith.SubiOp(flipped, sign)))
        magnitudes.append(magnitude)
    infinity = builder.number((2**exponent_bits - 1) << (bits - 1 - exponent_bits), integers)
    largest = builder.result(arith.MaxSIOp(magnitudes[0], magnitudes[1]))
    ordered = predicate[0] == "o"
    nan_test = _compare_integers(builder, "sle" if ordered else "sgt", largest, infinity)
    if predicate in ("ord", "uno"):
        return nan_test
    relation = predicate[1:] if predicate[1:] in ("eq", "ne") else f"s{predicate[1:]}"
    join: Callable[[SSAValue, SSAValue], Operation] = arith.AndIOp if ordered else arith.OrIOp
    return builder.result(join(_compare_integers(builder, relation, *keys), nan_test))
