"""Linux's sysfs and /proc/cpuinfo, one oddity a test."""

import io
import os
import tarfile

import pytest

from tdx.interfaces.errors import TdxError
from tdx.sources import load_target
from tdx.sources.machines.linux import linux_topology
from tdx.sources.machines.linux_archive import MAX_UNPACKED_BYTES
from tdx.sources.machines.linux_root import FolderRoot
from tdx.sources.machines.to_description import description_of
from tests.unit.sources.machine_files import (
    CPUS,
    ZEN5,
    cpuinfo,
    stated_caches,
    sysfs_cpu,
    tree_of,
    write,
    write_root,
)


def smt_machine():
    """Two packages of two cores with two threads each, numbered as x86 does."""
    files = cpuinfo(ZEN5, range(8)) | {f"{CPUS}/online": "0-7"}
    for cpu in range(8):
        core, package = f"{cpu % 4},{cpu % 4 + 4}", cpu % 4 // 2
        files |= sysfs_cpu(
            cpu,
            (1, "48K", core),
            (3, "16384K", ("0-1,4-5", "2-3,6-7")[package]),
            topology__thread_siblings_list=core,
            topology__physical_package_id=package,
            topology__core_id=cpu % 2,
        )
    return files | {f"sys/devices/system/node/node{node}/cpumap": "0" for node in (0, 8, 250)}


def test_threads_packages_and_nodes(tmp_path):
    tree = tree_of(write_root(tmp_path, smt_machine()))
    counts = [tree[key] for key in ("cores", "threads_per_core", "packages", "numa_nodes")]
    assert counts == [4, 2, 2, 3]
    assert stated_caches(load_target(tmp_path)) == {
        "L1": (48 << 10, None, None, 1),
        "L3": (16 << 20, None, None, 2),
    }


def test_detected_features_win_and_the_catalogs_figures_are_assumed(tmp_path):
    tree = tree_of(write_root(tmp_path, smt_machine()))
    assert (tree["model"], tree["features"]) == ("znver5", ["avx", "avx2", "fma", "sse2"])
    assert set(tree["units"]) == {"sse", "avx", "avx2"}
    assert tree["units"]["avx2"]["latency"] == 4
    assert {"units/avx2/latency", "memory/L1/bandwidth", "memory/L2"} <= set(tree["assumed"])
    assert not {"features", "units", "memory/L1/size"} & set(tree["assumed"])


def test_the_ways_of_a_cache_of_another_size_are_not_assumed(tmp_path):
    memory = tree_of(write_root(tmp_path, smt_machine()))["memory"]
    assert memory["L1"]["ways"] == 12
    assert "ways" not in memory["L3"]


@pytest.mark.parametrize(
    "offline",
    [
        {f"{CPUS}/online": "0,2-4,6-7"},
        {f"{CPUS}/online": "", f"{CPUS}/cpu1/online": 0, f"{CPUS}/cpu5/online": 0},
    ],
)
def test_offline_cpus_do_not_count(tmp_path, offline):
    assert tree_of(write_root(tmp_path, smt_machine() | offline))["cores"] == 3


def test_the_affinity_mask_cuts_the_cores_but_not_the_sharing(tmp_path):
    folder = FolderRoot(write_root(tmp_path, smt_machine()))
    tree = description_of(linux_topology(folder, allowed_cpus={4}))
    assert (tree["cores"], tree["threads_per_core"], tree["packages"]) == (1, 2, 1)
    assert tree["memory"]["L3"]["shared_by"] == 2


def test_a_machine_with_only_cpuinfo_gets_its_caches_from_the_catalog(tmp_path):
    text = "\n".join(
        f"processor : {cpu}\nphysical id : 0\ncore id : {cpu // 2}\n{ZEN5}" for cpu in range(4)
    )
    tree = tree_of(write_root(tmp_path, {"proc/cpuinfo": text}))
    assert (tree["cores"], tree["threads_per_core"], tree["packages"]) == (2, 2, 1)
    assert {"memory/L1", "memory/L2", "memory/L3"} <= set(tree["assumed"])
    assert tree["memory"]["L3"]["shared_by"] == 2


def test_a_sandbox_that_hides_everything_still_has_its_baseline(tmp_path):
    tree = description_of(linux_topology(FolderRoot(tmp_path), "aarch64", {0, 1}))
    assert (tree["cores"], list(tree["units"]), "memory" in tree) == (2, ["neon"], False)
    assert tree["assumed"] == ["features", "units"]


def test_a_bulldozer_module_is_two_cores(tmp_path):
    files = cpuinfo("vendor_id : AuthenticAMD\ncpu family : 21\nmodel : 1\n", (0, 1))
    for cpu in (0, 1):
        files |= sysfs_cpu(cpu, (2, "2048K", "0-1"), topology__thread_siblings_list="0-1")
    tree = tree_of(write_root(tmp_path, files))
    assert (tree["cores"], tree["threads_per_core"], tree["memory"]["L2"]["shared_by"]) == (2, 1, 2)


