"""Our annotations as upstream's `#dlti.target_system_spec`.

Upstream's query reads the nearest op that has DLTI, and nothing further out, so each annotated op
gets everything that is in force there.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import starmap

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.dialects.dlti import (
    DataLayoutEntryAttr,
    DLTIEntryMap,
    MapAttr,
    TargetDeviceSpecAttr,
    TargetSystemSpecAttr,
)
from xdsl.dialects.llvm import TargetFeaturesAttr
from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target import BaseTargetAttr, OptionsAttr, TargetAttr
from tdx.dialects.dlti_target.annotations import ANNOTATIONS
from tdx.dialects.dlti_target.identity_cache import cached_by_identity
from tdx.dialects.dlti_target.targets import as_description, readable
from tdx.dialects.dlti_target.values import unwrap
from tdx.interfaces.errors import DescriptionError, TdxError
from tdx.interfaces.hardware import Hardware, Options
from tdx.scopes import ResolvedTarget, record_default_target, resolve, walk_with_targets
from tdx.scopes.holders import is_holder
from tdx.scopes.in_force import InForce
from tdx.scopes.outlining import outline_target_scopes
from tdx.scopes.verification import runs_code, verify_targets
from tdx.sources.dlti.device_keys import is_hardware_key, upstream_keys
from tdx.sources.dlti.nested_maps import DESCRIPTION_DEVICE, OPTIONS_DEVICE, entries_of, write_exact
from tdx.sources.dlti.system_spec import SYSTEM_SPEC, system_spec_name, target_from_dlti
from tdx.xdsl_gaps.reader.dlti import LLVMTargetAttr

_QUERY_MAP = "#dlti.all"
"""Upstream queries only the first DLTI attribute of an op, by name, and this name sorts first."""


def convert_to_dlti(module: ModuleOp) -> None:
    """Outline every scope, and replace each op's annotations by one system spec.

    >>> from tdx import SPEC, CpuAttr
    >>> module = ModuleOp([], {SPEC: CpuAttr(memory="L1:48K")})
    >>> convert_to_dlti(module)
    >>> print(module.attributes["dlti.target_system_spec"]["CPU"])
    #dlti.target_device_spec<"L1_cache_size_in_bytes" = 49152 : i64>
    """
    verify_targets(module)
    if _is_for_this_machine(module):
        record_default_target(module)
    outline_target_scopes(module)
    systems = [
        (op, _system_spec(op, target))
        for op, target in walk_with_targets(module)
        if _is_annotated(op) or _implies_target(op, target)
    ]
    for op, system in systems:
        for name in (*ANNOTATIONS.values(), system_spec_name(op.attributes) or SYSTEM_SPEC):
            op.attributes.pop(name, None)
        op.attributes[SYSTEM_SPEC] = system
    if systems:
        _merge_for_queries(module, {}, None)


def _merge_for_queries(
    op: Operation, outer_keys: Mapping[Attribute, Attribute], outer_system: Attribute | None
) -> None:
    """Where one DLTI attribute would hide another from a query, add a map with the keys of both."""
    keys, system = dict(outer_keys), outer_system
    own = {
        n: entries
        for n, v in op.attributes.items()
        if n != _QUERY_MAP and (entries := _queryable(v))
    }
    if own:
        system_name = system_spec_name(op.attributes)
        system = op.attributes[system_name] if system_name else system
        for name in sorted(own.keys() - {system_name}, reverse=True):
            keys |= own[name]
        merged = keys | _queryable(system)
        op.attributes.pop(_QUERY_MAP, None)
        if system is not None and merged.keys() != own[min(own)].keys():
            op.attributes[_QUERY_MAP] = MapAttr(
                ArrayAttr(starmap(DataLayoutEntryAttr, merged.items()))
            )
    for region in op.regions:
        for inner in (inner for block in region.blocks for inner in block.ops if inner.regions):
            _merge_for_queries(inner, keys, system)


def _queryable(value: Attribute | None) -> dict[Attribute, Attribute]:
    """The entries that upstream's query finds in `value`."""
    if isinstance(value, DLTIEntryMap):
        return {entry.key: entry.value for entry in value.entries}
    if isinstance(value, LLVMTargetAttr):
        found: dict[str, Attribute] = {"triple": value.triple, "chip": value.chip}
        if value.features:
            found["features"] = TargetFeaturesAttr(value.features)
        return {StringAttr(key): each for key, each in found.items()}
    return {}


def _implies_target(op: Operation, target: ResolvedTarget) -> bool:
    """Whether `op` names a target by `target_cpu` or the like, which no DLTI query would see."""
    chosen = is_holder(op) and (target.in_force.device or target.in_force.spec)
    return bool(chosen and chosen.op is op and chosen.is_implied)


