"""Taking keys out of a base: those that a file removes, and caches that would hide its own."""

import re
from collections.abc import Set
from copy import deepcopy
from typing import cast

from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.wording import choices, quoted
from tdx.sources.tree import Tree, table


def with_removals(base: Tree, own: Tree, paths: object, at: KeyPath) -> tuple[Tree, Tree]:
    """`base` and `own` such that their merge has nothing of `base` at `paths`, the key `remove`.

    >>> base = {"cores": 4, "memory": {"L1": {}}}
    >>> with_removals(base, {"memory": "L2:1M"}, ["cores", "memory"], ())
    ({'cores': 4}, {'memory': 'L2:1M', 'cores': None})
    """
    listed = cast(list[object], paths) if isinstance(paths, list) else [None]
    if not all(isinstance(path, str) for path in listed):
        raise mismatch(at, 'a list of key paths, such as ["memory/L3"]', cast(object, paths))
    trimmed, own = deepcopy(base), deepcopy(own)
    for path in sorted(set(cast(list[str], listed)), reverse=True):
        *parents, last = keys = path.split("/")
        node = base
        for key in keys:
            if key not in node:
                known = choices(key, node, "the keys there are")
                raise DescriptionError(at, f"the base has no {quoted(path)}; {known}")
            node = table(node[key])
        given = own
        for key in parents:
            given = table(given.setdefault(key, {}))
        if last in given:
            # The file has its own value here, which then replaces the base's instead of merging.
            node = trimmed
            for key in parents:
                node = node[key]
            del node[last]
        else:
            given[last] = None
    return trimmed, own


def skip_removed_levels(merged: Tree, base: Tree, own: Tree, enclosing: Set[str]) -> None:
    """Where a level of `base` is gone from `merged`, lead the one before it to the one after it."""
    levels, old = table(merged.get("memory")), table(base.get("memory"))
    for name in list(levels):
        level = dict(table(levels[name]))
        if "next" not in level or "next" in table(table(own.get("memory")).get(name)):
            continue
        while level.get("next") in old.keys() - levels.keys() - enclosing:
            level["next"] = old[level["next"]].get("next")
        levels[name] = {key: value for key, value in level.items() if value is not None}


def drop_hiding_levels(target: Tree, own: Tree, guessed: Set[str], enclosing: Set[str]) -> None:
    """Lead the caches of `target` into a level of `enclosing`, in place of an inherited one.

    `next = "L3"` finds a target's own L3 before that of an enclosing target. So a guessed L3 would
    hide the one that the file describes. `own` is what the file says of `target`, and `guessed`
    names the inherited levels whose size is assumed. Any other goes only if `own` links to it.

    >>> target = {"type": "cpu", "memory": {"L1": {}, "L2": {}, "L3": {}}}
    >>> drop_hiding_levels(target, {}, {"L3"}, {"L3"})
    >>> target["memory"]
    {'L1': {}, 'L2': {'next': 'L3'}}
    """
    levels, stated = table(target.get("memory")), table(own.get("memory"))
    linked = [table(level).get("next") for level in stated.values()]
    for name in sorted((enclosing & levels.keys()) - stated.keys()):
        if name not in linked and (name not in guessed or target.get("type") != "cpu"):
            continue
        beyond = _levels_from(name, levels)
        kept = {key: level for key, level in levels.items() if key in stated or key not in beyond}
        links = {key: table(level).get("next") for key, level in kept.items()}
        if name not in links.values():
            last = max(links.keys() - beyond, default=None)
            if last is None or links[last] is not None:
                continue
            kept[last] = table(kept[last]) | {"next": name}
        target["memory"] = kept
        return


def _levels_from(name: str, levels: Tree) -> set[str]:
    """`name` and the levels behind it: by `next`, and by number, as the catalog has no links."""
    found = {key for key in levels if re.fullmatch(r"L\d L\d", f"{name} {key}") and key > name}
    at: object = name
    for _ in levels:
        if isinstance(at, str) and at in levels:
            found.add(at)
            at = table(levels[at]).get("next")
    return found
