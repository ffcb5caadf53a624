"""The keys that other projects put in a `#dlti.target_device_spec`, read and written."""

import re
from collections.abc import Iterator
from itertools import pairwise

from xdsl.dialects.dlti import DLTIEntryMap, TargetDeviceSpecAttr
from xdsl.ir import Attribute

from tdx.dialects.dlti_target.values import mismatch, unwrap
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.hardware import Hardware, Options
from tdx.sources.dlti.nested_maps import entries_of, plain_value
from tdx.sources.tree import Tree

_PREFIX = "dlti."
_CACHE_SIZE = re.compile(r"(L[1-9]d?)_cache_size_in_bytes|cache::(L[1-9]d?)::size_in_bytes")
_VECTOR_BITS = ("max_vector_op_width", "max_vector_width")
_THREADS = "num_threads"
_SCRATCHPAD_BYTES = "local_mem_size"
_GPU_KEYS = {"num_exec_units": "cores", "max_work_group_size": "max_threads_per_block"}
_CHECKED_AND_KEPT = (*_VECTOR_BITS, _THREADS, "num_exec_units_per_slice", "num_threads_per_eu")

_ASSUMED_VECTOR_BITS = 128
"""SSE2 and NEON have this much, and LLVM splits vectors for a CPU that has less."""


def device_kind(name: str) -> str:
    """The `type` of the device that DLTI calls `name`.

    >>> [device_kind(name) for name in ("CPU", "gpu1", "XPU")]
    ['cpu', 'gpu', 'target']
    """
    return name[:3].lower() if name.lower().startswith(("cpu", "gpu")) else "target"


def is_hardware_key(key: str) -> bool:
    """Whether `upstream_keys` speaks for `key`, as against a tuning choice or an extension."""
    key = key.removeprefix(_PREFIX)
    own = (*_VECTOR_BITS, _SCRATCHPAD_BYTES, *_GPU_KEYS)
    return key in own or _CACHE_SIZE.fullmatch(key) is not None


def upstream_keys(hardware: Hardware, options: Options) -> dict[str, int]:
    """What MLIR's tests and Intel's graph-compiler would call the facts of `hardware`.

    >>> upstream_keys(Hardware("gpu", cores=108), Options())
    {'num_exec_units': 108}
    """
    keys: dict[str, int | None] = {}
    for level in hardware.memory:
        if not level.scratchpad and _CACHE_SIZE.fullmatch(
            key := f"{level.name}_cache_size_in_bytes"
        ):
            keys[key] = level.size_bytes
    if units := options.allowed_units(hardware):
        keys |= dict.fromkeys(_VECTOR_BITS, units[-1].bits)
    if hardware.kind == "gpu":
        keys |= {key: getattr(hardware, ours) for key, ours in _GPU_KEYS.items()}
        # The outermost scratchpad: a register file may come before it.
        sizes = [level.size_bytes for level in hardware.memory if level.scratchpad]
        keys[_SCRATCHPAD_BYTES] = sizes[-1] if sizes else None
    elif options.num_threads > 1:
        keys[_THREADS] = options.num_threads
    return {key: value for key, value in keys.items() if value is not None}


def read_device(device: TargetDeviceSpecAttr, target: Tree, path: KeyPath) -> int | None:
    """Add what `device` says to `target`, over what is there. Returns its `num_threads`."""
    entries = entries_of(device, path)
    if not entries:
        raise DescriptionError(path, "expected at least one key")
    is_gpu = target["type"] == "gpu"
    facts: dict[str, int] = {}
    for key, value in entries.items():
        is_kept = False
        for flat_key, leaf in _flattened(key.removeprefix(_PREFIX), value, (*path, key)):
            fact = _fact_of(flat_key, is_gpu)
            is_kept |= fact is None or flat_key != key.removeprefix(_PREFIX)
            if fact is None and flat_key not in _CHECKED_AND_KEPT:
                continue
            number = _number(leaf, (*path, flat_key), is_bits=flat_key in _VECTOR_BITS)
            if fact and number and facts.setdefault(fact, number) != number:
                problem = f"{number} disagrees with another key's {facts[fact]}"
                raise DescriptionError((*path, flat_key), problem)
        if is_kept:
            target[key if "." in key else _PREFIX + key] = plain_value(value, (*path, key))

    _set_memory(target, facts)
    if not is_gpu:
        _set_vector_bits(target, facts.get("bits"))
    for key in _GPU_KEYS.values():
        if key in facts:
            _set(target, (key,), facts[key])
    return facts.get(_THREADS)


