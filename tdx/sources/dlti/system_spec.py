"""Upstream's DLTI on an op, as a description.

>>> from tdx.xdsl_gaps.reader import read_module
>>> module = read_module('''module attributes {dlti.target_system_spec = #dlti.target_system_spec<
...     "CPU" = #dlti.target_device_spec<"L1_cache_size_in_bytes" = "49152", "num_threads" = 4>>
... } {}''')
>>> description, options = target_from_dlti(module)
>>> description.query("targets", "CPU", "memory", "L1", "size"), options
(49152, #dlti_target.options<num_threads = 4>)
"""

from collections.abc import Mapping

from xdsl.dialects.dlti import TargetDeviceSpecAttr, TargetSystemSpecAttr
from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target import BaseTargetAttr, OptionsAttr, target_from_tree
from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import DescriptionError
from tdx.sources.dlti.device_keys import device_kind, read_device
from tdx.sources.dlti.nested_maps import DESCRIPTION_DEVICE, OPTIONS_DEVICE, entries_of, read_exact
from tdx.sources.tree import Tree

SYSTEM_SPEC = "dlti.target_system_spec"
LLVM_TARGET = "llvm.target"


def system_spec_name(attributes: Mapping[str, Attribute]) -> str | None:
    """Upstream knows a system spec by its type, and takes the first by name."""
    names = (name for name, value in attributes.items() if isinstance(value, TargetSystemSpecAttr))
    return min(names, default=SYSTEM_SPEC if SYSTEM_SPEC in attributes else None)


def target_from_dlti(op: Operation) -> tuple[BaseTargetAttr, OptionsAttr | None] | None:
    """What the system spec and `llvm.target` of `op` describe, or `None` if it has neither."""
    name = system_spec_name(op.attributes)
    llvm_target = op.attributes.get(LLVM_TARGET)
    if name is None and llvm_target is None:
        return None
    return _convert(None if name is None else op.attributes[name], llvm_target)


def _convert(
    system: Attribute | None, llvm_target: Attribute | None
) -> tuple[BaseTargetAttr, OptionsAttr | None]:
    devices = {} if system is None else _devices(system)
    if DESCRIPTION_DEVICE in devices:
        return read_exact(devices[DESCRIPTION_DEVICE], devices.get(OPTIONS_DEVICE))
    chip = None if llvm_target is None else _chip(llvm_target)
    if chip is not None and not devices:
        return target_from_tree(chip), None

    targets: dict[str, Tree] = {}
    if chip is not None:
        alike = [name for name in devices if device_kind(name) == chip["type"]]
        targets[min(alike, default=chip["type"].upper())] = chip
    cpus = [name for name in {**devices, **targets} if device_kind(name) == "cpu"]
    choices = list(targets) or cpus or list(devices)
    threads: dict[str, int | None] = {}
    for name, device in devices.items():
        target = targets.setdefault(name, {"type": device_kind(name)})
        threads[name] = read_device(device, target, (SYSTEM_SPEC, name))

    tree: Tree = {"type": "target", "targets": targets}
    if len(choices) == 1:
        tree["default"] = choices[0]
    num_threads = threads.get(tree.get("default", ""))
    options = None if num_threads is None else OptionsAttr(num_threads=num_threads)
    return target_from_tree(tree), options


def _devices(system: Attribute) -> dict[str, TargetDeviceSpecAttr]:
    """With the checks that upstream makes and xDSL leaves out."""
    if not isinstance(system, TargetSystemSpecAttr):
        raise mismatch((SYSTEM_SPEC,), "#dlti.target_system_spec<...>", system)
    if not system.entries:
        raise DescriptionError((SYSTEM_SPEC,), "expected at least one device")
    devices: dict[str, TargetDeviceSpecAttr] = {}
    for name, device in entries_of(system, (SYSTEM_SPEC,)).items():
        if not isinstance(device, TargetDeviceSpecAttr):
            raise mismatch((SYSTEM_SPEC, name), "#dlti.target_device_spec<...>", device)
        devices[name] = device
    return devices


def _chip(llvm_target: Attribute) -> Tree:
    from tdx.sources.dlti.llvm_target import read_llvm_target  # Loads the catalog.

    return read_llvm_target(llvm_target)
