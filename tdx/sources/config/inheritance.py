"""Merging what a config file says of a target into its `base`, and updating `assumed` and units."""

from collections.abc import Iterator, Set
from typing import cast

from tdx.interfaces.errors import KeyPath
from tdx.isa import llvm_spellings, units_for, with_implied, without
from tdx.sources.completion import entry_for
from tdx.sources.config.removal import drop_hiding_levels, skip_removed_levels
from tdx.sources.tree import Tree, shared_levels, table


def overlay(base: Tree, own: Tree, enclosing: Set[str] = frozenset()) -> Tree:
    """`base` with the values of `own`, which is not verified yet. Tables merge key by key.

    `None` takes a key away. `enclosing` names the levels that the file gives enclosing targets.

    >>> base = {"memory": {"L1": {"size": 32768, "ways": 8}}, "assumed": ["memory"]}
    >>> overlay(base, {"memory": {"l1": {"size": "48K"}}})
    {'memory': {'L1': {'size': '48K', 'ways': 8}}, 'assumed': ['memory/L1/ways']}
    """
    own = _in_case_of(base, own)
    base = _with_isa_of(own, base)
    merged = _merged(base, own)
    for key in ("memory", "units"):
        if key in base and key not in merged:
            merged[key] = {}  # Left absent, it would be filled in again from the catalog.
    if levels := table(merged.get("memory")):
        merged["memory"] = dict(levels)
        skip_removed_levels(merged, base, own, enclosing)
    guessed = {name for name in table(base.get("memory")) if _assumes(base, f"memory/{name}/size")}
    drop_hiding_levels(merged, own, guessed, enclosing)
    subs, own_subs = table(base.get("targets")), table(own.get("targets"))
    around = enclosing | shared_levels(own)
    if kept := subs.keys() & table(merged.get("targets")).keys():
        merged["targets"] = dict(merged["targets"])
        for name in kept:
            own_sub = own_subs.get(name, {})
            if isinstance(own_sub, dict) and "mlir" not in subs[name] and "mlir" not in own_sub:
                merged["targets"][name] = overlay(subs[name], cast(Tree, own_sub), around)
    inherited = [
        "/".join(path)
        for listed in base.get("assumed", ())
        for path in _untouched(tuple(listed.split("/")), merged, own)
        if _has(merged, path)
    ]
    stated = own.get("assumed", [])
    if isinstance(stated, list):
        merged["assumed"] = inherited + cast(list[object], stated) or None
    return merged


def _assumes(target: Tree, path: str) -> bool:
    return any(f"{path}/".startswith(f"{listed}/") for listed in target.get("assumed", ()))


def _has(tree: Tree, path: KeyPath) -> bool:
    return path[0] in tree and (len(path) == 1 or _has(table(tree[path[0]]), path[1:]))


def _in_case_of(base: Tree, own: Tree) -> Tree:
    """`own`, in which a level `l2` means the base's `L2`, and a unit `AVX2` its `avx2`."""
    own = dict(own)
    for key in ("memory", "units"):
        if given := table(own.get(key)):
            known = {name.lower(): name for name in table(base.get(key)) if name not in given}
            own[key] = {known.pop(name.lower(), name): value for name, value in given.items()}
    return own


def _merged(base: Tree, own: Tree) -> Tree:
    merged = dict(base)
    for key, value in own.items():
        inner = table(base.get(key))
        is_table = isinstance(value, dict) and "mlir" not in inner and "mlir" not in value
        merged[key] = _merged(inner, cast(Tree, value)) if inner and is_table else value
    return {key: value for key, value in merged.items() if value is not None or key not in base}


def _with_isa_of(own: Tree, base: Tree) -> Tree:
    """`base` with the features and units that `own` implies: no AVX-512 unit without AVX-512."""
    arch = own.get("arch", base.get("arch"))
    if base.get("type") != "cpu" or not isinstance(arch, str):
        return base
    features, disabled = (_spelled(arch, own.get(key)) for key in ("features", "disabled_features"))
    model = own.get("model")
    if features is None and model != base.get("model") and _assumes(base, "features"):
        # The base guessed its features from another model than the one that the file names.
        features = (
            entry_for({"type": "cpu", "model": model}) if isinstance(model, str) else {}
        ).get("features")
    if features is None and (disabled is None or "features" not in base):
        return base
    if features is None:
        features = base["features"]
    else:
        still_disabled = set(base.get("disabled_features", ())) - with_implied(arch, features)
        base = base | {"disabled_features": sorted(still_disabled) or None}
    features = without(arch, features, disabled or ())

    old, assumed = table(base.get("units")), list(base.get("assumed", ()))
    units = {name: unit for name, unit in old.items() if "features" not in unit}
    for name, unit in units_for(arch, features).items():
        kept = {key: value for key, value in old.get(name, {}).items() if key != "dot_products"}
        units[name] = kept | unit
        if "bits" in kept and (kept["bits"] >= unit["bits"] or not unit.get("scalable")):
            units[name]["bits"] = kept["bits"]
        elif unit.get("scalable"):
            assumed.append(f"units/{name}/bits")  # Features give only the least length.
    return base | {"features": features, "units": units, "assumed": assumed}


def _spelled(arch: str, flags: object) -> list[str] | None:
    if not isinstance(flags, list):
        return None
    return llvm_spellings(arch, [f for f in cast(list[object], flags) if isinstance(f, str)])


def _untouched(path: KeyPath, merged: Tree, own: Tree) -> Iterator[KeyPath]:
    """The paths at or beneath `path` that `merged` has and `own` does not set."""
    key, rest = path[0], path[1:]
    if key not in merged or (key in own and not isinstance(own[key], dict)):
        return
    if key not in own and not rest:
        yield path
        return
    inner = table(merged[key])
    for tail in [rest] if rest else [(name,) for name in inner if name != "type"]:
        yield from ((key, *found) for found in _untouched(tail, inner, table(own.get(key))))
