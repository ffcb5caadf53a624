"""`#dlti_target.vector_unit` and `#dlti_target.matrix_unit`."""

import math

from xdsl.dialects.builtin import AnyFloat, IntegerType
from xdsl.irdl import irdl_attr_definition

from tdx.dialects.dlti_target.keys import Count, ElementType, Flag, Key, Number, SetOf, Text
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.values import Entries, mismatch
from tdx.interfaces.errors import KeyPath
from tdx.interfaces.hardware import VectorUnit

FEATURES = SetOf(Text('a feature without its sign, such as "avx2"', r"\w[\w.+-]*"))
_TYPES = SetOf(ElementType())
_UNIT_FEATURES = Key("features", FEATURES, "The LLVM features that switch this unit on.")


@irdl_attr_definition(init=False)
class VectorUnitAttr(RecordAttr):
    """One vector instruction set of a core.

    >>> from xdsl.dialects.builtin import f32
    >>> VectorUnitAttr(bits=512, registers=32).lanes(f32)
    16
    """

    name = "dlti_target.vector_unit"

    KEYS = (
        Key("bits", Count("bits"), "Width of a register. A multiple of 8.", required=True),
        Key("registers", Count(), "Architectural vector registers."),
        Key("element_types", _TYPES, "Types with native arithmetic."),
        Key("latency", Count("cycles"), "Latency of a fused multiply-add."),
        Key("throughput", Number("per cycle"), "Full-width fused multiply-adds."),
        Key("loads", Number("per cycle"), "Full-width loads."),
        Key("scalable", Flag(), "The ISA leaves the width open (SVE, RVV); `bits` is this chip's."),
        Key("masks", Flag(), "Has predicated loads and stores."),
        Key("fma", Flag(), "A multiply-add is one instruction."),
        Key("dot_products", _TYPES, "Input types that have a widening dot product."),
        _UNIT_FEATURES,
    )

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        if isinstance(bits := entries["bits"], int) and bits % 8:
            raise mismatch((*path, "bits"), "a multiple of 8", bits)

    def lanes(self, element_type: IntegerType | AnyFloat) -> int:
        """How many elements the unit computes on at once, as `VectorUnit.lanes` counts them."""
        is_integer = isinstance(element_type, IntegerType)
        name = f"i{element_type.bitwidth}" if is_integer else str(element_type)
        return self.unit("").lanes(name, element_type.bitwidth)

    def capability(self) -> tuple[float, ...]:
        """What orders units for `max_isa`: width, then scalability, registers and element types."""
        types = self.query("element_types", default=None)
        return (
            self.query("bits"),
            self.query("scalable", default=False),
            self.query("registers", default=math.inf),
            math.inf if types is None else len(types),
        )

    def unit(self, name: str) -> VectorUnit:
        """This unit in plain values."""
        types = self.query("element_types", default=None)
        return VectorUnit(
            name,
            bits=self.query("bits"),
            registers=self.query("registers", default=None),
            element_types=None if types is None else frozenset(types),
            latency_cycles=self.query("latency", default=None),
            throughput_per_cycle=self.query("throughput", default=None),
            loads_per_cycle=self.query("loads", default=None),
            scalable=self.query("scalable", default=False),
            masks=self.query("masks", default=None),
            fma=self.query("fma", default=None),
            dot_products=frozenset(self.query("dot_products", default=())),
            features=frozenset(self.query("features", default=())),
        )


@irdl_attr_definition(init=False)
class MatrixUnitAttr(RecordAttr):
    """A unit that multiplies whole tiles: AMX, SME, tensor cores.

    >>> MatrixUnitAttr(rows=16, columns=16, element_types=["bf16", "i8"]).query("rows")
    16
    """

    name = "dlti_target.matrix_unit"

    KEYS = (
        Key("rows", Count("elements"), "Rows of the accumulator tile."),
        Key("columns", Count("elements"), "Columns of the accumulator tile."),
        Key("depth", Count("bits"), "Input that one instruction reduces into each accumulator."),
        Key("registers", Count(), "Tile registers."),
        Key("element_types", _TYPES, "Input types."),
        Key("latency", Count("cycles"), "Latency of one tile multiply-add."),
        Key("throughput", Number("per cycle"), "Tile multiply-adds."),
        Key("scalable", Flag(), "The ISA leaves the tile size open (SME)."),
        _UNIT_FEATURES,
    )
