"""LLVM 22's lists of CPUs and features, which `llvm/` holds for each architecture.

`python -m tests.unit.sources.llvm_tables` writes them from an installed LLVM.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from tdx.isa.architectures import architecture_of

Part = Literal["cpus", "levels", "only", "implies"]


def llvm_table(arch: str, part: Part) -> Mapping[str, str]:
    """One part of the table for `arch`; empty if there is none. Lists are joined by spaces.

    | Part | Maps | To |
    |---|---|---|
    | `cpus` | each CPU | those of its features that matter to a kernel |
    | `levels` | names such as `armv8.4a`, which are no CPU to LLVM | the same |
    | `only` | each CPU that runs only 32-bit or only 64-bit code | `32` or `64` |
    | `implies` | each feature | all others that it implies |
    """
    architecture = architecture_of(arch)
    return _read(architecture.name)[part] if architecture else {}


@cache
def _read(name: str) -> dict[str, dict[str, str]]:
    return json.loads((Path(__file__).parent / "llvm" / f"{name}.json").read_bytes())
