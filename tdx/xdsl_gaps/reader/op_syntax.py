"""Guards against the places where xDSL's syntax for an op is not upstream's."""

import re
from collections.abc import Iterable

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation
from xdsl.traits import SymbolOpInterface
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.generic_syntax import print_generically
from tdx.xdsl_gaps.reader.unknown import OWN_DIALECT

# The tests compare these with upstream's, with every property set.
_SAME_WITH_ATTRIBUTES = re.compile(
    r"builtin\.module|func\.(call|func)|memref\.(alloc|alloca|dealloc)|scf\.(for|if)"
    rf"|(linalg|{OWN_DIALECT})\..*"
)
_SAME = re.compile(
    r"(arith|func|math)\..*|scf\.yield|memref\.(dim|load|store|subview)"
    r"|tensor\.(collapse_shape|dim|empty|expand_shape|extract|extract_slice|insert_slice)"
)
_SIGNATURE_KEYS = ("arg_attrs", "res_attrs")


def adapt_properties(op: Operation) -> None:
    """Deal with the properties that xDSL lacks, where the op means the same without them."""
    if not isinstance(op, IRDLOperation):
        return
    for name in op.properties.keys() - op.get_irdl_definition().properties.keys():
        if name in ("overflowFlags", "fastmath"):  # They only grant freedom.
            del op.properties[name]
        elif op.name in ("builtin.module", "func.call", "func.func"):
            op.attributes[name] = op.properties.pop(name)  # Upstream looks there too.


def choose_syntax(op: Operation, was_generic: bool) -> None:
    """Have `op` print in the generic syntax, unless its own is known to say the same."""
    if not isinstance(op, IRDLOperation):
        return
    is_declaration = bool(op.regions) and not op.regions[0].blocks
    if is_declaration and any(key in op.properties for key in _SIGNATURE_KEYS):
        print_generically(op)  # xDSL prints a declaration's types alone.
    elif op.name == "scf.execute_region":
        print_generically(op)  # xDSL leaves out terminators that upstream needs.
    elif not _SAME_WITH_ATTRIBUTES.fullmatch(op.name):
        has_discardable = op.attributes.keys() - op.get_irdl_definition().attributes.keys()
        if has_discardable and not was_generic and op.has_trait(SymbolOpInterface):
            return  # Functions and the like list theirs after the keyword `attributes`.
        if has_discardable or (was_generic and not _SAME.fullmatch(op.name)):
            print_generically(op)


def dropped_keys(op: Operation, written: Iterable[str]) -> list[str]:
    """Those of the attributes written on `op` and its arguments that xDSL's parser has lost."""
    kept = op.attributes | op.properties
    for key in _SIGNATURE_KEYS:
        if isa(dictionaries := kept.get(key), ArrayAttr[DictionaryAttr]):
            for dictionary in dictionaries:
                kept |= dictionary.data
    return [key for key in written if key not in kept]
