"""The instruction-set features that descriptions hold, and what other tools call them.

These are the features that a compiler may use in a compute kernel. Those that concern only an
operating system, and LLVM's tuning switches, are left out.
"""

import re
from collections.abc import Iterable
from functools import cache

# LLVM's name first; after each `=`, a spelling of Linux, macOS or archspec. Case, `_`, `-` and `.`
# do not count, so `avx512_vnni` and `sse4_1` need no mention.
_SPELLINGS = {
    "x86": """
        adx aes amx-bf16 amx-fp16 amx-int8 amx-tile avx=avx1.0 avx2 avx512bf16 avx512bitalg
        avx512bw avx512cd avx512dq avx512f avx512fp16 avx512ifma avx512vbmi avx512vbmi2 avx512vl
        avx512vnni avx512vp2intersect avx512vpopcntdq avxifma avxneconvert avxvnni avxvnniint16
        avxvnniint8 bmi=bmi1 bmi2 cx16 f16c fma fma4 gfni lzcnt=abm mmx movbe pclmul=pclmulqdq
        popcnt sahf=lahf_lm=lahf sha=sha_ni sse sse2 sse3=pni sse4.1 sse4.2 sse4a ssse3 tbm vaes
        vpclmulqdq xop xsave
    """,
    "aarch64": """
        aes=pmull bf16 complxnum=fcma crc=crc32 dotprod=asimddp f32mm=svef32mm f64mm=svef64mm
        fp-armv8=fp fp16fml=asimdfhm=fhm fptoint=frint=frintts fullfp16=asimdhp=fp16 i8mm
        jsconv=jscvt lse=atomics neon=asimd=advsimd rcpc=lrcpc rdm=asimdrdm sha2=sha256 sha3 sm4
        sme sme2 sve sve2 sve2p1
    """,
    "arm": "neon vfp3=vfpv3 vfp4=vfpv4",
    "loongarch": "d=fpu lasx lsx",
    "ppc": "altivec mma power10-vector power8-vector power9-vector vsx",
    "riscv": """
        a c d f m v zba zbb zbc zbs zfa zfbfmin zfh zfhmin zicond zicsr zifencei zvbb zve32f zve32x
        zve64d zve64f zve64x zvfbfmin zvfbfwma zvfh zvfhmin
    """
    + " ".join(f"zvl{1 << power}b" for power in range(5, 17)),
    "s390": "nnp-assist=nnpa vector=vx vector-enhancements-1=vxe vector-enhancements-2=vxe2",
}
_FAMILIES = {
    "x86": r"x86(_64)?|amd64|i[3-6]86",
    "aarch64": r"aarch64|arm64",
    "arm": r"arm(v[67].*)?",
    "loongarch": r"loongarch64",
    "ppc": r"(ppc|powerpc)(64)?(le)?",
    "riscv": r"riscv(32|64)",
    "s390": r"s390x",
}


def family_of(arch: str) -> str | None:
    """The instruction set that `arch` is a variant of, if it is one that tdx knows.

    >>> family_of("ppc64le"), family_of("sparc")
    ('ppc', None)
    """
    return next((name for name, rule in _FAMILIES.items() if re.fullmatch(rule, arch, re.I)), None)


def llvm_features(arch: str, flags: Iterable[str]) -> list[str]:
    """LLVM's names for those of `flags` that are features of `arch`, sorted.

    A flag may be in the spelling of LLVM, /proc/cpuinfo, macOS or archspec, or a RISC-V ISA string.

    >>> llvm_features("x86_64", ["pni", "sse4_1", "avx512_vnni", "hypervisor"])
    ['avx512vnni', 'sse3', 'sse4.1']
    >>> llvm_features("riscv64", ["rv64imafdcv_zba"])
    ['a', 'c', 'd', 'f', 'm', 'v', 'zba']
    """
    family = family_of(arch)
    if family is None:
        return []
    if family == "riscv":
        flags = [extension for flag in flags for extension in _riscv_extensions(flag.lower())]
    names = _llvm_names(family)
    return sorted({names[key] for key in map(spelling_key, flags) if key in names})


def spelling_key(name: str) -> str:
    """What is left of `name` without case and separators.

    >>> spelling_key("Cortex_A76") == spelling_key("cortex-a76")
    True
    """
    return re.sub(r"[-_. ]", "", name.lower())


@cache
def _llvm_names(family: str) -> dict[str, str]:
    rows = (row.split("=") for row in _SPELLINGS[family].split())
    return {spelling_key(spelling): row[0] for row in rows for spelling in row}


def _riscv_extensions(flag: str) -> list[str]:
    """The extensions in an ISA string such as `rv64i2p1mafdc_zba1p0`, or in a single name."""
    extensions: list[str] = []
    unversioned = re.sub(r"(?<![0-9])[0-9]+p[0-9]+", "", flag)
    if isa := re.fullmatch(r"rv(?:32|64)(.*)", unversioned):
        # Longer names start with s, x or z. Old firmware ends the letters with the modes `su`.
        for part in isa[1].split("_"):
            extensions += re.findall(r"su?$|su(?=[sxz])|[sxz].*|[a-z]", part)
    else:
        extensions.append(unversioned)
    if "g" in extensions:
        extensions += ["m", "a", "f", "d", "zicsr", "zifencei"]
    if "b" in extensions:
        extensions += ["zba", "zbb", "zbs"]
    return extensions