def test_zero_and_minus_one_mean_unknown(tmp_path):
    files = sysfs_cpu(
        0,
        (1, "0K", 0),
        cache__index0__ways_of_associativity=0,
        topology__physical_package_id=-1,
        cpufreq__cpuinfo_max_freq=0,
    )
    assert tree_of(write_root(tmp_path, files)) == {
        "type": "cpu",
        "cores": 1,
        "threads_per_core": 1,
        "memory": {"L1": {"shared_by": 1}},
    }


def test_masks_serve_where_there_are_no_lists_and_instruction_caches_are_left_out(tmp_path):
    files = {}
    for cpu in (0, 32):
        files |= sysfs_cpu(
            cpu, (2, "512K", ""), (2, "64K", ""), cache__index0__shared_cpu_map="0001,00000001"
        )
        files[f"{CPUS}/cpu{cpu}/cache/index1/type"] = "Instruction"
    assert tree_of(write_root(tmp_path, files))["memory"] == {
        "L2": {"size": 512 << 10, "shared_by": 2}
    }


def intel_hybrid():
    """The small cores come first, and have the larger L2."""
    fields = "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 151\nflags : lm sse2 avx2\n"
    files = cpuinfo(fields, range(3))
    for cpu in (0, 1):
        files |= sysfs_cpu(cpu, (1, "32K", cpu), (2, "2048K", "0-1"), (3, "12288K", "0-2"))
    return files | sysfs_cpu(2, (1, "48K", 2), (2, "1280K", 2), (3, "12288K", "0-2"))


def test_hybrid_cores_are_sub_targets_that_share_one_l3(tmp_path):
    tree = tree_of(write_root(tmp_path, intel_hybrid()))
    assert (tree["cores"], tree["default"], list(tree["memory"])) == (3, "performance", ["L3"])
    assert tree["targets"]["performance"]["memory"]["L1"]["size"] == 48 << 10
    assert stated_caches(load_target(tmp_path), "efficiency") == {
        "L1": (32 << 10, None, None, 1),
        "L2": (2 << 20, None, None, 2),
        "L3": (12 << 20, None, None, 3),
    }


def test_the_kernels_core_types_name_the_small_cores_model(tmp_path):
    types = {"sys/devices/cpu_atom/cpus": "0-1", "sys/devices/cpu_core/cpus": 2}
    kinds = tree_of(write_root(tmp_path, intel_hybrid() | types))["targets"]
    assert {name: kind["model"] for name, kind in kinds.items()} == {
        "efficiency": "gracemont",
        "performance": "alderlake",
    }


def test_the_affinity_mask_can_leave_one_kind(tmp_path):
    folder = FolderRoot(write_root(tmp_path, intel_hybrid()))
    tree = description_of(linux_topology(folder, allowed_cpus={0, 1}))
    assert ("targets" in tree, tree["memory"]["L1"]["size"]) == (False, 32 << 10)


def arm_cpuinfo(*parts, features="fp asimd"):
    blocks = (
        f"processor : {cpu}\nFeatures : {features}\nCPU implementer : 0x41\nCPU part : {part}\n"
        for cpu, part in enumerate(parts)
    )
    return {"proc/cpuinfo": "\n".join(blocks)}


def test_capacity_decides_between_unknown_parts(tmp_path):
    files = arm_cpuinfo("0xff1", "0xff2")
    files |= sysfs_cpu(0, cpu_capacity=1024) | sysfs_cpu(1, cpu_capacity=300)
    tree = tree_of(write_root(tmp_path, files))
    assert tree["targets"][tree["default"]]["name"] == "implementer 0x41 part 0xff1"


def test_without_capacities_the_catalog_tells_the_faster_part(tmp_path):
    assert tree_of(write_root(tmp_path, arm_cpuinfo("0xd0b", "0xd05")))["default"] == "cortex-a76"


def test_the_sve_length_is_the_kernels_or_else_assumed(tmp_path):
    write_root(tmp_path, arm_cpuinfo("0xd40", features="fp asimd sve"))
    tree = tree_of(tmp_path)
    assert (tree["units"]["sve"]["bits"], "units/sve/bits" in tree["assumed"]) == (256, True)
    tree = tree_of(write_root(tmp_path, {"proc/sys/abi/sve_default_vector_length": 16}))
    assert (tree["units"]["sve"]["bits"], "units/sve/bits" in tree["assumed"]) == (128, False)


