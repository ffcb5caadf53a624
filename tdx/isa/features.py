"""Instruction-set features: what other tools call them, and how they imply each other."""

import re
from collections.abc import Iterable
from functools import cache

from tdx.isa.architectures import architecture_of
from tdx.isa.llvm_tables import llvm_table


def family_of(arch: str) -> str | None:
    """The instruction set that `arch` is a variant of, if it is one that tdx knows.

    >>> family_of("ppc64le"), family_of("sparc")
    ('ppc', None)
    """
    architecture = architecture_of(arch)
    return architecture and architecture.name


def llvm_features(arch: str, flags: Iterable[str]) -> list[str]:
    """LLVM's names for those of `flags` that matter to a compute kernel on `arch`, sorted.

    A flag may be in the spelling of LLVM, /proc/cpuinfo, macOS or archspec, or a RISC-V ISA string.
    Features that concern only an operating system, and LLVM's tuning switches, are left out.

    >>> llvm_features("x86_64", ["pni", "sse4_1", "avx512_vnni", "hypervisor"])
    ['avx512vnni', 'sse3', 'sse4.1']
    >>> llvm_features("riscv64", ["rv64imafdcv_zba"])
    ['a', 'c', 'd', 'f', 'm', 'v', 'zba']
    """
    architecture = architecture_of(arch)
    if architecture is None:
        return []
    names = _llvm_names(architecture.features)
    keys = (spelling_key(name) for flag in flags for name in architecture.split_flag(flag))
    return sorted({names[key] for key in keys if key in names})


def llvm_spellings(arch: str, flags: Iterable[str]) -> list[str]:
    """All of `flags`, which a user wrote, as LLVM spells them. An unknown one stays as it is.

    >>> llvm_spellings("x86_64", ["SSE4_1", "avx10.1", "acme"])
    ['acme', 'avx10.1', 'sse4.1']
    >>> llvm_spellings("riscv32", ["rv32imc_xtheadba"])
    ['c', 'm', 'xtheadba']
    """
    architecture, known = architecture_of(arch), llvm_table(arch, "implies")
    names: set[str] = set()
    for flag in flags:
        if architecture is None or flag in known:
            names.add(flag)
            continue
        # `i` is the base of RISC-V, and so no extension.
        parts = {part.lower() for part in architecture.split_flag(flag)} - {"i"}
        names |= {*llvm_features(arch, [flag]), *(parts & known.keys())} or {flag}
    return sorted(names)


def usable_features(arch: str, reported: Iterable[str]) -> list[str]:
    """`llvm_features` of a machine's flags, less those that need a unit that it does not report.

    >>> usable_features("aarch64", ["asimd", "sve2"])
    ['neon']
    """
    architecture, features = architecture_of(arch), llvm_features(arch, reported)
    absent = set(architecture.always_reported if architecture else ()).difference(features)
    return without(arch, features, absent)


def with_implied(arch: str, features: Iterable[str]) -> set[str]:
    """`features`, in LLVM's spelling, and all that LLVM says they imply.

    >>> sorted(with_implied("x86_64", ["sse3"]))
    ['sse', 'sse2', 'sse3']
    """
    implies = llvm_table(arch, "implies")
    return {name for each in features for name in (each, *implies.get(each, "").split())}


def without(arch: str, features: Iterable[str], removed: Iterable[str]) -> list[str]:
    """Those of `features` that neither are nor imply one of `removed`, sorted.

    >>> without("x86_64", ["avx2", "avx512f", "fma"], ["fma"])
    ['avx2']
    """
    gone = set(removed)
    return sorted(name for name in features if gone.isdisjoint(with_implied(arch, [name])))


def after_switches(arch: str, features: Iterable[str], switches: Iterable[str]) -> set[str]:
    """All features that are on after LLVM applies `switches`, such as `-fma`, in their order.

    >>> sorted(after_switches("x86_64", ["sse3"], ["-sse2", "+popcnt"]))
    ['popcnt', 'sse']
    """
    enabled = with_implied(arch, features)
    for switch in switches:
        if switch.startswith("+"):
            enabled |= with_implied(arch, [switch[1:]])
        else:
            enabled = set(without(arch, enabled, [switch[1:]]))
    return enabled


def spelling_key(name: str) -> str:
    """What is left of `name` without case and separators.

    >>> spelling_key("Cortex_A76") == spelling_key("cortex-a76")
    True
    """
    return re.sub(r"[-_. ]", "", name.lower())


@cache
def _llvm_names(spellings: str) -> dict[str, str]:
    rows = (row.split("=") for row in spellings.split())
    return {spelling_key(spelling): row[0] for row in rows for spelling in row}
