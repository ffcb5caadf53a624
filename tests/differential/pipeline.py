"""Apply the passes to a case, checking all that can be checked without running it."""

from functools import cache
from io import StringIO
from traceback import extract_tb

from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.universe import Universe

from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.toolchain import ToolError
from tdx.xdsl_gaps.writer import write_module


class Fault(Exception):
    """Its message is one line: the kind of fault, a colon, and the detail."""


@cache
def _universe():
    return Universe.get_multiverse()


def stock_context(allow_unregistered=False):
    """The context of stock `xdsl-opt`."""
    context = Context(allow_unregistered)
    for name, dialect in _universe().all_dialects.items():
        context.register_dialect(name, dialect)
    return context


def apply_pass(name, module):
    _universe().all_passes[name]()().apply(stock_context(), module)


def run_passes(text, *names):
    """`text` after the passes, as `tdx opt` prints it."""
    module = read_module(text)
    for name in names:
        apply_pass(name, module)
        module.verify()
    return write_module(module)


def _reread(text):
    """xDSL lacks tensor.generate. Only a program that had one may still have it."""
    module = Parser(stock_context("tensor.generate" in text), text).parse_module()
    module.verify()
    return module


def _generic_text(module):
    stream = StringIO()
    Printer(stream, print_generic_format=True).print_op(module)
    return stream.getvalue()


def attempt(kind, action, *arguments):
    """The result of `action`. Any exception becomes a `Fault` of this `kind`."""
    try:
        return action(*arguments)
    except ToolError as error:
        raise Fault(f"{kind}: {str(error).splitlines()[0]}") from error
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        lines = [line.strip() for line in str(error).splitlines() if line.strip(" ^-|")]
        where = f"{place.filename.rpartition('/')[2]}:{place.lineno}"
        raise Fault(f"{kind}: {type(error).__name__} at {where}: {''.join(lines[-1:])}") from error


def transform(case):
    """The module for upstream MLIR. Raises `Fault`."""
    text = case.annotated_text()
    module = attempt("unreadable input", read_module, text, "in", stock_context(True))
    for name in case.passes:
        attempt(f"{name} failed", apply_pass, name, module)
    attempt("invalid output", module.verify)
    if case.is_sampled:
        again = attempt("unreadable output", _reread, write_module(module))
        once = _generic_text(again)
        attempt(f"{case.passes[-1]} failed on its own output", apply_pass, case.passes[-1], again)
        if _generic_text(again) != once:
            raise Fault(f"not idempotent: a second {case.passes[-1]} changes the output")
    attempt("lower-target failed", apply_pass, "lower-target", module)
    # But for scopes, lower-target changes only attributes.
    if case.number % (3 if case.outer_target else 45) == 1:
        attempt("unreadable output of lower-target", _reread, write_module(module))
    return module
