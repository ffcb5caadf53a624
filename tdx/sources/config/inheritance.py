"""One target's tree laid over another's, with `assumed` and the units kept true."""

from collections.abc import Iterator
from typing import cast

from tdx.interfaces.errors import KeyPath
from tdx.isa import units_for
from tdx.sources.config.normalization import llvm_spellings
from tdx.sources.tree import Tree


def overlay(base: Tree, own: Tree) -> Tree:
    """`base` with the values of `own`, which is not verified yet. Tables merge key by key.

    `None` takes a key away.

    >>> base = {"memory": {"L1": {"size": 32768, "ways": 8}}, "assumed": ["memory"]}
    >>> overlay(base, {"memory": {"l1": {"size": "48K"}}})
    {'memory': {'L1': {'size': '48K', 'ways': 8}}, 'assumed': ['memory/L1/ways']}
    """
    own = _in_case_of(base, own)
    merged = _merged(_with_isa_of(own, base), own)
    subs, own_subs = _table(base.get("targets")), _table(own.get("targets"))
    for name in subs.keys() & own_subs.keys():
        if _table(own_subs[name]):
            merged["targets"][name] = overlay(subs[name], own_subs[name])
    inherited = [
        "/".join(path)
        for listed in base.get("assumed", ())
        for path in _untouched(tuple(listed.split("/")), merged, own)
    ]
    stated = own.get("assumed", [])
    if isinstance(stated, list):
        merged["assumed"] = inherited + cast(list[object], stated) or None
    return merged


def _table(value: object) -> Tree:
    return cast(Tree, value) if isinstance(value, dict) else {}


def _in_case_of(base: Tree, own: Tree) -> Tree:
    """`own`, in which a level `l2` means the base's `L2`, and a unit `AVX2` its `avx2`."""
    own = dict(own)
    for key in ("memory", "units"):
        if given := _table(own.get(key)):
            known = {name.lower(): name for name in _table(base.get(key)) if name not in given}
            own[key] = {known.pop(name.lower(), name): value for name, value in given.items()}
    return own


def _merged(base: Tree, own: Tree) -> Tree:
    merged = dict(base)
    for key, value in own.items():
        inner = _table(base.get(key))
        is_table = isinstance(value, dict) and "mlir" not in inner and "mlir" not in value
        merged[key] = _merged(inner, cast(Tree, value)) if inner and is_table else value
    return {key: value for key, value in merged.items() if value is not None or key not in base}


def _with_isa_of(own: Tree, base: Tree) -> Tree:
    """`base` with the units that the features of `own` give: no AVX-512 unit without AVX-512."""
    features, arch = own.get("features"), own.get("arch", base.get("arch"))
    if base.get("type") != "cpu" or not isinstance(features, list) or not isinstance(arch, str):
        return base
    old = _table(base.get("units"))
    units = {name: unit for name, unit in old.items() if "features" not in unit}
    flags = [flag for flag in cast(list[object], features) if isinstance(flag, str)]
    for name, unit in units_for(arch, llvm_spellings(arch, flags)).items():
        kept = {key: value for key, value in old.get(name, {}).items() if key != "dot_products"}
        units[name] = kept | unit | {key: kept[key] for key in ("bits",) if key in kept}
    return base | {"units": units}


def _untouched(path: KeyPath, merged: Tree, own: Tree) -> Iterator[KeyPath]:
    """The paths at or beneath `path` that `merged` has and `own` does not set."""
    key, rest = path[0], path[1:]
    if key not in merged or (key in own and not isinstance(own[key], dict)):
        return
    if key not in own and not rest:
        yield path
        return
    inner = _table(merged[key])
    for tail in [rest] if rest else [(name,) for name in inner if name != "type"]:
        yield from ((key, *found) for found in _untouched(tail, inner, _table(own.get(key))))
