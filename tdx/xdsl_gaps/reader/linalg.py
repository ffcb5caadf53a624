"""Reads `linalg.generic` and every named structured op, in their own syntax and the generic one.

A named op keeps xDSL's class where xDSL has one that verifies and prints with upstream's meaning.
Any other becomes the `linalg.generic` that upstream would generalize it to.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    IntegerType,
    StringAttr,
    TensorType,
    UnknownLoc,
    i32,
    i64,
)
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.generic_syntax import print_generically
from tdx.xdsl_gaps.linalg.bodies import MeaninglessOpError
from tdx.xdsl_gaps.linalg.composite_ops import COMPOSITE_OPS
from tdx.xdsl_gaps.linalg.generalization import NamedCall, element_type
from tdx.xdsl_gaps.linalg.operand_syntax import parse_operand_group, parse_result_types
from tdx.xdsl_gaps.linalg.table import NAMED_OPS
from tdx.xdsl_gaps.linalg_ops import prints_faithfully

_XDSL_CLASSES = {op.name: op for op in Linalg.operations if issubclass(op, IRDLOperation)}
_SEGMENTS = "operandSegmentSizes"
_BOOKKEEPING = (_SEGMENTS, "linalg.memoized_indexing_maps")
_GENERIC_KEYS = ("indexing_maps", "iterator_types", "doc", "library_call")
# These write no result types, and `map` and `reduce` have a body.
_TYPED_BY_OUTS = ("linalg.broadcast", "linalg.map", "linalg.reduce", "linalg.transpose")
_WITH_BODY = ("linalg.map", "linalg.reduce")


def linalg_syntax(name: str) -> type[Operation] | None:
    """A class for xDSL's parser to read the op with, or `None` if its own will do."""
    return (
        _syntax(name) if name in NAMED_OPS or name == "linalg.generic" else COMPOSITE_OPS.get(name)
    )


@cache
def _syntax(op_name: str) -> type[Operation]:
    class Syntax(Operation):
        """Has no instances: both ways of reading give an op of one of xDSL's classes."""

        name = op_name

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            if op_name == "linalg.generic":
                return _parse_generic(parser)
            return _parse_named(parser, op_name)

        @classmethod
        def create(cls, **parts: Any) -> Any:
            op = _from_generic_syntax(op_name, **parts)
            op.location = parts["location"] or UnknownLoc()
            return op

    return Syntax


def _parse_generic(parser: Parser) -> Operation:
    start = parser.pos
    trait = parser.parse_attribute()
    if not isinstance(trait, DictionaryAttr):
        parser.raise_error("expected the indexing_maps and iterator_types of linalg.generic", start)
    attributes = dict(trait.data)
    inputs, outputs = _parse_ins_and_outs(parser, attributes)
    body = parser.parse_region()
    return _generic(inputs, outputs, attributes, parse_result_types(parser), body)


def _parse_named(parser: Parser, name: str) -> Operation:
    attributes: dict[str, Attribute] = {}
    payload = None
    if name in _WITH_BODY and parser.parse_optional_punctuation("{"):
        payload = parser.parse_identifier(), parser.parse_optional_attr_dict()
        parser.parse_punctuation("}")
    for key in ("kind", "indexing_maps"):
        if key in NAMED_OPS[name].keys and parser.parse_optional_keyword(key):
            parser.parse_punctuation("=")
            attributes[key] = parser.parse_attribute()
    inputs, outputs = _parse_ins_and_outs(parser, attributes)
    if name in _TYPED_BY_OUTS:
        for key in NAMED_OPS[name].keys:
            parser.parse_keyword(key)
            parser.parse_punctuation("=")
            values = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, parser.parse_integer
            )
            attributes[key] = DenseArrayBase.from_list(i64, values)
    attributes |= parser.parse_optional_attr_dict()
    call = NamedCall(name, inputs, outputs, attributes)
    if name not in _TYPED_BY_OUTS:
        return _named(call, parse_result_types(parser), call.body())
    result_types = [out.type for out in outputs if isa(out.type, TensorType)]
    if payload is not None:
        return _named(call, result_types, _payload_body(parser, call, *payload))
    if name not in _WITH_BODY:
        return _named(call, result_types, call.body())
    arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
    return _named(call, result_types, parser.parse_region(arguments))


def _parse_ins_and_outs(
    parser: Parser, attributes: dict[str, Attribute]
) -> tuple[Sequence[SSAValue], Sequence[SSAValue]]:
    """It adds the dictionaries before and after the operands to `attributes`."""
    attributes |= parser.parse_optional_properties_dict()
    attributes |= parser.parse_optional_attr_dict()
    inputs, outputs = parse_operand_group(parser, "ins"), parse_operand_group(parser, "outs")
    if parser.parse_optional_keyword("attrs"):
        parser.parse_punctuation("=")
        attributes |= parser.parse_optional_attr_dict()
    return inputs, outputs


