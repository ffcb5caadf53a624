"""Has upstream's `mlir-opt` rewrite a file in the generic syntax, which needs no op's parser."""

import re
import subprocess
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from tdx.xdsl_gaps.toolchain import ToolError, find_tool, run_tool

INPUT_NAME = "<stdin>"
"""What the locations in its output call the input."""

_FLAGS = ("--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-debuginfo")
_ERROR = re.compile(r"^(?:(.*?):(\d+):(\d+): )?(?:.*?: )?error: (.*)", re.MULTILINE)


class RejectedError(ToolError):
    """`mlir-opt` does not accept the input."""

    def __init__(self, diagnostics: str, status: int) -> None:
        match = _ERROR.search(diagnostics)
        super().__init__(match[4][:500] if match else f"mlir-opt failed with status {status}")
        self.line = self.column = 0
        """In the input, or 0 if the error points elsewhere."""
        if match and match[1] == INPUT_NAME:
            self.line, self.column = int(match[2]), int(match[3])


@contextmanager
def generic_text(pieces: Iterable[bytes]) -> Generator[IO[bytes]]:
    """A stream of the text or bytecode `pieces` in the generic syntax, with locations."""
    command = (find_tool("mlir-opt"), *_FLAGS)
    try:
        with TemporaryFile() as given, TemporaryFile() as printed:
            given.writelines(pieces)
            given.seek(0)
            done = subprocess.run(
                command, stdin=given, stdout=printed, stderr=subprocess.PIPE, check=False
            )
            if done.returncode:
                raise RejectedError(done.stderr.decode(errors="replace"), done.returncode)
            printed.seek(0)
            yield printed
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None


def upstream_dialects() -> frozenset[str]:
    """The dialects whose ops `mlir-opt` verifies. It lets all others through unseen."""
    return _dialects(find_tool("mlir-opt"))


@cache
def _dialects(mlir_opt: Path) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", run_tool(mlir_opt, "--show-dialects").partition(":")[2]))
