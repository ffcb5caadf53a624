"""Fills in, from the catalog, what a source does not say. All that is added is marked assumed."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from tdx.isa import baseline_features, cpu_features, units_for, with_implied, without
from tdx.sources import catalog
from tdx.sources.tree import Tree

# Keys that differ between products with the same core or GPU chip, so a model does not give them.
_OF_THE_PRODUCT = ("cores", "threads_per_core", "frequency", "name")


def complete_detected(target: Tree, vector_bits: int | None = None) -> None:
    """Complete a `cpu` or `gpu` that an importer found, down to single figures.

    >>> cpu = {"type": "cpu", "model": "znver5", "features": ["avx2"], "memory": {"L1": {}}}
    >>> complete_detected(cpu)
    >>> cpu["features"], cpu["memory"]["L1"]["size"], "memory/L1/size" in cpu["assumed"]
    (['avx2'], 49152, True)
    """
    entry = entry_for(target)
    if "arch" in entry:
        target.setdefault("arch", entry["arch"])
    if target["type"] == "gpu":
        keys = (key for key in entry if key not in ("assumed", "memory", "name"))
        _assume(target, (), {key: entry[key] for key in keys})
        _assume(target, ("memory",), entry.get("memory", {}), descend=True)
        return
    _complete_isa(target, entry, vector_bits)
    _disable_hidden_features(target)
    _complete_caches(target, entry.get("memory", {}))


def complete_written(target: Tree, entry: Tree) -> None:
    """Complete a `cpu` or `gpu` that a person wrote from `entry`, the catalog's for its model.

    Only whole keys are added, as a level or a figure that its author left out may be meant so.

    >>> cpu = {"type": "cpu", "memory": {"L1": {"size": 1024}}}
    >>> complete_written(cpu, catalog.lookup("cortex-a76"))
    >>> cpu["assumed"], list(cpu["units"]), list(cpu["memory"])
    (['arch', 'features', 'units'], ['neon'], ['L1'])
    """
    _assume(target, (), {key: entry[key] for key in ("arch", "memory") if key in entry})
    if target["type"] == "gpu":
        keys = (key for key in entry if key not in ("assumed", *_OF_THE_PRODUCT))
        _assume(target, (), {key: entry[key] for key in keys})
    elif "units" not in target:
        _complete_isa(target, entry, None)


def entry_for(target: Tree) -> Tree:
    """The catalog's entry for the model of `target`, or nothing if it is of another kind."""
    entry = catalog.find(target["model"]) if "model" in target else None
    return entry if entry and entry["type"] == target.get("type") else {}


def _assume(target: Tree, path: Iterable[str], values: Tree, descend: bool = False) -> None:
    """Add those of `values` that are not yet at `path`."""
    node: Any = target
    for key in path if values else ():
        node = node.setdefault(key, {})
    for key, value in values.items():
        if key not in node:
            node[key] = deepcopy(value)
            target.setdefault("assumed", []).append("/".join((*path, key)))
        elif descend:
            _assume(target, (*path, key), value)


def _complete_isa(target: Tree, entry: Tree, vector_bits: int | None) -> None:
    arch = target.get("arch", "")
    if "features" not in target:
        # The entry of a 64-bit core says nothing of the same core under a 32-bit system.
        known = entry.get("features") if entry.get("arch") == arch else None
        features = known or baseline_features(arch)
        if not features:
            return
        features = without(arch, features, target.get("disabled_features", ()))
        _assume(target, (), {"features": features})
    units = units_for(arch, target["features"], vector_bits)
    if not units:
        return
    target["units"] = units
    for name, unit in units.items():
        known_unit = entry.get("units", {}).get(name, {})
        if unit.get("scalable") and vector_bits is None:
            unit["bits"] = max(unit["bits"], known_unit.get("bits", 0))
            target.setdefault("assumed", []).append(f"units/{name}/bits")
        figures = ("latency", "throughput", "loads")
        _assume(target, ("units", name), {k: v for k, v in known_unit.items() if k in figures})
    if "features" in (assumed := target.get("assumed", [])):
        assumed[:] = [path for path in assumed if not path.startswith("units/")] + ["units"]


def _disable_hidden_features(cpu: Tree) -> None:
    """A virtual machine may hide features of its model, which LLVM would otherwise use."""
    arch = cpu.get("arch", "")
    of_model = cpu_features(arch, cpu.get("model", "")) or ()
    if hidden := set(of_model) - with_implied(arch, cpu.get("features", of_model)):
        cpu["disabled_features"] = sorted(hidden)


def _complete_caches(target: Tree, known: Tree) -> None:
    """Levels are added only inside those that were found: a chip may well have no L3."""
    found = target.get("memory", {})
    outermost = max(found, default=None)
    for name, level in known.items():
        is_resized = found.get(name, {}).get("size") not in (None, level.get("size"))
        skipped = ("next", "ways", "shared_by") if is_resized else ("next",)
        figures = {key: value for key, value in level.items() if key not in skipped}
        if "shared_by" in figures and "cores" in target:
            figures["shared_by"] = min(figures["shared_by"], target["cores"])
        if name in found:
            _assume(target, ("memory", name), figures)
        elif outermost is None or name < outermost:
            _assume(target, ("memory",), {name: figures})
