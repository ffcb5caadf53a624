"""Writing a result so that a failure leaves things as they were. `xdsl-opt -o` does not."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from tdx.interfaces.errors import TdxError


class OutputError(TdxError):
    """A result could not be written."""


@contextmanager
def drafting(path: str | PathLike[str]) -> Generator[Path]:
    """A file to write, which lands at `path` whole or not at all. Links and permissions stay."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file() and not target.is_dir():
            yield target  # Nothing to lose: a device or a pipe.
            return
        target = target.resolve()
        if exists := target.exists():
            target.open("a").close()  # A rename would replace a read-only file too.
        with TemporaryDirectory(dir=target.parent, prefix=".tdx-") as directory:
            yield (draft := Path(directory, Path(path).name))
            if exists:
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: str | PathLike[str]) -> Generator[IO[str]]:
    """`drafting`, as a stream of text."""
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as stream:
        yield stream


@contextmanager
def standard_output() -> Generator[IO[str]]:
    """Standard output, where a full disk or a closed stream is an `OutputError`."""
    if sys.stdout is None:  # pyright: ignore[reportUnnecessaryComparison]
        raise OutputError("cannot write: standard output is closed")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        if error.filename is not None:  # It is about some other file.
            raise
        discard(sys.stdout)
        raise OutputError(f"cannot write: {error.strerror}") from None


def discard(stream: IO[str]) -> None:
    """Drop what `stream` could not write, or Python tries again as it exits, and complains."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
