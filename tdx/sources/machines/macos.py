"""The topology of a Mac, from the output of `sysctl hw machdep.cpu`."""

from collections.abc import Iterator, Mapping

from tdx.interfaces.errors import TdxError
from tdx.sources.machines.identification import Clues, identify_core
from tdx.sources.machines.numbers import figure
from tdx.sources.machines.topology import CoreModel, DetectedCache, DetectedCore, Topology

# The `hw.optional` switches whose names are not Linux's for the same feature.
_LINUX_FLAGS = {
    "AdvSIMD": "asimd",
    "arm.AdvSIMD": "asimd",
    "arm.FEAT_DotProd": "asimddp",
    "arm.FEAT_FHM": "asimdfhm",
    "arm.FEAT_FP16": "asimdhp",
    "arm.FEAT_LSE": "atomics",
    "arm.FEAT_RDM": "asimdrdm",
    "arm.FEAT_SHA256": "sha2",
    "armv8_crc32": "crc32",
    "avx1_0": "avx",
    "avx2_0": "avx2",
    "floatingpoint": "fp",
    "neon": "asimd",
    "sse3": "pni",
    "supplementalsse3": "ssse3",
}


def macos_topology(sysctl_output: str) -> Topology:
    """The machine that printed `sysctl_output`."""
    lines = (line.partition(":") for line in sysctl_output.splitlines())
    values = {key.strip(): value.strip() for key, _, value in lines}
    design = _design(values)
    # Where there are several levels, the plain `hw.l1dcachesize` describes the slowest.
    levels = [f"hw.perflevel{n}" for n in range(figure(values.get("hw.nperflevels")) or 0)]
    cores = tuple(
        core
        for index, level in enumerate(levels or ["hw"])
        for core in _cores(values, level, design, rank=len(levels) - index)
    )
    if not cores:
        raise TdxError("sysctl reports no CPU")
    return Topology(cores, packages=figure(values.get("hw.packages")))


def _design(values: Mapping[str, str]) -> CoreModel:
    switches = (
        key.removeprefix("hw.optional.")
        for key, value in values.items()
        if key.startswith("hw.optional.") and value == "1"
    )
    flags = [_LINUX_FLAGS.get(key, key.removeprefix("arm.FEAT_").lower()) for key in switches]
    flags += values.get("machdep.cpu.features", "").lower().replace(".", "_").split()
    return identify_core(
        Clues(
            arch="x86_64" if "machdep.cpu.family" in values else "aarch64",
            name=values.get("machdep.cpu.brand_string"),
            flags=tuple(flags) or None,
            vendor=values.get("machdep.cpu.vendor"),
            family=figure(values.get("machdep.cpu.family")),
            model_number=figure(values.get("machdep.cpu.model")),
            stepping=figure(values.get("machdep.cpu.stepping")),
        )
    )


def _cores(
    values: Mapping[str, str], prefix: str, design: CoreModel, rank: int
) -> Iterator[DetectedCore]:
    def value(key: str) -> int:
        return figure(values.get(f"{prefix}.{key}")) or 0

    count = value("physicalcpu")
    threads = max(1, value("logicalcpu") // max(1, count))
    # `hw.cacheconfig` counts the threads that share memory, then each level of cache.
    plain_sharing = dict(enumerate(map(figure, values.get("hw.cacheconfig", "").split())))
    caches: list[DetectedCache] = []
    for level, key in enumerate(("l1dcachesize", "l2cachesize", "l3cachesize"), start=1):
        sharing = threads if level == 1 else value(f"cpusperl{level}") or plain_sharing.get(level)
        if value(key):
            caches.append(
                DetectedCache(
                    level,
                    size_bytes=value(key),
                    line_bytes=figure(values.get("hw.cachelinesize")),
                    shared_by_cores=sharing and min(count, sharing // threads),
                )
            )
    for _ in range(count):
        yield DetectedCore(
            design,
            threads,
            tuple(caches),
            label=values.get(f"{prefix}.name", "").lower() or None,
            rank=rank,
            frequency_hz=figure(values.get("hw.cpufrequency_max")),
        )
