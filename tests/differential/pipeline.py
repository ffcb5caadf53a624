"""Apply the passes to a case, checking all that can be checked without running it."""

from functools import cache
from io import StringIO
from traceback import extract_tb

from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.universe import Universe

from tdx.xdsl_gaps.reader import read_module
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
    module.verify()


def run_passes(text, *names):
    """`text` after the passes, as `tdx opt` prints it."""
    module = read_module(text)
    for name in names:
        apply_pass(name, module)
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


def _attempt(kind, action, *arguments):
    try:
        return action(*arguments)
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        lines = [line.strip() for line in str(error).splitlines() if line.strip(" ^-|")]
        where = f"{place.filename.rpartition('/')[2]}:{place.lineno}"
        raise Fault(f"{kind}: {type(error).__name__} at {where}: {''.join(lines[-1:])}") from error


def transform(case):
    """The text for upstream MLIR. Raises `Fault`."""
    module = _attempt(
        "unreadable input", read_module, case.annotated_text(), "in", stock_context(True)
    )
    for name in case.passes:
        _attempt(f"{name} failed", apply_pass, name, module)
    # Parsing is the slowest step, and what it finds is common to many cases, so it takes a sample.
    if case.number % 3 == 0:
        again = _attempt("unreadable output", _reread, write_module(module))
        once = _generic_text(again)
        _attempt(f"{case.passes[-1]} failed on its own output", apply_pass, case.passes[-1], again)
        if _generic_text(again) != once:
            raise Fault(f"not idempotent: a second {case.passes[-1]} changes the output")
    _attempt("lower-target failed", apply_pass, "lower-target", module)
    text = write_module(module)
    # But for scopes, lower-target changes only attributes.
    if case.number % (3 if case.outer_target else 15) == 1:
        _attempt("unreadable output of lower-target", _reread, text)
    return text
