"""What tdx must know of an architecture. `architectures/` has one such table for each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tdx.interfaces.hardware import VectorUnit

UnitKeys = dict[str, Any]
"""The keys of a `vector_unit` or a `matrix_unit`, as plain Python values."""

Units = Iterator[tuple[str, UnitKeys]]
FunctionAttributes = tuple[tuple[str, str], ...]

INTEGERS = ("i8", "i16", "i32", "i64")
FLOATS = ("f32", "f64")


class Variant(NamedTuple):
    """One CPU of an architecture. `features` holds all that they imply too.

    `vector_bits` is the length of its scalable unit, where that is known.
    """

    is_64_bit: bool
    features: Set[str]
    vector_bits: int | None = None

    def types_with(self, **needs: str) -> list[str]:
        """Of the element types given as keywords, those whose feature the CPU has."""
        return [name for name, feature in needs.items() if feature in self.features]


def _no_features(unit: VectorUnit, enabling: Set[str], is_all_we_know: bool) -> set[str]:
    return set()


def _no_attributes(unit: VectorUnit, length_is_certain: bool) -> FunctionAttributes:
    return ()


@dataclass(frozen=True)
class Architecture:
    """A family of instruction sets that share LLVM's names for features and CPUs."""

    name: str
    """The family's name, which its table under `llvm/` has too."""

    pattern: str
    """Matches the first part of each triple of the family."""

    features: str
    """The features that matter to a compute kernel.

    LLVM's name comes first, and after each `=` a spelling of Linux, macOS or archspec. Case, `_`,
    `-` and `.` do not count, so `avx512_vnni` and `sse4_1` need no mention.
    """

    units: Callable[[Variant], Units]
    """The vector and matrix units of a CPU, from the least capable."""

    newest: tuple[str, ...]
    """Features that between them give every unit."""

    defaults: Mapping[str, str] = field(default_factory=dict[str, str])
    """From a pattern of triples to the features that LLVM gives them when no CPU is named."""

    always_reported: tuple[str, ...] = ()
    """Features that an operating system always lists if programs may use them."""

    split_flag: Callable[[str], list[str]] = lambda flag: [flag]
    """The single features in one flag, where a flag may name several."""

    features_for_unit: Callable[[VectorUnit, Set[str], bool], set[str]] = _no_features
    """The further features that make LLVM generate what a unit claims to have.

    It takes the unit, the features that enable it, and whether the description names neither a
    known CPU nor any feature, so that the unit is all there is to go by.
    """

    function_attributes: Callable[[VectorUnit, bool], FunctionAttributes] = _no_attributes
    """The LLVM function attributes that make it use the whole width of a unit.

    It takes the unit, and whether the unit's length is certain.
    """


def vector_unit(
    features: Iterable[str],
    bits: int,
    registers: int,
    types: Iterable[str],
    dot_products: Iterable[str] = (),
    *,
    masks: bool = False,
    fma: bool = True,
    scalable: bool = False,
) -> UnitKeys:
    """The keys of a vector unit that `features` enable."""
    unit: UnitKeys = {
        "type": "vector_unit",
        "bits": bits,
        "registers": registers,
        "element_types": sorted(types),
        "masks": masks,
        "fma": fma,
        "features": sorted(features),
    }
    if dot_products := sorted(dot_products):
        unit["dot_products"] = dot_products
    if scalable:
        unit["scalable"] = True
    return unit


def matrix_unit(feature: str, types: Iterable[str], **shape: int) -> UnitKeys:
    """The keys of a matrix unit that `feature` enables."""
    return {"type": "matrix_unit", "element_types": sorted(types), "features": [feature], **shape}
