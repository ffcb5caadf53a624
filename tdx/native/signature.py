"""What a compiled function takes and returns, in NumPy's terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import accumulate
from typing import Any, Literal, cast

import numpy as np
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from tdx.interfaces.errors import TdxError

HEADER_WORDS = 2
"""Of a frame: the runtime's own word, and the message of a failure."""

_NUMPY_NAMES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "index": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


class _Dtypes(Mapping[str, np.dtype[Any]]):
    """Importing ml_dtypes can take most of a second, so that waits until `bf16` is asked for."""

    def __getitem__(self, element: str) -> np.dtype[Any]:
        if element == "bf16":
            import_module("ml_dtypes")
        return np.dtype(_NUMPY_NAMES[element])

    def __iter__(self) -> Iterator[str]:
        return iter(_NUMPY_NAMES)

    def __len__(self) -> int:
        return len(_NUMPY_NAMES)


DTYPES = _Dtypes()


@dataclass(frozen=True)
class Parameter:
    """An argument or a result. A size, stride or offset of `None` is dynamic.

    `strides` counts elements, and is `None` as a whole for the dense row-major layout.
    """

    mlir_type: str
    kind: Literal["scalar", "memref", "tensor"]
    element: str
    shape: tuple[int | None, ...] = ()
    strides: tuple[int | None, ...] | None = None
    offset: int | None = 0
    written: bool = True
    """Whether the function may change an argument's elements."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.element]

    @property
    def words(self) -> int:
        """How many 64-bit words it takes: a buffer is two pointers, offset, sizes and strides."""
        return 1 if self.kind == "scalar" else 3 + 2 * len(self.shape)


@dataclass(frozen=True)
class Signature:
    """`outputs` are the positions of the results that the caller provides buffers for."""

    name: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    outputs: tuple[int, ...] = ()

    @cached_property
    def passed(self) -> tuple[Parameter, ...]:
        """What the machine code takes."""
        return (*self.arguments, *(self.results[n] for n in self.outputs))

    @cached_property
    def returned(self) -> tuple[Parameter, ...]:
        """What the machine code returns."""
        return tuple(r for n, r in enumerate(self.results) if n not in self.outputs)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The first word in a frame of each that is passed or returned, and then its end."""
        words = (parameter.words for parameter in (*self.passed, *self.returned))
        return tuple(accumulate(words, initial=HEADER_WORDS))

    @cached_property
    def returns_buffers(self) -> bool:
        return any(result.kind != "scalar" for result in self.returned)

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Signature":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        arguments, results = (
            tuple(Parameter(**{key: _frozen(v) for key, v in each.items()}) for each in data[part])
            for part in ("arguments", "results")
        )
        return Signature(data["name"], arguments, results, tuple(data["outputs"]))


def _frozen(value: Any) -> Any:
    return tuple(cast(list[Any], value)) if isinstance(value, list) else value


def find_signature(
    name: str, signatures: Sequence[Signature], uncallable: Mapping[str, str]
) -> int:
    """The position of the function `name`. `uncallable` says why some have no signature."""
    names = [signature.name for signature in signatures]
    if name in uncallable:
        raise TdxError(f"@{name}: {uncallable[name]}")
    if name not in names:
        listed = ", ".join(names) or "none"
        raise TdxError(f"no public function {name!r} in the module; it has: {listed}")
    return names.index(name)


def parameter_of(type_: Attribute) -> Parameter:
    """The parameter for an MLIR type.

    >>> from xdsl.dialects.builtin import f32
    >>> parameter_of(MemRefType(f32, [4, DYNAMIC_INDEX])).shape
    (4, None)
    """
    text = str(type_)
    if text in DTYPES:
        return Parameter(text, "scalar", text)
    if isa(type_, MemRefType | TensorType) and (element := str(type_.element_type)) in DTYPES:
        shape = tuple(None if size == DYNAMIC_INDEX else size for size in type_.get_shape())
        if isinstance(type_, TensorType):
            return Parameter(text, "tensor", element, shape)
        layout = type_.layout
        if isinstance(type_.memory_space, NoneAttr):
            if isinstance(layout, NoneAttr):
                return Parameter(text, "memref", element, shape)
            if isinstance(layout, StridedLayoutAttr):
                strides = tuple(layout.get_strides())
                return Parameter(text, "memref", element, shape, strides, layout.get_offset())
    raise TdxError(
        f"{text} cannot be an argument or a result: expected a scalar, a ranked tensor or a "
        f"strided memref in the default memory space, of {', '.join(DTYPES)}"
    )
