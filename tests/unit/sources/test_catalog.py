"""The catalog: its names, and its numbers against LLVM and against real machines."""

import json
import os
import re
import subprocess
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from archspec.cpu import TARGETS

from tdx.dialects.dlti_target import target_from_tree
from tdx.interfaces.errors import TdxError
from tdx.isa import llvm_features
from tdx.isa.features import family_of
from tdx.sources import catalog
from tdx.sources.catalog import find, identify, identities, lookup, names, sources_of
from tdx.sources.catalog.entries import read_entry
from tdx.sources.catalog.spellings import ALIASES, llvm_arches
from tdx.xdsl_gaps.toolchain import run_tool
from tests.unit.sources import llvm_tables

DATA = Path(catalog.__file__).parent / "data"
CPUS = [name for name in names() if lookup(name)["type"] == "cpu"]
GPUS = [name for name in names() if name not in CPUS]


def vector_units(tree):
    return {n: u for n, u in tree.get("units", {}).items() if u["type"] == "vector_unit"}


def test_has_the_well_known_processors():
    wanted = """x86-64-v2 x86-64-v3 x86-64-v4 haswell skylake-avx512 icelake-server sapphirerapids
        alderlake znver2 znver3 znver4 znver5 cortex-a53 cortex-a72 cortex-a76 neoverse-n1
        neoverse-v1 neoverse-v2 a64fx apple-m1 apple-m2 spacemit-x60 sm_80 sm_90 gfx90a gfx942"""
    assert set(wanted.split()) <= set(names())


@pytest.mark.parametrize("name", names())
def test_an_entry_verifies_and_says_where_it_is_from(name):
    target_from_tree(lookup(name))
    assert sources_of(name)
    paths = [f"{path}/" for path in read_entry(name).values]
    for pattern in tomllib.loads((DATA / f"{name}.toml").read_text()).get("assumed", []):
        assert any(fnmatchcase(path, f"{pattern}/*") for path in paths), pattern


@pytest.mark.parametrize("name", CPUS)
def test_a_cpu_has_all_that_the_cost_model_reads(name):
    tree = lookup(name)
    for level in tree["memory"].values():
        assert level.keys() == {"size", "line", "ways", "shared_by", "bandwidth", "latency"}
        assert level["size"] % (level["line"] * level["ways"]) == 0
    units = vector_units(tree).values()
    for unit in units:
        assert {"latency", "throughput", "loads", "registers", "masks"} <= unit.keys()
    if units:
        widest = max(unit["loads"] * unit["bits"] / 8 for unit in units)
        assert tree["memory"]["L1"]["bandwidth"] == widest


@pytest.mark.parametrize("name", GPUS)
def test_a_gpu_has_all_that_tiling_reads(name):
    tree = lookup(name)
    assert tree["max_threads_per_block"] % tree["warp_size"] == 0
    assert [n for n, level in tree["memory"].items() if level.get("kind")] == ["shared"]


@pytest.mark.needs("mlir")
def test_features_are_those_that_mlir_opt_gives_the_chip():
    trees = [tree for tree in map(lookup, CPUS) if "model" in tree]
    for arch in {tree["arch"] for tree in trees}:
        own = [tree for tree in trees if tree["arch"] == arch]
        expanded = llvm_tables.expand(arch, [(tree["model"], "") for tree in own])
        for tree, theirs in zip(own, expanded, strict=True):
            assert set(tree["features"]) == theirs & set(llvm_features(arch, theirs)), tree["model"]


@pytest.mark.needs("mlir")
def test_llvm_knows_every_gpu():
    for tree in map(lookup, GPUS):
        assert tree["model"] in llvm_tables.help_lists(tree["arch"])[0]


