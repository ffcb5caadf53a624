"""The vector form of scalar arithmetic, including what xDSL's `arith` rejects on vectors.

Integer casts and comparisons go through the `llvm` dialect, selects and the remaining casts
through LLVM's target-independent `vp` intrinsics, and float comparisons through `is.fpclass`.
All keep the scalar op's value for every input. Lanes of `index` type are integers of its width.
"""

from collections.abc import Sequence
from math import inf, isinf
from typing import Protocol

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    Float32Type,
    Float64Type,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    VectorType,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.dialects.vector import BroadcastOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

# The classes of `llvm.is.fpclass`.
_NAN, _NEGATIVE, _ZERO, _POSITIVE = 0x3, 0x1C, 0x60, 0x380
_NUMBER = _NEGATIVE | _ZERO | _POSITIVE
_INFINITIES = {-inf: 0x4, inf: 0x200}
_DIFFERENCES = {
    "lt": _NEGATIVE,
    "gt": _POSITIVE,
    "ne": _NEGATIVE | _POSITIVE,
    "eq": _ZERO,
    "le": _NEGATIVE | _ZERO,
    "ge": _POSITIVE | _ZERO,
}
_VP_CASTS = ("arith.fptosi", "arith.fptoui", "arith.uitofp")
_INTEGER_CASTS = (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp)
_SCALAR_ONLY = ("math.fpowi", "math.ipowi")


class Builder(Protocol):
    """Where the ops go."""

    index_lanes: IntegerType
    """The type that stands for `index` in a vector."""

    def insert(self, op: Operation) -> None: ...

    def result(self, op: Operation) -> SSAValue: ...

    def number(self, value: int | float, type: Attribute) -> SSAValue: ...

    def symbol_table(self) -> Operation: ...


def is_lane_type(type: Attribute) -> bool:
    if isa(type, IntegerType):
        return type.signedness.data == Signedness.SIGNLESS and type.bitwidth <= 64
    return isinstance(type, IndexType | Float16Type | BFloat16Type | Float32Type | Float64Type)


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
        return compare_integers(builder, predicate, *operands)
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
    declare_intrinsic(builder, name, operands, type)
    return builder.result(llvm.CallOp(name, *operands, return_type=type))


def declare_intrinsic(
    builder: Builder, name: str, operands: Sequence[SSAValue], type: Attribute
) -> None:
    module = builder.symbol_table()
    if SymbolTable.lookup_symbol(module, name) is None:
        signature = llvm.LLVMFunctionType([operand.type for operand in operands], type)
        declaration = llvm.FuncOp(name, signature, llvm.LinkageAttr("external"))
        Rewriter.insert_op(declaration, InsertPoint.at_start(module.regions[0].block))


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


def compare_integers(builder: Builder, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
    code = IntegerAttr(llvm.ICmpPredicateFlag(predicate).to_int(), i64)
    return builder.result(llvm.ICmpOp(left, right, code))


def _compare_floats(builder: Builder, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
    """The class of `left - right` says which is greater, as denormals keep it from becoming 0.

    LLVM folds the subtraction and the tests back into one `fcmp`. Its own `llvm.vp.fcmp` takes
    metadata, which MLIR cannot spell.
    """
    lanes = lanes_of(left)
    if predicate in ("false", "true"):
        return builder.number(int(predicate == "true"), vector_of(i1, lanes))
    if isinstance(element_of(left), Float16Type | BFloat16Type):
        # Arithmetic on these may flush denormals.
        wide = VectorType(f32, [lanes])
        left, right = (builder.result(arith.ExtFOp(value, wide)) for value in (left, right))
    ordered = predicate[0] == "o"
    join = arith.AndIOp if ordered else arith.OrIOp

    def nan_test() -> SSAValue:
        classes = _NUMBER if ordered else _NAN
        first, second = (_is_class(builder, value, classes) for value in (left, right))
        return builder.result(join(first, second))

    if predicate in ("ord", "uno"):
        return nan_test()
    relation = predicate[1:]
    if _constant(right) is not None:
        # LLVM would turn `x - c` into `x + -c`, which it does not fold.
        left, right, relation = right, left, relation.translate(str.maketrans("gl", "lg"))
    known, classes = _constant(left), _DIFFERENCES[relation]
    if known is not None and isinf(known) and relation in ("eq", "ne"):
        equal = _INFINITIES[known]
        classes = equal if relation == "eq" else _NUMBER & ~equal
        return _is_class(builder, right, classes if ordered else classes | _NAN)
    difference = builder.result(arith.SubfOp(left, right))
    if known is not None and not isinf(known):
        return _is_class(builder, difference, classes if ordered else classes | _NAN)
    # Equal infinities differ by NaN, so that class has to go with zero.
    includes_equal = classes & _ZERO != 0
    holds = _is_class(builder, difference, classes | _NAN if includes_equal else classes)
    if ordered != includes_equal:
        return holds
    return builder.result(join(holds, nan_test()))


def _is_class(builder: Builder, value: SSAValue, classes: int) -> SSAValue:
    name = f"llvm.is.fpclass.{_suffix(_vector_type(value))}"
    mask = vector_of(i1, lanes_of(value))
    return intrinsic(builder, name, [value, builder.number(classes, i32)], mask)


def _constant(value: SSAValue) -> float | None:
    op = value.owner
    if isinstance(op, BroadcastOp | arith.ExtFOp):
        return _constant(op.operands[0])
    if isinstance(op, arith.ConstantOp) and isa(op.value, FloatAttr):
        return op.value.value.data
    return None