def _flattened(key: str, value: Attribute, path: KeyPath) -> Iterator[tuple[str, Attribute]]:
    """Nested `cache`, `L1`, `size_in_bytes` means the same as `cache::L1::size_in_bytes`."""
    if not isinstance(value, DLTIEntryMap) or key.split("::")[0] != "cache" or key.count("::") > 1:
        yield key, value
        return
    for inner_key, inner in entries_of(value, path).items():
        yield from _flattened(f"{key}::{inner_key}", inner, (*path, inner_key))


def _fact_of(key: str, is_gpu: bool) -> str | None:
    """One name for all the spellings of a fact."""
    if level := _CACHE_SIZE.fullmatch(key):
        return level[1] or level[2]
    if is_gpu:
        return key if key == _SCRATCHPAD_BYTES else _GPU_KEYS.get(key)
    return "bits" if key in _VECTOR_BITS else key if key == _THREADS else None


def _number(value: Attribute, path: KeyPath, is_bits: bool) -> int:
    """0 stands for unknown, as it does in the system calls that these numbers come from."""
    number = unwrap(value)
    if isinstance(number, str) and re.fullmatch(r"[0-9]{1,18}", number):
        number = int(number)
    if type(number) is not int or not 0 <= number < 1 << 63:
        raise mismatch(path, "a positive integer, or its digits in a string", value)
    if is_bits and number % 8:
        raise mismatch(path, "a number of bits that is a multiple of 8", value)
    return number


def _set(target: Tree, path: KeyPath, value: int) -> None:
    node = target
    for key in path[:-1]:
        node = node.setdefault(key, {})
    node[path[-1]] = value
    _forget_assumed(target, "/".join(path))


def _forget_assumed(target: Tree, path: str) -> None:
    if "assumed" in target:
        target["assumed"] = [p for p in target["assumed"] if not f"{p}/".startswith(f"{path}/")]


def _set_memory(target: Tree, facts: dict[str, int]) -> None:
    levels: Tree = target.get("memory", {})
    # Sorted so that `L1d` overwrites `L1`: where both are given, `L1` includes instructions.
    sizes = {fact[:2]: facts[fact] for fact in sorted(facts) if fact.startswith("L")}
    if _SCRATCHPAD_BYTES in facts:
        scratchpads = [name for name in levels if levels[name].get("kind") == "scratchpad"]
        sizes[scratchpads[-1] if scratchpads else "shared"] = facts[_SCRATCHPAD_BYTES]
    added = sizes.keys() - levels.keys()
    for name, size in sizes.items():
        if levels.get(name, {}).get("size", size) != size:
            levels[name].pop("ways", None)
            _forget_assumed(target, f"memory/{name}/ways")
        _set(target, ("memory", name, "size"), size)
    if not added:
        return
    levels = target["memory"]
    if "shared" in added:
        levels["shared"]["kind"] = "scratchpad"
    # By name and not by size: real files give an L3 that is smaller than their L2.
    caches = sorted(name for name in levels if re.fullmatch(r"L[1-9]", name))
    for inner, outer in pairwise([name for name in levels if name not in caches] + caches):
        levels[inner]["next"] = outer


def _set_vector_bits(target: Tree, bits: int | None) -> None:
    if bits is None:
        if target["type"] == "cpu" and "arch" not in target:
            target["units"] = {"vector": {"type": "vector_unit", "bits": _ASSUMED_VECTOR_BITS}}
            target["assumed"] = ["units"]
        return
    units: Tree = target.setdefault("units", {})
    for name, unit in list(units.items()):
        if unit.get("bits", 0) > bits:
            del units[name]
            _forget_assumed(target, f"units/{name}")
    if not any("bits" in unit for unit in units.values()):
        units["vector"] = {"type": "vector_unit", "bits": bits}
