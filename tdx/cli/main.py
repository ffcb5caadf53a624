"""The `tdx` command. Each subcommand is a module, imported only when it runs."""

import argparse
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from io import TextIOWrapper

from tdx.interfaces.errors import TdxError
from tdx.interfaces.wording import printable
from tdx.xdsl_gaps.output_file import discard

_COMMANDS = {
    "opt": ("opt", "run passes on a file, as xdsl-opt does"),
    "compile": ("compile", "compile a file to a library that C or Python can call"),
    "show": ("show", "show this machine, a processor or a machine file"),
    "list": ("listing", "list the processors in the catalog"),
    "explain": ("explain", "say how each linalg op in a file would be tiled, and why"),
    "bench": ("bench", "check and time a function, untransformed and transformed"),
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""IR is many small objects that live long, so collecting as often as Python does is wasted."""


def main(argv: list[str] | None = None) -> int:
    """Run one subcommand, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    _prepare_streams()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    name = f"tdx {argv[0]}" if argv and argv[0] in _COMMANDS else "tdx"
    try:
        try:
            return _run(argv)
        finally:
            sys.stdout.flush()
    except TdxError as error:
        _report(_located(error), name)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        discard(sys.stdout)
        return _PIPE_CLOSED
    except OSError as error:  # A full disk or a closed stream.
        discard(sys.stdout)
        _report(f"{error.filename or 'cannot write'}: {error.strerror or error}", name)
        return 1


def _run(argv: list[str]) -> int:
    parser = _parser()
    # Only the first word is ours: the subcommand parses the rest, `--help` included.
    arguments = parser.parse_args(argv[:1])
    if arguments.version:
        print("tdx", import_module("importlib.metadata").version("xdsl-tdx"))
        return 0
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return 2
    return import_module(f"tdx.cli.{_COMMANDS[arguments.command][0]}").main(argv[1:])


def _prepare_streams() -> None:
    """Escape what the locale cannot show, and have writes to a closed standard output fail."""
    if sys.stdout is None:  # pyright: ignore[reportUnnecessaryComparison]
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:  # pyright: ignore[reportUnnecessaryComparison]
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportUnknownMemberType]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tdx",
        description="Describe hardware once, in the IR, and tile and vectorize from it.",
        epilog="`tdx COMMAND --help` gives a command's options.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _located(error: TdxError) -> str:
    """The message, after the position in the file of the op that it names."""
    if (op := getattr(error, "op", None)) is not None:
        from tdx.xdsl_gaps.positions import describe_op_error, file_position

        if file_position(op) is not None:
            return describe_op_error(op, str(error), "", "")
    return str(error)


def _report(message: str, name: str) -> None:
    lines = [printable(line) for line in message.split("\n")]
    is_located = ": error: " in lines[0]
    prefix = "" if is_located else f"{name}: error: "
    with suppress(OSError):  # The exit status still says it.
        print(prefix + "\n".join(lines), file=sys.stderr)
    discard(sys.stderr)
