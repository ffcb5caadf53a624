"""The forms of linalg ops that xDSL misreads, or reads and then prints as something else."""

from collections.abc import Callable
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured, prints_faithfully
from tdx.xdsl_gaps.multi_result import parsable_copy

_T = TypeVar("_T")


class LinalgForms(Parser):
    """Gives each linalg op the meaning that upstream gives it, in a form that prints as that."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self.open_ops: list[str] = []
        """The names of the ops being read, outermost first. An error leaves them in place."""
        self._leading_dicts: dict[int, dict[str, Attribute]] = {}
        self._structured_ops: list[tuple[Operation, Span]] = []

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self.open_ops.append(name)
        try:
            return super()._get_op_by_name(name)
        except ParseError as error:  # xDSL points at whatever follows the name.
            name_start = self.lexer.input.content.rfind(name, 0, error.span.start)
            self.raise_error(error.msg, name_start if name_start >= 0 else None)

    def _in_generic(self) -> bool:
        return self.open_ops[-1:] == ["linalg.generic"]

    def parse_operation(self) -> Operation:
        start = self._current_token.span
        op = super().parse_operation()
        # xDSL takes the keys that it knows out of a generic's first dictionary, and drops the rest.
        op.attributes |= self._leading_dicts.pop(len(self.open_ops), {})
        self.open_ops.pop()
        if is_structured(op):
            self._structured_ops.append((op, start))
        return op

    def parse_optional_attr_dict(self) -> dict[str, Attribute]:
        attributes = super().parse_optional_attr_dict()
        if self._in_generic():
            self._leading_dicts.setdefault(len(self.open_ops), attributes)
        return attributes

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], _T], context_msg: str = ""
    ) -> list[_T]:
        # The result types of a generic, which both tools print in parentheses if there are several.
        if (
            delimiter is self.Delimiter.NONE
            and parse == self.parse_attribute
            and self._in_generic()
            and self._current_token.text == "("
        ):
            delimiter = self.Delimiter.PAREN
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        module = super().parse_module(allow_implicit_module)
        for op, start in self._structured_ops:
            try:
                replacement = _faithful_copy(op)
            except TdxError as error:
                raise ParseError(start, str(error)) from None
            except (AssertionError, AttributeError, LookupError, ValueError):
                raise ParseError(start, f"{op.name} is malformed") from None
            if replacement is not None:
                Rewriter.replace_op(op, replacement)
        return module


def _faithful_copy(op: Operation) -> Operation | None:
    if prints_faithfully(op):
        return parsable_copy(op)
    generic = as_generic(op)
    assert generic is not None
    generic.attributes |= {
        key: value for key, value in op.attributes.items() if not key.startswith("linalg.")
    }
    return generic
