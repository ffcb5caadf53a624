"""The four annotations that say where code runs, and what each must hold."""

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute

from tdx.dialects.dlti_target.link import TARGET_PATH
from tdx.dialects.dlti_target.options import OptionsAttr
from tdx.dialects.dlti_target.targets import as_description
from tdx.dialects.dlti_target.values import mismatch
from tdx.interfaces.errors import KeyPath

PREFIX = "dlti_target."

SPEC = "dlti_target.spec"
DEVICE = "dlti_target.device"
OVERRIDE = "dlti_target.override"
OPTIONS = "dlti_target.options"

TILED = "dlti_target.tiled"
"""The marker that `tile-by-target` leaves on a `linalg.generic`."""

PREPARED = "dlti_target.prepared"
"""The marker of a `memref.global` that holds a value computed once from constants."""

INDEPENDENT = "dlti_target.independent"
"""The marker of an `scf.for` on tensors whose iterations each write a slice of their own."""

MARKERS = {TILED: "linalg.generic", PREPARED: "memref.global", INDEPENDENT: "scf.for"}
"""From each attribute that one pass leaves for a later one to the op that may carry it."""

ANNOTATIONS = {name.removeprefix(PREFIX): name for name in (SPEC, DEVICE, OVERRIDE, OPTIONS)}
"""From each key of `dlti_target.scope` to its name on a module or a function."""


def check_annotation(key: str, value: Attribute, path: KeyPath) -> None:
    """Check that `value` is of the type that `key` takes. Raises `DescriptionError` at `path`."""
    if key == "spec":
        as_description(value, path)
    elif key == "device":
        TARGET_PATH.convert(value, path)
    elif key == "override" and not isinstance(value, DictionaryAttr):
        raise mismatch(path, "a dictionary, such as {memory = {L1 = {size = 32768}}}", value)
    elif key == "options" and not isinstance(value, OptionsAttr):
        raise mismatch(path, "#dlti_target.options<...>", value)
