"""Qualcomm's Hexagon."""

from tdx.isa.architecture import Architecture, Units, Variant, vector_unit

_LENGTHS = {"hvx-length128b": 1024, "hvx-length64b": 512}


def _units(cpu: Variant) -> Units:
    # Floats are left out: by default LLVM computes them in a format that is not IEEE 754.
    if length := next((name for name in _LENGTHS if name in cpu.features), None):
        types = ["i8", "i16", "i32"]
        yield "hvx", vector_unit(["hvx", length], _LENGTHS[length], 32, types, fma=False)


HEXAGON = Architecture(
    name="hexagon",
    pattern="hexagon",
    features="hvx hvx-length128b hvx-length64b",
    units=_units,
    newest=("hvx-length128b",),
)
