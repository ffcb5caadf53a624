"""Options, memory and errors of compilation for this machine."""

import ctypes
import platform

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.native import assembly, compile_emulated, compile_module, peak_flops
from tdx.native.features import host_features
from tests.differential.heap import CHECKED_HEAP, allocated_blocks, live_blocks

pytestmark = pytest.mark.needs("mlir")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 features")


def doubling(attributes=""):
    return f"""func.func @double(%a: memref<256xf32>) attributes {{{attributes}}} {{
      linalg.add ins(%a, %a : memref<256xf32>, memref<256xf32>) outs(%a : memref<256xf32>)
      return
    }}"""


TEMPORARIES = """
!t = tensor<4096xf32>
func.func @fresh(%a: !t) -> (!t, !t) {
  %e = tensor.empty() : !t
  %b = linalg.add ins(%a, %a : !t, !t) outs(%e : !t) -> !t
  return %b, %b : !t, !t
}
func.func @in_place(%a: !t) -> !t {
  %b = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return %b : !t
}
func.func @outer(%a: !t) -> !t {
  %b:2 = func.call @"in between"(%a) : (!t) -> (f32, !t)
  %c = func.call @in_place(%b#1) : (!t) -> !t
  return %c : !t
}
func.func private @"in between"(%a: !t) -> (f32, !t) {
  %b = func.call @in_place(%a) : (!t) -> !t
  %one = arith.constant 1.0 : f32
  return %one, %b : f32, !t
}
func.func @own_scratch(%a: !t, %n: index, %i: index) -> f32 {
  %scratch = memref.alloc(%n) {alignment = 64} : memref<?xf32>
  %x = tensor.extract %a[%i] : !t
  linalg.fill ins(%x : f32) outs(%scratch : memref<?xf32>)
  %y = memref.load %scratch[%i] : memref<?xf32>
  memref.dealloc %scratch : memref<?xf32>
  return %y : f32
}
"""


@pytest.fixture
def counted():
    return compile_module(TEMPORARIES, optimization=0, clang_arguments=CHECKED_HEAP)


def test_results_and_scratch_buffers_are_freed_once(counted):
    a = np.ones(4096, np.float32)
    assert [result[0] for result in counted["fresh"](a)] == [2, 2]
    counted["fresh"].bind(a)()
    assert counted["own_scratch"](a, 8, 3) == 1
    assert allocated_blocks(counted) >= 3
    assert live_blocks(counted) == 0


def test_a_bound_call_updates_a_tensor_in_place_with_no_copy(counted):
    a = np.ones(4096, np.float32)
    call = counted["in_place"].bind(a)
    call()
    call()
    assert set(a) == {4}
    assert allocated_blocks(counted) == 0


def test_a_result_stays_in_place_through_calls(counted):
    assert set(counted["outer"](np.ones(4096, np.float32))) == {4}
    assert allocated_blocks(counted) == 0


THREAD_NUMBERS = """
func.func private @pthread_self() -> i64
func.func @who(%out: memref<64xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  scf.parallel (%tile) = (%c0) to (%c64) step (%c8) {
    %slot = memref.alloca() : memref<i64>
    scf.for %j = %c0 to %c8 step %c1 {
      %i = arith.addi %tile, %j : index
      %me = func.call @pthread_self() : () -> i64
      memref.store %me, %slot[] : memref<i64>
      %again = memref.load %slot[] : memref<i64>
      memref.store %again, %out[%i] : memref<64xi64>
    }
  }
  return
}
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_parallel_loops_run_on_the_given_number_of_threads(threads):
    out = np.zeros(64, np.int64)
    compile_module(THREAD_NUMBERS, threads=threads)["who"](out)
    assert out.all()
    assert len(set(out)) == threads


@pytest.mark.parametrize("auto_vectorize", [True, False])
def test_llvm_vectorizes_only_when_allowed(auto_vectorize):
    text = assembly(doubling(), triple="aarch64-linux-gnu", auto_vectorize=auto_vectorize)
    assert (".4s" in text) == auto_vectorize


def test_an_xdsl_module_is_taken_as_it_is():
    assert compile_module(ModuleOp([])).names == ()


def test_the_shared_object_is_removed_with_its_library():
    library = compile_module(doubling())
    path, function = library.path, library["double"]
    assert ctypes.CDLL(str(path)).double
    del library
    assert not path.exists()
    a = np.ones(256, np.float32)
    function(a)
    assert set(a) == {2}


@on_x86
def test_code_that_uses_a_missing_feature_is_refused():
    assert "fma4" not in host_features()  # Only AMD's Bulldozer family has it.
    text = """func.func @f(%x: f32) -> f32
        attributes {target_cpu = "x86-64", target_features = #llvm.target_features<["+fma4"]>} {
      %y = math.fma %x, %x, %x : f32
      return %y : f32
    }"""
    with pytest.raises(TdxError, match=r"this machine lacks \(among fma4\)"):
        compile_module(text)


@on_x86
def test_a_missing_feature_that_goes_unused_is_no_obstacle():
    a = np.ones(256, np.float32)
    attributes = 'target_features = #llvm.target_features<["+sse2", "+lwp"]>'
    compile_module(doubling(attributes))["double"](a)
    assert set(a) == {2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling('target_cpu = "pwr9"'), "for pwr9, which is no CPU of this machine's"),
        (doubling("dlti_target.spec = #dlti_target.cpu<>"), "run lower-target first"),
        ("func.func @f() { nonsense }", "1:18: error"),
        (THREAD_NUMBERS.replace("pthread_self", "nowhere"), "undefined .*nowhere"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(TdxError, match=message):
        compile_module(text)


def test_bad_options_are_refused():
    with pytest.raises(TdxError, match="threads must be at least 1"):
        compile_module("", threads=0)
    with pytest.raises(TdxError, match="cannot emulate 'sparc'"):
        compile_emulated("", "sparc")
    with pytest.raises(TdxError, match="power of two"):
        compile_emulated("", "aarch64", vector_bits=200)
    with pytest.raises(TdxError, match="f32 and f64, not i8"):
        peak_flops("i8")


@pytest.mark.needs("qemu")
def test_the_emulator_reports_a_read_past_an_argument():
    text = """func.func @read(%a: memref<3xf32>, %i: index) -> f32 {
      %x = memref.load %a[%i] : memref<3xf32>
      return %x : f32
    }"""
    read = compile_emulated(text, "aarch64")["read"]
    assert read(np.float32([1, 2, 3]), 2) == 3
    with pytest.raises(TdxError, match="@read failed under qemu-aarch64: Segmentation fault"):
        read(np.float32([1, 2, 3]), 3)


def test_the_peak_counts_the_operations_that_its_kernels_do(monkeypatch):
    def one_second(call, budget_seconds):
        call()
        return 1.0

    monkeypatch.setattr("tdx.native.peak.best_seconds", one_second)
    widest = 2 * 16 * 24 * 50_000
    assert (peak_flops.__wrapped__("f32"), peak_flops.__wrapped__("f64")) == (widest, widest / 2)
