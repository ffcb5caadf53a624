"""The GPUs in an hwloc file: the devices that a compute runtime has reported."""

import re
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

from tdx.sources.machines.identification import gpu_model
from tdx.sources.machines.numbers import figure
from tdx.sources.machines.topology import Gpu

# The prefixes of OS devices' names, best informed first, and the architecture that each implies.
_RUNTIMES = {"cuda": "nvptx64", "rsmi": "amdgcn", "ze": None, "nvml": "nvptx64", "opencl": None}
_VENDORS = {"NVIDIA": "nvptx64", "AMD": "amdgcn", "Advanced Micro Devices": "amdgcn"}


def infos_of(element: Element) -> dict[str, str]:
    """The name and value pairs that hwloc attaches to an object."""
    pairs = ((info.get("name", ""), info.get("value", "")) for info in element.findall("info"))
    return {name: value.strip() for name, value in pairs if value.strip()}


def gpus_under(document: Element) -> tuple[Gpu, ...]:
    """Each GPU once, however many runtimes report it, in the order of the runtime's numbers."""
    found: list[tuple[Element, list[Element]]] = []
    loose: list[Element] = []
    for parent in document.iter("object"):
        devices = sorted(filter(_is_gpu, parent.findall("object")), key=_order)
        if devices and parent.get("type") == "PCIDev":
            found.append((parent, devices))
        elif parent.get("type") != "OSDev":  # Those inside another are its tiles.
            loose += devices
    # With no PCI device to join them, two runtimes' reports of one GPU cannot be matched.
    best = min((_order(device)[0] for device in loose), default=None)
    found += ((device, [device]) for device in loose if _order(device)[0] == best)
    found.sort(key=lambda entry: _order(entry[1][0]))
    return tuple(_gpu(parent, devices) for parent, devices in found)


def _runtime(device: Element) -> str | None:
    match = re.fullmatch(r"([a-z]+)[0-9]+(d[0-9]+)?", device.get("name", ""))
    return match[1] if match and match[1] in _RUNTIMES else None


def _is_gpu(device: Element) -> bool:
    if device.get("type") != "OSDev" or _runtime(device) is None:
        return False
    infos = infos_of(device)
    return infos.get("OpenCLDeviceType", infos.get("LevelZeroDeviceType", "GPU")) == "GPU"


def _order(device: Element) -> tuple[int, int, str]:
    name = device.get("name", "")
    return list(_RUNTIMES).index(_runtime(device) or ""), len(name), name


def _gpu(parent: Element, devices: list[Element]) -> Gpu:
    infos = [infos_of(element) for element in (*devices, parent)]
    facts = {name: value for own in reversed(infos) for name, value in own.items()}
    names = [
        own[key]
        for key in ("GPUModel", "LevelZeroModel", "PCIDevice")
        for own in infos
        if key in own
    ]
    slices = figure(facts.get("LevelZeroNumSlices")) or 0
    return Gpu(
        arch=next(_archs(devices, facts), None),
        model=gpu_model(names),
        name=next(iter(names), None),
        cores=figure(facts.get("CUDAMultiProcessors"))
        or slices * (figure(facts.get("LevelZeroNumSubslicesPerSlice")) or 0)
        or figure(facts.get("OpenCLComputeUnits")),
        shared_memory_bytes=_bytes(facts, "CUDASharedMemorySizePerMP"),
        l2_bytes=_bytes(facts, "CUDAL2CacheSize"),
        global_memory_bytes=_bytes(
            facts,
            "CUDAGlobalMemorySize",
            "RSMIVRAMSize",
            "LevelZeroHBMSize",
            "LevelZeroDDRSize",
            "LevelZeroMemorySize",
            "OpenCLGlobalMemorySize",
        ),
    )


def _archs(devices: list[Element], facts: Mapping[str, str]) -> Iterator[str]:
    yield from filter(None, (_RUNTIMES[_runtime(device) or ""] for device in devices))
    yield from (arch for name, arch in _VENDORS.items() if name in facts.get("GPUVendor", ""))


def _bytes(facts: Mapping[str, str], *names: str) -> int | None:
    """Sizes are in KiB, which format 3 writes out."""
    sizes = (figure(facts.get(name, "").removesuffix("KiB")) for name in names)
    return next((size << 10 for size in sizes if size), None)
