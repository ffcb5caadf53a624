"""The values in a description: their one stored form, and its text.

Two values are equal exactly when their text is. That keeps `1`, `1.0` and `true` apart, and makes
foreign attributes compare by what they say, whatever their own `==` does.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    UnregisteredAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Data

from tdx.dialects.dlti_target.limits import MAX_DEPTH, MAX_DESCRIPTION_CHARS, MAX_VALUE_CHARS
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.wording import shortened
from tdx.xdsl_gaps.strings import text_of

Value: TypeAlias = "bool | int | float | str | tuple[Value, ...] | Entries | Attribute"

_BARE_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")
_NEEDS_ESCAPE = re.compile(r"[^ !#-\[\]-~]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} keys on a path"


class Entries(Mapping[str, Value]):
    """An immutable dictionary in canonical order. `checked_as` is the class that verified it."""

    def __init__(
        self, items: Iterable[tuple[str, Value]], path: KeyPath = (), checked_as: type | None = None
    ) -> None:
        self._items = dict(items)
        self.checked_as = checked_as
        self.depth: int = 1 + max(map(_depth, self._items.values()), default=0)
        if len(path) + self.depth > MAX_DEPTH:
            raise DescriptionError(path, TOO_DEEP)
        parts: list[str] = []
        chars = 0
        for key, value in self._items.items():
            parts.append(f"{key if _BARE_KEY.fullmatch(key) else render(key)} = {render(value)}")
            chars += len(parts[-1])
            if chars > MAX_DESCRIPTION_CHARS:
                limit = f"the limit is {MAX_DESCRIPTION_CHARS >> 20} MiB, with aliases written out"
                raise DescriptionError(path, f"the description is too large; {limit}")
        self.text = ", ".join(parts)

    def __getitem__(self, key: str) -> Value:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)  # Cheap after the first time: Python caches the hash of a string.

    def __repr__(self) -> str:
        return f"{{{self.text}}}"


EMPTY: Mapping[str, Any] = MappingProxyType({})


def entries_in(value: object) -> Entries | None:
    """The keys of a dictionary or of one of our attributes."""
    inner = cast(Data[object], value).data if isinstance(value, Data) else value
    return inner if isinstance(inner, Entries) else None


def _depth(value: Value) -> int:
    if isinstance(value, int | float | str):
        return 0
    if isinstance(value, tuple):
        return 1 + max(map(_depth, value), default=0)
    entries = entries_in(value)
    return 0 if entries is None else entries.depth


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\{byte:02X}" for byte in match[0].encode())


def render(value: Value) -> str:
    """The MLIR text of a value.

    >>> print(render((1, 1.0, True, 1e-9, 'a"b')))
    [1, 1.0, true, 1.0e-09, "a\\22b"]
    """
    match value:
        case bool():
            return str(value).lower()
        case int():
            return str(value)
        case float():
            return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
        case str():
            return f'"{_NEEDS_ESCAPE.sub(_escape, value)}"'
        case tuple():
            return f"[{', '.join(map(render, value))}]"
        case Entries():
            return repr(value)
        case _:
            return str(value)


def unwrap(value: object) -> object:
    """A builtin number, string, array or dictionary as the Python one; its items are left alone."""
    if not isinstance(value, Attribute):
        return value
    if isinstance(value, IntegerAttr):
        number = cast(IntegerAttr, value)
        return bool(number.value.data) if number.type == i1 else number.value.data
    if isinstance(value, FloatAttr):
        return value.value.data
    if isinstance(value, ArrayAttr | DictionaryAttr):
        return cast(Data[object], value).data
    text = text_of(value)
    return value if text is None else text


def show(value: object) -> str:
    """A wrong value, for a message. Containers are summed up, since they can be huge."""
    match value := unwrap(value):
        case Mapping():
            return "a dictionary"
        case list() | tuple() | set() | frozenset():
            return f"a list of {len(cast(list[object], value))}"
        case int() if value.bit_length() > 128:
            return f"an integer of {value.bit_length()} bits"
        case str():
            return shortened(f'"{value}"')
        case bool():
            return render(value)
        case _:
            return shortened(str(value))


def mismatch(path: KeyPath, expected: str, value: object) -> DescriptionError:
    return DescriptionError(path, f"expected {expected}, got {show(value)}")


def checked_text(text: object, path: KeyPath, expected: str = "a string") -> str:
    if not isinstance(text, str) or _SURROGATE.search(text):
        raise mismatch(path, expected, text)
    return str.__str__(text)


def checked_keys(value: object, path: KeyPath, expected: str) -> Mapping[str, object]:
    """`value` as a dictionary whose keys are all text."""
    mapping = unwrap(value)
    if not isinstance(mapping, Mapping):
        raise mismatch(path, expected, value)
    if len(path) >= MAX_DEPTH:
        raise DescriptionError(path, TOO_DEEP)
    for key in cast(Mapping[object, object], mapping):
        if not checked_text(key, path, "a string as key"):
            raise mismatch(path, "a key that is not empty", key)
    return cast(Mapping[str, object], mapping)


def freeze(value: object, path: KeyPath) -> Value:
    """The stored form of a free-form value. A number of a type other than i64 or f64 keeps it."""
    chars_left = MAX_VALUE_CHARS

    def spend(chars: int) -> None:
        nonlocal chars_left
        chars_left -= chars
        if chars_left < 0:
            limit = f"the limit is {MAX_VALUE_CHARS >> 20} MiB, with aliases written out"
            raise DescriptionError(path, f"the value is too large; {limit}")

    def visit(item: object, at: KeyPath) -> Value:
        if len(at) > MAX_DEPTH:
            raise DescriptionError(at, TOO_DEEP)
        spend(4)
        plain = unwrap(item)
        if isinstance(plain, Mapping):
            mapping = checked_keys(item, at, "a dictionary")
            spend(sum(map(len, mapping)))
            return Entries([(key, visit(mapping[key], (*at, key))) for key in sorted(mapping)], at)
        if isinstance(plain, list | tuple):
            members = enumerate(cast(list[object], plain))
            return tuple([visit(member, (*at, str(index))) for index, member in members])
        leaf = _leaf(item, at)
        spend(len(render(leaf)))
        return leaf

    return visit(value, path)


def _leaf(value: object, path: KeyPath) -> Value:
    if isinstance(value, IntegerAttr | FloatAttr):
        number = cast(IntegerAttr | FloatAttr, value)
        if number.type not in (i1, i64, f64):
            return number
    match value := unwrap(cast(object, value)):
        case bool():
            return value
        case int() if -(1 << 63) <= value < 1 << 63:
            return int(value)
        case float():
            return float(value) if math.isfinite(value) else FloatAttr(value, f64)
        case str():
            return checked_text(value, path)
        case UnregisteredAttr() if value.attr_name.data.startswith("dlti_target."):
            raise mismatch(path, "an attribute that the dlti_target dialect has", value)
        case Attribute():
            return value
        case _:
            expected = "a 64-bit number, a string, a list, a dictionary or an attribute"
            raise mismatch(path, expected, value)


def to_attribute(value: Value) -> Attribute:
    """A stored value as a builtin attribute, unless it is an attribute already."""
    match value:
        case bool():
            return IntegerAttr.from_bool(value)
        case int():
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(value)
        case tuple():
            return ArrayAttr(map(to_attribute, value))
        case Entries():
            return DictionaryAttr({key: to_attribute(item) for key, item in value.items()})
        case _:
            return value


def to_python(value: Value) -> object:
    """What a query returns: Python's numbers, strings and lists, and attributes otherwise."""
    if isinstance(value, tuple):
        return [to_python(item) for item in value]
    return to_attribute(value) if isinstance(value, Entries) else unwrap(value)
