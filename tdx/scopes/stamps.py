"""What LLVM must be told of a function, so that it compiles it for the described CPU."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tdx.dialects.dlti_target import BaseTargetAttr
from tdx.interfaces.hardware import VectorUnit
from tdx.isa import baseline_features, cpu_features, is_llvm_cpu, llvm_features, units_for
from tdx.isa.cpus import ARCHES
from tdx.isa.features import family_of
from tdx.scopes.resolved import ResolvedTarget

_NEWEST = ("avx512f", "amx-int8", "sve", "sme", "v", "vsx", "mma", "vector", "neon", "lasx")
"""Between them, these imply every unit of every architecture."""

_AVX512_EXTENSIONS = {"i8": "avx512bw", "i16": "avx512bw", "f16": "avx512fp16"}
_SVE_GRANULE_BITS = 128

BASELINE_REGISTER_BITS = 128
"""The widest vector that all CPUs of an architecture pass to a function in the same way."""


@dataclass(frozen=True)
class Stamp:
    """`features` are signed, the negative ones last. `hints` are other LLVM function attributes."""

    cpu: str | None = None
    features: tuple[str, ...] = ()
    hints: tuple[tuple[str, str], ...] = ()
    register_bits: int = BASELINE_REGISTER_BITS


def _every_unit(arch: str) -> dict[str, Any]:
    return units_for(arch, llvm_features(arch, _NEWEST))


def _switches(units: Iterable[Any]) -> set[str]:
    return {feature for unit in units for feature in unit["features"]}


def _implied_switches(arch: str, features: Iterable[str]) -> set[str]:
    return _switches(units_for(arch, features).values())


def _architecture(cpu: BaseTargetAttr) -> str:
    """`arch`, or else the one that most of the model, features and units' names belong to."""
    named = [f for unit in cpu.units.values() for f in unit.query("features", default=())]
    named += cpu.query("features", default=())

    def evidence(arch: str) -> int:
        units = cpu.units.keys() & _every_unit(arch).keys()
        is_model = is_llvm_cpu(arch, cpu.query("model", default=""))
        return len(llvm_features(arch, named)) + len(units) + is_model

    if "arch" in cpu.data:
        return cpu.query("arch")
    second, best = sorted((evidence(arch), arch) for arch in ARCHES)[-2:]
    return best[1] if best[0] > second[0] else ""


def _switches_of_unit(arch: str, cpu: BaseTargetAttr, name: str, has: set[str]) -> set[str]:
    """The features that a unit lists, or else those of the known unit with its name or shape."""
    unit, known = cpu.units[name], _every_unit(arch)
    if listed := llvm_features(arch, unit.query("features", default=())):
        return set(listed)
    if name in known:
        return _switches([known[name]])
    bits, scalable = unit.query("bits", default=None), unit.query("scalable", default=False)
    for candidates in (units_for(arch, has), known):
        alike = [
            other
            for other in candidates.values()
            if bits and other.get("scalable", False) == scalable
            if scalable or other.get("bits") == bits
        ]
        if alike:
            return _switches(alike[-1:])
    return set()


def _companions(unit: VectorUnit, switches: set[str], knows_model: bool) -> set[str]:
    """x86 spreads one unit over several features. These give what the unit claims to have."""
    if "avx512f" in switches and unit.bits == 512:
        extensions = {_AVX512_EXTENSIONS.get(name, "avx512f") for name in unit.element_types or ()}
        return extensions | ({"avx512vnni"} if "i8" in unit.dot_products else set[str]())
    return {"fma"} if "avx2" in switches and not knows_model else set()


def _hints(arch: str, unit: VectorUnit) -> tuple[tuple[str, str], ...]:
    if family_of(arch) == "aarch64" and unit.scalable:
        # Without it, LLVM puts fixed-width vectors in NEON registers. It must be a power of two.
        vscale = 1 << max(0, (unit.bits // _SVE_GRANULE_BITS).bit_length() - 1)
        return (("vscale_range", str(vscale << 32 | vscale)),)
    if family_of(arch) == "x86" or not arch:
        # LLVM's own vectorizers keep to 256 bits on most chips that have 512.
        return (("prefer-vector-width", str(unit.bits)),)
    return ()


def triple_of(target: ResolvedTarget) -> str | None:
    """The LLVM triple of `target`, or `None` if nothing tells its architecture."""
    arch = _architecture(target.description)
    return f"{arch}-unknown-linux-gnu" if arch else None


@lru_cache(maxsize=256)
def stamp_for(cpu: BaseTargetAttr, allowed: tuple[VectorUnit, ...], max_isa: str | None) -> Stamp:
    """The stamp of a `cpu` whose code may use the `allowed` vector units.

    >>> from tdx import CpuAttr
    >>> cpu = CpuAttr(arch="x86_64", units={"avx2": {"bits": 256}, "avx512": {"bits": 512}})
    >>> stamp_for(cpu, cpu.vector_units()[:1], "avx2").features
    ('+avx2', '+fma', '+mmx', '+sse', '+sse2', '-avx512f')
    """
    arch = _architecture(cpu)
    model: str = cpu.query("model", default="")
    knows_model = is_llvm_cpu(arch, model)
    of_model = (cpu_features(arch, model) or []) if knows_model else []
    wanted = set(llvm_features(arch, cpu.query("features", default=())))
    has = wanted | set(of_model)
    switches = {name: _switches_of_unit(arch, cpu, name, has) for name in cpu.units}

    is_capped = max_isa in [unit.name for unit in allowed]
    usable = [unit.name for unit in allowed] if is_capped else list(switches)
    needed = {feature for name in usable for feature in switches[name]}
    ruled_out = {feature for features in switches.values() for feature in features}
    if needed or (wanted and not knows_model):
        # A unit that the description lacks would still come with the model, or with the
        # compiler's own default CPU. A virtual machine may have hidden it.
        vector_units = _switches(unit for unit in _every_unit(arch).values() if "bits" in unit)
        lurking = vector_units & _implied_switches(arch, has) if knows_model else vector_units
        ruled_out |= lurking if is_capped else lurking - _implied_switches(arch, wanted)
    ruled_out -= needed | _implied_switches(arch, needed)

    wanted = (wanted or set(of_model or baseline_features(arch))) | needed
    for unit in allowed:
        wanted |= _companions(unit, switches[unit.name], knows_model)
        if unit.scalable:
            wanted.update(llvm_features(arch, [f"zvl{unit.bits}b"]))
    positive = sorted(f for f in wanted if not ruled_out & {f, *_implied_switches(arch, [f])})
    left = units_for(arch, [*positive, *of_model]).values()
    widths = [unit.get("bits", 0) for unit in left if ruled_out.isdisjoint(unit["features"])]
    return Stamp(
        cpu=model if knows_model else None,
        features=(*(f"+{name}" for name in positive), *(f"-{name}" for name in sorted(ruled_out))),
        hints=_hints(arch, allowed[-1]) if allowed else (),
        register_bits=max([BASELINE_REGISTER_BITS, *widths]),
    )