# A multiply-add and a load, after any instruction that they need first.
INSTRUCTIONS = {
    "sse": "vfmadd231ps %xmm1, %xmm2, %xmm0; vmovups (%rax), %xmm0",
    "avx": "vfmadd231ps %ymm1, %ymm2, %ymm0; vmovups (%rax), %ymm0",
    "avx2": "vfmadd231ps %ymm1, %ymm2, %ymm0; vmovups (%rax), %ymm0",
    "avx512": "vfmadd231ps %zmm1, %zmm2, %zmm0; vmovups (%rax), %zmm0",
    "neon": "fmla v0.4s, v1.4s, v2.4s; ldr q0, [x0]",
    "sve": "fmla z0.s, p0/m, z1.s, z2.s; ld1w {z0.s}, p0/z, [x0]",
    "rvv": "vsetvli a0, zero, e32, m1, ta, ma; vfmacc.vv v0, v1, v2; vle32.v v0, (a0)",
    "vsx": "xvmaddasp 0, 1, 2; lxvd2x 0, 0, 3",
    "vx": "vfmadb %v0, %v1, %v2, %v0; vl %v0, 0(%r2)",
}
# Where an entry follows a source that measured the chip, against LLVM's model of it.
BETTER_KNOWN = {
    "icelake-server": ["avx512/throughput"],
    "sapphirerapids": ["avx512/throughput", "avx512/loads"],
    "znver2": ["*/loads"],
    "znver5": ["avx512/throughput"],
    "apple-m1": ["*"],
    "apple-m2": ["*"],
    "apple-m4": ["*"],
}


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("name", [name for name in CPUS if "llvm-mca" in str(sources_of(name))])
def test_speeds_that_are_not_assumed_agree_with_llvm_mca(name):
    tree = lookup(name)
    for unit_name, unit in vector_units(tree).items():
        command = [llvm_tables.llvm_tool("llvm-mca"), f"-mtriple={tree['arch']}", f"-mcpu={name}"]
        report = run_tool(*command, text=INSTRUCTIONS[unit_name].replace("; ", "\n") + "\n")
        *_, fma, load = re.findall(r"^ \d+ +(\d+) +(\d+\.\d+) ", report, re.M)
        modelled = {"latency": int(fma[0]), "throughput": 1 / float(fma[1])}
        for key, value in (modelled | {"loads": 1 / float(load[1])}).items():
            path = f"{unit_name}/{key}"
            overruled = any(fnmatchcase(path, p) for p in BETTER_KNOWN.get(name, ()))
            if not overruled and f"units/{path}" not in tree["assumed"]:
                assert unit[key] == pytest.approx(value, rel=0.02), path


@pytest.mark.needs("machines")
@pytest.mark.parametrize(
    ("name", "file", "kind", "differs"),
    [
        ("alderlake", "hwloc/intel-raptorlake-i7-1370p.xml", "IntelCore", []),
        ("gracemont", "hwloc/intel-raptorlake-i7-1370p.xml", "IntelAtom", []),
        ("knl", "hwloc/intel-knl-snc4-flat.xml", None, []),
        ("znver1", "sysfs/amd-epyc-7451-2s.tar.gz", None, ["L3/shared_by"]),
        ("znver3", "hwloc/amd-epyc-mi250x.xml", None, []),
        ("znver5", "hwloc/amd-strixpoint-hx370.xml", "AMDPerformance", ["L3/size", "L3/shared_by"]),
        ("thunderx2t99", "hwloc/arm-thunderx2-2s.xml", None, []),
        ("pwr9", "hwloc/power9-2s-4xv100.xml", None, ["L1/ways"]),
        ("z13", "sysfs/s390-z13-lpar.tar.gz", None, []),
        ("cortex-a55", "devicetree/rk3588-orangepi5plus.dtb", "arm,cortex-a55", []),
        ("cortex-a76", "devicetree/bcm2712-rpi5b.dts", None, []),
        ("spacemit-x60", "devicetree/spacemit-k1-bananapi-f3.dts", None, []),
        ("sifive-u54", "devicetree/sifive-fu540-hifive.dts", None, []),
    ],
)
def test_caches_agree_with_real_machines_but_for_assumed_values(name, file, kind, differs):
    expected = json.loads((Path(os.environ["TDX_MACHINES"]) / "expected.json").read_text())
    (cores,) = (k for k in expected["files"][file]["core_kinds"] if kind in (None, k["name"]))
    tree = lookup(name)
    keys = {"size": "size_bytes", "line": "line_bytes", "ways": "associativity"}
    found = [
        f"L{cache['level']}/{ours}"
        for cache in cores["data_caches"]
        for ours, theirs in (keys | {"shared_by": "shared_by_cores"}).items()
        if cache[theirs] not in (None, tree["memory"][f"L{cache['level']}"][ours])
    ]
    assert cores["data_caches"]
    assert found == differs
    assert {f"memory/{path}" for path in found} <= set(tree["assumed"])


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("zen5", "znver5"),
        ("Zen 4", "znver4"),
        ("ZNVER3", "znver3"),
        ("x86_64_v3", "x86-64-v3"),
        ("skylake_avx512", "skylake-avx512"),
        ("Neoverse_V2", "neoverse-v2"),
        ("m1", "apple-m1"),
        ("POWER9", "pwr9"),
        ("SM80", "sm_80"),
    ],
)
def test_other_spellings(typed, name):
    assert lookup(typed) == lookup(name)
    assert lookup(typed)["model"] == name


