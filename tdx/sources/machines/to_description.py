"""Turns any importer's topology into a description.

One kind of core gives a `cpu`. Several give a `cpu` with a sub-target for each, which holds the
caches that they share. GPUs make it a `target` with the sub-targets `cpu`, `gpu0`, `gpu1`, ...
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tdx.interfaces.errors import TdxError
from tdx.sources.completion import complete_detected
from tdx.sources.machines.topology import DetectedCache, DetectedCore, Gpu, Topology
from tdx.sources.tree import Tree

MAX_CORE_KINDS = 64

# From the fastest. Apple calls its middle cores "performance" where there are "super" ones.
_LABELS = ("super", "performance", "efficiency", "low-power")


@dataclass(frozen=True)
class _Kind:
    """The cores of one kind, and their `cpu`."""

    cores: Sequence[DetectedCore]
    tree: Tree

    def caches(self, level: int) -> list[DetectedCache]:
        return [cache for core in self.cores for cache in core.caches if cache.level == level]


def description_of(topology: Topology) -> Tree:
    """The description of `topology`, completed from the catalog.

    >>> from tdx.sources.machines.topology import CoreModel
    >>> core = DetectedCore(CoreModel(), caches=(DetectedCache(1, 32768),))
    >>> description_of(Topology((core,) * 4))
    {'type': 'cpu', 'cores': 4, 'threads_per_core': 1, 'memory': {'L1': {'size': 32768}}}
    """
    groups: dict[DetectedCore, list[DetectedCore]] = {}
    for core in topology.cores:
        groups.setdefault(core, []).append(core)
    if len(groups) > MAX_CORE_KINDS:
        raise TdxError(f"{len(groups)} kinds of core are past the limit of {MAX_CORE_KINDS}")
    kinds = [_kind(cores, topology.assumed) for cores in groups.values()]
    # Where nothing tells them apart, the last is taken as fastest: Arm numbers its big cores last.
    kinds = sorted(kinds, key=_speed)[::-1]
    cpu = kinds[0].tree if len(kinds) == 1 else _hybrid(kinds)
    cpu |= _known(packages=topology.packages, numa_nodes=topology.numa_nodes)
    if not topology.gpus:
        return cpu | _known(name=topology.name)
    gpus = {f"gpu{index}": _gpu(gpu) for index, gpu in enumerate(topology.gpus)}
    default = "/".join(filter(None, ("cpu", cpu.get("default"))))
    machine = {"type": "target", "default": default, "targets": {"cpu": cpu, **gpus}}
    return machine | _known(name=topology.name)


def _known(**values: object) -> Tree:
    """Those of `values` that a source gave. It reports 0 for what it does not know."""
    return {key: value for key, value in values.items() if value}


def _kind(cores: Sequence[DetectedCore], assumed: Iterable[str]) -> _Kind:
    first, design = cores[0], cores[0].design
    kind = _Kind(cores, {"type": "cpu"})
    levels = {
        f"L{cache.level}": _known(
            size=cache.size_bytes,
            line=cache.line_bytes,
            ways=cache.ways,
            shared_by=max(other.shared_by_cores or 0 for other in kind.caches(cache.level)),
        )
        for cache in first.caches
    }
    kind.tree.update(
        _known(
            arch=design.arch,
            model=design.model,
            name=design.name,
            features=sorted(design.features or ()),
            cores=len(cores),
            threads_per_core=first.threads,
            frequency=max(core.frequency_hz or 0 for core in cores),
            memory=levels,
            assumed=sorted(assumed),
        )
    )
    complete_detected(kind.tree, design.vector_bits)
    memory = kind.tree.get("memory", {})
    for inner, outer in pairwise(sorted(memory, key=lambda name: (len(name), name))):
        memory[inner]["next"] = outer
    return kind


def _speed(kind: _Kind) -> tuple[float, ...]:
    """Greater for faster cores, by the best evidence first."""
    label, tree = kind.cores[0].label, kind.tree
    units, levels = tree.get("units", {}).values(), tree.get("memory", {})
    return (
        max(core.rank or 0 for core in kind.cores),
        -_LABELS.index(label) if label in _LABELS else 0,
        max((unit.get("bits", 0) * unit.get("throughput", 0) for unit in units), default=0),
        tree.get("frequency", 0),
        levels.get("L1", {}).get("size", 0),
        sum(level.get("size", 0) for level in levels.values()),
        tree["threads_per_core"],
    )


def _names(kinds: Sequence[_Kind]) -> list[str]:
    """Name the kinds of core by the source's labels, or by model, or else by order of speed."""
    firsts = [kind.cores[0] for kind in kinds]
    labels = [core.label or "" for core in firsts]
    models = [core.design.model or "" for core in firsts]
    for names in (labels, models):
        if all(names) and len(set(names)) == len(names):
            return names
    if len(kinds) == 2 and firsts[0].caches[:2] != firsts[1].caches[:2]:
        return ["performance", "efficiency"]
    return [f"kind{index}" for index in range(len(kinds))]


def _hybrid(kinds: Sequence[_Kind]) -> Tree:
    names = _names(kinds)
    archs = {kind.tree.get("arch") for kind in kinds}
    cpu: Tree = {
        "type": "cpu",
        **_known(arch=archs.pop() if len(archs) == 1 else None),
        "cores": sum(len(kind.cores) for kind in kinds),
        "default": names[0],
        "targets": {name: kind.tree for name, kind in zip(names, kinds, strict=True)},
    }
    users = Counter(key for kind in kinds for key in _instances(kind))
    shared = {key for key, count in users.items() if count > 1}
    lifted: dict[int, DetectedCache] = {}
    for kind in kinds:
        levels = {level for level, _ in _instances(kind) & shared}
        # Never move the innermost level: a core reaches shared levels only through its `next`.
        for cache in reversed(kind.cores[0].caches[1:]):
            if cache.level not in levels or lifted.setdefault(cache.level, cache) != cache:
                break
            _lift(f"L{cache.level}", kind.tree, cpu)
    return cpu


def _instances(kind: _Kind) -> set[tuple[int, Hashable]]:
    caches = (cache for core in kind.cores for cache in core.caches)
    return {(cache.level, cache.instance) for cache in caches if cache.instance is not None}


def _lift(name: str, kind: Tree, cpu: Tree) -> None:
    """Move the level `name` from `kind` to the enclosing `cpu`, unless a faster kind has."""
    level = kind["memory"].pop(name)
    paths = [path for path in kind.get("assumed", ()) if path.startswith(f"memory/{name}/")]
    if paths:
        kind["assumed"] = [path for path in kind["assumed"] if path not in paths]
    if cpu.setdefault("memory", {}).setdefault(name, level) is level and paths:
        cpu.setdefault("assumed", []).extend(paths)


def _gpu(gpu: Gpu) -> Tree:
    levels = _known(
        shared=gpu.shared_memory_bytes and {"size": gpu.shared_memory_bytes, "kind": "scratchpad"},
        L2=_known(size=gpu.l2_bytes),
    )
    tree = {"type": "gpu"} | _known(
        arch=gpu.arch,
        model=gpu.model,
        name=gpu.name,
        cores=gpu.cores,
        memory=levels,
        # Not a `memory` level: planning would take it for a cache or a scratchpad.
        **{"device.memory_size": gpu.global_memory_bytes},
    )
    complete_detected(tree)
    return tree
