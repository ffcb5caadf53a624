"""A target as LLVM names it, by a triple, a CPU and feature switches, as a description."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute
from xdsl.utils.exceptions import ParseError, VerifyException

from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import DescriptionError, TdxError
from tdx.isa import (
    after_switches,
    cpu_features,
    default_features,
    is_llvm_cpu,
    llvm_features,
    llvm_spellings,
    units_for,
    with_implied,
    without,
)
from tdx.isa.features import family_of
from tdx.isa.triples import arch_of_triple, is_gpu_arch, same_family
from tdx.sources import catalog
from tdx.sources.catalog.search import for_llvm_cpu
from tdx.sources.tree import Tree
from tdx.xdsl_gaps.reader import Reader, new_context
from tdx.xdsl_gaps.reader.dlti import LLVMTargetAttr

_PATH = (LLVMTargetAttr.name,)
_SPEEDS = ("latency", "throughput", "loads")


def read_llvm_target(attr: Attribute) -> Tree:
    """The description of an `#llvm.target`: its chip's, with the listed features switched."""
    target = parsed_llvm_target(attr)
    triple = target.triple.data
    if not (arch := arch_of_triple(triple)):
        raise mismatch((*_PATH, "triple"), 'a triple, such as "x86_64-unknown-linux-gnu"', triple)
    try:
        tree = chip_tree(arch, target.chip.data or "generic")
    except TdxError as error:
        raise DescriptionError((*_PATH, "chip"), str(error)) from None
    switch_features(tree, [feature.data for feature in target.features])
    return tree | {"triple": triple}


def parsed_llvm_target(attr: Attribute) -> LLVMTargetAttr:
    """`attr`, which stock xDSL holds as text under `--allow-unregistered-dialect`."""
    if isinstance(attr, UnregisteredAttr):
        try:
            attr = Reader(new_context(), str(attr), "").parse_attribute()
        except ParseError as error:
            raise DescriptionError(_PATH, error.msg) from None
        except VerifyException as error:
            raise DescriptionError(_PATH, str(error)) from None
    if not isinstance(attr, LLVMTargetAttr):
        raise mismatch(_PATH, "#llvm.target<...>", attr)
    return attr


def chip_tree(arch: str, chip: str | None) -> Tree:
    """The description of `chip` under a triple of `arch`; with no chip, what LLVM assumes there.

    >>> chip_tree("i686", "pentium4")["units"]["sse"]["registers"]
    8
    >>> chip_tree("aarch64", None)["assumed"]
    ['features', 'units']
    """
    if is_gpu_arch(arch):
        return _gpu_tree(arch, chip)
    if chip is None or chip == "generic":
        features = default_features(arch)
        tree: Tree = {"type": "cpu", "arch": arch, "features": features}
        if units := units_for(arch, features):
            tree["units"] = units
        if chip is None:
            tree["assumed"] = [key for key in ("features", "units") if key in tree]
        elif is_llvm_cpu(arch, chip):
            tree["model"] = chip
        return tree
    # Where tdx has no list of an architecture's CPUs, any name will do.
    if family_of(arch) is None or is_llvm_cpu(arch, chip):
        return for_llvm_cpu(arch, chip)
    entry = catalog.find(chip)
    if entry is None and is_llvm_cpu("i686", chip) and family_of(arch) == "x86":
        raise TdxError(f"{chip} runs only 32-bit code, but the triple says {arch}")
    entry = entry or catalog.lookup(chip)
    if is_llvm_cpu(arch, model := entry.get("model", "")):
        return for_llvm_cpu(arch, model)
    if entry["arch"] != arch:
        raise TdxError(f"{chip} is described for {entry['arch']}, but the triple says {arch}")
    return entry


def _gpu_tree(arch: str, chip: str | None) -> Tree:
    tree: Tree = {"type": "gpu", "arch": arch}
    if chip is None or chip == "generic":
        return tree
    entry = catalog.find(chip)
    if entry and same_family(entry["arch"], arch):
        return entry | tree
    return tree | {"model": chip}


def switch_features(target: Tree, switches: Sequence[str]) -> None:
    """Apply `switches`, such as `+avx2` and `-fma`, to `target` as LLVM does, and update its units.

    >>> cpu = chip_tree("x86_64", "haswell")
    >>> switch_features(cpu, ["-fma", "+soft-float"])
    >>> cpu["disabled_features"], "soft-float" in cpu["features"], cpu["units"]["avx2"]["fma"]
    (['fma'], True, False)
    """
    if not switches:
        return
    arch = target["arch"]
    switches = [each[0] + name for each in switches for name in llvm_spellings(arch, [each[1:]])]
    before = with_implied(arch, target.get("features", ()))
    enabled = after_switches(arch, before, switches)
    named = {*target.get("features", ()), *(switch[1:] for switch in switches)}
    matter = set(llvm_features(arch, enabled))
    target["features"] = sorted(enabled & (named | matter))

    disabled = {*target.get("disabled_features", ()), *(s[1:] for s in switches if s[0] == "-")}
    disabled -= enabled
    # After `-avx512f,+avx512f` the rest of AVX-512 is still off, and the model would bring it back.
    of_model = cpu_features(arch, target.get("model", "")) or ()
    disabled |= set(without(arch, before.intersection(of_model) - enabled, disabled))
    target["disabled_features"] = sorted(disabled) or None

    if target["type"] == "cpu" and units_for(arch, enabled) != units_for(arch, before):
        _update_units(target, enabled, disabled)


def _update_units(cpu: Tree, enabled: set[str], disabled: set[str]) -> None:
    old_units: Tree = cpu.get("units", {})
    units = units_for(cpu["arch"], enabled)
    cpu["units"] = {name: u for name, u in units.items() if disabled.isdisjoint(u["features"])}
    assumed = set(cpu.get("assumed", ()))
    for name, unit in cpu["units"].items():
        old = old_units.get(name, {})
        unit |= {key: old[key] for key in _SPEEDS if key in old}
        if unit.get("scalable"):
            if unit["bits"] > old.get("bits", 0):
                assumed.add(f"units/{name}/bits")  # Features give only the least length.
            unit["bits"] = max(unit["bits"], old.get("bits", 0))

    def is_there(path: list[str]) -> bool:
        unit: Tree | None = cpu["units"].get(path[1]) if len(path) > 1 else {}
        return unit is not None and (len(path) < 3 or path[2] in unit)

    paths = (path.split("/") for path in assumed)
    kept = ("/".join(path) for path in paths if path[0] != "units" or is_there(path))
    cpu["assumed"] = sorted(kept)
