"""Prefetching, as a call of LLVM's intrinsic.

xDSL has no `memref.prefetch`, and stock `xdsl-opt` could not read one that tdx defined. An address
here is an `index` in bytes. It may lie outside every buffer, as a prefetch never faults.
"""

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from tdx.xdsl_gaps.vector_arithmetic import Builder, declare_intrinsic

_NAME = "llvm.prefetch.p0"
_READ, _INTO_SECOND_CACHE, _DATA = 0, 2, 1


def prefetch(builder: Builder, address: SSAValue) -> None:
    """Start to fetch the line at `address`, for reading, into the caches beyond the nearest."""
    flags = [builder.number(flag, i32) for flag in (_READ, _INTO_SECOND_CACHE, _DATA)]
    pointer = builder.result(llvm.IntToPtrOp(builder.result(arith.IndexCastOp(address, i64))))
    declare_intrinsic(builder, _NAME, [pointer, *flags], llvm.LLVMVoidType())
    builder.insert(llvm.CallOp(_NAME, pointer, *flags))


def prefetched_address(op: Operation | None) -> SSAValue | None:
    """The `address` that was given to `prefetch`, if `op` is its call."""
    if not isinstance(op, llvm.CallOp) or not op.callee or op.callee.string_value() != _NAME:
        return None
    pointer = op.operands[0].owner
    cast = pointer.input.owner if isinstance(pointer, llvm.IntToPtrOp) else None
    return cast.input if isinstance(cast, arith.IndexCastOp) else None
