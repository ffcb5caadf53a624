"""The `ins`, `outs` and result types that linalg's ops share."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser


def parse_operand_group(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    """The values of `ins(%a, %b : type, type)`, or none if the keyword is not there."""
    start = parser.pos
    if not parser.parse_optional_keyword(keyword):
        return ()
    with parser.in_parens():
        operands = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if not operands:
            return ()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, types, start)


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    """The types after an arrow, if there is one."""
    if not parser.parse_optional_punctuation("->"):
        return ()
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if listed is None:
        return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return listed
