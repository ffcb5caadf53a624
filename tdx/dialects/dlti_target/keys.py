"""How an attribute declares its keys. Parsing, verifying, trees and the reference follow."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import TypeAttribute

from tdx.dialects.dlti_target.sizes import parse_size
from tdx.dialects.dlti_target.values import (
    Entries,
    Value,
    checked_keys,
    checked_text,
    freeze,
    mismatch,
    unwrap,
)
from tdx.interfaces.errors import DescriptionError, KeyPath, TdxError
from tdx.interfaces.wording import quoted


class ValueType(ABC):
    """The values that a key takes."""

    @property
    @abstractmethod
    def expected(self) -> str:
        """The accepted values and their unit in English, for messages and the reference."""

    @abstractmethod
    def convert(self, value: object, path: KeyPath) -> Value:
        """The stored form of a Python value or an attribute. Raises `DescriptionError`."""


@dataclass(frozen=True)
class Key:
    """One key of an attribute."""

    name: str
    type: ValueType
    meaning: str
    required: bool = False


def _is_positive(number: object) -> bool:
    return isinstance(number, int | float) and not isinstance(number, bool) and number > 0


@dataclass(frozen=True)
class Count(ValueType):
    """A positive integer, of any integer type."""

    unit: str = ""

    @property
    def expected(self) -> str:
        return "a positive integer" + (self.unit and f" ({self.unit})")

    def convert(self, value: object, path: KeyPath) -> Value:
        # A config file or a script may well give 3.2e9 or 8.0. In MLIR text, a float is a mistake.
        number = int(value) if isinstance(value, float) and value.is_integer() else unwrap(value)
        if not (isinstance(number, int) and _is_positive(number)):
            raise mismatch(path, self.expected, value)
        if number >= 1 << 63:
            raise mismatch(path, f"{self.expected} below 2^63", value)
        return int(number)


@dataclass(frozen=True)
class Size(Count):
    """A number of bytes. Python and config files may give it as text, such as "48 KiB"."""

    unit: str = "bytes"

    def convert(self, value: object, path: KeyPath) -> Value:
        if not isinstance(value, str):
            return super().convert(value, path)
        try:
            return parse_size(value)
        except TdxError as error:
            raise DescriptionError(path, str(error)) from None


@dataclass(frozen=True)
class Number(ValueType):
    """A positive number. 2.0 is stored as 2, so that the two compare equal."""

    unit: str

    @property
    def expected(self) -> str:
        return f"a positive number ({self.unit})"

    def convert(self, value: object, path: KeyPath) -> Value:
        number = unwrap(value)
        if not (isinstance(number, int | float) and _is_positive(number) and number < 1 << 63):
            raise mismatch(path, self.expected, value)
        return int(number) if number == math.floor(number) else float(number)


class Flag(ValueType):
    """True or false. In MLIR text, the bare key means true."""

    @property
    def expected(self) -> str:
        return "true or false"

    def convert(self, value: object, path: KeyPath) -> Value:
        flag = True if isinstance(value, UnitAttr) else unwrap(value)
        if not isinstance(flag, bool):
            raise mismatch(path, self.expected, value)
        return flag


@dataclass(frozen=True)
class Text(ValueType):
    """A string that matches `pattern`, which `wording` explains in messages."""

    wording: str = "a string"
    pattern: str = ".*"

    @classmethod
    def one_of(cls, *words: str) -> "Text":
        return cls(" or ".join(map(quoted, words)), "|".join(map(re.escape, words)))

    @property
    def expected(self) -> str:
        return self.wording

    def convert(self, value: object, path: KeyPath) -> Value:
        text = checked_text(unwrap(value), path, self.wording)
        if not re.fullmatch(self.pattern, text, re.DOTALL):
            raise mismatch(path, self.wording, value)
        return text


@dataclass(frozen=True)
class ElementType(Text):
    """The name of a scalar type. The type itself, `f32`, may stand for it."""

    wording: str = 'an element type, such as "f32" or "i8"'
    pattern: str = r"i[1-9][0-9]*|bf16|tf32|f(16|32|64|80|128)|f[468](E[0-9]M[0-9][A-Z0-9]*)?"

    def convert(self, value: object, path: KeyPath) -> Value:
        return super().convert(str(value) if isinstance(value, TypeAttribute) else value, path)


@dataclass(frozen=True)
class SetOf(ValueType):
    """A list of strings in which order and repeats mean nothing."""

    member: Text

    @property
    def expected(self) -> str:
        return f"a list, each item {self.member.expected}"

    def members(self, value: object, path: KeyPath) -> list[str]:
        items = unwrap(value)
        if not isinstance(items, list | tuple | set | frozenset):
            raise mismatch(path, self.expected, value)
        numbered = enumerate(cast(list[object], items))
        return [cast(str, self.member.convert(item, (*path, str(i)))) for i, item in numbered]

    def convert(self, value: object, path: KeyPath) -> Value:
        return freeze(sorted(set(self.members(value, path))), path)


@dataclass(frozen=True)
class PairOf(SetOf):
    """Two strings in either order. They may be equal."""

    @property
    def expected(self) -> str:
        return f"a list of two, each {self.member.expected}"

    def convert(self, value: object, path: KeyPath) -> Value:
        pair = self.members(value, path)
        if len(pair) != 2:
            raise mismatch(path, self.expected, value)
        return tuple(sorted(pair))


@dataclass(frozen=True)
class Named(ValueType):
    """A dictionary from names to values of one type. Paths use `/`, so names cannot."""

    member: ValueType
    limit: int | None = None

    @property
    def expected(self) -> str:
        return f"a dictionary, each value {self.member.expected}"

    def convert(self, value: object, path: KeyPath) -> Value:
        members = checked_keys(value, path, self.expected)
        if self.limit is not None and len(members) > self.limit:
            problem = f"{len(members):,} entries are too many; the limit is {self.limit:,}"
            raise DescriptionError(path, problem)
        items: list[tuple[str, Value]] = []
        for name in sorted(members):
            if "/" in name:
                raise mismatch((*path, name), 'a name without "/"', name)
            items.append((name, self.member.convert(members[name], (*path, name))))
        return Entries(items, path)


class Anything(ValueType):
    """Any value at all."""

    @property
    def expected(self) -> str:
        return "any value"

    def convert(self, value: object, path: KeyPath) -> Value:
        return freeze(value, path)