def _payload_body(
    parser: Parser, call: NamedCall, op_name: str, attributes: dict[str, Attribute]
) -> Region:
    """The body of a short form such as `linalg.reduce { arith.addf }`."""
    op_class = parser.ctx.get_optional_op(op_name)
    if op_class is None or not issubclass(op_class, IRDLOperation) or len(call.outputs) != 1:
        raise MeaninglessOpError(f"{op_name} cannot be the body of this {call.name}")
    block = Block(arg_types=[*map(element_type, (*call.inputs, *call.outputs))])
    *inputs, out = block.args
    keys = op_class.get_irdl_definition().properties
    op = op_class.create(
        operands=[out, *inputs] if call.name == "linalg.reduce" else inputs,
        result_types=[out.type],
        properties={key: value for key, value in attributes.items() if key in keys},
        attributes={key: value for key, value in attributes.items() if key not in keys},
    )
    block.add_ops([op, linalg.YieldOp(*op.results)])
    return Region(block)


def _from_generic_syntax(
    name: str,
    *,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute],
    attributes: Mapping[str, Attribute],
    regions: Sequence[Region],
    **_: object,
) -> Operation:
    attributes = {**attributes, **properties}
    if isa(segments := attributes.get(_SEGMENTS), DenseArrayBase[IntegerType]):
        sizes = segments.get_values()
        if len(sizes) != 2 or min(sizes) < 0 or sum(sizes) != len(operands):
            raise MeaninglessOpError(f"the {_SEGMENTS} of {name} must count its ins and its outs")
        count = sizes[0]
    elif name in _TYPED_BY_OUTS:
        count = len(operands) // 2 if name == "linalg.reduce" else len(operands) - 1
    else:
        raise MeaninglessOpError(f"{name} needs {_SEGMENTS}")
    if len(regions) != 1:
        raise MeaninglessOpError(f"{name} needs one region")
    inputs, outputs = operands[:count], operands[count:]
    if name == "linalg.generic":
        return _generic(inputs, outputs, attributes, result_types, regions[0])
    return _named(NamedCall(name, inputs, outputs, attributes), result_types, regions[0])


def _generic(
    inputs: Sequence[SSAValue],
    outputs: Sequence[SSAValue],
    attributes: Mapping[str, Attribute],
    result_types: Sequence[Attribute],
    body: Region,
) -> Operation:
    properties = {key: attributes[key] for key in _GENERIC_KEYS if key in attributes}
    iterators = properties.get("iterator_types")
    if "indexing_maps" not in properties or not isa(iterators, ArrayAttr):
        raise MeaninglessOpError("linalg.generic needs indexing_maps and a list of iterator_types")
    properties["iterator_types"] = ArrayAttr(
        IteratorTypeAttr(IteratorType(kind.data)) if isinstance(kind, StringAttr) else kind
        for kind in iterators
    )
    properties[_SEGMENTS] = DenseArrayBase.from_list(i32, [len(inputs), len(outputs)])
    op = linalg.GenericOp.create(
        operands=[*inputs, *outputs],
        result_types=result_types,
        properties=properties,
        attributes=_other_than(_GENERIC_KEYS, attributes),
        regions=[body],
    )
    if len(result_types) > 1:  # Stock xDSL cannot parse the result list that it prints.
        print_generically(op)
    return op


def _named(call: NamedCall, result_types: Sequence[Attribute], body: Region) -> Operation:
    if len(body.blocks) != 1:
        raise MeaninglessOpError(f"the body of {call.name} must be one block")
    call.indexing_maps()  # It checks the operands and attributes.
    if call.name == "linalg.map" and len(body.block.args) == len(call.inputs):
        body.block.insert_arg(element_type(call.outputs[0]), len(call.inputs))  # Before MLIR 22.
    others = _other_than(NAMED_OPS[call.name].keys, call.attributes)
    if (op := _as_xdsl_op(call, result_types, body, others)) is not None:
        return op
    op = call.generic(result_types, body)
    op.attributes |= _other_than(_GENERIC_KEYS, others)
    if len(result_types) > 1:
        print_generically(op)
    return op


def _as_xdsl_op(
    call: NamedCall, result_types: Sequence[Attribute], body: Region, others: dict[str, Attribute]
) -> Operation | None:
    op_class = _XDSL_CLASSES.get(call.name)
    if op_class is None or call.keyword("cast") == "cast_unsigned":
        return None
    unit_steps = DenseIntOrFPElementsAttr.from_list(TensorType(i64, [2]), [1])
    given = {
        "strides": unit_steps,
        "dilations": unit_steps,
        **call.attributes,
        _SEGMENTS: DenseArrayBase.from_list(i32, [len(call.inputs), len(call.outputs)]),
    }
    keys = op_class.get_irdl_definition().properties.keys() - others.keys()
    op = op_class.create(
        operands=[*call.inputs, *call.outputs],
        result_types=result_types,
        properties={key: value for key, value in given.items() if key in keys},
        attributes=others,
        regions=[body],
    )
    try:
        op.verify()
        if prints_faithfully(op):
            return op
    except Exception:  # The generic's verifier will say so if the op is wrong for upstream too.
        pass
    op.detach_region(body)
    op.erase()
    return None


def _other_than(keys: Sequence[str], attributes: Mapping[str, Attribute]) -> dict[str, Attribute]:
    return {key: value for key, value in attributes.items() if key not in (*keys, *_BOOKKEEPING)}
