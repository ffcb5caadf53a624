"""TOML and JSON files: a description's tree, in which any target may start from a `base`."""

import json
import tomllib
from collections.abc import Callable, Set
from typing import Any, cast

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree, target_to_tree
from tdx.dialects.dlti_target.limits import MAX_DEPTH, MAX_SUB_TARGETS
from tdx.dialects.dlti_target.values import TOO_DEEP, mismatch
from tdx.interfaces.errors import DescriptionError, KeyPath, TdxError
from tdx.interfaces.wording import quoted
from tdx.sources.config.inheritance import overlay
from tdx.sources.config.normalization import normalized
from tdx.sources.config.removal import with_removals
from tdx.sources.files import FileError
from tdx.sources.tree import Tree, shared_levels


def parse_toml(text: str) -> Tree:
    """The tree in a TOML text."""
    return _parsed("TOML", lambda: tomllib.loads(text))


def parse_json(text: str) -> Tree:
    """The tree in a JSON text. A key given twice is an error, as it is in TOML."""
    return _parsed("JSON", lambda: json.loads(text, object_pairs_hook=_without_repeats))


def _parsed(language: str, parse: Callable[[], object]) -> Tree:
    try:
        tree = parse()
    except ValueError as error:
        raise TdxError(f"not valid {language}: {error}") from None
    except RecursionError:
        raise TdxError(TOO_DEEP) from None
    if not isinstance(tree, dict):
        raise mismatch((), "an object at the top", tree)
    return cast(Tree, tree)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Tree:
    tree: Tree = {}
    for key, value in pairs:
        if key in tree:
            raise ValueError(f"the key {quoted(key)} is given twice in one object")
        tree[key] = value
    return tree


def config_target(tree: Tree, load_base: Callable[[str], BaseTargetAttr]) -> BaseTargetAttr:
    """The description in a config file's `tree`.

    >>> from tdx.sources import load_target
    >>> cpu = config_target({"base": "znver5", "memory": {"L2": {"size": "2 MiB"}}}, load_target)
    >>> cpu.query("memory", "L2", "size"), cpu.query("memory", "L2", "line")
    (2097152, 64)
    """
    inherited_targets = 0

    def base_tree(name: object, path: KeyPath) -> Tree:
        nonlocal inherited_targets
        if not isinstance(name, str):
            raise mismatch(path, "host, a processor's name or a path", name)
        try:
            base = load_base(name)
        except FileError as error:
            raise DescriptionError(path, str(error)) from None
        inherited_targets += 1 + base.total_sub_targets
        if inherited_targets > MAX_SUB_TARGETS:
            problem = f"the bases hold more than the limit of {MAX_SUB_TARGETS:,} sub-targets"
            raise DescriptionError(path, problem)
        return target_to_tree(base)

    def resolved(target: Tree, path: KeyPath, enclosing: Set[str]) -> Tree:
        if len(path) > MAX_DEPTH:
            raise DescriptionError(path, TOO_DEEP)
        own = {key: value for key, value in target.items() if key != "base"}
        if isinstance(own.get("targets"), dict):
            own["targets"] = {
                name: resolved(
                    cast(Tree, sub), (*path, "targets", name), enclosing | shared_levels(own)
                )
                if isinstance(sub, dict)
                else sub
                for name, sub in own["targets"].items()
            }
        if "base" in target:
            base = base_tree(target["base"], (*path, "base"))
            if "remove" in own:
                paths = own.pop("remove")
                base, own = with_removals(base, own, paths, (*path, "remove"))
            own = overlay(base, own, enclosing)
        return own

    return normalized(target_from_tree(resolved(tree, (), frozenset())))
