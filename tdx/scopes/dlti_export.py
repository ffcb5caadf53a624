"""Our annotations as upstream's `#dlti.target_system_spec`.

Upstream's query reads the nearest op that has DLTI, and nothing further out, so each annotated op
gets everything that is in force there.
"""

from contextlib import suppress

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.dialects.dlti import DLTIEntryMap, TargetDeviceSpecAttr, TargetSystemSpecAttr
from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target import BaseTargetAttr, OptionsAttr, TargetAttr
from tdx.dialects.dlti_target.annotations import ANNOTATIONS
from tdx.dialects.dlti_target.targets import as_description, readable
from tdx.interfaces.errors import TdxError
from tdx.interfaces.hardware import Hardware, Options
from tdx.scopes import ResolvedTarget, record_default_target, resolve, walk_with_targets
from tdx.scopes.holders import is_holder
from tdx.scopes.outlining import outline_target_scopes
from tdx.scopes.verification import runs_code, verify_targets
from tdx.sources.dlti.device_keys import is_hardware_key, upstream_keys
from tdx.sources.dlti.nested_maps import DESCRIPTION_DEVICE, OPTIONS_DEVICE, entries_of, write_exact
from tdx.sources.dlti.system_spec import SYSTEM_SPEC, system_spec_name

_SORTS_FIRST = "#dlti.sys_spec"
"""Upstream queries only the first DLTI attribute of an op, by name."""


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
        if _is_annotated(op)
    ]
    for op, system in systems:
        for name in (*ANNOTATIONS.values(), system_spec_name(op.attributes) or SYSTEM_SPEC):
            op.attributes.pop(name, None)
        is_hidden = any(
            name < SYSTEM_SPEC and (isinstance(value, DLTIEntryMap) or name.startswith("dlti."))
            for name, value in op.attributes.items()
        )
        op.attributes[_SORTS_FIRST if is_hidden else SYSTEM_SPEC] = system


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
    devices = _existing_devices(op)
    description = _description(target)
    for name, (hardware, choices) in _cpu_and_gpu(description, target).items():
        kept = {k: v for k, v in devices.get(name, {}).items() if not is_hardware_key(k)}
        facts = upstream_keys(hardware, choices)
        devices[name] = kept | {key: IntegerAttr(value, i64) for key, value in facts.items()}
    devices[DESCRIPTION_DEVICE] = write_exact(description)
    if in_force.device and "max_isa" in options and target.options.max_isa is None:
        del options["max_isa"]  # A cap for another device, which this description leaves out.
    if options:
        devices[OPTIONS_DEVICE] = write_exact(OptionsAttr(options))
    return TargetSystemSpecAttr(
        {name: TargetDeviceSpecAttr(keys) for name, keys in devices.items() if keys}
    )


def _description(target: ResolvedTarget) -> BaseTargetAttr:
    """The whole spec, unless a `device` or an `override` narrows it."""
    if not target.in_force.device and not target.in_force.overrides:
        return as_description(target.spec)
    # A foreign target has no keys to write, so it stands as the only sub-target.
    name = target.device.rpartition("/")[2]
    return readable(target.attribute) or TargetAttr(targets={name: target.attribute})


def _existing_devices(op: Operation) -> dict[str, dict[str, Attribute]]:
    system = op.attributes.get(system_spec_name(op.attributes) or SYSTEM_SPEC)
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
    """The device that runs the code and, of the other kind, the only sub-target if there is one."""
    by_kind: dict[str, list[Hardware]] = {}
    for name in description.sub_targets():
        with suppress(TdxError):  # Raised for a group of devices with no default.
            hardware = resolve(description, name).hardware
            by_kind.setdefault(hardware.kind, []).append(hardware)
    found = {kind: (alike[0], Options()) for kind, alike in by_kind.items() if len(alike) == 1}
    with suppress(TdxError):
        found[target.hardware.kind] = target.hardware, target.options
    return {kind.upper(): found[kind] for kind in ("cpu", "gpu") if kind in found}
