"""The topology of a Linux machine, from sysfs and /proc/cpuinfo."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from tdx.interfaces.errors import TdxError
from tdx.sources.machines.identification import CORE_TYPE_LABELS
from tdx.sources.machines.linux_cpuinfo import CpuInfo, kernel_size_bytes
from tdx.sources.machines.linux_root import Root
from tdx.sources.machines.numbers import cpus_in_list, cpus_in_mask, figure
from tdx.sources.machines.topology import DetectedCache, DetectedCore, Topology

_CPUS = "sys/devices/system/cpu"
_CORE_TYPES = {
    "sys/devices/cpu_core/cpus": "IntelCore",
    "sys/devices/cpu_atom/cpus": "IntelAtom",
    "sys/devices/cpu_lowpower/cpus": "IntelLowPower",
}


def linux_topology(
    root: Root, arch: str | None = None, allowed_cpus: Collection[int] | None = None
) -> Topology:
    """The machine under `root`, cut down to the cores that hold one of `allowed_cpus`.

    A cache's sharing stays that of the whole machine. `arch` is the name that `uname` gives.
    """
    cpuinfo = CpuInfo(
        root.read("proc/cpuinfo"),
        arch or root.read("proc/sys/kernel/arch") or None,
        figure(root.read("proc/sys/abi/sve_default_vector_length")),
    )
    online = _online_cpus(root) or cpuinfo.cpus or frozenset(allowed_cpus or ())
    if not online:
        raise TdxError(f"found no CPU in {_CPUS} or proc/cpuinfo")
    sysfs = _Sysfs(root, cpuinfo, online)
    # A sandbox may number the CPUs in its sysfs otherwise than in the affinity mask.
    usable = online.intersection(allowed_cpus or ()) or online
    cores = sorted({min(sysfs.threads[cpu]) for cpu in usable})
    nodes = _numbered(root, "sys/devices/system/node", "node")
    return Topology(
        cores=tuple(map(sysfs.core, cores)),
        packages=len({sysfs.package(cpu) for cpu in cores} - {None}),
        numa_nodes=len(nodes),
    )


def _numbered(root: Root, folder: str, prefix: str) -> list[int]:
    matches = (re.fullmatch(rf"{prefix}([0-9]{{1,9}})", name) for name in root.list(folder))
    return sorted(int(match[1]) for match in matches if match)


def _online_cpus(root: Root) -> frozenset[int]:
    return _cpu_set(root, f"{_CPUS}/online") or frozenset(
        cpu for cpu in _numbered(root, _CPUS, "cpu") if root.read(f"{_CPUS}/cpu{cpu}/online") != "0"
    )


def _cpu_set(root: Root, list_path: str, mask_path: str | None = None) -> frozenset[int]:
    """A set of CPUs from its list, or from its mask, which is all that older kernels give."""
    try:
        cpus = cpus_in_list(root.read(list_path))
        return cpus if cpus or mask_path is None else cpus_in_mask(root.read(mask_path))
    except TdxError as error:
        raise TdxError(f"{PurePosixPath(list_path).parent}: {error}") from None


class _Sysfs:
    """Reads the cores of one machine, and each shared cache only once."""

    def __init__(self, root: Root, cpuinfo: CpuInfo, online: frozenset[int]) -> None:
        self._root = root
        self._cpuinfo = cpuinfo
        self._caches: dict[tuple[int, int], DetectedCache | None] = {}
        self._core_types = {
            cpu: name for path, name in _CORE_TYPES.items() for cpu in _cpu_set(root, path)
        }
        # `core_id` repeats across packages and clusters, so only the sibling sets tell cores apart.
        self.threads: dict[int, frozenset[int]] = {}
        for cpu in sorted(online):
            if cpu not in self.threads:
                siblings = self._siblings(cpu)
                free = frozenset(other for other in siblings & online if other not in self.threads)
                self.threads |= dict.fromkeys(free | {cpu}, free | {cpu})

    def _siblings(self, cpu: int) -> frozenset[int]:
        # Linux lists the two cores of a Bulldozer module as threads, though each has its own L1.
        if (self._cpuinfo.design(cpu, None).model or "").startswith("bdver"):
            return frozenset()
        path = f"{_CPUS}/cpu{cpu}/topology/thread_siblings"
        return _cpu_set(self._root, f"{path}_list", path) or self._cpuinfo.siblings(cpu)

    def _figure(self, cpu: int, path: str) -> int | None:
        return figure(self._root.read(f"{_CPUS}/cpu{cpu}/{path}"))

    def package(self, cpu: int) -> int | None:
        package = self._figure(cpu, "topology/physical_package_id")
        return self._cpuinfo.package(cpu) if package is None else package

    def core(self, cpu: int) -> DetectedCore:
        indices = _numbered(self._root, f"{_CPUS}/cpu{cpu}/cache", "index")
        found = filter(None, (self._cache(cpu, index) for index in indices))
        caches = {cache.level: cache for cache in (*self._cpuinfo.caches, *found)}
        frequency_khz = self._figure(cpu, "cpufreq/cpuinfo_max_freq")
        return DetectedCore(
            design=self._cpuinfo.design(cpu, self._core_types.get(cpu)),
            threads=len(self.threads[cpu]),
            caches=tuple(caches[level] for level in sorted(caches)),
            label=CORE_TYPE_LABELS.get(self._core_types.get(cpu, "")),
            rank=self._figure(cpu, "cpu_capacity"),
            frequency_hz=frequency_khz and frequency_khz * 1000,
        )

    def _cache(self, cpu: int, index: int) -> DetectedCache | None:
        if (cpu, index) in self._caches:
            return self._caches[cpu, index]
        folder = f"cache/index{index}"
        path = f"{_CPUS}/cpu{cpu}/{folder}"
        if self._root.read(f"{path}/type") == "Instruction":
            return None
        level = self._figure(cpu, f"{folder}/level")
        if not level:
            return None
        cpus = _cpu_set(self._root, f"{path}/shared_cpu_list", f"{path}/shared_cpu_map")
        cores = {min(self.threads[other]) for other in cpus if other in self.threads}
        cache = DetectedCache(
            level,
            size_bytes=kernel_size_bytes(self._root.read(f"{path}/size")),
            line_bytes=self._figure(cpu, f"{folder}/coherency_line_size"),
            ways=self._figure(cpu, f"{folder}/ways_of_associativity"),
        )
        if cores:
            cache = replace(cache, shared_by_cores=len(cores), instance=min(cores))
        self._caches |= {(other, index): cache for other in cores}
        return cache
