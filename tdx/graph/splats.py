"""Constant tensors whose elements are all equal."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
)
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.resources import splat_bytes


def splat_scalar(op: arith.ConstantOp) -> arith.ConstantOp | None:
    """A new, detached constant for the one value in the tensor `op`, if it has just one."""
    dense = op.value
    if (first := splat_bytes(dense)) is None or not isa(dense, DenseIntOrFPElementsAttr):
        return None
    element = dense.get_element_type()
    if isinstance(element, AnyFloat):
        (value,) = element.unpack(first, 1)
        # A NaN may lose its payload on the way through a Python float.
        return arith.ConstantOp(FloatAttr(value, element)) if value == value else None
    if isa(element, IndexType | IntegerType):
        is_signless = isinstance(element, IndexType) or element == IntegerType(element.bitwidth)
        if is_signless:
            return arith.ConstantOp(IntegerAttr(element.unpack(first, 1)[0], element))
    return None
