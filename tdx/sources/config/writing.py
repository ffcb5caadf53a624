"""A description as the text of a file that `load_target` reads back as an equal one."""

import json
from collections.abc import Mapping

import tomli_w

from tdx.dialects.dlti_target import BaseTargetAttr, target_to_tree
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.trees import FORMAT
from tdx.dialects.dlti_target.values import Entries, Value, render
from tdx.sources.tree import Tree

_COLUMNS = 100


def to_json(target: BaseTargetAttr) -> str:
    """
    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> print(*to_json(CpuAttr(cores=8)).split())
    { "format": 1, "type": "cpu", "cores": 8 }
    """
    return json.dumps(_file_tree(target), indent=2) + "\n"


def to_toml(target: BaseTargetAttr) -> str:
    """
    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> to_toml(CpuAttr(cores=8)).splitlines()
    ['format = 1', 'type = "cpu"', 'cores = 8']
    """
    return tomli_w.dumps(_file_tree(target))


def to_mlir(target: BaseTargetAttr) -> str:
    """The attribute, with each dictionary that is too long for a line spread over several.

    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> to_mlir(CpuAttr(cores=8))
    '#dlti_target.cpu<cores = 8>\\n'
    """
    return _spread(target, "") + "\n"


def _file_tree(target: BaseTargetAttr) -> Tree:
    tree = target_to_tree(target)
    return {"format": FORMAT, **({"mlir": str(target)} if _has_base(tree) else tree)}


def _has_base(tree: Tree) -> bool:
    """Whether a target has a property called `base`, which a config file would take for its own."""
    subs: Mapping[str, Tree] = tree.get("targets", {})
    return "base" in tree or any(map(_has_base, subs.values()))


def _spread(value: Value, indent: str) -> str:
    text = render(value)
    if len(indent) + len(text) <= _COLUMNS or not isinstance(value, RecordAttr | Entries):
        return text
    entries, opening, closing = (
        (value, "{", "}") if isinstance(value, Entries) else (value.data, f"#{value.name}<", ">")
    )
    inner = indent + "  "
    lines = (
        inner + Entries([(key, item)]).text.removesuffix(render(item)) + _spread(item, inner)
        for key, item in entries.items()
    )
    return f"{opening}\n" + ",\n".join(lines) + closing
