"""IBM Z."""

from tdx.isa.architecture import INTEGERS, Architecture, Units, Variant, vector_unit


def _units(cpu: Variant) -> Units:
    if "vector" in cpu.features:
        types = ["f64", *INTEGERS, *cpu.types_with(f32="vector-enhancements-1")]
        yield "vx", vector_unit(["vector"], 128, 32, types)


S390 = Architecture(
    name="s390",
    pattern="s390x|systemz",
    features="nnp-assist=nnpa vector=vx vector-enhancements-1=vxe vector-enhancements-2=vxe2",
    units=_units,
    newest=("vector",),
    always_reported=("vector",),
)
