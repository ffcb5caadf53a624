"""`tdx compile`: from an MLIR file to a library that C or Python can call."""

import argparse
from pathlib import Path

from tdx.cli.progress import showing_progress
from tdx.cli.reading import read_file
from tdx.cli.target_options import add_target_options, attach_target_options
from tdx.interfaces.errors import TdxError
from tdx.native.compilation import check_form, compile_file
from tdx.scopes import ScopeError
from tdx.xdsl_gaps.positions import describe_op_error


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tdx compile",
        description="Optimize an MLIR file for its target and compile it. A C header is written "
        "beside a library or an object.",
    )
    parser.add_argument("file", help="an MLIR file, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="a library (.so), an object (.o), assembly (.s) or LLVM IR (.ll)",
    )
    add_target_options(parser)
    options = parser.parse_args(argv)
    check_form(options.output)
    written = [options.output.with_suffix(s) for s in (options.output.suffix, ".h", ".weights")]
    if Path(options.file).resolve() in map(Path.resolve, written):
        raise TdxError(f"the output would overwrite the input, {options.file}")
    with showing_progress() as progress:
        progress(f"reading {options.file}")
        context, module = read_file(options.file)
        attach_target_options(options, context, module)
        try:
            compile_file(module, options.output, progress)
        except ScopeError as error:
            raise TdxError(describe_op_error(error.op, str(error), options.file, "")) from None
    return 0
