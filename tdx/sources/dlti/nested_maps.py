"""Our attributes as nested `#dlti.map`s, which upstream can query, and back with nothing lost."""

from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.dialects.dlti import DLTIEntryMap, MapAttr, TargetDeviceSpecAttr
from xdsl.ir import Attribute

from tdx.dialects.dlti_target import (
    BaseTargetAttr,
    DltiTarget,
    OptionsAttr,
    TargetAttr,
    verify_description,
)
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.targets import readable
from tdx.dialects.dlti_target.values import Entries, Value, mismatch, to_attribute, unwrap
from tdx.interfaces.errors import KeyPath
from tdx.xdsl_gaps.reader import new_context

DESCRIPTION_DEVICE = "dlti_target"
OPTIONS_DEVICE = "dlti_target.options"
"""The entries of a system spec that hold a description and its options, key for key."""

_OUR_RECORDS = {
    kind.tree_type(): kind for kind in DltiTarget.attributes if issubclass(kind, RecordAttr)
}


def entries_of(attr: DLTIEntryMap, path: KeyPath) -> dict[str, Attribute]:
    """The entries of a map whose keys must all be strings."""
    entries: dict[str, Attribute] = {}
    for entry in attr.entries:
        if not isinstance(entry.key, StringAttr):
            raise mismatch(path, "a string as key", entry.key)
        entries[entry.key.data] = entry.value
    return entries


def plain_value(value: Attribute, path: KeyPath) -> object:
    """Another project's value, with its maps as dictionaries."""
    if isinstance(value, DLTIEntryMap) and all(
        isinstance(e.key, StringAttr) for e in value.entries
    ):
        return {key: plain_value(v, (*path, key)) for key, v in entries_of(value, path).items()}
    return value


def write_exact(record: RecordAttr) -> dict[str, Attribute]:
    """The entries of the device spec, or the map, that stands for `record`.

    >>> print(TargetDeviceSpecAttr(write_exact(OptionsAttr(num_threads=2))))
    #dlti.target_device_spec<"type" = "options", "num_threads" = 2 : i64>
    """
    entries = {key: _encode(value) for key, value in record.data.items()}
    return {"type": StringAttr(record.tree_type()), **entries}


def _encode(value: Value) -> Attribute:
    if isinstance(value := readable(value) or value, RecordAttr):
        return MapAttr(write_exact(value))
    if isinstance(value, tuple):
        return ArrayAttr(map(_encode, value))
    if isinstance(value, Entries):
        entries = {key: _encode(item) for key, item in value.items()}
        # A map with a `type` would be read back as one of our attributes.
        return DictionaryAttr(entries) if isinstance(value.get("type"), str) else MapAttr(entries)
    return to_attribute(value)


def read_exact(
    description: TargetDeviceSpecAttr, options: TargetDeviceSpecAttr | None
) -> tuple[BaseTargetAttr, OptionsAttr | None]:
    """The inverse of `write_exact`, verified."""
    target = _decode(description, (DESCRIPTION_DEVICE,))
    if not isinstance(target, BaseTargetAttr):
        raise mismatch((DESCRIPTION_DEVICE,), 'a "type" that names a target', description)
    choices = None if options is None else _decode(options, (OPTIONS_DEVICE,))
    if not isinstance(choices, OptionsAttr | None):
        raise mismatch((OPTIONS_DEVICE,), '"type" = "options"', options)
    return verify_description(target), choices


def _decode(value: Attribute, path: KeyPath) -> object:
    if isinstance(value, ArrayAttr):
        return [_decode(item, path) for item in cast(ArrayAttr[Attribute], value)]
    if isinstance(value, DictionaryAttr):
        return {key: _decode(item, (*path, key)) for key, item in value.data.items()}
    if not isinstance(value, MapAttr | TargetDeviceSpecAttr):
        return value
    entries = {key: _decode(item, (*path, key)) for key, item in entries_of(value, path).items()}
    if not isinstance(type_name := unwrap(entries.get("type")), str):
        return entries
    del entries["type"]
    kind = _record_class(type_name, (*path, "type"))
    return kind(kind.check(entries, path))


def _record_class(type_name: str, path: KeyPath) -> type[RecordAttr]:
    if type_name in _OUR_RECORDS:
        return _OUR_RECORDS[type_name]
    if "." not in type_name:
        raise mismatch(path, f"one of {', '.join(_OUR_RECORDS)}", type_name)
    # Another package's attribute. If that package is not installed, keep the keys as a `target`.
    kind = new_context().get_optional_attr(type_name)
    return kind if kind is not None and issubclass(kind, RecordAttr) else TargetAttr
