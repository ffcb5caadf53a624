"""One clear message under stock `xdsl-opt`, an ordinary exception everywhere else.

`xdsl-opt` lets every exception end in a traceback, and adds the whole module to one that passes
through a rewrite pattern. Python prints only the message of a `SystemExit`, so under `xdsl-opt`,
and there alone, our errors are that too.
"""

import sys
from collections.abc import Callable
from functools import wraps
from traceback import walk_stack
from typing import Any, TypeVar, cast

from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.pass_options import explain_bad_options
from tdx.xdsl_gaps.positions import describe_op_error, describe_parse_error

_Apply = TypeVar("_Apply", bound=Callable[..., None])


class DescriptionParseError(ParseError, TdxError):
    """A mistake in the text of a description, with its position."""


class _ParseExit(DescriptionParseError, SystemExit):
    """Still a `ParseError`, for `--parsing-diagnostics`."""

    @property
    def code(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return describe_parse_error(self)


class _PassExit(SystemExit, DiagnosticException):
    """Still a `DiagnosticException`, for `--verify-diagnostics`."""


def _under_stock_driver() -> bool:
    specs = (frame.f_globals.get("__spec__") for frame, _ in walk_stack(sys._getframe()))  # pyright: ignore[reportPrivateUsage]
    return any(getattr(spec, "name", None) == "xdsl.tools.xdsl_opt" for spec in specs)


def parse_error(span: Span[str] | Span[bytes], message: str) -> DescriptionParseError:
    """The exception to raise for a mistake at `span`."""
    kind = _ParseExit if _under_stock_driver() else DescriptionParseError
    return kind(span, message)


def driver_error(error: TdxError) -> BaseException:
    """The exception to raise for an error whose message already says where it is."""
    return _PassExit(str(error)) if _under_stock_driver() else error


def _reporting(function: Callable[..., Any], pass_name: str) -> Callable[..., Any]:
    @wraps(function)
    def report(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TdxError as error:
            vars(error).pop("__notes__", None)  # where a pattern rewriter puts the module
            if _under_stock_driver():
                # The message starts with the op's position if it has one, or else the pass's name.
                op = getattr(error, "op", None)
                raise _PassExit(describe_op_error(op, str(error), pass_name, "")) from None
            raise

    return report


class _ReportingApply:
    """Stands in for `apply` until its class exists, as `from_spec` needs wrapping too."""

    def __init__(self, apply: Callable[..., None]) -> None:
        self._apply = apply

    def __set_name__(self, owner: type[ModulePass], name: str) -> None:
        build = cast(Any, owner.from_spec).__func__

        def from_spec(cls: type[ModulePass], spec: ArgSpec) -> ModulePass:
            try:
                return build(cls, spec)
            except ValueError as error:
                raise TdxError(explain_bad_options(cls, spec) or str(error)) from None

        methods = {
            name: _reporting(self._apply, owner.name),
            "from_spec": classmethod(_reporting(from_spec, owner.name)),
        }
        for method_name, method in methods.items():
            setattr(owner, method_name, method)


def reports_errors(apply: _Apply) -> _Apply:
    """Decorate a pass's `apply`, to make a `TdxError` or a bad option end in one message.

    >>> from xdsl.passes import PassPipeline
    >>> class Quiet(ModulePass):
    ...     name = "quiet"
    ...
    ...     @reports_errors
    ...     def apply(self, ctx, op): ...
    >>> PassPipeline.parse_spec({"quiet": lambda: Quiet}, "quiet{level=3}")
    Traceback (most recent call last):
    tdx.interfaces.errors.TdxError: unknown option "level"; this pass has no options
    """
    return cast(_Apply, _ReportingApply(apply))
