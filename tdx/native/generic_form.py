"""Find functions in the text that `mlir-opt` prints in generic form.

The text is not parsed whole, as it may hold ops that xDSL lacks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, FunctionType, StringAttr
from xdsl.parser import Parser

from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

_FUNCTION = re.compile(r'^  "func\.func"\(\) <(\{.*\})> \(\{\n((?s:.*?))^  \}\)', re.MULTILINE)


@dataclass(frozen=True)
class FunctionText:
    """A function at the top level of a module."""

    name: str
    type: FunctionType
    is_public: bool
    body: str
    body_span: tuple[int, int]


def to_generic_form(text: str, *passes: str) -> str:
    """`text` after upstream's `passes`, with one op a line and no aliases."""
    printing = ("--mlir-print-op-generic", "--mlir-print-local-scope")
    return run_tool(find_toolchain().mlir_opt, *passes, *printing, text=text)


def defined_functions(generic_text: str) -> Iterator[FunctionText]:
    """The functions that have a body."""
    for match in _FUNCTION.finditer(generic_text):
        properties = Parser(Context(allow_unregistered=True), match[1]).parse_attribute()
        assert isinstance(properties, DictionaryAttr)
        name, type_ = properties.data["sym_name"], properties.data["function_type"]
        assert isinstance(name, StringAttr) and isinstance(type_, FunctionType)
        is_public = properties.data.get("sym_visibility") in (None, StringAttr("public"))
        if match[2]:
            yield FunctionText(name.data, type_, is_public, match[2], match.span(2))


def symbol_name(reference: str) -> str:
    """The name in a reference, which may be quoted.

    >>> symbol_name('@"two words"')
    'two words'
    """
    return Parser(Context(), reference).parse_symbol_name().data
