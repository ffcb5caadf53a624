"""LoongArch."""

from tdx.isa.architecture import FLOATS, INTEGERS, Architecture, Units, Variant, vector_unit


def _units(cpu: Variant) -> Units:
    for name, bits in (("lsx", 128), ("lasx", 256)):
        if name in cpu.features:
            yield name, vector_unit([name], bits, 32, FLOATS + INTEGERS)


LOONGARCH = Architecture(
    name="loongarch",
    pattern=r"loongarch(32|64)",
    features="d=fpu lasx lsx",
    units=_units,
    newest=("lasx",),
    defaults={"loongarch64": "d lsx"},
)
