"""What an op does with each of its tensors: reads it, overwrites it, or only takes its shape."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from xdsl.dialects import scf, tensor, vector
from xdsl.dialects.builtin import TensorType, UnrankedTensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType | UnrankedTensorType)


@contextmanager
def viewed_as_generic(op: Operation) -> Generator[linalg.GenericOp]:
    """The generic form of a structured op, to look at. It is dropped unless it is put in the IR."""
    generic = as_generic(op)
    assert generic is not None
    try:
        yield generic
    finally:
        if generic is not op and generic.parent is None:
            generic.erase()


def is_permutation(indexing: AffineMap) -> bool:
    """Whether every iteration has an element to itself, and every element an iteration."""
    loops = {expr for expr in indexing.results if isinstance(expr, AffineDimExpr)}
    return len(loops) == len(indexing.results) == indexing.num_dims


def operands_read(op: Operation) -> set[int]:
    """The operands whose elements matter to `op`.

    Those of an init matter if the body reads them, or if some of them may survive the op.
    """
    if isinstance(op, tensor.DimOp):
        return set()
    if not is_structured(op):
        return set(range(len(op.operands)))
    with viewed_as_generic(op) as generic:
        return {
            n
            for n, (argument, indexing) in enumerate(
                zip(generic.body.block.args, generic.indexing_maps, strict=True)
            )
            if argument.first_use is not None
            or (n >= len(generic.inputs) and not is_permutation(indexing.data))
        }


def init_number(result: OpResult) -> int | None:
    """The operand that `result` is an updated version of, in a destination-passing op."""
    op = result.op
    if is_structured(op) or isinstance(op, scf.ForOp):
        return len(op.operands) - len(op.results) + result.index
    updates = (tensor.InsertSliceOp, tensor.InsertOp, vector.TransferWriteOp)
    return 1 if isinstance(op, updates) else None


def first_version(value: SSAValue) -> SSAValue:
    """The tensor that a chain of destination-passing ops has updated to `value`."""
    while isinstance(value, OpResult):
        if (number := init_number(value)) is not None:
            value = value.op.operands[number]
        elif isinstance(value.op, scf.IfOp):
            ends = (region.block.last_op for region in value.op.regions)
            first, *others = {first_version(end.operands[value.index]) for end in ends if end}
            return value if others else first
        else:
            break
    return value


def outside_uses(op: Operation) -> Iterator[tuple[Operation, int]]:
    """Each operand, of `op` or of an op inside it, whose value comes from outside `op`."""
    ops = list(op.walk())
    inside: set[Operation | Block] = {*ops, *op.walk_blocks()}
    for user in ops:
        for number, value in enumerate(user.operands):
            if value.owner not in inside:
                yield user, number


def outside_values(op: Operation) -> list[SSAValue]:
    """What `op` takes or captures, in order of first use."""
    return list(dict.fromkeys(user.operands[number] for user, number in outside_uses(op)))
