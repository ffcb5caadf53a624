"""32-bit Arm and Thumb."""

from tdx.isa.architecture import INTEGERS, Architecture, Units, Variant, vector_unit


def _units(cpu: Variant) -> Units:
    if "neon" in cpu.features:
        yield "neon", vector_unit(["neon"], 128, 16, ["f32", *INTEGERS], fma="vfp4" in cpu.features)


ARM = Architecture(
    name="arm",
    pattern=r"(arm|thumb|xscale)(eb)?(v\d.*)?",
    features="neon vfp3=vfpv3 vfp4=vfpv4",
    units=_units,
    newest=("neon",),
)
