"""LLVM really compiles a stamped function for the unit that its target allows."""

import re

import numpy as np
import pytest

from tdx import CpuAttr, load_target, tile_by_target
from tdx.native import compile_module, find_toolchain
from tdx.native.emulation import compile_emulated
from tdx.native.lowering import lower_to_llvm
from tdx.scopes.lowering import lower_target
from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.toolchain import run_tool

pytestmark = pytest.mark.needs("mlir")

FMA = """
  %v = vector.load %a[%i] : memref<4096xf32>, vector<16xf32>
  %w = vector.fma %v, %v, %v : vector<16xf32>
  vector.store %w, %a[%i] : memref<4096xf32>, vector<16xf32>
"""
IN_PARALLEL = f"""
  %zero = arith.constant 0 : index
  %step = arith.constant 16 : index
  "scf.parallel"(%zero, %n, %step) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> ({{
  ^bb0(%i: index):
    {FMA}
    scf.reduce
  }}) : (index, index, index) -> ()
"""
OLD_X86 = ("--target=x86_64-linux-gnu", "-march=x86-64")
NEW_X86 = ("--target=x86_64-linux-gnu", "-march=sapphirerapids")
ARM = ("--target=aarch64-linux-gnu",)
RISCV = ("--target=riscv64-linux-gnu",)


def assembly(spec, max_isa, flags, body, threads=1):
    options = f'max_isa = "{max_isa}"' if max_isa else ""
    module = read_module(f"""func.func @f(%a: memref<4096xf32>, %n: index) attributes {{
      dlti_target.spec = {load_target(spec) if isinstance(spec, str) else spec},
      dlti_target.options = #dlti_target.options<{options}>}} {{ {body} return }}""")
    lower_target(module)
    llvm_ir = lower_to_llvm(module, threads).llvm_ir
    command = (find_toolchain().clang, "-O2", "-w", *flags, "-S", "-x", "ir", "-", "-o", "-")
    return run_tool(*command, text=llvm_ir)


@pytest.mark.parametrize("threads", [1, 2], ids=["serial", "openmp"])
@pytest.mark.parametrize(
    ("spec", "max_isa", "flags", "wanted", "unwanted"),
    [
        ("skylake-avx512", None, OLD_X86, r"vfmadd\w+\s+%zmm", r"vfmadd\w+\s+%ymm"),
        ("skylake-avx512", "avx2", NEW_X86, r"vfmadd\w+\s+%ymm", "zmm"),
        ("skylake-avx512", "sse", NEW_X86, r"\smulps", "[yz]mm"),
        ("haswell", None, NEW_X86, r"vfmadd\w+\s+%ymm", "zmm"),
        (CpuAttr(units={"avx512": {"bits": 512}}), None, OLD_X86, r"vfmadd\w+\s+%zmm", "mulps"),
        (CpuAttr(arch="x86_64", units={"v": {"bits": 256}}), None, OLD_X86, "vfmadd", "zmm"),
        (CpuAttr(arch="x86_64", units={"v": {"bits": 256}}), None, NEW_X86, "vfmadd", "zmm"),
        ("a64fx", None, ARM, r"fm\w+\s+z\d+\.s", r"fmla\s+v\d"),
        ("a64fx", "neon", ARM, r"fmla\s+v\d", r"z\d+\.s"),
        ("spacemit-x60", None, RISCV, "16, e32, m2", "e32, m4"),
    ],
    ids=range(10),
)
def test_the_whole_width_is_used(spec, max_isa, flags, wanted, unwanted, threads):
    body = IN_PARALLEL if threads > 1 else FMA.replace("%i", "%n")
    text = assembly(spec, max_isa, flags, body, threads)
    assert ("__kmpc_fork_call" in text) == (threads > 1)
    assert re.search(wanted, text)
    assert not re.search(unwanted, text)


def test_llvm_does_not_inline_a_capped_scope_back_into_its_caller():
    cap = 'options = #dlti_target.options<max_isa = "avx2">'
    body = f"dlti_target.scope <{cap}> {{ {FMA.replace('%i', '%n')} }}"
    text = assembly("skylake-avx512", None, NEW_X86, body)
    assert "ymm" in text
    assert "zmm" not in text


def test_an_outlined_scope_computes_the_same():
    module = read_module("""func.func @f(%a: memref<4xf32>, %x: f32) -> f32 {
      %two = arith.constant 2 : index
      %r = dlti_target.scope <spec = #dlti_target.cpu<>> -> f32 {
        %old = memref.load %a[%two] : memref<4xf32>
        memref.store %x, %a[%two] : memref<4xf32>
        dlti_target.yield %old : f32
      }
      return %r : f32
    }""")
    lower_target(module)
    assert "func.call @f_scope0" in str(module)
    array = np.arange(4, dtype=np.float32)
    assert compile_module(module)["f"](array, 7.0) == 2.0
    assert array.tolist() == [0, 1, 7, 3]


@pytest.mark.needs("qemu")
@pytest.mark.parametrize("bits", [128, 256, 512])
def test_code_for_sve_of_any_length_is_right_on_each(bits):
    module = read_module("""module attributes {llvm.target = #llvm.target<
        triple = "aarch64-unknown-linux-gnu", chip = "generic", features = <["+sve"]>>} {
      func.func @f(%a: memref<96xi32>, %b: memref<96xi32>) {
        linalg.div ins(%a, %b : memref<96xi32>, memref<96xi32>) outs(%a : memref<96xi32>)
        return
      }
    }""")
    tile_by_target(module)
    lower_target(module)
    a, b = np.arange(1000, 1096, dtype=np.int32), np.arange(2, 98, dtype=np.int32)
    expected = a // b
    compile_emulated(module, "aarch64", vector_bits=bits)["f"](a, b)
    assert a.tolist() == expected.tolist()