def test_a_base_hands_down_its_values_and_its_doubts():
    base, entry = lookup("icelake-server"), lookup("sapphirerapids")
    assert entry["memory"]["L1"] == base["memory"]["L1"]
    assert "memory/L1/ways" in entry["assumed"]
    assert "memory/L2/ways" in set(base["assumed"]) - set(entry["assumed"])


def test_every_name_of_archspec_and_llvm_gives_a_valid_description():
    for name in {*TARGETS, *llvm_arches(), *ALIASES}:
        tree = lookup(name)
        target_from_tree(tree)
        if name in TARGETS:
            assert family_of(tree["arch"]) == family_of(TARGETS[name].family.name), name


@pytest.mark.parametrize(
    ("name", "model", "relative"),
    [
        ("cascadelake", "cascadelake", "skylake-avx512"),
        ("broadwell", "broadwell", "haswell"),
        ("m3", "apple-m3", "apple-m2"),
        ("raptorlake", "raptorlake", "alderlake"),
        ("emeraldrapids", "emeraldrapids", "sapphirerapids"),
        ("armv8.4a", None, "aarch64"),
        ("zen6", "znver5", "znver5"),
    ],
)
def test_other_names_borrow_a_relatives_numbers_as_assumed(name, model, relative):
    tree = lookup(name)
    assert tree.get("model") == model
    assert tree["memory"] == lookup(relative)["memory"]
    borrowed = {f"memory/{n}/{key}" for n, level in tree["memory"].items() for key in level}
    borrowed |= {f"units/{unit}/latency" for unit in vector_units(tree)}
    assert borrowed <= set(tree["assumed"])
    assert ("model" in tree["assumed"]) == (name == "zen6")


def test_other_names_keep_their_own_instruction_set():
    assert "i8" in lookup("cascadelake")["units"]["avx512"]["dot_products"]
    assert "i8" not in lookup("skylake-avx512")["units"]["avx512"]["dot_products"]
    assert "avx512fp16" in lookup("zen6")["features"]
    assert list(lookup("sandybridge")["units"]) == ["sse", "avx"]


def test_a_vector_length_is_never_borrowed():
    assert [lookup(n)["units"]["sve"]["bits"] for n in ("neoverse-v1", "a64fx")] == [256, 512]
    tree = lookup("neoverse-512tvb")
    assert tree["units"]["sve"]["bits"] == 128
    assert "units/sve/bits" in tree["assumed"]


@pytest.mark.parametrize(
    ("typed", "near"), [("znver9", "znver"), ("saphirerapid", "sapphirerapids"), ("sm_81", "sm_8")]
)
def test_an_unknown_name_suggests_near_ones(typed, near):
    assert find(typed) is None
    with pytest.raises(TdxError, match=f"unknown processor '{typed}'; did you mean {near}"):
        lookup(typed)


@pytest.mark.parametrize("typed", ["", "../data/znver5", "generic", "\0", "é" * 10_000])
def test_what_is_no_name_is_refused(typed):
    with pytest.raises(TdxError, match="unknown processor"):
        lookup(typed)


def test_a_caller_may_change_its_tree():
    tree = lookup("znver5")
    before = json.dumps(tree)
    tree["memory"]["L1"]["size"] = 1
    tree["features"].clear()
    tree["units"]["sse"]["element_types"].clear()
    assert json.dumps(lookup("znver5")) == before


