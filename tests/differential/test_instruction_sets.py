"""Real targets from the catalog: results under qemu, and inner loops that spill nothing."""

import re
from collections import defaultdict

import pytest

from tdx.dialects.dlti_target import target_from_tree
from tdx.native import assembly, compile_emulated, compile_module
from tdx.sources import load_target
from tests.differential.cases import make_case
from tests.differential.execution import compare
from tests.differential.kernels import convolution, matmul
from tests.differential.pipeline import run_passes
from tests.differential.reference import TO_LOOPS
from tests.mlir_opt import mlir_opt

pytestmark = pytest.mark.needs("mlir")

# The processor, its architecture, its vector length, and a full-width f32 multiplication.
INSTRUCTION_SETS = {
    "sse": ("x86-64-v2", "x86_64", 128, r"\smulps\s.*%xmm"),
    "avx2": ("haswell", "x86_64", 256, r"vfmadd\d+ps\s.*%ymm"),
    "avx512": ("skylake-avx512", "x86_64", 512, r"vfmadd\d+ps\s.*%zmm"),
    "neon": ("cortex-a76", "aarch64", 128, r"fmla\s+v\d+\.4s"),
    "sve256": ("neoverse-v1", "aarch64", 256, r"fm(?:la|ad)\s+z\d+\.s"),
    "sve512": ("a64fx", "aarch64", 512, r"fm(?:la|ad)\s+z\d+\.s"),
    "rvv": ("spacemit-x60", "riscv64", 256, r"vfm(?:acc|add)\.v[fv]"),
}
EMULATED = ["neon", "sve256", "sve512", "rvv"]


def spec(source):
    return f"dlti_target.spec = {load_target(source)}"


def emulated(text, instruction_set):
    _, arch, bits, _ = INSTRUCTION_SETS[instruction_set]
    return compile_emulated(text, arch, vector_bits=bits, auto_vectorize=False)


@pytest.mark.needs("qemu")
@pytest.mark.parametrize("instruction_set", EMULATED)
@pytest.mark.parametrize(
    "kernel",
    [matmul(53, 101, 67), matmul(19, 45, 70, ("i8", "i8", "i32")), convolution(9, 5, 37)],
    ids=["matmul", "i8_matmul", "convolution"],
)
def test_kernels_under_qemu(instruction_set, kernel):
    text = kernel.transformed(spec(INSTRUCTION_SETS[instruction_set][0]))
    assert "vector<" in text
    kernel.check(emulated(text, instruction_set)["kernel"])


@pytest.mark.needs("qemu")
@pytest.mark.parametrize("instruction_set", EMULATED)
def test_random_programs_under_qemu(instruction_set):
    """The reference is emulated too, since math libraries differ in their last bits."""
    cases = [make_case(EMULATED.index(instruction_set), number) for number in range(1000, 1016, 2)]
    attributes = spec(INSTRUCTION_SETS[instruction_set][0])
    strict = ", dlti_target.options = #dlti_target.options<strict_fp = true>"
    annotated = "".join(
        case.program.text(case.name, attributes + strict * ("strict_fp" in case.target.options))
        for case in cases
    )
    text = run_passes(annotated, "tile-by-target", "vectorize-by-target", "lower-target")
    assert "vector<" in text
    loops = mlir_opt("".join(case.reference_text() for case in cases), *TO_LOOPS).stdout
    reference = emulated(loops, instruction_set)
    candidate = emulated(text, instruction_set)
    faults = {c.name: compare(c, reference[c.name], candidate[c.name]) for c in cases}
    assert {name: fault for name, fault in faults.items() if fault} == {}


def inner_loops(text):
    """The text of each innermost loop, going by LLVM's comments on basic blocks."""
    loops, inner = defaultdict(str), []
    for block in re.split(r"^(?=\.LBB\d|(?:#|//) %bb\.)", text, flags=re.MULTILINE):
        if "This Inner Loop Header" in block:
            inner.append(re.match(r"\.L(BB\w+)", block)[1])
            loops[inner[-1]] += block
        elif member := re.search(r"in Loop: Header=(BB\w+)", block):
            loops[member[1]] += block
    return [loops[header] for header in inner]


def busiest_loop(kernel, attributes, instruction_set):
    _, arch, _, multiply = INSTRUCTION_SETS[instruction_set]
    triple = f"{arch}-linux-gnu"
    text = assembly(kernel.transformed(attributes), triple=triple, auto_vectorize=False)
    loop = max(inner_loops(text), key=lambda loop: len(re.findall(multiply, loop)))
    assert len(re.findall(multiply, loop)) >= 4, loop
    return loop


def spills(loop):
    return re.findall(r"^.*\b(?:Spill|Reload)\b", loop, re.MULTILINE)


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize(
    "kernel", [matmul(384, 384, 384), convolution(24, 64, 128)], ids=["matmul", "convolution"]
)
def test_the_inner_loop_spills_nothing(instruction_set, kernel):
    attributes = spec(INSTRUCTION_SETS[instruction_set][0])
    assert spills(busiest_loop(kernel, attributes, instruction_set)) == []


def test_a_description_that_claims_too_many_registers_does_spill():
    unit = {"type": "vector_unit", "bits": 256, "registers": 64, "latency": 16, "throughput": 2}
    tree = {"type": "cpu", "arch": "x86_64", "model": "haswell", "units": {"avx2": unit}}
    attributes = f"dlti_target.spec = {target_from_tree(tree)}"
    assert spills(busiest_loop(matmul(384, 384, 384), attributes, "avx2"))


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize(
    "kernel", [matmul(301, 263, 270), convolution(23, 16, 70)], ids=["matmul", "convolution"]
)
def test_threads_give_the_same_results(kernel, threads):
    text = kernel.transformed(
        f"dlti_target.options = #dlti_target.options<num_threads = {threads}>"
    )
    assert "scf.parallel" in text
    kernel.check(compile_module(text, threads=threads)["kernel"])
