"""`tdx opt`: `xdsl-opt` with our reader and writer, and errors that point at the source."""

import argparse
import dataclasses
import sys
from contextlib import nullcontext
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline, parse_spec
from xdsl.utils.exceptions import (
    ArgSpecParseError,
    DiagnosticException,
    ParseError,
    ShrinkException,
)

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.output_file import replacing
from tdx.xdsl_gaps.positions import describe_parse_error
from tdx.xdsl_gaps.reader import Source, SourceError
from tdx.xdsl_gaps.reader.fallback import VerifierError, read_source
from tdx.xdsl_gaps.stock_driver import SafeDriver, correct_pipeline, stream_result

_SEPARATOR = "// -----"
_MLIR_FRONTENDS = ("mlir", "tdx")


class _Driver(SafeDriver):
    """xDSL's flags, passes and targets. Its own `run` empties the output file before it parses."""

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.prog = "tdx opt"
        super().register_all_arguments(arg_parser)

    def setup_pipeline(self) -> None:
        for spec in parse_pipeline(self.args.passes):
            if spec.name not in self.available_passes:
                near = get_close_matches(spec.name, self.available_passes, n=1)
                hint = f"did you mean {near[0]}?" if near else "`tdx opt --help` lists the passes"
                raise TdxError(f"unknown pass {spec.name!r}; {hint}")
        super().setup_pipeline()
        correct_pipeline(self)

    def run(self) -> None:
        source = Source.load(self.args.input_file or "-")
        chunks = source.split(_SEPARATOR) if self.args.split_input_file else [source]
        to_stdout = self.args.output_file in (None, "-")
        destination = nullcontext(sys.stdout) if to_stdout else replacing(self.args.output_file)
        with destination as output:
            for index, chunk in enumerate(chunks):
                output.write(f"{_SEPARATOR}\n" if index else "")
                if (module := self._parse(chunk)) is not None:
                    self._transform(chunk, module, output)

    def _parse(self, source: Source) -> ModuleOp | None:
        suffix = Path(source.name).suffix.removeprefix(".")
        frontend = parse_spec(self.args.frontend).name if self.args.frontend else suffix
        try:
            if frontend in self.available_frontends and frontend not in _MLIR_FRONTENDS:
                return self.parse_chunk(BytesIO(source.text.encode()), suffix)
            return read_source(
                source,
                self.ctx,
                implicit_module=not self.args.no_implicit_module,
                verify=not self.args.disable_verify,
            )
        except VerifierError as error:
            is_diagnostic = isinstance(error.__cause__, DiagnosticException | TdxError)
            _report(error, is_diagnostic and self.args.verify_diagnostics)
            return None
        except ParseError as error:
            error.span = dataclasses.replace(error.span, line_offset=source.first_line - 1)
            # To xdsl-opt, an attribute that does not verify is no parse error.
            expected = self.args.parsing_diagnostics or (
                self.args.verify_diagnostics and isinstance(error.__cause__, DiagnosticException)
            )
            _report(SourceError(describe_parse_error(error)), expected)
            return None

    def _transform(self, source: Source, module: ModuleOp, output: IO[str]) -> None:
        between_passes = self.pipeline.callback
        assert between_passes is not None
        stage = "as read"

        def track(done: ModulePass | None, module: ModuleOp, next: ModulePass | None) -> None:
            nonlocal stage
            stage = stage if done is None else f"after {done.name}"
            between_passes(done, module, next)
            stage = "while printing" if next is None else next.name

        try:
            dataclasses.replace(self.pipeline, callback=track).apply(self.ctx, module)
            stream_result(self, module, output)
        except (ShrinkException, OSError):
            raise
        except Exception as error:
            is_diagnostic = isinstance(error, DiagnosticException | TdxError)
            if is_diagnostic:
                located = source.error_at_op(error, f"{stage}: {error}")
            else:
                note = "note: for the traceback, run xdsl-opt -f tdx with the same arguments"
                located = source.error_at_op(error, f"{stage}: {error!r}\n{note}")
            _report(located, is_diagnostic and self.args.verify_diagnostics)


def _report(error: SourceError, expected: bool) -> None:
    if not expected:
        raise error from None
    print(error)


def main(argv: list[str]) -> int:
    """Run `tdx opt` with the arguments of `xdsl-opt`."""
    try:
        driver = _Driver("xdsl-opt, for files as upstream MLIR writes them", argv)
    except (ArgSpecParseError, ValueError) as error:
        raise TdxError(str(error).rstrip()) from None
    try:
        driver.run()
    except ShrinkException:
        print("Success, can shrink")
        return 0
    if driver.args.shrink:
        print("Failure, can't shrink")
    return int(driver.args.shrink)