def test_a_lookup_reads_only_the_entry_and_its_bases():
    code = """
import sys
from tdx.sources.catalog import entries, lookup
lookup("zen3")
print(entries.read_entry.cache_info().currsize, "archspec" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3 False\n"


INTEL, AMD = {"vendor": "GenuineIntel", "family": 6}, {"vendor": "AuthenticAMD"}


@pytest.mark.parametrize(
    ("clues", "name"),
    [
        (INTEL | {"model": 63}, "haswell"),
        (INTEL | {"model": 85, "stepping": 4}, "skylake-avx512"),
        (INTEL | {"model": 85, "stepping": 7}, "cascadelake"),
        (INTEL | {"model": 186, "core_type": "IntelCore"}, "raptorlake"),
        (INTEL | {"model": 186, "core_type": "IntelAtom"}, "gracemont"),
        (INTEL | {"model": 13, "name": "QEMU Virtual CPU version (cpu64-rhel6)"}, None),
        (AMD | {"family": 23, "model": 1}, "znver1"),
        (AMD | {"family": 23, "model": 0x71}, "znver2"),
        (AMD | {"family": 25, "model": 48}, "znver3"),
        (AMD | {"family": 25, "model": 17}, "znver4"),
        (AMD | {"family": 25, "model": 160}, "znver4"),
        (AMD | {"family": 26, "model": 36}, "znver5"),
        (AMD | {"family": 27, "model": 0}, None),
        ({"implementer": 0x41, "part": 0xD46}, "cortex-a510"),
        ({"implementer": 0x48, "part": 0xD40}, None),
        ({"compatible": ["arm,cortex-a53", "arm,armv8"]}, "cortex-a53"),
        ({"compatible": ["arm,armv8"]}, None),
        ({"compatible": ["arm,cortex-a7"]}, None),
        ({"compatible": ["spacemit,x60", "riscv"]}, "spacemit-x60"),
        ({"compatible": ["spacemit,a100", "riscv"]}, None),
        ({"compatible": ["sifive,u74-mc", "sifive,rocket0", "riscv"]}, "sifive-u74"),
        ({"name": "POWER9, altivec supported"}, "pwr9"),
        ({"name": "IBM 2964"}, "z13"),
        ({"name": "Apple M2 Pro"}, "apple-m2"),
        ({"name": "Neoverse-N1"}, "neoverse-n1"),
        ({"name": "AMD EPYC 7A53 64-Core Processor    "}, "znver3"),
        ({"name": "Intel(R) Xeon(R) CPU E5-2683 v3 @ 2.00GHz"}, "haswell"),
        ({"name": "AMD A10-7850K Radeon R7"}, None),
        ({"name": "aarch64"}, None),
        ({"name": "A100-SXM4-40GB"}, "sm_80"),
        ({"name": "NVIDIA GH200 480GB"}, "sm_90"),
        ({"name": "AMD INSTINCT MI200 (MCM) OAM LC MBA HPE C2"}, "gfx90a"),
        ({"name": "AMD Instinct MI300X"}, "gfx942"),
        ({}, None),
    ],
)
def test_identify(clues, name):
    assert identify(**clues) == name


def test_every_identity_is_in_llvms_spelling_and_can_be_found():
    known = {*identities._INTEL_FAMILY_6}
    known |= {name for runs in identities._AMD.values() for _, name in runs if name}
    known |= {name for parts in identities._ARM.values() for name in parts.values()}
    known |= {name for _, name in identities._NAMES if "\\" not in name}
    assert {name: lookup(name)["model"] for name in known} == {name: name for name in known}


def test_the_manual_lists_every_entry():
    page = (Path(__file__).parents[3] / "docs" / "catalog.md").read_text()
    assert [name for name in names() if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("name", "arch"), [("Cortex-A9", "arm"), ("sifive-e31", "riscv32"), ("hexagonv68", "hexagon")]
)
def test_a_cpu_of_a_rarer_architecture_is_found_by_name(name, arch):
    tree = lookup(name)
    assert (tree["arch"], tree["model"]) == (arch, name.lower())
    assert "memory/L1/size" in tree["assumed"]
