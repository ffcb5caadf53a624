"""The form in which sources build a description before it is verified."""

from contextlib import suppress
from typing import Any, cast

from tdx.dialects.dlti_target import parse_memory_string
from tdx.interfaces.errors import TdxError

Tree = dict[str, Any]
"""A description in plain Python values, as JSON and TOML hold it."""


def table(value: object) -> Tree:
    """`value` if it is a table, and an empty one if it is absent or anything else."""
    return cast(Tree, value) if isinstance(value, dict) else {}


def shared_levels(target: Tree) -> set[str]:
    """The names of the memory levels that `target` holds for its sub-targets.

    One that has units is a core itself, and its caches are not those of a device attached to it.
    """
    memory = target.get("memory")
    if target.get("units"):
        return set()
    if isinstance(memory, str):
        with suppress(TdxError):  # The verifier reports it, with its path.
            return set(parse_memory_string(memory))
    return {name for name, level in table(memory).items() if level is not None}
