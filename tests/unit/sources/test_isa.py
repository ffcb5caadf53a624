"""Feature spellings, LLVM's tables, and the units that features imply."""

import json

import pytest
from archspec.cpu import TARGETS

from tdx.isa import baseline_features, cpu_features, is_llvm_cpu, llvm_features, units_for
from tdx.isa.architectures import architecture_of
from tdx.isa.cpus import ARCHES, llvm_cpus
from tdx.isa.features import family_of
from tdx.sources.catalog import find
from tests.unit.sources import llvm_tables


def vocabulary(arch):
    return [row.split("=")[0] for row in architecture_of(arch).features.split()]


@pytest.mark.parametrize(
    ("arch", "flags", "expected"),
    [
        ("x86_64", "pni sse4_1 abm bmi1 lahf_lm fpu vme", "bmi lzcnt sahf sse3 sse4.1"),
        ("x86_64", "avx512_vnni avx_vnni amx_tile sha_ni", "amx-tile avx512vnni avxvnni sha"),
        ("AMD64", "SSE4.2 AVX1.0 AVX2", "avx avx2 sse4.2"),
        ("aarch64", "fp asimd asimddp asimdhp evtstrm", "dotprod fp-armv8 fullfp16 neon"),
        ("arm64", "AdvSIMD FP16 DotProd", "dotprod fullfp16 neon"),
        ("s390x", "zarch vx vxe", "vector vector-enhancements-1"),
        ("riscv64", "rv64gc", "a c d f m zicsr zifencei"),
        ("riscv64", "RV64IMAFDCVSU", "a c d f m v"),
        ("riscv64", "rv64imac_svpbmt_sscofpmf_xtheadvector", "a c m"),
        ("riscv64", "rv64imaczicsr_zba", "a c m zba zicsr"),
        ("riscv64", "rv64i2p1_m2p0_zve32x1p0_zvl128b1p0", "m zve32x zvl128b"),
        ("riscv64", "i m b v zvfh sstc", "m v zba zbb zbs zvfh"),
        ("aarch64", "avx2", ""),
        ("sparc64", "vis", ""),
    ],
)
def test_translates_flags(arch, flags, expected):
    assert llvm_features(arch, flags.split()) == expected.split()


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", llvm_tables.TABLE_ARCHES)
def test_llvm_knows_every_feature_that_is_given_out(arch):
    assert llvm_features(arch, vocabulary(arch)) == sorted(vocabulary(arch))
    assert set(vocabulary(arch)) <= set(llvm_tables.help_lists(arch)[1])


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", llvm_tables.TABLE_ARCHES)
def test_tables_agree_with_mlir_opt(arch):
    stored = json.loads((llvm_tables.FOLDER / f"{family_of(arch)}.json").read_text())
    assert stored == llvm_tables.table(arch)


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", ARCHES)
def test_a_feature_gives_the_units_of_all_that_llvm_says_it_implies(arch):
    bare = {"x86_64": "x86-64", "riscv64": "generic-rv64"}.get(arch, "generic")
    base, *expanded = llvm_tables.expand(
        arch, [(bare, []), *((bare, [f"+{f}"]) for f in vocabulary(arch))]
    )
    wrong = [
        feature
        for feature, implied in zip(vocabulary(arch), expanded, strict=True)
        if units_for(arch, {feature, *base}) != units_for(arch, implied)
    ]
    assert wrong == []


def test_vector_features_agree_with_archspec():
    vector = {
        "avx",
        "avx2",
        "fma",
        "avx512f",
        "avx512bw",
        "avx512vnni",
        "amx-tile",
        "sve",
        "dotprod",
    }
    compared = [cpu for cpu in TARGETS.values() if cpu.vendor != "generic" and cpu.features]
    assert len(compared) > 30
    for cpu in compared:
        theirs = set(llvm_features(cpu.family.name, cpu.features))
        assert theirs & vector == set(find(cpu.name)["features"]) & vector, cpu.name


def test_only_llvms_own_spelling_is_a_cpu():
    assert is_llvm_cpu("x86_64", "x86-64-v4")
    assert is_llvm_cpu("ppc64", "pwr9")
    for arch, name in [("x86_64", "x86_64_v4"), ("aarch64", "haswell"), ("nvptx64", "sm_80")]:
        assert not is_llvm_cpu(arch, name)
    assert not is_llvm_cpu("riscv32", "spacemit-x60")
    assert "i386" not in llvm_cpus("x86_64")
    assert cpu_features("x86_64", "toaster") is None


def test_baselines():
    assert list(units_for("x86_64", baseline_features("x86_64"))) == ["sse"]
    assert list(units_for("ppc64le", baseline_features("ppc64le"))) == ["vsx"]
    assert units_for("riscv64", baseline_features("riscv64")) == {}
    assert baseline_features("sparc64") == []


def test_x86_units():
    units = units_for("x86_64", cpu_features("x86_64", "sapphirerapids"))
    assert list(units) == ["sse", "avx", "avx2", "avx512", "amx"]
    assert [unit.get("masks") for unit in units.values()] == [False, False, False, True, None]
    assert units["avx"]["element_types"] == ["f32", "f64"]
    assert "f16" in units["avx512"]["element_types"]
    assert units["avx512"]["dot_products"] == ["bf16", "i16", "i8"]
    assert units["amx"]["type"] == "matrix_unit"
    knl = units_for("x86_64", cpu_features("x86_64", "knl"))["avx512"]
    assert knl["element_types"] == ["f32", "f64", "i32", "i64"]
    assert "dot_products" not in knl
    assert units_for("i686", ["sse2"])["sse"]["registers"] == 8


@pytest.mark.parametrize(
    ("arch", "features", "given", "bits"),
    [
        ("aarch64", ["sve2"], None, 128),
        ("aarch64", ["sve"], 256, 256),
        ("riscv64", ["v"], None, 128),
        ("riscv64", ["v", "zvl512b"], None, 512),
        ("riscv64", ["v"], 1024, 1024),
        ("riscv64", ["zve32x"], None, 32),
    ],
)
def test_the_length_of_a_scalable_unit(arch, features, given, bits):
    *_, unit = units_for(arch, features, given).values()
    assert (unit["bits"], unit["scalable"], unit["masks"]) == (bits, True, True)


def test_units_without_some_float_types():
    assert "f32" not in units_for("s390x", ["vector"])["vx"]["element_types"]
    assert "f64" not in units_for("ppc64", ["altivec"])["altivec"]["element_types"]
    assert "f64" not in units_for("arm", ["neon"])["neon"]["element_types"]
    assert units_for("riscv64", ["zve32x"])["rvv"]["element_types"] == ["i16", "i32", "i8"]
    assert units_for("loongarch64", ["lasx"]).keys() == {"lsx", "lasx"}
