"""The targets that upstream's own ops and attributes name, where an op has no annotation of ours.

| On the op | Its target |
|---|---|
| `target_cpu`, `target_features` | that CPU, with those features switched |
| `llvm.target_triple` | a CPU of that architecture |
| `gpu.module`, `gpu.launch` | a GPU |

A description further out is still used as far as it agrees, as it knows more: caches and cores.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.llvm import TargetFeaturesAttr
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree, target_to_tree
from tdx.dialects.dlti_target.targets import readable
from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import TdxError
from tdx.isa import cpu_features, default_features, llvm_spellings
from tdx.isa.triples import arch_of_triple, is_gpu_arch, same_family
from tdx.scopes.holders import GPU_OPS
from tdx.scopes.llvm_keys import TARGET_CPU, TARGET_FEATURES, TARGET_TRIPLE
from tdx.scopes.resolved import ResolvedTarget
from tdx.sources.architecture import arch_of, likeliest_arch
from tdx.sources.dlti.llvm_target import chip_tree, switch_features
from tdx.sources.tree import Tree

_GPU_TARGET = re.compile(r"#(nvvm|rocdl|xevm)\.target\b(?:<(.*?)>(?=, #|\]))?", re.DOTALL)
_GPU_DIALECTS = {
    "nvvm": ("nvptx64", "sm_50"),
    "rocdl": ("amdgcn", "gfx900"),
    "xevm": ("spirv64", "bmg"),
}
"""The architecture of each dialect's target attribute, and the chip that it leaves unprinted."""

_OF_THE_INSTRUCTION_SET = ("model", "features", "disabled_features", "units")


def implied_annotations(
    name: str, keys: Mapping[str, Attribute], outer: ResolvedTarget, triple: str | None
) -> dict[str, Attribute]:
    """The `spec` or `device` that an op stands for; nothing where `outer` agrees with it.

    `name` is the op's, `keys` are its attributes and properties, and `triple` is the one in force.
    """
    if name in GPU_OPS:
        return _for_gpu(*_gpu_chip(keys.get("targets")), outer)
    if TARGET_CPU in keys or TARGET_FEATURES in keys:
        return _for_function(_cpu_name(keys), switches_in(keys), outer, triple)
    assert TARGET_TRIPLE in keys and triple is not None
    arch = arch_of_triple(triple)
    if is_gpu_arch(arch):
        return _for_gpu(arch, None, outer)
    found = _device_where(outer, lambda target: _may_be(target, arch))
    if found is not None:
        return found
    return {"spec": target_from_tree(chip_tree(arch, None) | {"triple": triple})}


def switches_in(keys: Mapping[str, Attribute]) -> tuple[str, ...]:
    """The signed features among a function's attributes and properties."""
    value = keys.get(TARGET_FEATURES)
    if value is None:
        return ()
    if not isinstance(value, TargetFeaturesAttr):
        raise mismatch((TARGET_FEATURES,), '#llvm.target_features<["+avx2", ...]>', value)
    return tuple(feature.data for feature in value.features)


def _cpu_name(keys: Mapping[str, Attribute]) -> str | None:
    value = keys.get(TARGET_CPU, StringAttr(""))
    if not isinstance(value, StringAttr):
        raise mismatch((TARGET_CPU,), "a CPU's name in a string", value)
    return value.data or None


def _selected(outer: ResolvedTarget) -> BaseTargetAttr | None:
    """The target that a description further out selects, if there is one."""
    with suppress(TdxError):  # Raised for several devices and no default.
        return None if outer.is_default else outer.description
    return None


def _may_be(target: BaseTargetAttr, arch: str) -> bool:
    own = arch_of(target)
    return same_family(own, arch) if own else (target.KIND == "gpu") == is_gpu_arch(arch)


def _leaf_devices(attr: Attribute, path: str = "") -> Iterator[tuple[str, BaseTargetAttr]]:
    target = readable(attr)
    for name, sub in target.sub_targets().items() if target else ():
        if (known := readable(sub)) and not known.sub_targets():
            yield path + name, known
        yield from _leaf_devices(sub, f"{path}{name}/")


def _device_where(
    outer: ResolvedTarget, fits: Callable[[BaseTargetAttr], bool]
) -> dict[str, Attribute] | None:
    """No annotation if the outer target `fits`, else a `device` if one kind of device does."""
    if outer.is_default:
        return None
    if (selected := _selected(outer)) is not None and fits(selected):
        return {}
    fitting = [(path, device) for path, device in _leaf_devices(outer.spec) if fits(device)]
    if len({device for _, device in fitting}) == 1:
        return {"device": StringAttr(fitting[0][0])}
    return None


