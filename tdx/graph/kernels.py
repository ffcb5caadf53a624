"""Each linalg op on buffers becomes a call of a small private function, which equal ops share.

A network repeats a few dozen different ops hundreds of times. Each is then planned, emitted and
compiled once, and LLVM never sees one huge function.
"""

from collections.abc import Hashable, Mapping

from xdsl.dialects import func
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.dialects.dlti_target import ScopeOp
from tdx.dialects.dlti_target.annotations import TILED
from tdx.graph.arrays import ArrayBuilder
from tdx.graph.operands import is_tensor, outside_values
from tdx.graph.symbols import SymbolTables, end_of, functions_in, target_attributes
from tdx.scopes import target_of
from tdx.scopes.outlining import annotations_for, is_constant
from tdx.xdsl_gaps.linalg_ops import is_structured


def kernel_op(function: func.FuncOp) -> Operation | None:
    """The linalg op of a function that does nothing else."""
    ops = [
        op
        for block in function.body.blocks
        for op in block.ops
        if not (op.results and is_constant(op.results[0])) and not isinstance(op, func.ReturnOp)
    ]
    return ops[0] if len(ops) == 1 and is_structured(ops[0]) and not ops[0].results else None


def outline_kernels(root: Operation) -> None:
    tables = SymbolTables()
    kernels: dict[Hashable, func.FuncOp] = {}
    for function in list(functions_in(root)):
        if kernel_op(function) is not None:
            continue
        annotations: dict[Operation, tuple[Mapping[str, Attribute], str]] = {}
        for op in [op for op in function.walk() if _is_kernel(op, function)]:
            holder = _holder(op)
            if holder not in annotations:
                found = target_attributes(function)
                if isinstance(holder, ScopeOp):
                    found = annotations_for(holder, target_of(holder))
                # By text, as upstream's DLTI attributes compare equal even when they differ.
                annotations[holder] = found, str(sorted((k, str(v)) for k, v in found.items()))
            attributes, target = annotations[holder]
            outside = outside_values(op)
            arguments = [value for value in outside if not is_constant(value)]
            key = (function.parent, target, structure(op, outside))
            if key not in kernels:
                types = [value.type for value in arguments]
                kernels[key] = tables[function.parent].add_function("kernel", types, attributes)
                _fill(kernels[key], op, outside, arguments)
            call = func.CallOp(kernels[key].sym_name.data, arguments, [])
            call.location = op.location
            Rewriter.replace_op(op, call)
            for value in outside:
                if is_constant(value) and value.first_use is None:
                    assert isinstance(value.owner, Operation)
                    Rewriter.erase_op(value.owner)


def _is_kernel(op: Operation, function: func.FuncOp) -> bool:
    if not is_structured(op) or TILED in op.attributes or any(map(is_tensor, outside_values(op))):
        return False
    parent = op.parent_op()
    while isinstance(parent, ScopeOp) or (parent is not None and parent.name in _SEQUENTIAL):
        parent = parent.parent_op()
    return parent is function


_SEQUENTIAL = ("scf.for", "scf.if", "scf.while", "scf.index_switch", "affine.for")
"""The ops from inside which a kernel is outlined. Others, such as GPU launches, may not call."""


def _holder(op: Operation) -> Operation:
    while not isinstance(op, ScopeOp | func.FuncOp):
        parent = op.parent_op()
        assert parent is not None
        op = parent
    return op


def _fill(
    kernel: func.FuncOp, op: Operation, outside: list[SSAValue], arguments: list[SSAValue]
) -> None:
    values: dict[SSAValue, SSAValue] = dict(zip(arguments, kernel.body.block.args, strict=True))
    builder = ArrayBuilder(InsertPoint.before(end_of(kernel)), op)
    for value in outside:
        if value not in values:
            assert isinstance(value.owner, Operation)
            builder.insert(value.owner.clone(values))
    builder.insert(op.clone(values))
    kernel.location = op.location


def structure(op: Operation, outside: list[SSAValue]) -> Hashable:
    """Equal for ops that compute the same from the values `outside`, whatever those are called."""
    numbers: dict[SSAValue, int] = {value: n for n, value in enumerate(outside)}
    parts: list[Hashable] = [
        _fields(value.owner)
        if is_constant(value) and isinstance(value.owner, Operation)
        else value.type
        for value in outside
    ]
    for inner in op.walk():
        parts.append((_fields(inner), *(numbers[value] for value in inner.operands)))
        blocks = [block for region in inner.regions for block in region.blocks]
        parts.append(tuple((len(block.ops), *block.arg_types) for block in blocks))
        for value in (*inner.results, *(argument for block in blocks for argument in block.args)):
            numbers[value] = len(numbers)
    return tuple(parts)


def _fields(op: Operation) -> Hashable:
    # By text, as 0.0 and -0.0 compare equal.
    named = sorted((name, str(value)) for name, value in (op.properties | op.attributes).items())
    return (type(op), op.name, *named, *op.result_types)
