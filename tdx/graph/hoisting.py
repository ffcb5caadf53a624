"""Moving what depends on constants alone out of a function, to be computed in its first call.

Transposed weights, attention masks and normalization factors are all ordinary ops in an exported
network. They are run, not evaluated here, so weights stay opaque bytes.
"""

from xdsl.dialects import arith, bufferization, cf, func, tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from tdx.graph.arrays import ArrayBuilder, array_of, dense_memref, is_plain_tensor, is_static
from tdx.graph.bodies import is_pure
from tdx.graph.operands import operands_read, outside_values, viewed_as_generic
from tdx.graph.preparation import Preparation
from tdx.graph.symbols import SymbolTables, end_of, functions_in
from tdx.xdsl_gaps.linalg_ops import is_structured

_VIEWS = (tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.ExtractSliceOp, tensor.CastOp)


def hoist_constants(root: Operation) -> None:
    tables = SymbolTables()
    for function in functions_in(root):
        if len(function.body.blocks) == 1:
            _hoist(function, Preparation(function, tables[function.parent]))


def constant_ops(block: Block) -> dict[Operation, None]:
    """Those of `block`, but for its last, that depend on its constants alone, in order."""
    constant: dict[Operation, None] = {}
    for op in list(block.ops)[:-1]:
        if may_move(op) and all(value.owner in constant for value in outside_values(op)):
            constant[op] = None
    return constant


def _hoist(function: func.FuncOp, preparation: Preparation) -> None:
    constant = constant_ops(function.body.block)
    # A cheap op stays where the function needs it, and is repeated where the preparation does.
    staying = {op for op in function.body.block.ops if op not in constant}
    demanded = {value for op in staying for value in outside_values(op)}
    stored: set[SSAValue] = set()
    needed: set[Operation | Block] = set()
    for op in reversed(constant):
        if (wanted := demanded.intersection(op.results)) and _is_cheap(op):
            staying.add(op)
            demanded.update(outside_values(op))
        else:
            stored |= wanted
        if op in needed or (op not in staying and (wanted or not is_pure(op))):
            needed |= {op, *(value.owner for value in outside_values(op))}
    if not needed:
        return
    builder, copies = ArrayBuilder.before(end_of(preparation.prepare)), dict[SSAValue, SSAValue]()
    loads: dict[SSAValue, SSAValue] = {}
    for op in (op for op in constant if op in needed):
        builder.insert(op.clone(copies)).location = op.location
        for value in (result for result in op.results if result in stored):
            getter = preparation.add_global("constant", dense_memref(array_of(value)))
            store(builder, copies[value], builder.result(getter))
            here = ArrayBuilder.before(op)
            loads[value] = here.result(bufferization.ToTensorOp(here.result(getter.clone()), True))
    for value, loaded in loads.items():
        value.replace_all_uses_with(loaded)
    for op in reversed(constant):
        if op not in staying:
            Rewriter.erase_op(op)


def store(builder: ArrayBuilder, value: SSAValue, destination: SSAValue) -> None:
    """Leave the tensor `value` in a memref that nothing else uses."""
    flags = {"restrict": UnitAttr(), "writable": UnitAttr()}
    op = bufferization.MaterializeInDestinationOp.create(
        operands=[value, destination], properties=flags
    )
    builder.insert(op)


def may_move(op: Operation) -> bool:
    """Whether `op` has no effect but, perhaps, to fail an assertion."""
    if is_structured(op) and not op.results:  # Assertions that were split off.
        on_tensors = not any(value.type.name == "memref" for value in op.operands)
        return on_tensors and all(is_pure(inner, (cf.AssertOp,)) for inner in op.regions[0].ops)
    return is_pure(op, (cf.AssertOp,))


def _is_cheap(op: Operation) -> bool:
    """Whether computing `op` costs no more than reading its results, or they cannot be stored."""
    if not all(is_plain_tensor(r.type) and is_static(array_of(r)) for r in op.results):
        return True
    if isinstance(op, (arith.ConstantOp, tensor.EmptyOp, tensor.SplatOp, *_VIEWS)):
        return True
    if isinstance(op, tensor.InsertSliceOp):  # The border of a tensor that is yet to be filled.
        return isinstance(op.source.owner, linalg.FillOp) and _is_blank(op.dest)
    if not is_structured(op):
        return False
    with viewed_as_generic(op) as generic:
        only_moves = len(generic.body.block.ops) == 1
    read = [op.operands[n] for n in operands_read(op) if is_plain_tensor(op.operands[n].type)]
    size = array_of(op.results[0]).element_count()
    return only_moves and all(array_of(value).element_count() < size for value in read)


def _is_blank(value: SSAValue) -> bool:
    while isinstance(op := value.owner, _VIEWS):
        value = op.operands[0]
    return isinstance(op, tensor.EmptyOp) or (
        isinstance(op, tensor.InsertSliceOp) and _is_cheap(op)
    )
