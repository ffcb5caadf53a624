"""x86, 32-bit and 64-bit."""

from collections.abc import Set

from tdx.interfaces.hardware import VectorUnit
from tdx.isa.architecture import (
    FLOATS,
    INTEGERS,
    Architecture,
    FunctionAttributes,
    Units,
    Variant,
    matrix_unit,
    vector_unit,
)

_AVX512_EXTENSIONS = {"i8": "avx512bw", "i16": "avx512bw", "f16": "avx512fp16"}


def _units(cpu: Variant) -> Units:
    has, registers = cpu.features, 16 if cpu.is_64_bit else 8
    if "sse2" in has:
        yield "sse", vector_unit(["sse2"], 128, registers, FLOATS + INTEGERS, ["i16"], fma=False)
    if "avx" in has:
        yield "avx", vector_unit(["avx"], 256, registers, FLOATS, fma="fma" in has)
    if "avx2" in has:
        types, dots = FLOATS + INTEGERS, ["i16", *cpu.types_with(i8="avxvnni")]
        yield "avx2", vector_unit(["avx2"], 256, registers, types, dots, fma="fma" in has)
    if "avx512f" in has:
        types = [*FLOATS, "i32", "i64", *cpu.types_with(**_AVX512_EXTENSIONS)]
        dots = cpu.types_with(i16="avx512bw", i8="avx512vnni", bf16="avx512bf16")
        registers = 32 if cpu.is_64_bit else 8
        yield "avx512", vector_unit(["avx512f"], 512, registers, types, dots, masks=True)
    if types := cpu.types_with(i8="amx-int8", bf16="amx-bf16", f16="amx-fp16"):
        yield "amx", matrix_unit("amx-tile", types, rows=16, columns=16, depth=512, registers=8)


def _features_for_unit(unit: VectorUnit, enabling: Set[str], is_all_we_know: bool) -> set[str]:
    """x86 spreads one unit over several features: byte arithmetic, dot products and FMA."""
    if "avx512f" in enabling and unit.bits == 512:
        features = {_AVX512_EXTENSIONS.get(name, "avx512f") for name in unit.element_types or ()}
        return features | ({"avx512vnni"} if "i8" in unit.dot_products else set[str]())
    # Every chip with AVX2 has FMA, but LLVM does not infer one from the other.
    return {"fma"} if "avx2" in enabling and is_all_we_know and unit.fma is not False else set()


def _function_attributes(unit: VectorUnit, length_is_certain: bool) -> FunctionAttributes:
    # LLVM's own vectorizers keep to 256 bits on most chips that have 512.
    return (("prefer-vector-width", str(unit.bits)),)


X86 = Architecture(
    name="x86",
    pattern=r"x86([_-]64h?)?|amd64|i[3-9]86",
    features="""
        adx aes amx-bf16 amx-fp16 amx-int8 amx-tile avx=avx1.0 avx2 avx512bf16 avx512bitalg
        avx512bw avx512cd avx512dq avx512f avx512fp16 avx512ifma avx512vbmi avx512vbmi2 avx512vl
        avx512vnni avx512vp2intersect avx512vpopcntdq avxifma avxneconvert avxvnni avxvnniint16
        avxvnniint8 bmi=bmi1 bmi2 cx16 f16c fma fma4 gfni lzcnt=abm mmx movbe pclmul=pclmulqdq
        popcnt sahf=lahf_lm=lahf sha=sha_ni sse sse2 sse3=pni sse4.1 sse4.2 sse4a ssse3 tbm vaes
        vpclmulqdq xop xsave
    """,
    units=_units,
    newest=("avx512f", "amx-int8"),
    defaults={".*64.*": "sse sse2"},
    always_reported=("avx", "avx2", "avx512f", "amx-tile"),
    features_for_unit=_features_for_unit,
    function_attributes=_function_attributes,
)
