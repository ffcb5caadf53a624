"""The instructions that do more than one operation of a loop's body in each lane.

A dot product takes two vectors of 32-bit words. It multiplies the fields of each word of one by
the fields of the other, and adds the products to a vector of `i32` sums.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from tdx.interfaces.hardware import VectorUnit


@dataclass(frozen=True)
class DotInstruction:
    """One dot product instruction."""

    name: str
    fields: tuple[str, str]
    """The type of the fields of each operand, with `u` for unsigned."""
    features: Mapping[int, frozenset[str]] | None = None
    """The CPU features that it needs, by the unit's bits. `None` if LLVM has it on any unit."""
    intrinsics: Mapping[int, str] | None = None
    """LLVM's intrinsic, by lanes. `None` if LLVM selects it for the plain arithmetic."""

    @property
    def field_bits(self) -> int:
        return int(self.fields[0][1:])

    @property
    def group(self) -> int:
        """The fields in a word."""
        return 32 // self.field_bits

    def runs_on(self, unit: VectorUnit, features: Set[str]) -> bool:
        """Whether `unit` has this instruction, in a CPU with these `features`."""
        if f"i{self.field_bits}" not in unit.dot_products:
            return False
        if self.features is None:
            return True
        return unit.bits in self.features and self.features[unit.bits] <= features


DOT_INSTRUCTIONS = (
    DotInstruction(
        "sdot",
        ("i8", "i8"),
        features={128: frozenset({"dotprod"})},
        intrinsics={4: "llvm.aarch64.neon.sdot.v4i32.v16i8"},
    ),
    DotInstruction(
        "vpdpbusd",
        ("u8", "i8"),
        features={
            128: frozenset({"avxvnni"}),
            256: frozenset({"avxvnni"}),
            512: frozenset({"avx512vnni", "avx512vl"}),
        },
        intrinsics={lanes: f"llvm.x86.avx512.vpdpbusd.{32 * lanes}" for lanes in (4, 8, 16)},
    ),
    DotInstruction("pmaddwd", ("i16", "i16")),
)


@dataclass(frozen=True)
class DotKind:
    """An instruction, with the two inputs of an op as its operands in one order or the other."""

    instruction: DotInstruction
    swapped: bool

    @property
    def fields(self) -> tuple[str, str]:
        """The type of the fields of each of the op's inputs."""
        first, second = self.instruction.fields
        return (second, first) if self.swapped else (first, second)

    @property
    def name(self) -> str:
        """As schedules and markers spell it, such as `i16` or `u8i8`."""
        return "".join(dict.fromkeys(self.fields))

    def takes(self, inputs: tuple[str, str], biased: int | None = None) -> bool:
        """Whether the fields hold every value of inputs of these types.

        Input `biased` is signed, and is made unsigned by adding half of its range.

        >>> DOT_KINDS["i16"].takes(("u8", "i8")), DOT_KINDS["u8i8"].takes(("i8", "i8"))
        (True, False)
        >>> DOT_KINDS["u8i8"].takes(("i8", "i8"), biased=0)
        True
        """

        def holds(number: int) -> bool:
            field, given = self.fields[number], inputs[number]
            if number == biased:
                return (field, given, inputs[1 - number]) == ("u8", "i8", "i8")
            return field == given or (field == "i16" and given in ("i8", "u8"))

        return biased in (None, 0, 1) and holds(0) and holds(1)


DOT_KINDS = {
    kind.name: kind
    for instruction in DOT_INSTRUCTIONS
    for swapped in ((False, True) if len(set(instruction.fields)) > 1 else (False,))
    for kind in [DotKind(instruction, swapped)]
}
"""Every way to use an instruction, by name."""


def dot_kinds_of(unit: VectorUnit, features: Set[str]) -> frozenset[str]:
    """The names of the kinds of dot product that `unit` has, in a CPU with these `features`."""
    return frozenset(
        name for name, kind in DOT_KINDS.items() if kind.instruction.runs_on(unit, features)
    )


def has_plain_extremes(unit: VectorUnit) -> bool:
    """Whether the unit's `max(a, b)` is just `a > b ? a : b`, which loses a NaN in `a`."""
    return not unit.features.isdisjoint(("sse2", "avx", "avx2", "avx512f"))
