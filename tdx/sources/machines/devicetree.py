"""The topology in a Devicetree, by its specification and by Linux's bindings."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from tdx.interfaces.errors import TdxError
from tdx.sources.machines.devicetree_nodes import Node
from tdx.sources.machines.identification import Clues, identify_core, riscv_arch
from tdx.sources.machines.topology import CoreModel, DetectedCache, DetectedCore, Topology

_MAX_CACHE_LEVELS = 16
_AARCH64 = (
    r"arm,(armv8|cortex-[ax]|neoverse-|c1-)|apple,|apm,(potenza|strega)|brcm,(brahma-b53|vulcan)"
    r"|cavium,thunder|nvidia,tegra.*(denver|carmel)|qcom,(kryo|oryon)|samsung,mongoose"
)


def devicetree_topology(root: Node) -> Topology:
    """The machine whose Devicetree starts at `root`."""
    cpus = root.child("cpus")
    if cpus is None:
        raise TdxError("the Devicetree has no /cpus node; is it an overlay or a fragment?")
    nodes = root.walk()
    handles = {handle: node for node in nodes if (handle := _phandle(node))}
    cpu_map = cpus.child("cpu-map")
    map_nodes = cpu_map.walk() if cpu_map else []
    threads = _cores_with_threads(cpus, map_nodes)
    if not threads:
        raise TdxError("the Devicetree has no CPU that is running or can be started")
    chains = {cpu: _outer_caches(cpu, handles) for cpu in threads}
    users = Counter(node for chain in chains.values() for node in chain)
    cores = tuple(
        DetectedCore(
            design=_design(cpu),
            threads=count,
            caches=_caches(cpu, chains[cpu], users),
            frequency_hz=(frequency_hz := _frequency_hz(cpu, handles)),
            rank=_rank(cpu, frequency_hz),
        )
        for cpu, count in threads.items()
    )
    return Topology(
        cores,
        packages=sum(node.name.startswith("socket") for node in map_nodes),
        numa_nodes=len({node.number("numa-node-id") for node in nodes} - {None}),
        name=next(iter(root.strings("model")), None),
    )


def _phandle(node: Node) -> int | None:
    return node.number("phandle", "linux,phandle")


def _referenced(node: Node, name: str, handles: Mapping[int, Node]) -> list[Node]:
    return [handles[handle] for handle in node.cells(name) if handle in handles]


def _is_okay(node: Node) -> bool:
    return node.strings("status") in ([], ["okay"], ["ok"])


def _can_be_started(cpu: Node, cpus: Node) -> bool:
    """For a CPU, "disabled" means quiescent: its `enable-method` says how to start it."""
    has_method = "enable-method" in cpu.properties or "enable-method" in cpus.properties
    return cpu.strings("status") == ["disabled"] and has_method


def _cores_with_threads(cpus: Node, map_nodes: Iterable[Node]) -> dict[Node, int]:
    """One node for each core. Its threads are entries of its `reg`, or nodes joined in cpu-map."""
    core_of = {
        thread.number("cpu"): core
        for core in map_nodes
        for thread in core.children
        if thread.name.startswith("thread")
    }
    core_of.pop(None, None)
    first_thread: dict[Node, Node] = {}
    threads = Counter[Node]()
    for node in cpus.children:
        is_cpu = node.strings("device_type") == ["cpu"] or node.name.partition("@")[0] == "cpu"
        if is_cpu and (_is_okay(node) or _can_be_started(node, cpus)):
            # What all CPUs have in common may be written once, in /cpus.
            cpu = replace(node, properties=cpus.properties | node.properties)
            first = first_thread.setdefault(core_of.get(_phandle(node), node), cpu)
            addresses = len(node.cells("reg")) // (cpus.number("#address-cells") or 2)
            threads[first] += len(cpu.cells("ibm,ppc-interrupt-server#s")) or addresses or 1
    return threads


def _is_cache(node: Node) -> bool:
    return "cache" in node.strings("compatible") + node.strings("device_type") or any(
        name in node.properties for name in ("cache-level", "cache-size", "cache-unified")
    )


def _outer_caches(cpu: Node, handles: Mapping[int, Node]) -> list[Node]:
    """The nodes of the caches beyond L1. A link may list other devices too."""
    chain = [cpu]
    while len(chain) <= _MAX_CACHE_LEVELS:
        links = ("next-level-cache", "l2-cache")
        targets = (node for link in links for node in _referenced(chain[-1], link, handles))
        following = next(filter(_is_cache, targets), None)
        if following is None:
            return [node for node in chain[1:] if _is_okay(node)]
        chain.append(following)
    raise TdxError(f"the next-level-cache chain of {cpu.name!r} does not end")


def _caches(
    cpu: Node, chain: Iterable[Node], users: Mapping[Node, int]
) -> tuple[DetectedCache, ...]:
    first = _cache(cpu, 1, shared_by_cores=1)
    caches = {1: first} if first.size_bytes or first.line_bytes else {}
    level = 1
    for node in chain:
        level = node.number("cache-level") or level + 1
        caches[level] = _cache(node, level, users[node])
    return tuple(caches[level] for level in sorted(caches))


def _cache(node: Node, level: int, shared_by_cores: int) -> DetectedCache:
    def number(*names: str) -> int | None:
        return node.number(*(prefix + name for prefix in ("d-cache-", "cache-") for name in names))

    # A line size is written only where it differs from the block size.
    size, line, sets = number("size"), number("line-size", "block-size"), number("sets")
    ways = size // (line * sets) if size and line and sets and size % (line * sets) == 0 else None
    return DetectedCache(level, size, line, ways, shared_by_cores, instance=node)


def _frequency_hz(cpu: Node, handles: Mapping[int, Node]) -> int | None:
    """The highest clock: of the operating points, in either binding, or else the stated one."""
    points = (
        point.cells("opp-hz")[:2]
        for table in _referenced(cpu, "operating-points-v2", handles)
        for point in filter(_is_okay, table.children)
    )
    rates = [cells[0] << 32 | cells[1] for cells in points if len(cells) == 2]
    rates += (kilohertz * 1000 for kilohertz in cpu.cells("operating-points")[::2])
    return max(rates, default=None) or cpu.number("clock-frequency")


def _rank(cpu: Node, frequency_hz: int | None) -> int | None:
    capacity = cpu.number("capacity-dmips-mhz")
    return capacity and capacity * (frequency_hz or 1)


def _design(cpu: Node) -> CoreModel:
    compatible = cpu.strings("compatible")
    isa = cpu.strings("riscv,isa")
    extensions = cpu.strings("riscv,isa-extensions")
    vector_bytes = cpu.number("riscv,vlenb")
    return identify_core(
        Clues(
            arch=riscv_arch("".join(cpu.strings("riscv,isa-base") + isa)) or _arch(compatible),
            name=next(iter(compatible), cpu.name.partition("@")[0]),
            flags=tuple(extensions or isa) or None,
            compatible=tuple(compatible),
            vector_bits=vector_bytes and vector_bytes * 8,
            draft_vectors=not extensions and any(c.startswith("thead,c9") for c in compatible),
        )
    )


def _arch(compatible: Iterable[str]) -> str | None:
    for name in compatible:
        if re.fullmatch(r"arm,(cortex-(a(5|7|8|9|12|15|17|32)|[rm]\d.*)|arm\d.*)", name):
            return "arm"
        if re.match(_AARCH64, name):
            return "aarch64"
    return None
