"""Hardware facts and compilation options as plain, hashable values.

A field is `None` where the description does not give it.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class MemoryLevel:
    """One level of a memory chain."""

    name: str
    size_bytes: int | None = None
    line_bytes: int | None = None
    ways: int | None = None
    shared_by_cores: int | None = None
    scratchpad: bool = False
    bandwidth_bytes_per_cycle: float | None = None
    latency_cycles: int | None = None


@dataclass(frozen=True)
class VectorUnit:
    """One vector instruction set of a core."""

    name: str
    bits: int
    registers: int | None = None
    element_types: frozenset[str] | None = None
    latency_cycles: int | None = None
    throughput_per_cycle: float | None = None
    loads_per_cycle: float | None = None
    scalable: bool = False
    masks: bool | None = None
    fma: bool | None = None
    dot_products: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()

    def lanes(self, element_type: str, element_bits: int) -> int:
        """How many elements the unit computes on at once; 1 if it has no arithmetic on them.

        `f16` and `bf16` are computed in `f32` lanes, unless the unit lists them.

        >>> unit = VectorUnit("avx2", 256, element_types=frozenset({"f32"}))
        >>> unit.lanes("f32", 32), unit.lanes("f16", 16), unit.lanes("i8", 8)
        (8, 8, 1)
        """
        if element_type in ("f16", "bf16") and element_type not in (self.element_types or ()):
            element_type, element_bits = "f32", 32
        if self.element_types is not None and element_type not in self.element_types:
            return 1
        return max(1, self.bits // element_bits)


@dataclass(frozen=True)
class Hardware:
    """All that planning knows of the selected target.

    `memory` is the chain from the core outward, enclosing targets' levels included.
    `vector_units` is ordered from the least capable unit to the most.
    `assumed` holds key paths as seen from the selected target, such as `memory/L1/size`.
    """

    kind: Literal["cpu", "gpu", "other"]
    memory: tuple[MemoryLevel, ...] = ()
    vector_units: tuple[VectorUnit, ...] = ()
    cores: int | None = None
    warp_size: int | None = None
    max_threads_per_block: int | None = None
    features: frozenset[str] = frozenset()
    assumed: frozenset[str] = frozenset()
    pointer_bits: int | None = None


@dataclass(frozen=True)
class Options:
    """Choices for one compilation, with every enclosing scope applied."""

    num_threads: int = 1
    max_isa: str | None = None
    strict_fp: bool = False
    fast_math: bool = False

    def allowed_units(self, hardware: Hardware) -> tuple[VectorUnit, ...]:
        """The vector units of `hardware`, up to and including the one that `max_isa` names."""
        names = [unit.name for unit in hardware.vector_units]
        if self.max_isa not in names:
            return hardware.vector_units
        return hardware.vector_units[: names.index(self.max_isa) + 1]
