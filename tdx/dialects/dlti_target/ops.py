"""`dlti_target.scope`, which gives the ops in its region a target, and its terminator."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Self

from xdsl.dialects.builtin import FunctionType
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    opt_prop_def,
    region_def,
    traits_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from tdx.dialects.dlti_target.annotations import ANNOTATIONS, check_annotation
from tdx.dialects.dlti_target.syntax import parse_entries
from tdx.dialects.dlti_target.values import freeze, show, to_attribute
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.wording import choices


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Ends a scope, and gives its results."""

    name = "dlti_target.yield"

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(ScopeOp), Pure()))


def _properties(given: Mapping[str, object], path: KeyPath = ()) -> dict[str, Attribute]:
    properties: dict[str, Attribute] = {}
    for key, value in given.items():
        if key not in ANNOTATIONS:
            known = choices(key, ANNOTATIONS, "the keys of dlti_target.scope are")
            raise DescriptionError((*path, key), f"unknown key, set to {show(value)}; {known}")
        if value is not None:
            attr = value if isinstance(value, Attribute) else to_attribute(freeze(value, (key,)))
            check_annotation(key, attr, (*path, key))
            properties[key] = attr
    return properties


@irdl_op_definition
class ScopeOp(IRDLOperation):
    """Runs its region once, on the target that its keys select.

    The region may use values from outside, and may have several blocks, as it does after
    `convert-scf-to-cf`. The op is not speculatable, so `licm` leaves it where it is.

    >>> print(ScopeOp(Region(Block([YieldOp()])), device="gpu0"))
    dlti_target.scope <device = "gpu0"> {
      dlti_target.yield
    }
    """

    name = "dlti_target.scope"

    # Lookup checks these, in the same way as on modules and functions.
    spec = opt_prop_def(Attribute)
    device = opt_prop_def(Attribute)
    override = opt_prop_def(Attribute)
    options = opt_prop_def(Attribute)

    outputs = var_result_def()
    body = region_def()

    traits = traits_def(RecursiveMemoryEffect())

    def __init__(
        self,
        body: Region,
        result_types: Sequence[Attribute] = (),
        *,
        spec: Attribute | None = None,
        device: Attribute | str | None = None,
        override: Attribute | Mapping[str, object] | None = None,
        options: Attribute | None = None,
    ) -> None:
        given = {"spec": spec, "device": device, "override": override, "options": options}
        super().__init__(result_types=[result_types], regions=[body], properties=_properties(given))

    def yields(self) -> list[YieldOp]:
        """The terminators that leave the scope."""
        return [block.last_op for block in self.body.blocks if isinstance(block.last_op, YieldOp)]

    def verify_(self) -> None:
        if self.body.first_block is None or self.body.first_block.args:
            raise VerifyException("expected a region whose first block has no arguments")
        for block in self.body.blocks:
            last = block.last_op
            if last is None or not (isinstance(last, YieldOp) or last.successors):
                raise VerifyException("expected each block to end in dlti_target.yield or a branch")
        for terminator in self.yields():
            if terminator.operand_types != self.result_types:
                expected, got = (
                    ", ".join(map(str, types))
                    for types in (self.result_types, terminator.operand_types)
                )
                raise VerifyException(f"expected the scope to yield ({expected}), got ({got})")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = parse_entries(parser, _properties)
        types: list[Attribute] = []
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_type
            )
            types += [parser.parse_type()] if listed is None else listed
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        last = body.blocks[-1].last_op
        if not types and (
            last is None or not last.has_trait(IsTerminator, value_if_unregistered=False)
        ):
            body.blocks[-1].add_op(YieldOp())
        return cls.create(
            result_types=types,
            regions=[body],
            properties=properties,
            attributes=attributes.data if attributes else {},
        )

    def print(self, printer: Printer) -> None:
        def print_key(key: str) -> None:
            printer.print_string(f"{key} = ")
            printer.print_attribute(self.properties[key])

        printer.print_string(" ")
        with printer.in_angle_brackets():
            printer.print_list([key for key in ANNOTATIONS if key in self.properties], print_key)
        if self.outputs:
            printer.print_string(" -> ")
            bare = len(self.outputs) == 1 and not isinstance(self.result_types[0], FunctionType)
            with nullcontext() if bare else printer.in_parens():
                printer.print_list(self.result_types, printer.print_attribute)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)
