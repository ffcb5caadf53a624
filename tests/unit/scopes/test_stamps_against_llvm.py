"""For any triple, CPU and features, the stamp means to LLVM what the user's target means."""

import random
import subprocess

import pytest

from tdx import CpuAttr, load_target, resolve, target_from_tree, target_of
from tdx.isa.triples import arch_of_triple, usual_triple
from tdx.scopes.stamps import stamp_of
from tdx.sources.dlti.llvm_target import chip_tree, switch_features
from tdx.xdsl_gaps.reader import read_module
from tests.unit.sources.llvm_tables import TABLE_ARCHES, expand, help_lists, llvm_tool

WITH_TABLES = [*TABLE_ARCHES, "x86_64", "armv7", "powerpc", "powerpc64", "riscv32"]
WITHOUT = ["avr", "bpf", "m68k", "mipsel", "msp430", "sparcv9", "wasm32", "xtensa"]
NEEDS = {"x86_64": "64bit", "riscv32": "32bit", "riscv64": "64bit", "loongarch64": "64bit"}
LEFT_OUT = {
    ("mipsel", "mips5"),  # LLVM lists it, and aborts on it.
    ("ppc64le", "generic"),  # LLVM's code generator takes it for POWER8, but mlir-opt does not.
}


def stamp(arch, chip, switches=()):
    tree = chip_tree(arch_of_triple(arch), chip)
    switch_features(tree, switches)
    return stamp_of(resolve(target_from_tree(tree)))


def differences(arch, targets):
    """The targets, each a CPU and switches, for whose stamp LLVM finds other features."""
    stamps = [stamp(arch, *target) for target in targets]
    assert [each.cpu for each in stamps] == [chip for chip, _ in targets]
    ours = expand(arch, [(each.cpu, list(each.features)) for each in stamps])
    pairs = zip(targets, ours, expand(arch, targets), strict=True)
    return [(target, one ^ other) for target, one, other in pairs if one != other]


def cpus_of(arch):
    cpus = [cpu for cpu in help_lists(arch)[0] if (arch, cpu) not in LEFT_OUT]
    found = zip(cpus, expand(arch, [(cpu, []) for cpu in cpus]), strict=True)
    return [cpu for cpu, features in found if arch not in NEEDS or NEEDS[arch] in features]


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", WITH_TABLES + WITHOUT)
def test_every_cpu_of_llvm(arch):
    cpus = [cpu for cpu in cpus_of(arch) if arch in WITH_TABLES or cpu != "generic"]
    assert cpus
    assert differences(arch, [(cpu, []) for cpu in cpus]) == []


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", ["amdgcn", "nvptx", "nvptx64", "r600"])
def test_every_gpu_of_llvm(arch):
    chips = [chip for chip in help_lists(arch)[0] if chip != "generic"]
    found = [resolve(target_from_tree(chip_tree(arch, chip))) for chip in chips]
    assert chips
    assert [(t.hardware.kind, t.query("model")) for t in found] == [("gpu", c) for c in chips]


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", ["x86_64", "aarch64", "armv7", "powerpc64", "riscv64", "s390x"])
def test_every_feature_on_and_off(arch):
    choose, cpus, features = random.Random(0).choice, cpus_of(arch), help_lists(arch)[1]
    targets = [(choose(cpus), [sign + feature]) for feature in features for sign in "+-"]
    assert differences(arch, targets) == []


@pytest.mark.needs("mlir")
def test_switches_apply_in_their_order():
    targets = [
        ("skylake-avx512", ["-avx512f", "+avx512f"]),
        ("skylake-avx512", ["-avx", "+avx2"]),
        ("x86-64", ["+avx10.1", "-avx512fp16"]),
        ("haswell", ["+avx512vl", "-fma"]),
    ]
    assert differences("x86_64", targets) == []


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("arch", ["arm", "hexagon", "i686", "ppc64", "ppc64le", "riscv32", "s390x"])
def test_llvm_accepts_the_usual_triple(arch):
    command = [llvm_tool("llc"), f"-mtriple={usual_triple(arch)}", "-o", "-"]
    subprocess.run(command, input=b"define void @f() { ret void }", capture_output=True, check=True)


def test_a_level_brings_the_units_that_it_implies():
    text = 'triple = "x86_64-linux", chip = "nocona", features = <["+avx10.2"]>'
    target = target_of(
        read_module(f"module attributes {{llvm.target = #llvm.target<{text}>}} {{}}")
    )
    assert target.hardware.vector_units[-1].bits == 512


@pytest.mark.parametrize(
    ("arch", "chip"), [("armv7", "cortex-a8"), ("hexagon", "hexagonv73"), ("mips", "mips32r2")]
)
def test_the_caches_of_a_chip_with_no_entry_are_assumed(arch, chip):
    assert "memory/L1/size" in resolve(target_from_tree(chip_tree(arch, chip))).hardware.assumed


def test_a_description_passes_on_what_tdx_does_not_know():
    cpu = CpuAttr(arch="xtensa", model="esp32", features=["mac16"], disabled_features=["loop"])
    found = stamp_of(resolve(cpu))
    assert (found.cpu, found.features) == ("esp32", ("+mac16", "-loop"))


def test_fma_is_not_added_to_stated_features():
    cpu = CpuAttr(arch="x86_64", features=["avx2"], units={"avx2": {"bits": 256}})
    assert stamp_of(resolve(cpu)).features == ("+avx2", "-avx512f")


def sve(bits, **keys):
    return CpuAttr(arch="aarch64", units={"sve": {"bits": bits, "scalable": True}}, **keys)


@pytest.mark.parametrize(
    ("found", "least", "most"),
    [
        (lambda: stamp("aarch64", "generic", ["+sve"]), 1, 0),
        (lambda: stamp("aarch64", "cortex-a76", ["+sve2"]), 1, 0),
        (lambda: stamp("aarch64", "cortex-x4"), 1, 0),
        (lambda: stamp("aarch64", "a64fx", ["+bf16"]), 4, 4),
        (lambda: stamp_of(resolve(load_target("neoverse-v1"))), 2, 2),
        (lambda: stamp_of(resolve(sve(256, assumed=["units"]))), 2, 0),
        (lambda: stamp_of(resolve(sve(384))), 2, 4),
    ],
)
def test_only_a_certain_sve_length_is_a_maximum(found, least, most):
    assert found().hints == (("vscale_range", str(least << 32 | most)),)
