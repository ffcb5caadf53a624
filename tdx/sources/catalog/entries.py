"""The files in `data/`: one entry each, named as LLVM names the processor.

An entry holds what belongs to a core: its caches and the speed of its units. `base` names an entry
to start from, `sources` says where the numbers come from, and `assumed` lists, as paths with `*`,
the values that those sources do not settle. The instruction set comes from LLVM's tables, and
`vector_bits` gives the length of a scalable unit.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, cast

from tdx.sources.tree import Tree

_FOLDER = Path(__file__).parent / "data"


@dataclass(frozen=True)
class CatalogEntry:
    """One file with its bases applied. Keys are paths such as `memory/L1/size`."""

    values: dict[str, Any]
    assumed: frozenset[str]
    sources: tuple[str, ...] = ()
    vector_bits: int | None = None


def names() -> list[str]:
    """The names of all entries, sorted.

    >>> {"znver5", "neoverse-v2", "sm_90"} <= set(names())
    True
    """
    return list(_names())


@cache
def _names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


def sources_of(name: str) -> tuple[str, ...]:
    """Where the numbers of the entry `name` come from, those that it inherits included.

    >>> any("llvm-mca" in source for source in sources_of("haswell"))
    True
    """
    return read_entry(name).sources


@cache
def read_entry(name: str) -> CatalogEntry:
    """The entry `name`, which must be one of `names()`."""
    file = tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))
    base = read_entry(file.pop("base")) if "base" in file else CatalogEntry({}, frozenset())
    patterns, sources = file.pop("assumed", []), file.pop("sources")
    vector_bits = file.pop("vector_bits", base.vector_bits)
    own = dict(_leaves(file))
    values = base.values | own
    listed = {
        path
        for path in values
        for pattern in patterns
        if fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
    }
    assumed = base.assumed.difference(own) | listed
    return CatalogEntry(
        values, assumed, tuple(dict.fromkeys((*sources, *base.sources))), vector_bits
    )


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(cast(Tree, value), f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value
