"""Ops, attributes and types that xDSL cannot represent, held to print as they were read."""

import re
from functools import cache

from xdsl.dialects.builtin import ArrayAttr, StringAttr, UnregisteredOp
from xdsl.ir import BuiltinAttribute, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, OpTrait

RESOURCE_USE = re.compile(r'(?<=dense_resource<)("[^"]*"|[^>]*)')


@cache
def opaque_op_class(name: str) -> type[Operation]:
    """The class of an op that no pass looks into, though it may look into its regions."""

    class OpaqueOp(UnregisteredOp.with_name(name)):  # pyright: ignore[reportUntypedBaseClass]
        @classmethod
        def has_trait(
            cls, trait: type[OpTrait] | OpTrait, *, value_if_unregistered: bool = True
        ) -> bool:
            # xDSL says yes to every trait, so a call in such an op looks for its callee there.
            kind = trait if isinstance(trait, type) else type(trait)
            return value_if_unregistered and kind in (IsTerminator, NoTerminator, IsolatedFromAbove)

    return OpaqueOp


def make_opaque(op: Operation) -> None:
    """Turn `op`, in place, into an op that xDSL neither verifies nor transforms."""
    op.attributes["op_name__"] = StringAttr(op.name)
    op.__class__ = opaque_op_class(op.name)


def _print_text(printer: Printer, text: StringAttr, resources: ArrayAttr[StringAttr]) -> None:
    first, *rest = RESOURCE_USE.split(text.data)[::2]
    printer.print_string(first)
    for resource, piece in zip(resources, rest, strict=True):
        printer.print_resource_handle("builtin", resource.data)
        printer.print_string(piece)


@irdl_attr_definition
class OpaqueAttribute(ParametrizedAttribute, BuiltinAttribute):
    """An attribute as its text, with the handles of the resources that the text names."""

    name = "tdx.opaque_attribute"

    text: StringAttr
    resources: ArrayAttr[StringAttr]

    def print_builtin(self, printer: Printer) -> None:
        _print_text(printer, self.text, self.resources)


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, BuiltinAttribute, TypeAttribute):
    """A type as its text."""

    name = "tdx.opaque_type"

    text: StringAttr
    resources: ArrayAttr[StringAttr]

    def print_builtin(self, printer: Printer) -> None:
        _print_text(printer, self.text, self.resources)
