"""The width of `index`, which vector code must know as it computes indices in integer lanes."""

from xdsl.dialects.builtin import IndexType, IntAttr, IntegerAttr
from xdsl.dialects.dlti import DataLayoutSpecAttr
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from tdx.interfaces.hardware import Hardware


def index_bits(op: Operation, hardware: Hardware) -> int | None:
    """The bits of `index` in `op`, or `None` if that is up to whoever lowers the code.

    The nearest data layout decides. With none, upstream MLIR takes 64 bits unless it is told
    otherwise, and for a target with shorter pointers it may well be told.
    """
    return stated_index_bits(op.parent_op()) or (
        64 if hardware.pointer_bits in (None, 64) else None
    )


def stated_index_bits(scope: Operation | None) -> int | None:
    """The bits of `index` inside `scope`, if a data layout on it or further out gives them."""
    while scope is not None:
        layouts = (a for a in scope.attributes.values() if isinstance(a, DataLayoutSpecAttr))
        for entry in (entry for layout in layouts for entry in layout.entries):
            if isinstance(entry.key, IndexType) and isa(entry.value, IntegerAttr | IntAttr):
                bits = entry.value
                return (bits if isinstance(bits, IntAttr) else bits.value).data
        scope = scope.parent_op()
    return None
