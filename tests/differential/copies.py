"""Count the copies that upstream's bufferization adds to programs."""

import subprocess

from tdx.native import find_toolchain

BUFFERIZE = (
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map",
    "--canonicalize",
    "--cse",
    "--canonicalize",
)
_MARKER = "// -----"


def copies_added_by_bufferizing(texts):
    """A number for each text, or None if upstream refuses it. One process does them all."""
    if not (texts := list(texts)):
        return []
    command = [find_toolchain().mlir_opt, "--split-input-file", "--mlir-disable-threading"]
    joined = f"\n{_MARKER}\n".join(texts)
    done = subprocess.run(
        [*command, *BUFFERIZE], input=joined, capture_output=True, text=True, check=False
    )
    if done.returncode < 0:  # A crash loses the results of the others too.
        alone = ([None] if len(texts) == 1 else copies_added_by_bufferizing([t]) for t in texts)
        return [count for [count] in alone]
    return [
        after.count("memref.copy") - before.count("memref.copy") if after.strip() else None
        for before, after in zip(texts, done.stdout.split(_MARKER), strict=True)
    ]
