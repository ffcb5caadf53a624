"""This machine. macOS is tested from values that owners have published, not on a Mac."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tdx.dialects.dlti_target import target_from_tree
from tdx.interfaces.errors import TdxError
from tdx.scopes import resolve
from tdx.sources import load_target
from tdx.sources.machines.host import host_target, host_topology
from tdx.sources.machines.identification import arch_name
from tdx.sources.machines.macos import macos_topology
from tdx.sources.machines.to_description import description_of
from tests.unit.sources.machine_files import stated_caches

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads this machine's sysfs")

M1_PRO = """
hw.physicalcpu: 10
hw.logicalcpu: 10
hw.packages: 1
hw.nperflevels: 2
hw.perflevel0.name: Performance
hw.perflevel0.physicalcpu: 8
hw.perflevel0.logicalcpu: 8
hw.perflevel0.l1dcachesize: 131072
hw.perflevel0.l2cachesize: 12582912
hw.perflevel0.cpusperl2: 4
hw.perflevel1.name: Efficiency
hw.perflevel1.physicalcpu: 2
hw.perflevel1.logicalcpu: 2
hw.perflevel1.l1dcachesize: 65536
hw.perflevel1.l2cachesize: 4194304
hw.perflevel1.cpusperl2: 2
hw.l1dcachesize: 65536
hw.l2cachesize: 4194304
hw.cachelinesize: 128
hw.optional.neon: 1
hw.optional.arm.FEAT_DotProd: 1
hw.optional.arm.FEAT_FP16: 1
hw.optional.arm.FEAT_BF16: 0
machdep.cpu.brand_string: Apple M1 Pro
"""

# Made up, in the form that Macs without performance levels print.
INTEL_MAC = """
hw.physicalcpu: 4
hw.logicalcpu: 8
hw.cacheconfig: 8 2 2 8 0 0 0 0 0 0
hw.cachelinesize: 64
hw.l1dcachesize: 32768
hw.l2cachesize: 262144
hw.l3cachesize: 6291456
hw.optional.avx1_0: 1
hw.optional.avx2_0: 1
hw.optional.avx512f: 0
machdep.cpu.vendor: GenuineIntel
machdep.cpu.family: 6
machdep.cpu.model: 70
machdep.cpu.features: FPU SSE SSE2 SSE4.1 FMA AVX1.0
"""


def mac(sysctl_output):
    return target_from_tree(description_of(macos_topology(sysctl_output)))


def test_apple_silicon_has_a_kind_for_each_performance_level():
    target = mac(M1_PRO)
    assert (target.query("cores"), target.query("default")) == (10, "performance")
    assert stated_caches(target) == {"L1": (131072, 128, None, 1), "L2": (12582912, 128, None, 4)}
    assert stated_caches(target, "efficiency")["L2"] == (4194304, 128, None, 2)
    assert resolve(target).query("model") == "apple-m1"
    assert resolve(target).query("features") == ["dotprod", "fullfp16", "neon"]


def test_an_intel_mac_has_threads_and_an_l3():
    target = mac(INTEL_MAC)
    assert [target.query(key) for key in ("model", "cores", "threads_per_core")] == [
        "haswell",
        4,
        2,
    ]
    assert [figures[3] for figures in stated_caches(target).values()] == [1, 1, 4]
    assert target.query("features") == ["avx", "avx2", "fma", "sse", "sse2", "sse4.1"]


def test_a_silent_sysctl_is_an_error():
    with pytest.raises(TdxError, match="sysctl reports no CPU"):
        macos_topology("")


def test_elsewhere_only_the_isa_is_known():
    target = target_from_tree(description_of(host_topology("freebsd14")))
    assert target.query("arch") == arch_name(platform.machine())
    assert {"cores", "threads_per_core"} <= set(target.query("assumed"))
    assert stated_caches(target) == {}


def test_host_is_the_default_source_in_any_case():
    assert load_target() is load_target("HOST") is host_target()


@on_linux
def test_the_l1_is_the_kernels():
    sizes = Path("/sys/devices/system/cpu").glob("cpu*/cache/index0/size")
    sizes_bytes = {int(size.read_text().strip("K\n")) << 10 for size in sizes}
    if not sizes_bytes:
        pytest.skip("this kernel reports no caches")
    assert stated_caches(host_target())["L1"][0] in sizes_bytes


@on_linux
def test_a_process_pinned_to_one_cpu_has_one_core():
    script = (
        f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]);"
        "from tdx.sources import load_target; print(load_target().query('cores'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
