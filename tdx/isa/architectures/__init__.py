"""One table for each architecture whose vector units tdx knows."""

import re
from functools import lru_cache

from tdx.isa.architecture import Architecture
from tdx.isa.architectures import aarch64, arm, hexagon, loongarch, ppc, riscv, s390, x86

ARCHITECTURES = (
    x86.X86,
    aarch64.AARCH64,
    arm.ARM,
    hexagon.HEXAGON,
    loongarch.LOONGARCH,
    ppc.PPC,
    riscv.RISCV,
    s390.S390,
)


@lru_cache(maxsize=256)
def architecture_of(arch: str) -> Architecture | None:
    """The table for `arch`, the first part of a triple, if tdx has one.

    >>> architecture_of("thumbv7em").name, architecture_of("sparc")
    ('arm', None)
    """
    return next((each for each in ARCHITECTURES if re.fullmatch(each.pattern, arch, re.I)), None)


def is_64_bit(arch: str) -> bool:
    """Whether `arch` is the 64-bit variant of its family."""
    return "64" in arch or arch.lower() in ("s390x", "systemz")
