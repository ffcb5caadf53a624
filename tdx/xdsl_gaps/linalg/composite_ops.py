"""`linalg.softmax`, `pack` and `unpack`, which xDSL lacks and no single loop nest describes.

They are read in their own syntax and printed in the generic one.
"""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    i64,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.linalg.operand_syntax import parse_operand_group, parse_result_types

_DYNAMIC_TILE = -(2**63)


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    """The softmax of `input` along one dimension."""

    name = "linalg.softmax"

    input = operand_def(TensorType | MemRefType)
    output = operand_def(TensorType | MemRefType)
    dimension = prop_def(IntegerAttr[I64])
    result = opt_result_def(TensorType)

    def verify_(self) -> None:
        input, output = self.operand_types
        assert isa(input, TensorType | MemRefType) and isa(output, TensorType | MemRefType)
        if not _are_compatible(input.get_shape(), output.get_shape()):
            raise VerifyException("the input and the output differ in shape")
        if not 0 <= self.dimension.value.data < input.get_num_dims():
            raise VerifyException("the input has no such dimension")
        if self.result_types != ((output,) if isa(output, TensorType) else ()):
            raise VerifyException("expected a result of the output's type, on tensors alone")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_keyword("dimension")
        with parser.in_parens():
            dimension = IntegerAttr(parser.parse_integer(), i64)
        return cls.create(
            operands=[*parse_operand_group(parser, "ins"), *parse_operand_group(parser, "outs")],
            result_types=parse_result_types(parser),
            properties={"dimension": dimension},
            attributes=attributes,
        )


class RelayoutOp(IRDLOperation):
    """Moves elements between a plain tensor and a packed one, which ends in a tile's dimensions."""

    outer_dims_perm = opt_prop_def(DenseArrayBase[I64])
    inner_dims_pos = prop_def(DenseArrayBase[I64])
    static_inner_tiles = prop_def(DenseArrayBase[I64])
    result = result_def(TensorType)

    traits = traits_def(NoMemoryEffect())

    def plain_and_packed(self) -> tuple[TensorType, TensorType]:
        source, dest = self.operand_types[:2]
        assert isa(source, TensorType) and isa(dest, TensorType)
        return (source, dest) if isinstance(self, PackOp) else (dest, source)

    def packed_axes(self) -> list[list[int]]:
        """For each plain axis, the packed axis that counts its tiles, and any within a tile."""
        rank = self.plain_and_packed()[0].get_num_dims()
        order = list(self.outer_dims_perm.get_values() if self.outer_dims_perm else range(rank))
        tiled = self.inner_dims_pos.get_values()
        if sorted(order) != list(range(rank)) or len(set(tiled) & set(order)) != len(tiled):
            raise VerifyException(f"expected distinct dimensions below {rank}")
        return [
            [order.index(axis), *([rank + tiled.index(axis)] if axis in tiled else [])]
            for axis in range(rank)
        ]

    def verify_(self) -> None:
        plain, packed = self.plain_and_packed()
        rank, shape = plain.get_num_dims(), packed.get_shape()
        tiles = self.static_inner_tiles.get_values()
        if len(tiles) != len(self.inner_dims_pos) or 0 in tiles:
            raise VerifyException("expected a tile size above 0 for each of inner_dims_pos")
        if not _are_compatible(shape[rank:], tiles) or len(shape) < rank:
            raise VerifyException("expected the packed type to end in the tile sizes")
        needs_whole_tiles = isinstance(self, PackOp) and self.padding_value is None
        for size, axes in zip(plain.get_shape(), self.packed_axes(), strict=True):
            count, tile = shape[axes[0]], shape[axes[1]] if axes[1:] else 1
            if min(size, count, tile) >= 0 and (
                not 0 <= count * tile - size < (1 if needs_whole_tiles else tile)
            ):
                raise VerifyException(f"{count} tiles of {tile} do not fit a dimension of {size}")
        if plain.element_type != packed.element_type or self.result.type != self.operand_types[1]:
            raise VerifyException("expected one element type, and a result of the dest's type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, padding = parser.parse_unresolved_operand(), None
        if cls is PackOp and parser.parse_optional_keyword("padding_value"):
            with parser.in_parens():
                value = parser.parse_unresolved_operand()
                parser.parse_punctuation(":")
                padding = parser.resolve_operand(value, parser.parse_type())
        properties: dict[str, Attribute] = {}
        for key in ("outer_dims_perm", "inner_dims_pos"):
            if parser.parse_optional_keyword(key):
                parser.parse_punctuation("=")
                axes = parser.parse_comma_separated_list(
                    parser.Delimiter.SQUARE, parser.parse_integer
                )
                properties[key] = DenseArrayBase.from_list(i64, axes)
        parser.parse_keyword("inner_tiles")
        parser.parse_punctuation("=")
        tiles = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE,
            lambda: parser.parse_optional_unresolved_operand() or parser.parse_integer(),
        )
        properties["static_inner_tiles"] = DenseArrayBase.from_list(
            i64, [tile if isinstance(tile, int) else _DYNAMIC_TILE for tile in tiles]
        )
        parser.parse_keyword("into")
        dest, attributes = parser.parse_unresolved_operand(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source_type = parser.parse_type()
        parser.parse_punctuation("->")
        dest_type = parser.parse_type()
        return cls.build(
            operands=[
                parser.resolve_operand(source, source_type),
                parser.resolve_operand(dest, dest_type),
                *([padding] if cls is PackOp else []),
                [
                    parser.resolve_operand(tile, IndexType())
                    for tile in tiles
                    if isinstance(tile, UnresolvedOperand)
                ],
            ],
            result_types=[dest_type],
            properties=properties,
            attributes=attributes,
        )


@irdl_op_definition
class PackOp(RelayoutOp):
    """Cuts `source` into tiles, and fills out the last ones with `padding_value`."""

    name = "linalg.pack"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)


@irdl_op_definition
class UnpackOp(RelayoutOp):
    """Puts the tiles of `source` back together, without their padding."""

    name = "linalg.unpack"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    inner_tiles = var_operand_def(IndexType)


COMPOSITE_OPS = {op.name: op for op in (SoftmaxOp, PackOp, UnpackOp)}


def _are_compatible(lhs: Sequence[int], rhs: Sequence[int]) -> bool:
    pairs = zip(lhs, rhs, strict=False)
    return len(lhs) == len(rhs) and all(a == b or min(a, b) < 0 for a, b in pairs)
