"""Looking up a processor by its name, in any spelling.

A name is tried as an entry, as one of archspec's and as any other CPU of LLVM's. The last two get
their own instruction set and a relative's numbers, all of them assumed.
"""

import difflib
from dataclasses import replace

from tdx.dialects.dlti_target import parse_size
from tdx.interfaces.errors import TdxError
from tdx.isa import cpu_features, is_llvm_cpu, llvm_features, units_for
from tdx.isa.cpus import RARER_ARCHES
from tdx.isa.features import spelling_key
from tdx.sources.catalog.entries import CatalogEntry, names, read_entry
from tdx.sources.catalog.spellings import ALIASES, archspec_lineages, canonical_name, llvm_arches
from tdx.sources.tree import Tree

_PLAINEST_ENTRY = "riscv64"
"""Small caches and no vector unit: the guess for an architecture that has no entry."""


def lookup(name: str) -> Tree:
    """The description of the processor `name`. An unknown name raises, suggesting near ones.

    >>> lookup("Zen5")["memory"]["L1"]["size"]
    49152
    >>> lookup("haswel")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tdx.interfaces.errors.TdxError: unknown processor 'haswel'; did you mean haswell...
    """
    if tree := find(name):
        return tree
    for arch in RARER_ARCHES if name.lower() != "generic" else ():
        if is_llvm_cpu(arch, name.lower()):
            return for_llvm_cpu(arch, name.lower())
    known = {spelling_key(n): n for n in (*llvm_arches(), *archspec_lineages(), *ALIASES, *names())}
    near = [known[key] for key in difflib.get_close_matches(spelling_key(name), known)]
    hint = f"did you mean {', '.join(near)}? " if near else ""
    raise TdxError(f"unknown processor {name!r}; {hint}`tdx list` shows the catalog")


def find(name: str) -> Tree | None:
    """The description of the processor `name`, or `None`. Each call gives a new tree.

    >>> find("ZNVER5")["model"], find("toaster")
    ('znver5', None)
    """
    model = canonical_name(name)
    if model is not None and model in names():
        entry = read_entry(model)
        if entry.values["type"] == "gpu":
            return _filled({"model": model}, entry)
        arch = entry.values["arch"]
        features = cpu_features(arch, model) or []
        return _filled(_cpu(arch, model, features, entry.vector_bits), entry)
    key = spelling_key(model or name)
    for known, (arch, flags, ancestors) in archspec_lineages().items():
        if spelling_key(known) == key:
            features = cpu_features(arch, known) or llvm_features(arch, flags)
            relative = next((ancestor for ancestor in ancestors if ancestor in names()), None)
            return _borrowed(arch, known, features, relative)
    if model is None:
        return None
    arch = llvm_arches()[model]
    return _borrowed(arch, model, cpu_features(arch, model) or [], _most_alike(arch, model))


def for_llvm_cpu(arch: str, model: str) -> Tree:
    """The description of a CPU as LLVM names it, under any architecture that it runs.

    >>> tree = for_llvm_cpu("armv8a", "cortex-a53")
    >>> tree["arch"], tree["memory"] == lookup("cortex-a53")["memory"]
    ('armv8a', True)
    """
    tree = find(model)
    if tree and (tree["arch"], tree.get("model")) == (arch, model):
        return tree
    features = cpu_features(arch, model) or []
    if model not in names() or not is_llvm_cpu(arch, model):
        relative = _most_alike(arch, model) or _PLAINEST_ENTRY
        return _borrowed(arch, model, features, relative) | {"model": model}
    entry = read_entry(model)
    entry = replace(entry, values=entry.values | {"arch": arch})
    return _filled(_cpu(arch, model, features, entry.vector_bits), entry)


def _cpu(arch: str, model: str, features: list[str], vector_bits: int | None = None) -> Tree:
    """What follows from the instruction set alone."""
    units = units_for(arch, features, vector_bits)
    tree: Tree = {"type": "cpu", "arch": arch, "features": features, "units": units}
    if is_llvm_cpu(arch, model):
        tree["model"] = model
    if vector_bits is None:
        tree["assumed"] = [f"units/{name}/bits" for name in units if units[name].get("scalable")]
    return tree


def _borrowed(arch: str, model: str, features: list[str], relative: str | None) -> Tree:
    """A CPU with the numbers of `relative`, but never its vector length: code depends on that."""
    tree = _cpu(arch, model, features)
    values = dict(read_entry(relative).values) if relative else {}
    if relative and is_llvm_cpu(arch, relative):
        values["model"] = relative
    values = {path: value for path, value in values.items() if path not in tree}
    return _filled(tree, CatalogEntry(values, frozenset(values)))


def _most_alike(arch: str, model: str) -> str | None:
    """The entry whose features differ least from those of `model`, and then whose name does."""
    features = set(cpu_features(arch, model) or ())
    distances = [
        (len(features ^ set(theirs)), -difflib.SequenceMatcher(None, name, model).ratio(), name)
        for name in names()
        if (theirs := cpu_features(arch, name)) is not None
    ]
    return min(distances)[-1] if distances else None


def _filled(tree: Tree, entry: CatalogEntry) -> Tree:
    """`tree` with the values of `entry`, except those of units that it does not have."""
    assumed = set(tree.get("assumed", ()))
    for path, value in entry.values.items():
        *parents, key = path.split("/")
        if "units" in tree and parents[:1] == ["units"] and parents[1] not in tree["units"]:
            continue
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[key] = parse_size(value) if key == "size" else value
        if path in entry.assumed:
            assumed.add(path)
    tree["assumed"] = sorted(assumed)
    return {key: value for key, value in tree.items() if value not in ([], {})}