def test_old_arm_kernels_give_the_fields_once(tmp_path):
    text = "Processor : ARMv7\nprocessor : 0\n\nprocessor : 1\n\n"
    text += "Features : vfp neon\nCPU implementer : 0x41\nCPU part : 0xc07"
    tree = tree_of(write_root(tmp_path, {"proc/cpuinfo": text}))
    assert (tree["arch"], tree["cores"], tree["features"]) == ("arm", 2, ["neon"])


@pytest.mark.parametrize(("vendor", "has_vectors"), [("0x5b7", False), ("0x710", True)])
def test_the_draft_of_risc_v_vectors_is_no_unit(tmp_path, vendor, has_vectors):
    fields = f"isa : rv64imafdcv\nmvendorid : {vendor}\nmarchid : 0x0\n"
    tree = tree_of(write_root(tmp_path, cpuinfo(fields, [0])))
    assert (tree["arch"], "rvv" in tree.get("units", ())) == ("riscv64", has_vectors)


def test_s390_has_its_shared_caches_in_cpuinfo(tmp_path):
    text = """vendor_id       : IBM/S390
features : zarch vx
cache0 : level=1 type=Data scope=Private size=128K line_size=256 associativity=8
cache1 : level=1 type=Instruction scope=Private size=96K line_size=256 associativity=6
cache2 : level=4 type=Unified scope=Shared size=491520K line_size=256 associativity=30
processor 0: version = 00,  identification = 000000,  machine = 2964
processor 1: version = 00,  identification = 000000,  machine = 2964"""
    target = load_target(write_root(tmp_path, {"proc/cpuinfo": text}))
    assert [target.query(key) for key in ("arch", "model", "cores")] == ["s390x", "z13", 2]
    assert stated_caches(target) == {
        "L1": (128 << 10, 256, 8, 1),
        "L4": (480 << 20, 256, 30, None),
    }


def test_a_cpus_name_never_picks_a_gpu(tmp_path):
    fields = "vendor_id : AuthenticAMD\nmodel name : AMD A10 APU\nflags : lm sse2\n"
    assert "model" not in tree_of(write_root(tmp_path, cpuinfo(fields, [0])))


@pytest.mark.parametrize(("suffix", "top"), [("tar.gz", "."), ("tar.bz2", "node7")])
def test_an_archive_reads_like_its_folder_links_included(tmp_path, suffix, top):
    files = smt_machine() | {f"{CPUS}/cpufreq/policy0/cpuinfo_max_freq": 3000000}
    folder = write_root(tmp_path / "root", files)
    os.symlink("../cpufreq/policy0", folder / CPUS / "cpu0/cpufreq")
    with tarfile.open(tmp_path / f"a.{suffix}", f"w:{suffix[4:]}") as archive:
        archive.add(folder, top)
    assert tree_of(tmp_path / f"a.{suffix}") == tree_of(folder)
    assert tree_of(folder)["frequency"] == 3 * 10**9


def test_an_archive_that_unpacks_past_the_limit_is_refused_from_its_header(tmp_path):
    member = tarfile.TarInfo("proc/cpuinfo")
    member.size = MAX_UNPACKED_BYTES + 1
    with pytest.raises(TdxError, match=r"past the limit of .* unpacked"):
        load_target(write(tmp_path, "a.tar", member.tobuf() + bytes(1024)))


def test_a_cut_archive_is_refused(tmp_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.add(write_root(tmp_path / "root", smt_machine()), ".")
    with pytest.raises(TdxError, match="not a whole tar archive"):
        load_target(write(tmp_path, "a.tgz", buffer.getvalue()[:1500]))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes": ""}, "found no CPU in sys/devices/system/cpu or proc/cpuinfo"),
        ({f"{CPUS}/online": "0-999999999999"}, "past the limit of 16,384 CPUs"),
        ({f"{CPUS}/online": "all"}, "'all' is not a list of CPUs"),
    ],
)
def test_mistakes(tmp_path, files, message):
    with pytest.raises(TdxError, match=message):
        load_target(write_root(tmp_path, files))


@pytest.mark.parametrize(
    ("fields", "features"),
    [
        ("CPU implementer : 0x61\nFeatures : fp asimd sve2 svef32mm\n", ["fp-armv8", "neon"]),
        ("vendor_id : GenuineIntel\nflags : lm sse2 avx avx512_vnni vaes\n", ["avx", "sse2"]),
    ],
)
def test_an_extension_of_a_unit_that_is_not_reported_does_not_count(tmp_path, fields, features):
    assert tree_of(write_root(tmp_path, cpuinfo(fields, [0])))["features"] == features


def test_features_that_a_virtual_machine_hides_are_disabled(tmp_path):
    tree = tree_of(write_root(tmp_path, cpuinfo(ZEN5, [0])))
    assert tree["model"] == "znver5"
    assert {"avxvnni", "gfni", "bmi2"} <= set(tree["disabled_features"])
    assert not {"sse4.2", "fma"} & set(tree["disabled_features"])
