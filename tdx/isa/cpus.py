"""The 64-bit CPUs that LLVM 22 knows, and the features of each.

`llvm/` holds one table for each family, written by `python -m tests.unit.sources.llvm_tables`.
"""

import json
from functools import cache
from pathlib import Path

from tdx.isa.features import family_of

ARCHES = ("x86_64", "aarch64", "riscv64", "ppc64le", "s390x")
"""One architecture of each family that has a table."""


def llvm_cpus(arch: str) -> list[str]:
    """The names that LLVM takes as a CPU of `arch`.

    >>> "z15" in llvm_cpus("s390x")
    True
    """
    return list(_table(arch, "cpus"))


def is_llvm_cpu(arch: str, name: str) -> bool:
    """Whether LLVM takes `name`, as it is spelled, as a CPU of `arch`.

    >>> is_llvm_cpu("x86_64", "znver5"), is_llvm_cpu("x86_64", "zen5")
    (True, False)
    """
    return name in _table(arch, "cpus")


def cpu_features(arch: str, name: str) -> list[str] | None:
    """The features that LLVM assumes of a CPU, or of an architecture level such as `armv8.4a`.

    >>> cpu_features("ppc64le", "pwr8")
    ['altivec', 'power8-vector', 'vsx']
    """
    features = _table(arch, "cpus").get(name, _table(arch, "levels").get(name))
    return None if features is None else features.split()


def baseline_features(arch: str) -> list[str]:
    """The features that every Linux machine of `arch` has.

    >>> baseline_features("aarch64")
    ['fp-armv8', 'neon']
    """
    return cpu_features(arch, arch) or []


@cache
def _table(arch: str, part: str) -> dict[str, str]:
    family = family_of(arch)
    if family not in map(family_of, ARCHES) or not ("64" in arch or family == "s390"):
        return {}
    return json.loads((Path(__file__).parent / "llvm" / f"{family}.json").read_bytes())[part]
