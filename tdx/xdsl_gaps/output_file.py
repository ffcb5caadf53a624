"""Writing a result so that a failure leaves things as they were. `xdsl-opt -o` does not."""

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
