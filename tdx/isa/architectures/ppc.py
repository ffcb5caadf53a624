"""PowerPC and POWER."""

from tdx.isa.architecture import FLOATS, Architecture, Units, Variant, matrix_unit, vector_unit


def _units(cpu: Variant) -> Units:
    types, dots = ["f32", "i8", "i16", "i32"], ["i8", "i16"]
    if "vsx" in cpu.features:
        wide = ["f64", *cpu.types_with(i64="power8-vector")]
        yield "vsx", vector_unit(["vsx"], 128, 64, types + wide, dots)
    elif "altivec" in cpu.features:
        yield "altivec", vector_unit(["altivec"], 128, 32, types, dots)
    if "mma" in cpu.features:
        yield "mma", matrix_unit("mma", ["bf16", "f16", *FLOATS, "i8", "i16"])


PPC = Architecture(
    name="ppc",
    pattern=r"(ppc|powerpc)(32|64|spe)?(le)?",
    features="altivec mma power10-vector power8-vector power9-vector vsx",
    units=_units,
    newest=("vsx", "mma"),
    defaults={".*64le": "altivec power8-vector vsx"},
)
