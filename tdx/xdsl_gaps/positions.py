"""Errors as `file:line:column`, message and caret."""

import re
from traceback import walk_tb

from xdsl.dialects.builtin import FileLineColLoc, NameLoc
from xdsl.ir import Operation
from xdsl.utils.exceptions import ParseError

_CONTEXT_CHARS = 100
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _with_caret(name: str, line: int, column: int, message: str, source_line: str | None) -> str:
    first, *rest = message.strip().split("\n")
    lines = [f"{name}:{line}:{column}: error: {first}"]
    if source_line is not None:
        # A line can hold megabytes of weights.
        start = max(0, column - 1 - _CONTEXT_CHARS)
        end = column + _CONTEXT_CHARS
        before = "..." * (start > 0) + source_line[start : column - 1]
        lines.append(before + source_line[column - 1 : end] + "..." * (end < len(source_line)))
        lines.append(" " * len(before) + "^")
    return _CONTROL.sub(" ", "\n".join(lines + rest))


def describe_parse_error(error: ParseError) -> str:
    """The message, under its position, with the line of source and a caret."""
    span = error.span
    name, line, column = span.get_location()
    start = span.input.get_start_of_line(span.start)
    source_line = str(span.input.content[start : span.input.get_end_of_line(span.start)])
    return _with_caret(name, line, column, error.msg, source_line)


def op_at_fault(error: BaseException) -> Operation | None:
    """The op that `error` names, or else the one in hand: xDSL has that in the traceback alone."""
    if isinstance(named := getattr(error, "op", None), Operation):
        return named
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    values = (frame.f_locals.get(name) for frame in reversed(frames) for name in ("self", "op"))
    return next((value for value in values if isinstance(value, Operation)), None)


def file_position(op: Operation) -> FileLineColLoc | None:
    """Where `op` is in a file, or else the nearest op round it that came from one."""
    at = op.location
    while isinstance(at, NameLoc):
        at = at.location
    if isinstance(at, FileLineColLoc):
        return at
    return None if (parent := op.parent_op()) is None else file_position(parent)


def describe_op_error(op: Operation | None, message: str, name: str, text: str) -> str:
    """The message, at the position of `op`, with its line if that is in `text`, the file `name`."""
    if op is None or (at := file_position(op)) is None:
        return f"{name}: error: {message}"
    line = at.line.data
    lines = text.split("\n", line) if text and at.filename.data == name else []
    source_line = lines[line - 1] if 0 < line <= len(lines) else None
    return _with_caret(at.filename.data, line, at.column.data, message, source_line)
