"""The architecture of a CPU whose description, or whose function, does not name one."""

from collections.abc import Collection

from tdx.dialects.dlti_target import BaseTargetAttr
from tdx.isa import is_llvm_cpu, llvm_features
from tdx.isa.cpus import ARCHES, RARER_ARCHES
from tdx.isa.llvm_tables import llvm_table
from tdx.isa.triples import arch_of_triple
from tdx.isa.units import every_unit


def arch_of(target: BaseTargetAttr) -> str:
    """The `arch` of `target`, or that of its `triple`, or else the likeliest; empty if unclear.

    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> arch_of(CpuAttr(units={"avx2": {"bits": 256}})), arch_of(CpuAttr(model="cortex-a9"))
    ('x86_64', 'arm')
    """
    if isinstance(arch := target.query("arch", default=None), str):
        return arch
    if isinstance(triple := target.query("triple", default=None), str):
        return arch_of_triple(triple)
    if target.KIND != "cpu":
        return ""
    features = [f for unit in target.units.values() for f in unit.query("features", default=())]
    features += target.query("features", default=())
    return likeliest_arch(target.query("model", default=""), features, target.units.keys())


def likeliest_arch(model: str, features: Collection[str], units: Collection[str] = ()) -> str:
    """The one architecture that most of these names belong to; empty if there is no single one."""

    def evidence(arch: str) -> tuple[int, bool]:
        known = llvm_table(arch, "implies")
        found = sum(name in known or bool(llvm_features(arch, [name])) for name in features)
        found += len(every_unit(arch).keys() & set(units)) + is_llvm_cpu(arch, model)
        return found, arch in ARCHES

    second, best = sorted((evidence(arch), arch) for arch in (*ARCHES, *RARER_ARCHES))[-2:]
    return best[1] if best[0] > second[0] else ""
