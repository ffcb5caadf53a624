"""Every structured linalg op as the `linalg.generic` that upstream MLIR takes it to be.

xDSL has no generalization that covers all of its ops, gives `reduce` and `broadcast` no indexing
maps, and builds wrong bodies for several custom forms. Read an op through `as_generic`, and never
through its own region.
"""

from xdsl.dialects import arith
from xdsl.dialects.builtin import LocationAttr, NameLoc, StringAttr, UnregisteredOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation, NamedOperation
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.traits import Commutative

from tdx.xdsl_gaps.linalg.generalization import NamedCall

_STRUCTURED = (LinalgStructuredOperation, linalg.ReduceOp, linalg.BroadcastOp)


def written_name(op: Operation) -> str:
    """The name that `op` had in the user's file, which its location keeps if it is now a generic.

    >>> from tdx.xdsl_gaps.reader import read_module
    >>> _, op = read_module('''%x = "test.op"() : () -> memref<4xf32>
    ...     linalg.tanh ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)''').ops
    >>> op.name, written_name(op)
    ('linalg.generic', 'linalg.tanh')
    """
    if isinstance(op.location, NameLoc) and op.location.desc.data.startswith("linalg."):
        return op.location.desc.data
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def set_written_name(op: Operation, name: str) -> None:
    """Record that `op` stands for the linalg op called `name`."""
    if written_name(op) != name:
        op.location = NameLoc(StringAttr(name), op.location)


def named_location(location: LocationAttr, name: str) -> LocationAttr:
    """`location`, for an op that stands for the linalg op called `name`."""
    if isinstance(location, NameLoc) and location.desc.data.startswith("linalg."):
        location = location.location if isinstance(location.location, LocationAttr) else location
    return NameLoc(StringAttr(name), location)


def is_structured(op: Operation) -> bool:
    """Whether `as_generic` gives a `linalg.generic` for `op`.

    >>> is_structured(linalg.YieldOp())
    False
    """
    return isinstance(op, _STRUCTURED)


def as_generic(op: Operation) -> linalg.GenericOp | None:
    """`op` as a `linalg.generic`, or `None` if it is not a structured op.

    A `linalg.generic` is returned as it is. Any other op is left untouched, and the result is a
    new, detached op that uses the same operands. Either put that in the IR in place of `op`, or,
    when done looking at it, drop its uses with `if generic is not op: generic.erase()`.
    As upstream does, it leaves discardable attributes behind.

    Raises `TdxError` for element types that xDSL lets through but that give the op no meaning,
    such as a copy from f16 to bf16.

    >>> from xdsl.dialects.builtin import MemRefType, i8, i32
    >>> source, out = Block(arg_types=[MemRefType(i8, [4]), MemRefType(i32, [4])]).args
    >>> generic = as_generic(linalg.CopyOp([source], [out], res=[]))
    >>> [op.name for op in generic.body.ops]
    ['arith.extsi', 'linalg.yield']
    >>> generic.erase()
    """
    if isinstance(op, linalg.GenericOp):
        return op
    if not isinstance(op, _STRUCTURED):
        return None
    call = _call(op)
    # The generic syntax of a named op spells out its body, and upstream goes by that.
    body = call.body() if _has_xdsl_body(op) else op.regions[0].clone()
    generic = call.generic(op.result_types, body)
    generic.location = op.location
    set_written_name(generic, written_name(op))
    for old, new in zip(op.results, generic.results, strict=True):
        new.name_hint = old.name_hint
    return generic


def prints_faithfully(op: Operation) -> bool:
    """Whether xDSL and upstream both read xDSL's custom form of `op` back with the same meaning.

    Where they do not, a pass that leaves `op` alone should still replace it by `as_generic(op)`.

    >>> from xdsl.dialects.builtin import MemRefType, f32
    >>> a, b, c = Block(arg_types=[MemRefType(f32, [4, 4])] * 3).args
    >>> prints_faithfully(linalg.MatmulOp([a, b], [c]))
    True
    """
    if not is_structured(op) or isinstance(op, linalg.GenericOp):
        return True
    if op.attributes and not (isinstance(op, NamedOperation) and op.PRINT_ATTRS_IN_FRONT):
        return False  # Dropped, or printed as `attrs = {...}`, which upstream takes on a generic.
    if isinstance(op, linalg.ReduceOp):
        return True
    call = _call(op)
    if isinstance(op, linalg.MatmulOp):
        plain = NamedCall(call.name, call.inputs, call.outputs, {})
        if call.indexing_maps() != plain.indexing_maps():
            return False
    return _has_xdsl_body(op) and _compute_the_same(op.regions[0], call.body())


def _call(op: Operation) -> NamedCall:
    *inputs, output = op.operands
    return NamedCall(op.name, inputs, [output], op.attributes | op.properties)


def _has_xdsl_body(op: Operation) -> bool:
    """Whether the region of `op` is the one that xDSL makes up for its custom form."""
    if isinstance(op, linalg.ReduceOp):
        return False
    try:
        if isinstance(op, NamedOperation):
            made_up = op.get_hidden_region(op.inputs, op.outputs)
        else:
            block = Block(arg_types=NamedOperation.body_arg_types(op.operands))
            block.add_op(linalg.YieldOp(block.args[0]))
            made_up = Region(block)
    except AssertionError:  # How xDSL refuses index elements, and widening float convolutions.
        return False
    return _compute_the_same(op.regions[0], made_up)


def _compute_the_same(lhs: Region, rhs: Region) -> bool:
    """Whether two bodies are equal but for the order of ops and of commutative operands."""
    lhs_ops, rhs_ops = list(lhs.ops), list(rhs.ops)
    return len(lhs_ops) == len(rhs_ops) and _term(lhs_ops[-1]) == _term(rhs_ops[-1])


def _term(op: Operation) -> str:
    """`op` and all that it uses in its block, as one expression."""

    def operand(value: SSAValue) -> str:
        if isinstance(value, BlockArgument) and value.block is op.parent:
            return f"%{value.index}"
        if isinstance(value, OpResult) and value.op.parent is op.parent:
            return _term(value.op)
        return "captured"

    operands = [operand(value) for value in op.operands]
    if op.has_trait(Commutative) or isinstance(op, arith.AddfOp | arith.MulfOp):
        operands.sort()
    return f"{op.name}{sorted(op.properties.items())}({', '.join(operands)}){op.result_types}"