def _is_annotated(op: Operation) -> bool:
    return any(name in op.attributes for name in ANNOTATIONS.values())


def _is_for_this_machine(module: ModuleOp) -> bool:
    holders = [(op, target) for op, target in walk_with_targets(module) if is_holder(op)]
    return all(target.is_default for _, target in holders) or any(
        target.is_default and (runs_code(op) or _is_annotated(op)) for op, target in holders
    )


def _system_spec(op: Operation, target: ResolvedTarget) -> TargetSystemSpecAttr:
    in_force = target.in_force
    options = {key: written.value for key, written in in_force.options.items()}
    devices = _devices_of(op.attributes.get(system_spec_name(op.attributes) or SYSTEM_SPEC))
    description = _description(target)
    for name, (hardware, choices) in _cpu_and_gpu(description, target).items():
        kept = {k: v for k, v in devices.get(name, {}).items() if not is_hardware_key(k)}
        facts = upstream_keys(hardware, choices)
        devices[name] = kept | {key: IntegerAttr(value, i64) for key, value in facts.items()}
    devices[DESCRIPTION_DEVICE] = write_exact(description)
    is_narrowed = in_force.device or _implies_target(op, target)
    if is_narrowed and "max_isa" in options and target.options.max_isa is None:
        del options["max_isa"]  # A cap for another device, which this description leaves out.
    if options:
        devices[OPTIONS_DEVICE] = write_exact(OptionsAttr(options))
    return TargetSystemSpecAttr(
        {name: TargetDeviceSpecAttr(keys) for name, keys in devices.items() if keys}
    )


def check_copies_agree(attributes: Mapping[str, Attribute]) -> None:
    """Refuse a system spec written by `convert_to_dlti` in which one copy of a fact was edited.

    Lookup reads only the `dlti_target` devices, and would otherwise ignore an edit under `CPU`.
    """
    system = attributes.get(system_spec_name(attributes) or SYSTEM_SPEC)
    if isinstance(system, TargetSystemSpecAttr):
        _check_copies_agree(system)


@cached_by_identity
def _check_copies_agree(system: TargetSystemSpecAttr) -> bool:
    devices = _devices_of(system)
    if DESCRIPTION_DEVICE not in devices:
        return True
    imported = target_from_dlti(ModuleOp([], {SYSTEM_SPEC: system}))
    assert imported is not None
    description, options = imported
    annotations = {"spec": description, "options": options or OptionsAttr()}
    target = ResolvedTarget(InForce().inside(None, annotations))
    for name, (hardware, choices) in _cpu_and_gpu(description, target).items():
        for key, expected in upstream_keys(hardware, choices).items():
            found = unwrap(devices.get(name, {}).get(key, expected))
            if str(found) != str(expected):
                problem = f'{found} disagrees with {expected} under "{DESCRIPTION_DEVICE}"'
                raise DescriptionError((SYSTEM_SPEC, name, key), f"{problem}; change both")
    return True


def _description(target: ResolvedTarget) -> BaseTargetAttr:
    """The whole spec, unless a `device` or an `override` narrows it."""
    if not target.in_force.device and not target.in_force.overrides:
        return as_description(target.spec)
    # Another dialect's attribute has no keys that we can write, so wrap it as a sub-target.
    name = target.device.rpartition("/")[2]
    return readable(target.attribute) or TargetAttr(targets={name: target.attribute})


def _devices_of(system: Attribute | None) -> dict[str, dict[str, Attribute]]:
    if not isinstance(system, TargetSystemSpecAttr):
        return {}
    return {
        name: entries_of(device, (SYSTEM_SPEC, name))
        for name, device in entries_of(system, (SYSTEM_SPEC,)).items()
        if isinstance(device, DLTIEntryMap)
    }


def _cpu_and_gpu(
    description: BaseTargetAttr, target: ResolvedTarget
) -> dict[str, tuple[Hardware, Options]]:
    """The devices to write as `CPU` and `GPU`: the selected one, and any only one of its kind."""
    by_kind: dict[str, list[Hardware]] = {}
    for name in description.sub_targets():
        with suppress(TdxError):  # Raised for a group of devices with no default.
            hardware = resolve(description, name).hardware
            by_kind.setdefault(hardware.kind, []).append(hardware)
    found = {kind: (alike[0], Options()) for kind, alike in by_kind.items() if len(alike) == 1}
    with suppress(TdxError):
        found[target.hardware.kind] = target.hardware, target.options
    return {kind.upper(): found[kind] for kind in ("cpu", "gpu") if kind in found}
