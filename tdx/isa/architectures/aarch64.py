"""64-bit Arm."""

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

_SVE_GRANULE_BITS = 128


def _units(cpu: Variant) -> Units:
    types = [*FLOATS, *INTEGERS, *cpu.types_with(f16="fullfp16")]
    # LLVM does not infer NEON from SVE, but no chip has SVE alone.
    if "neon" in cpu.features or "sve" in cpu.features:
        dots = cpu.types_with(i8="dotprod", bf16="bf16")
        yield "neon", vector_unit(["neon"], 128, 32, types, dots)
    if "sve" in cpu.features:
        dots = cpu.types_with(i8="sve", i16="sve2p1", bf16="bf16")
        bits = cpu.vector_bits or _SVE_GRANULE_BITS
        yield "sve", vector_unit(["sve"], bits, 32, types, dots, masks=True, scalable=True)
    if "sme" in cpu.features:
        yield "sme", matrix_unit("sme", ["bf16", "f16", "f32", "i8"])


def _function_attributes(unit: VectorUnit, length_is_certain: bool) -> FunctionAttributes:
    """Without a `vscale_range`, LLVM puts fixed-width vectors in NEON registers.

    Both ends must be powers of two. The maximum is a promise: LLVM's code is wrong on a longer
    unit. So it is 0, which means none, unless the length is certain.
    """
    if not unit.scalable:
        return ()
    granules = max(1, unit.bits // _SVE_GRANULE_BITS)
    least = 1 << granules.bit_length() - 1
    most = 1 << (granules - 1).bit_length() if length_is_certain else 0
    return (("vscale_range", str(least << 32 | most)),)


AARCH64 = Architecture(
    name="aarch64",
    pattern=r"(aarch64|arm64).*",
    features="""
        aes=pmull bf16 complxnum=fcma crc=crc32 dotprod=asimddp f32mm=svef32mm f64mm=svef64mm
        fp-armv8=fp fp16fml=asimdfhm=fhm fptoint=frint=frintts fullfp16=asimdhp=fp16 i8mm
        jsconv=jscvt lse=atomics neon=asimd=advsimd rcpc=lrcpc rdm=asimdrdm sha2=sha256 sha3 sm4
        sme sme2 sve sve2 sve2p1
    """,
    units=_units,
    newest=("neon", "sve", "sme"),
    defaults={".*": "fp-armv8 neon"},
    # A CPU with SME alone, such as Apple's M4, has SVE2 in streaming mode only. Some kernels then
    # list `sve2` without `sve`.
    always_reported=("sve",),
    function_attributes=_function_attributes,
)
