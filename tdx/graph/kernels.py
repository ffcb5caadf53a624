"""Each linalg op on buffers becomes a call of a small private function, which equal ops share.

A reduction takes the fill and the epilogue of its group along (see `tdx.loops.groups`).
A network repeats a few dozen different ops hundreds of times. Each is then planned, emitted and
compiled once, and LLVM never sees one huge function.
"""

from collections.abc import Hashable, Mapping, Sequence

from xdsl.dialects import func, memref
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.dialects.dlti_target import ScopeOp
from tdx.dialects.dlti_target.annotations import TILED
from tdx.graph.arrays import ArrayBuilder
from tdx.graph.operands import is_tensor, outside_values, viewed_as_generic
from tdx.graph.parallel_loops import is_too_small_for_threads, on_one_thread
from tdx.graph.symbols import SymbolTables, end_of, functions_in, target_attributes
from tdx.loops.groups import group_of, postpone_deallocations
from tdx.loops.overlap import Overlaps
from tdx.scopes import target_of
from tdx.scopes.outlining import annotations_for, is_constant
from tdx.xdsl_gaps.linalg_ops import is_structured


def is_reduction(op: Operation) -> bool:
    """Whether a structured op has more loops than its last output has axes to give them."""
    with viewed_as_generic(op) as generic:
        indexing = generic.indexing_maps.data[-1].data
        loops = {expr for expr in indexing.results if isinstance(expr, AffineDimExpr)}
        return len(loops) < indexing.num_dims


def kernel_op(function: func.FuncOp) -> Operation | None:
    """The linalg op of a function that has nothing but that op and its group."""
    ops = [
        op
        for block in function.body.blocks
        for op in block.ops
        if not (op.results and is_constant(op.results[0]))
        if not isinstance(op, func.ReturnOp) or op.operands
    ]
    structured = [op for op in ops if is_structured(op) and not op.results]
    if len(ops) == 1 or not structured or len(structured) > 3:
        return structured[0] if len(ops) == len(structured) == 1 else None
    overlaps = Overlaps(function)
    return next((op for op in structured if _members(op, overlaps) == ops), None)


def _members(op: Operation, overlaps: Overlaps) -> list[Operation]:
    """The ops of the kernel of `op`, in order. A temporary accumulator is the kernel's own."""
    if not is_reduction(op):
        return [op]
    group = group_of(op, overlaps)
    ops = [each for each in (group.fill and group.fill.op, op) if each is not None]
    ops += [group.epilogue.op] if group.epilogue else []
    if group.temporary is None:
        return ops
    others = [use.operation for use in group.temporary.memref.uses if use.operation not in ops]
    if not all(isinstance(each, memref.DeallocOp) and each.parent is op.parent for each in others):
        return ops
    return [group.temporary, *ops, *others]


def outline_kernels(root: Operation) -> None:
    tables = SymbolTables()
    kernels: dict[Hashable, func.FuncOp] = {}
    for function, groups in _groups_by_function(root):
        annotations: dict[Operation, tuple[Mapping[str, Attribute], str]] = {}
        for op, ops in groups:
            holder = _holder(op)
            if holder not in annotations:
                found = target_attributes(function)
                if isinstance(holder, ScopeOp):
                    found = annotations_for(holder, target_of(holder))
                # By text, as upstream's DLTI attributes compare equal even when they differ.
                annotations[holder] = found, str(sorted((k, str(v)) for k, v in found.items()))
            attributes, target = annotations[holder]
            if target_of(holder).options.num_threads > 1 and is_too_small_for_threads(ops):
                attributes = on_one_thread(attributes)
            used = dict.fromkeys(value for each in ops for value in outside_values(each))
            outside = [value for value in used if value.owner not in ops]
            arguments = [value for value in outside if not is_constant(value)]
            key = (function.parent, target, structure(ops, outside))
            if key not in kernels:
                types = [value.type for value in arguments]
                kernels[key] = tables[function.parent].add_function("kernel", types, attributes)
                kernels[key].location = op.location
                _fill(kernels[key], ops, outside, arguments)
            call = func.CallOp(kernels[key].sym_name.data, arguments, [])
            call.location = op.location
            _replace(ops, call)
            for value in outside:
                if is_constant(value) and value.first_use is None:
                    assert isinstance(value.owner, Operation)
                    Rewriter.erase_op(value.owner)


_Kernel = tuple[Operation, list[Operation]]
"""A linalg op, and all the ops that go into one function with it."""


def _groups_by_function(root: Operation) -> list[tuple[func.FuncOp, list[_Kernel]]]:
    overlaps = Overlaps(root.get_toplevel_object())
    found: list[tuple[func.FuncOp, list[_Kernel]]] = []
    for function in (each for each in functions_in(root) if kernel_op(each) is None):
        ops = [op for op in function.walk() if _is_kernel(op, function)]
        groups: dict[Operation, list[Operation]] = {}
        taken: set[Operation] = set()
        for op in ops:
            members = _members(op, overlaps)
            if members[0] in taken:  # Its fill is the epilogue of the reduction before it.
                members = members[1:]
            groups[op] = members if taken.isdisjoint(members) else [op]
            taken.update(member for member in groups[op] if member is not op)
        found.append((function, [(op, groups[op]) for op in ops if op not in taken]))
    return found


def _replace(ops: list[Operation], call: func.CallOp) -> None:
    """The call goes where the last linalg op is, as all operands are defined by then."""
    structured = [op for op in ops if is_structured(op)]
    postpone_deallocations(structured[0], structured[-1])
    Rewriter.insert_op(call, InsertPoint.before(structured[-1]))
    for op in reversed(ops):
        Rewriter.erase_op(op)


def _is_kernel(op: Operation, function: func.FuncOp) -> bool:
    if not is_structured(op) or TILED in op.attributes or any(map(is_tensor, outside_values(op))):
        return False
    parent = op.parent_op()
    while isinstance(parent, ScopeOp) or (parent is not None and parent.name in _MAY_CALL):
        parent = parent.parent_op()
    return parent is function


_MAY_CALL = ("scf.for", "scf.parallel", "scf.if", "scf.while", "scf.index_switch", "affine.for")
"""The ops from inside which a kernel is outlined. Others, such as GPU launches, may not call."""


def _holder(op: Operation) -> Operation:
    while not isinstance(op, ScopeOp | func.FuncOp):
        parent = op.parent_op()
        assert parent is not None
        op = parent
    return op


def _fill(
    kernel: func.FuncOp, ops: list[Operation], outside: list[SSAValue], arguments: list[SSAValue]
) -> None:
    values: dict[SSAValue, SSAValue] = dict(zip(arguments, kernel.body.block.args, strict=True))
    builder = ArrayBuilder(InsertPoint.before(end_of(kernel)), kernel)
    for value in outside:
        if value not in values:
            assert isinstance(value.owner, Operation)
            builder.insert(value.owner.clone(values))
    for op in ops:
        builder.insert(op.clone(values))


def structure(ops: Sequence[Operation], outside: list[SSAValue]) -> Hashable:
    """Equal for ops that compute the same from the values `outside`, whatever those are called."""
    numbers: dict[SSAValue, int] = {value: n for n, value in enumerate(outside)}
    parts: list[Hashable] = [
        _fields(value.owner)
        if is_constant(value) and isinstance(value.owner, Operation)
        else value.type
        for value in outside
    ]
    for inner in (inner for op in ops for inner in op.walk()):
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