def _gpu_chip(targets: Attribute | None) -> tuple[str | None, str | None]:
    """The architecture and the chip of the first target of a `gpu.module`.

    xDSL has none of these attributes, and holds them as text.
    """
    match = _GPU_TARGET.search(str(targets)) if isa(targets, ArrayAttr) else None
    if match is None:
        return None, None
    arch, default_chip = _GPU_DIALECTS[match[1]]
    chip = re.search(r'\bchip\s*=\s*"([^"]+)"', match[2] or "")
    return arch, chip[1] if chip else default_chip


def _for_gpu(arch: str | None, chip: str | None, outer: ResolvedTarget) -> dict[str, Attribute]:
    def fits(target: BaseTargetAttr) -> bool:
        if target.KIND != "gpu" or (arch and not _may_be(target, arch)):
            return False
        return chip is None or target.query("model", default=chip) == chip

    if _selected(outer) is not None and readable(outer.attribute) is None:
        return {}  # The user chose another dialect's target, which tdx cannot compare.
    found = _device_where(outer, fits)
    if found is not None:
        return found
    return {"spec": target_from_tree(chip_tree(arch, chip) if arch else {"type": "gpu"})}


def _for_function(
    cpu: str | None, switches: tuple[str, ...], outer: ResolvedTarget, triple: str | None
) -> dict[str, Attribute]:
    around = _selected(outer)
    if gpu := re.match(r"(sm_|gfx)\d", cpu or ""):
        return _for_gpu("nvptx64" if gpu[1] == "sm_" else "amdgcn", cpu, outer)
    if around is not None and around.KIND == "gpu" and cpu is None:
        return {}
    if around is not None and not switches and cpu in (None, around.query("model", default=None)):
        return {}
    return {"spec": _function_target(cpu, switches, around, triple)}


@lru_cache(maxsize=256)
def _function_target(
    cpu: str | None, switches: tuple[str, ...], around: BaseTargetAttr | None, triple: str | None
) -> BaseTargetAttr:
    arch = _function_arch(cpu, switches, around, triple)
    outer: Tree = {}
    if around is not None and around.KIND == "cpu" and _may_be(around, arch):
        outer = _without(target_to_tree(around), ("targets", "links", "default", "host"))
    if outer and cpu in (None, outer.get("model")):
        tree = outer | {"arch": outer.get("arch", arch)}
        of_model = cpu_features(arch, tree.get("model", ""))
        tree["features"] = llvm_spellings(
            arch, tree.get("features", of_model or default_features(arch))
        )
    else:
        tree = _chip_or_default(arch, cpu)
        if "memory" in outer and "model" not in outer:
            # A description that names no CPU contradicts none, so its caches and cores still hold.
            own = _without(tree, [key for key in tree if key not in _OF_THE_INSTRUCTION_SET])
            tree = _without(outer, _OF_THE_INSTRUCTION_SET) | {"arch": arch}
            tree = tree | own | {"assumed": tree["assumed"] + own["assumed"]}
    switch_features(tree, switches)
    return target_from_tree(tree | {"assumed": tree.get("assumed") or None})


def _function_arch(
    cpu: str | None, switches: tuple[str, ...], around: BaseTargetAttr | None, triple: str | None
) -> str:
    """The first architecture that has the CPU, of those around the function and the likeliest."""
    outer = [arch_of(around) if around is not None else "", arch_of_triple(triple or "")]
    known = [arch for arch in outer if arch and not is_gpu_arch(arch)]
    likeliest = likeliest_arch(cpu or "", [switch[1:] for switch in switches])
    for arch in known:
        if (
            not likeliest
            or same_family(arch, likeliest)
            or cpu_features(arch, cpu or "") is not None
        ):
            return arch
    if known and cpu is None:
        return known[0]
    if likeliest:
        return likeliest
    from tdx.sources.machines.host import host_target

    return arch_of(host_target())


def _chip_or_default(arch: str, cpu: str | None) -> Tree:
    """LLVM ignores a CPU that it does not know, with a warning, and so does planning."""
    with suppress(TdxError):
        return chip_tree(arch, cpu)
    return chip_tree(arch, None)


def _without(tree: Tree, keys: Collection[str]) -> Tree:
    """`tree` without `keys`, and without what its `assumed` says of them."""
    assumed = [path for path in tree.get("assumed", ()) if path.partition("/")[0] not in keys]
    return {key: value for key, value in tree.items() if key not in keys} | {"assumed": assumed}
