"""The topology in an hwloc XML file, of format 1, 2 or 3."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tdx.interfaces.errors import TdxError
from tdx.sources.machines.hwloc_gpus import gpus_under, infos_of
from tdx.sources.machines.identification import CORE_TYPE_LABELS, Clues, identify_core
from tdx.sources.machines.numbers import MAX_CPUS, cpus_in_mask, figure
from tdx.sources.machines.topology import DetectedCache, DetectedCore, Topology

MAX_DEPTH = 64

_DATA_CACHES = {"Cache", "L1Cache", "L2Cache", "L3Cache", "L4Cache", "L5Cache"}
_INSTRUCTION_CACHE_TYPE = "2"


@dataclass
class _PlacedCore:
    """A core's first thread, the objects around that from the root down, and its thread count."""

    cpu: int | None
    ancestors: tuple[Element, ...]
    threads: int = 0


def hwloc_topology(content: bytes) -> Topology:
    """The machine that `lstopo --of xml` described in `content`."""
    document = _parse(content)
    placed = _placed_cores(document)
    if not placed:
        raise TdxError("the topology has no usable PU object")
    users = Counter(ancestor for core in placed for ancestor in core.ancestors)
    kinds = {cpu: kind for kind in document.findall("cpukind") for cpu in _cpus(kind, "cpuset")}
    # hwloc 2.6 to 2.12 numbers the kinds from 0, the slowest. -1 means unknown.
    forced = {kind: figure(kind.get("forced_efficiency")) for kind in kinds.values()}
    if None in forced.values() or len(set(forced.values())) < 2:
        forced.clear()
    infos, design = cache(infos_of), cache(identify_core)
    cores: list[DetectedCore] = []
    for core in placed:
        kind = kinds.get(-1 if core.cpu is None else core.cpu, Element("cpukind"))
        facts = {k: v for at in (document, *core.ancestors, kind) for k, v in infos(at).items()}
        megahertz = figure(facts.get("FrequencyMaxMHz"))
        cores.append(
            DetectedCore(
                design=design(_clues(facts)),
                threads=core.threads,
                caches=_caches(core.ancestors, users),
                label=CORE_TYPE_LABELS.get(facts.get("CoreType", "")),
                rank=forced.get(kind) if forced else figure(facts.get("LinuxCapacity")),
                frequency_hz=megahertz and megahertz * 10**6,
            )
        )
    return Topology(
        tuple(cores),
        packages=sum(at.get("type") in ("Package", "Socket") for at in users),
        numa_nodes=sum(at.get("type") == "NUMANode" for at in document.iter("object")),
        gpus=gpus_under(document),
    )


def _parse(content: bytes) -> Element:
    try:
        document = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise TdxError(f"not well-formed XML: {error}") from None
    if document.tag != "topology":
        raise TdxError(f"not hwloc XML: the root element is {document.tag!r}, not 'topology'")
    version = document.get("version", "1")
    if version.partition(".")[0] not in ("1", "2", "3"):
        raise TdxError(f"hwloc XML version {version!r} is not supported; versions 1 to 3 are")
    return document


def _cpus(element: Element, attribute: str) -> frozenset[int]:
    """The CPUs in a mask. A leading `0xf...f` stands for all the higher ones."""
    mask = element.get(attribute, "0xf...f")
    if not mask.startswith("0xf...f"):
        return cpus_in_mask(mask)
    finite = mask.removeprefix("0xf...f").removeprefix(",")
    return cpus_in_mask(finite).union(range(32 * mask.count(","), MAX_CPUS))


def _threads(at: Element, ancestors: tuple[Element, ...]) -> Iterator[tuple[Element, ...]]:
    """The path from the root to each PU under `at`."""
    if len(ancestors) > MAX_DEPTH:
        raise TdxError(f"objects are nested deeper than the limit of {MAX_DEPTH}")
    path = (*ancestors, at)
    if at.get("type") == "PU":
        yield path
    for child in at.findall("object"):
        yield from _threads(child, path)


def _placed_cores(document: Element) -> list[_PlacedCore]:
    cores: dict[Element, _PlacedCore] = {}
    for root in document.findall("object"):
        # `lstopo --disallowed` and format 1 keep threads that programs cannot use.
        usable = _cpus(root, "allowed_cpuset") & _cpus(root, "online_cpuset")
        for path in _threads(root, ()):
            cpu = figure(path[-1].get("os_index"))
            if cpu is None or cpu in usable:
                core = next((at for at in path if at.get("type") == "Core"), path[-1])
                cores.setdefault(core, _PlacedCore(cpu, path)).threads += 1
            if len(cores) > MAX_CPUS:
                raise TdxError(f"the topology is past the limit of {MAX_CPUS:,} CPUs")
    return list(cores.values())


def _caches(
    ancestors: tuple[Element, ...], users: Mapping[Element, int]
) -> tuple[DetectedCache, ...]:
    caches = {
        level: DetectedCache(
            level,
            size_bytes=_cache_figure(at, "cache_size"),
            line_bytes=_cache_figure(at, "cache_linesize"),
            ways=_ways(at),
            shared_by_cores=users[at],
            instance=at,
        )
        for at in ancestors
        if at.get("type") in _DATA_CACHES and at.get("cache_type") != _INSTRUCTION_CACHE_TYPE
        if (level := _cache_figure(at, "depth"))
    }
    return tuple(caches[level] for level in sorted(caches))


def _cache_figure(cache: Element, attribute: str) -> int:
    text = cache.get(attribute, "0")
    value = figure(text)
    if value is None:
        raise TdxError(f"a cache's {attribute} is {text[:60]!r}, not a whole number")
    return value


def _ways(cache: Element) -> int | None:
    if cache.get("cache_associativity") != "-1":
        return _cache_figure(cache, "cache_associativity")
    line_bytes = _cache_figure(cache, "cache_linesize")  # fully associative: a way for each line
    return line_bytes and _cache_figure(cache, "cache_size") // line_bytes


def _clues(facts: Mapping[str, str]) -> Clues:
    return Clues(
        arch=facts.get("Architecture"),
        name=facts.get("CPUModel"),
        vendor=facts.get("CPUVendor"),
        family=figure(facts.get("CPUFamilyNumber")),
        model_number=figure(facts.get("CPUModelNumber")),
        stepping=figure(facts.get("CPUStepping")),
        core_type=facts.get("CoreType"),
        implementer=figure(facts.get("CPUImplementer")),
        part=figure(facts.get("CPUPart")),
    )
