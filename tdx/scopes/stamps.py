"""A function's stamp: the LLVM attributes that make it compile for the described CPU.

    func.func @f() attributes {dlti_target.spec = #haswell,
                               dlti_target.options = #dlti_target.options<max_isa = "sse">}

gets `target_cpu = "haswell"`, `target_features = <["+sse2", ..., "-avx", "-avx2"]>` and
`passthrough = [["prefer-vector-width", "128"]]`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tdx.dialects.dlti_target import BaseTargetAttr
from tdx.interfaces.hardware import VectorUnit
from tdx.isa import (
    baseline_features,
    cpu_features,
    default_features,
    is_llvm_cpu,
    llvm_features,
    llvm_spellings,
    units_for,
    with_implied,
    without,
)
from tdx.isa.architecture import FunctionAttributes, UnitKeys
from tdx.isa.architectures import architecture_of
from tdx.isa.architectures.x86 import X86
from tdx.isa.triples import arch_of_triple, same_family, usual_triple
from tdx.isa.units import every_unit
from tdx.scopes.resolved import ResolvedTarget
from tdx.sources.architecture import arch_of

BASELINE_REGISTER_BITS = 128
"""The widest vector that all CPUs of an architecture pass to a function in the same way."""


@dataclass(frozen=True)
class Stamp:
    """`features` are signed, the negative ones last. `hints` are other LLVM function attributes."""

    cpu: str | None = None
    features: tuple[str, ...] = ()
    hints: FunctionAttributes = ()
    register_bits: int = BASELINE_REGISTER_BITS


def triple_of(target: ResolvedTarget) -> str | None:
    """The LLVM triple to compile `target` with, or `None` if nothing tells its architecture.

    That is the nearest `llvm.target_triple` or `llvm.target`, or else the description's `triple`,
    as long as it is for the target's architecture. Otherwise it is the architecture's usual one.

    >>> from tdx import CpuAttr, resolve
    >>> triple_of(resolve(CpuAttr(model="cortex-a76"))), triple_of(resolve(CpuAttr()))
    ('aarch64-unknown-linux-gnu', None)
    """
    arch = arch_of(target.description)
    for triple in (target.in_force.triple, target.query("triple", default=None)):
        if isinstance(triple, str) and (not arch or same_family(arch_of_triple(triple), arch)):
            return triple
    return usual_triple(arch) if arch else None


def stamp_of(target: ResolvedTarget) -> Stamp:
    """The stamp of `target`, which is a CPU.

    >>> from tdx import CpuAttr, resolve
    >>> stamp_of(resolve(CpuAttr(arch="x86_64", units={"avx2": {"bits": 256}}))).features
    ('+avx2', '+fma', '+mmx', '+sse', '+sse2', '-avx512f')
    """
    hardware, options = target.hardware, target.options
    allowed = options.allowed_units(hardware)
    length_is_certain = bool(allowed) and f"units/{allowed[-1].name}/bits" not in hardware.assumed
    return _stamp(target.description, allowed, options.max_isa, length_is_certain)


@lru_cache(maxsize=256)
def _stamp(
    cpu: BaseTargetAttr,
    allowed: tuple[VectorUnit, ...],
    max_isa: str | None,
    length_is_certain: bool,
) -> Stamp:
    arch = arch_of(cpu)
    architecture = architecture_of(arch)
    model: str | None = cpu.query("model", default=None)
    # Where tdx has no list of an architecture's CPUs, it cannot check the name, and passes it on.
    if not (model and arch and (architecture is None or is_llvm_cpu(arch, model))):
        model = None
    of_model = set(cpu_features(arch, model) or ()) if model else set[str]()
    given = set(llvm_spellings(arch, cpu.query("features", default=())))

    wanted = set(given)
    if not llvm_features(arch, with_implied(arch, given)):
        # Features such as `reserve-x18` say nothing of the instruction set.
        bare = default_features(arch) if "features" in cpu.data else baseline_features(arch)
        wanted |= of_model if model else set(bare)

    enabling = {name: _enabling_features(arch, cpu, name, given | of_model) for name in cpu.units}
    is_capped = max_isa in [unit.name for unit in allowed]
    usable = [unit.name for unit in allowed] if is_capped else list(enabling)
    needed = {feature for name in usable for feature in enabling[name]}

    negative = {feature for features in enabling.values() for feature in features}
    if needed or (given and not model):
        # A vector unit that the description lacks, as when a virtual machine hides it, would
        # still come with the model, or with the compiler's default CPU.
        unwanted = _features_of(unit for unit in every_unit(arch).values() if "bits" in unit)
        if model:
            unwanted &= _units_enabled_by(arch, given | of_model)
        negative |= unwanted if is_capped else unwanted - _units_enabled_by(arch, wanted)
    negative -= with_implied(arch, needed) | _units_enabled_by(arch, needed)
    negative |= set(llvm_spellings(arch, cpu.query("disabled_features", default=())))

    for unit in allowed if architecture else ():
        assert architecture is not None
        needed |= architecture.features_for_unit(unit, enabling[unit.name], not (model or given))
    positive = without(arch, wanted | needed, negative)
    left = units_for(arch, without(arch, {*positive, *of_model}, negative)).values()
    # Architectures other than x86 ignore its hint, so it is harmless where none is known.
    hinting = architecture if arch else X86
    return Stamp(
        cpu=model,
        features=(*(f"+{name}" for name in positive), *(f"-{name}" for name in sorted(negative))),
        hints=hinting.function_attributes(allowed[-1], length_is_certain)
        if hinting and allowed
        else (),
        register_bits=max([BASELINE_REGISTER_BITS, *(unit.get("bits", 0) for unit in left)]),
    )


def _features_of(units: Iterable[UnitKeys]) -> set[str]:
    return {feature for unit in units for feature in unit["features"]}


def _units_enabled_by(arch: str, features: Iterable[str]) -> set[str]:
    """The enabling features of each unit that `features` give."""
    return _features_of(units_for(arch, features).values())


def _enabling_features(arch: str, cpu: BaseTargetAttr, name: str, has: set[str]) -> set[str]:
    """The features that a unit lists, or else those of the known unit with its name or shape."""
    unit, known = cpu.units[name], every_unit(arch)
    if listed := llvm_spellings(arch, unit.query("features", default=())):
        return set(listed)
    own = units_for(arch, has)
    if name in own or name in known:
        return _features_of([(known | own)[name]])
    bits, scalable = unit.query("bits", default=None), unit.query("scalable", default=False)
    for candidates in (own, known):
        alike = [
            other
            for other in candidates.values()
            if bits and other.get("scalable", False) == scalable
            if scalable or other.get("bits") == bits
        ]
        if alike:
            return _features_of(alike[-1:])
    return set()
