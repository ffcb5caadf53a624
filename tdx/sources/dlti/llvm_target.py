"""`#llvm.target<triple, chip, features>` as a description, through the catalog."""

from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute
from xdsl.utils.exceptions import ParseError, VerifyException

from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import DescriptionError, TdxError
from tdx.isa import baseline_features, llvm_features, units_for
from tdx.isa.features import family_of
from tdx.sources import catalog
from tdx.sources.tree import Tree
from tdx.xdsl_gaps.reader import Reader, new_context
from tdx.xdsl_gaps.reader.dlti import LLVMTargetAttr

_PATH = (LLVMTargetAttr.name,)
_ARCH_SPELLINGS = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "arm64e": "aarch64",
    "powerpc64": "ppc64",
    "powerpc64le": "ppc64le",
    "systemz": "s390x",
    "x86_64h": "x86_64",
}
_GPU_ARCHES = ("amdgcn", "nvptx", "nvptx64")
_SPEEDS = ("latency", "throughput", "loads")


def describe_llvm_target(attr: Attribute) -> Tree:
    """The catalog's entry for the chip, with the features switched on and off as listed."""
    target = _parsed(attr)
    arch = target.triple.data.split("-")[0]
    tree = _entry(_ARCH_SPELLINGS.get(arch, arch), target.chip.data)
    switches = {feature.data[1:]: feature.data[0] == "+" for feature in target.features}
    if tree["type"] == "cpu":
        _switch_features(tree, switches)
    return tree


def _parsed(attr: Attribute) -> LLVMTargetAttr:
    if isinstance(attr, UnregisteredAttr):  # Stock xDSL, under --allow-unregistered-dialect.
        try:
            attr = Reader(new_context(), str(attr), "").parse_attribute()
        except ParseError as error:
            raise DescriptionError(_PATH, error.msg) from None
        except VerifyException as error:
            raise DescriptionError(_PATH, str(error)) from None
    if not isinstance(attr, LLVMTargetAttr):
        raise mismatch(_PATH, "#llvm.target<...>", attr)
    return attr


def _entry(arch: str, chip: str) -> Tree:
    if not arch:
        raise mismatch((*_PATH, "triple"), 'a triple, such as "x86_64-unknown-linux-gnu"', arch)
    tree: Tree = {"type": "gpu" if arch in _GPU_ARCHES else "cpu", "arch": arch}
    if chip in ("", "generic"):
        features = baseline_features(arch)
        return tree | (
            {"features": features, "units": units_for(arch, features)} if features else {}
        )
    if family_of(arch) is None and catalog.find(chip) is None:
        return tree | {"model": chip}  # There is no list of this architecture's chips to check.
    try:
        entry = catalog.lookup(chip)
    except TdxError as error:
        raise DescriptionError((*_PATH, "chip"), str(error)) from None
    if entry["arch"] != arch:
        problem = f"{chip} is described for {entry['arch']}, but the triple says {arch}"
        raise DescriptionError((*_PATH, "chip"), problem)
    return entry


def _switch_features(cpu: Tree, switches: dict[str, bool]) -> None:
    arch, known_units = cpu["arch"], cpu.get("units", {})
    before = set(cpu.get("features", ()))
    on = set(llvm_features(arch, [name for name, is_on in switches.items() if is_on]))
    off = set(llvm_features(arch, [name for name, is_on in switches.items() if not is_on]))

    def needs_what_is_off(feature: str) -> bool:
        units = units_for(arch, [feature]).values()
        return feature in off or any(off.intersection(unit["features"]) for unit in units)

    features = {feature for feature in before | on if not needs_what_is_off(feature)}
    if features == before:
        return
    if before - features and "model" in cpu:
        cpu["name"] = cpu.pop("model")  # As the CPU of a function, it would switch them back on.
    cpu["features"], cpu["units"] = sorted(features), units_for(arch, features)
    assumed = set(cpu.get("assumed", ()))
    for name, unit in cpu["units"].items():
        known = known_units.get(name, {})
        unit |= {key: known[key] for key in _SPEEDS if key in known}
        if unit.get("scalable"):
            unit["bits"] = max(unit["bits"], known.get("bits", 0))
            if not known:
                assumed.add(f"units/{name}/bits")
    gone = tuple(f"units/{name}/" for name in known_units if name not in cpu["units"])
    cpu["assumed"] = [path for path in assumed if not f"{path}/".startswith(gone)]
