"""The CPUs that LLVM 22 knows, and the features of each."""

import re

from tdx.isa.architectures import architecture_of, is_64_bit
from tdx.isa.llvm_tables import llvm_table

ARCHES = ("x86_64", "aarch64", "riscv64", "ppc64le", "s390x")
"""The architectures that a CPU's name is first taken to belong to."""

RARER_ARCHES = ("i686", "arm", "riscv32", "hexagon", "loongarch64")
"""Chosen only on more evidence than any of `ARCHES` has: `cortex-a53` is a CPU of `arm` too."""


def llvm_cpus(arch: str) -> list[str]:
    """The names that LLVM takes as a CPU of `arch`.

    >>> "z15" in llvm_cpus("s390x")
    True
    """
    return [name for name in llvm_table(arch, "cpus") if is_llvm_cpu(arch, name)]


def is_llvm_cpu(arch: str, name: str) -> bool:
    """Whether LLVM takes `name`, as it is spelled, as a CPU of `arch`.

    >>> is_llvm_cpu("x86_64", "znver5"), is_llvm_cpu("x86_64", "zen5")
    (True, False)
    >>> is_llvm_cpu("i686", "pentium4"), is_llvm_cpu("x86_64", "pentium4")
    (True, False)
    """
    bits = "64" if is_64_bit(arch) else "32"
    return name in llvm_table(arch, "cpus") and llvm_table(arch, "only").get(name, bits) == bits


def cpu_features(arch: str, name: str) -> list[str] | None:
    """The features that LLVM assumes of a CPU, or of an architecture level such as `armv8.4a`.

    >>> cpu_features("ppc64le", "pwr8")
    ['altivec', 'power8-vector', 'vsx']
    """
    if name == "generic" and is_llvm_cpu(arch, name):
        return default_features(arch)
    features = llvm_table(arch, "cpus" if is_llvm_cpu(arch, name) else "levels").get(name)
    return None if features is None else features.split()


def default_features(arch: str) -> list[str]:
    """The features that LLVM uses for a triple of `arch` when no CPU is named.

    >>> default_features("x86_64"), default_features("riscv64")
    (['sse', 'sse2'], [])
    """
    architecture = architecture_of(arch)
    rows = architecture.defaults.items() if architecture else ()
    return next((names for rule, names in rows if re.fullmatch(rule, arch)), "").split()


def baseline_features(arch: str) -> list[str]:
    """The features that every Linux machine of `arch` has.

    >>> baseline_features("aarch64")
    ['fp-armv8', 'neon']
    """
    return cpu_features(arch, arch) or default_features(arch)
