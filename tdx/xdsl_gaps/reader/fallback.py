"""Reads a source in Python, and through `mlir-opt` if that fails where upstream may know better."""

from collections.abc import Iterator
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input, Span

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.linalg.bodies import MeaninglessOpError
from tdx.xdsl_gaps.linalg_ops import written_name
from tdx.xdsl_gaps.opaque import make_opaque
from tdx.xdsl_gaps.positions import file_position, op_at_fault
from tdx.xdsl_gaps.reader.disguise import Disguise
from tdx.xdsl_gaps.reader.mlir_opt import RejectedError, generic_text, upstream_dialects
from tdx.xdsl_gaps.reader.parser import Reader
from tdx.xdsl_gaps.reader.source import CertainError, Source, SourceError
from tdx.xdsl_gaps.reader.unknown import OWN_DIALECT
from tdx.xdsl_gaps.toolchain import ToolError

_XDSL_LACKS_IT = ("is not registered", "does not have a custom format")
_UPSTREAM_LACKS_IT = ("is unknown", "not found for custom op")


class VerifierError(SourceError):
    """The module parses, but does not verify."""


def read_source(
    source: Source, ctx: Context, *, implicit_module: bool = True, verify: bool = True
) -> ModuleOp:
    """The module in `source`. Raises xDSL's `ParseError`, or else a `SourceError`."""
    if source.is_from_upstream:
        module = _parse_printed(Reader.of(ctx, source), source.name)
        _make_verifiable(module)
    else:
        try:
            module = Reader.of(ctx, source).parse_module(implicit_module)
        except (CertainError, TdxError):
            raise
        except ParseError as error:
            if not implicit_module:
                raise
            module = _after_parse_error(error, source, ctx)
        else:
            return _verified(module, source, ctx) if verify else module
    return _verified(module, source, None) if verify else module


def _after_parse_error(error: ParseError, source: Source, ctx: Context) -> ModuleOp:
    _, line, column = error.span.get_location()
    try:
        return _through_upstream(source, ctx)
    except RejectedError as rejection:
        if isinstance(error.__cause__, MeaninglessOpError) or not _is_telling(rejection):
            raise error from error.__cause__
        if rejection.line != line:
            note = f"note: xDSL's parser stops at {line}:{column}: {error.msg}"
            raise _at(source, rejection, note) from None
        if any(words in error.msg for words in _XDSL_LACKS_IT):
            raise _at(source, rejection) from None
        raise error from error.__cause__
    except ToolError as failure:
        error.msg += _needs_mlir_opt(failure)
        raise error from error.__cause__


def _verified(module: ModuleOp, source: Source, ctx: Context | None) -> ModuleOp:
    """`module`, or upstream's reading of `source` if there is a `ctx` to read it in."""
    try:
        module.verify()
        return module
    except Exception as error:
        problem = error
    op = op_at_fault(problem)
    name = "the module" if op is None else written_name(op)
    # xDSL's verifiers meet some bad input with an assertion or the like.
    is_worded = isinstance(problem, DiagnosticException | TdxError)
    message = f"{name} does not verify" + (f": {problem}" if is_worded else "")
    if ctx is not None and not name.startswith(OWN_DIALECT):
        try:
            return _verified(_through_upstream(source, ctx), source, None)
        except RejectedError as rejection:
            at = None if op is None else file_position(op)
            if at is not None and _is_telling(rejection) and rejection.line != at.line.data:
                note = f"note: xDSL's verifier stops at line {at.line.data}: {message}"
                raise _at(source, rejection, note) from problem
        except ToolError as failure:
            message += _needs_mlir_opt(failure)
    raise VerifierError(str(source.error_at_op(problem, message))) from problem


def _is_telling(rejection: RejectedError) -> bool:
    """Whether upstream found a mistake in the file, and not just an op that only xDSL has."""
    return rejection.line > 0 and not any(words in str(rejection) for words in _UPSTREAM_LACKS_IT)


def _needs_mlir_opt(failure: ToolError) -> str:
    return f"\nnote: if this is valid upstream MLIR, tdx needs mlir-opt to read it: {failure}"


def _at(source: Source, rejection: RejectedError, *notes: str) -> ParseError:
    """Upstream's error, at its place in the source."""
    line, column = rejection.line, rejection.column
    *before, rest = source.text.split("\n", max(0, line - source.first_line))
    on_line = rest.partition("\n")[0].encode()[: max(0, column - 1)].decode(errors="ignore")
    start = sum(map(len, before)) + len(before) + len(on_line)
    span = Span(start, start, Input(source.text, source.name), source.first_line - 1)
    return ParseError(span, "\n".join([str(rejection), *notes]))


def _through_upstream(source: Source, ctx: Context) -> ModuleOp:
    disguise = Disguise(ctx, source)
    with generic_text(_pieces(replace(source, text=disguise.text))) as stream:
        printed = Source.from_stream(stream, source.name)
    weights = {**source.weights, **printed.weights}
    reader = Reader.of(ctx, replace(printed, weights=weights, is_from_upstream=True))
    reader.held = disguise.attributes
    module = _parse_printed(reader, source.name)
    disguise.restore_scopes(module)
    _make_verifiable(module)
    return module


def _parse_printed(reader: Reader, name: str) -> ModuleOp:
    try:
        return reader.parse_module()
    except ParseError as error:  # Its position is in a text that the user never sees.
        raise SourceError(
            f"{name}: error: {error.msg}, in the file as mlir-opt prints it"
        ) from None


def _pieces(source: Source) -> Iterator[bytes]:
    yield b"\n" * (source.first_line - 1)
    yield from (piece.encode() for piece in source.with_dense_weights())


def _make_verifiable(module: ModuleOp) -> None:
    """Make opaque every op that upstream has verified and xDSL rejects.

    That can make others fail, such as a terminator that wants a parent of some class.
    """
    while failing := [op for op in module.walk() if op is not module and _is_misjudged(op)]:
        for op in failing:
            make_opaque(op)


def _is_misjudged(op: Operation) -> bool:
    if isinstance(op, UnregisteredOp):
        return False
    try:
        op.verify(verify_nested_ops=False)
    except Exception:
        return op.dialect_name() in upstream_dialects()
    return False
