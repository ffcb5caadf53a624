"""Identifying a core: from the IDs, names and flags that a machine reports to LLVM's names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tdx.isa import without
from tdx.isa.features import usable_features
from tdx.isa.triples import arch_name
from tdx.sources import catalog
from tdx.sources.machines.topology import CoreModel

CORE_TYPE_LABELS = {
    "AMDEfficiency": "efficiency",
    "AMDPerformance": "performance",
    "IntelAtom": "efficiency",
    "IntelCore": "performance",
    "IntelLowPower": "low-power",
}
"""What to call each type of core of a hybrid x86 chip."""

_GPU_PREFIXES = ("sm_", "gfx")
_X86_VENDORS = ("GenuineIntel", "AuthenticAMD", "HygonGenuine", "CentaurHauls")


@dataclass(frozen=True)
class Clues:
    """What a source says of a core.

    `vendor` to `core_type` are from x86's CPUID, and `implementer` and `part` from Arm's MIDR.
    `draft_vectors` marks a RISC-V core whose `v` is the 0.7 draft, which LLVM has no code for.
    """

    arch: str | None = None
    name: str | None = None
    flags: tuple[str, ...] | None = None
    vendor: str | None = None
    family: int | None = None
    model_number: int | None = None
    stepping: int | None = None
    core_type: str | None = None
    implementer: int | None = None
    part: int | None = None
    compatible: tuple[str, ...] = ()
    vector_bits: int | None = None
    draft_vectors: bool = False


def identify_core(clues: Clues) -> CoreModel:
    """The core that `clues` point to.

    >>> design = identify_core(Clues(arch="arm64", flags=("asimd",), implementer=0x41, part=0xD0C))
    >>> design.arch, design.model, design.features
    ('aarch64', 'neoverse-n1', frozenset({'neon'}))
    """
    model = catalog.identify(
        vendor=clues.vendor,
        family=clues.family,
        model=clues.model_number,
        stepping=clues.stepping,
        core_type=clues.core_type,
        implementer=clues.implementer,
        part=clues.part,
        compatible=clues.compatible,
        name=clues.name,
    )
    if model and model.startswith(_GPU_PREFIXES):  # An AMD A10 is no NVIDIA A10.
        model = None
    arch = clues.arch and arch_name(clues.arch)
    if arch is None and clues.vendor in _X86_VENDORS:
        arch = "x86_64"
    features = None
    if arch and clues.flags is not None:
        features = frozenset(usable_features(arch, clues.flags))
        if clues.draft_vectors:
            features = frozenset(without(arch, features, ["zve32x"]))
    name = clues.name
    if model is None and clues.implementer is not None and clues.part is not None:
        # Unknown parts often share one model name, which would make them one kind of core.
        name = f"implementer {clues.implementer:#x} part {clues.part:#x}"
    return CoreModel(arch, model, name and " ".join(name.split()), features, clues.vector_bits)


def gpu_model(names: Iterable[str]) -> str | None:
    """LLVM's name for a GPU that goes by `names`.

    >>> gpu_model(["gfx1100:xnack-"]), gpu_model(["Device 20b0", "NVIDIA A100-SXM4-40GB"])
    ('gfx1100', 'sm_80')
    """
    for name in names:
        own = re.match(r"gfx[0-9a-f]{3,4}\b", name)
        model = own[0] if own else catalog.identify(name=name)
        if model and model.startswith(_GPU_PREFIXES):
            return model
    return None


def riscv_arch(isa: str) -> str | None:
    """The architecture of a RISC-V ISA string.

    >>> riscv_arch("rv64imafdc"), riscv_arch("loongarch64")
    ('riscv64', None)
    """
    match = re.match(r"rv(32|64)", isa, re.IGNORECASE)
    return f"riscv{match[1]}" if match else None
