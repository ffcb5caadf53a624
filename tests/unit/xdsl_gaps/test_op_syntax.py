"""Everyday ops, with every option set, mean the same after tdx has read and printed them."""

import pytest

from tdx.xdsl_gaps.reader import Source, new_context, read_verified
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt

HEADER = """!m = memref<4x8xf32>
!t = tensor<4x8xf32>
!v = vector<8xf32>
func.func private @callee(f32) -> f32
func.func @f(%m: !m, %t: !t, %v: !v, %x: f32, %i: i32, %n: index, %c: i1, %k: vector<8xi1>) {
"""
OPS = """
%r = arith.addf %x, %x fastmath<nnan,contract> : f32
%r = arith.negf %x fastmath<fast> : f32
%r = arith.addi %i, %i overflow<nsw, nuw> : i32
%r = arith.shli %i, %i overflow<nuw> : i32
%r = arith.cmpf ult, %x, %x fastmath<nnan> : f32
%r = arith.cmpi uge, %i, %i : i32
%r = arith.select %c, %v, %v : !v
%r = arith.select %k, %v, %v : vector<8xi1>, !v
%r = arith.cmpf olt, %t, %t : !t
%r = arith.truncf %x toward_zero : f32 to f16
%r = arith.divsi %i, %i exact : i32
%r:2 = arith.addui_extended %i, %i : i32, i1
%r:2 = arith.mulsi_extended %i, %i : i32
%r = arith.bitcast %x : f32 to i32
%r = arith.index_castui %n : index to i32
%r = arith.addf %x, %x {my.note} : f32
%r = arith.extsi %i {my.note} : i32 to i64
%r = arith.cmpi eq, %i, %i {my.note} : i32
%r = arith.select %c, %x, %x {my.note} : f32
%r = arith.constant {my.note} 255 : i8
%r = math.fma %x, %x, %x fastmath<afn> : f32
%r = math.fpowi %x, %i : f32, i32
%r = func.call @callee(%x) {my.note} : (f32) -> f32
%r = func.call @callee(%x) {no_inline} : (f32) -> f32
%r = memref.load %m[%n, %n] {nontemporal = true} : !m
memref.store %x, %m[%n, %n] {nontemporal = true} : !m
%r = memref.load %m[%n, %n] {alignment = 16} : !m
%r = memref.alloc(%n) {alignment = 64, my.note} : memref<?xf32, 1>
%r = memref.alloca() {alignment = 64, my.note} : !m
memref.dealloc %m {my.note} : !m
%r = memref.dim %m, %n : !m
%r = memref.subview %m[%n, 1] [1, 2] [1, 3] {my.note} : !m to memref<2xf32, strided<[3], offset: ?>>
%r = memref.collapse_shape %m [[0, 1]] : !m into memref<32xf32>
%r = memref.expand_shape %m [[0, 1], [2]] output_shape [2, 2, 8] : !m into memref<2x2x8xf32>
%r = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : !m to memref<?xf32>
%r = memref.assume_alignment %m, 16 : !m
%r:6 = memref.extract_strided_metadata %m : !m -> memref<f32>, index, index, index, index, index
memref.alloca_scope { }
%r = tensor.empty(%n) {my.note} : tensor<?xf32>
%r = tensor.dim %t, %n : !t
%r = tensor.extract %t[%n, %n] {my.note} : !t
%r = tensor.insert %x into %t[%n, %n] {my.note} : !t
%r = tensor.extract_slice %t[%n, 0] [1, %n] [1, 2] {my.note} : !t to tensor<?xf32>
%r = tensor.insert_slice %t into %t[%n, 0] [4, 8] [1, 1] : !t into !t
%r = tensor.collapse_shape %t [[0, 1]] {my.note} : !t into tensor<32xf32>
%r = tensor.expand_shape %t [[0, 1], [2]] output_shape [2, 2, 8] {my.n} : !t into tensor<2x2x8xf32>
%r = tensor.concat dim(1) %t, %t : (!t, !t) -> tensor<4x16xf32>
%r = tensor.splat %x[%n] : tensor<?xf32>
%r = tensor.from_elements %x, %x : tensor<2xf32>
%r = tensor.cast %t : !t to tensor<*xf32>
%r = tensor.pad %t nofold low[0, 0] high[0, 0] {^b(%p: index, %q: index): \
  tensor.yield %x : f32} : !t to !t
scf.for %j = %i to %i step %i : i32 { } {my.note}
scf.for unsigned %j = %i to %i step %i : i32 { }
%r = scf.for %j = %n to %n step %n iter_args(%a = %x) -> (f32) { scf.yield %a : f32 }
scf.if %c { } else { } {my.note}
scf.if %c { }
%r = scf.if %c -> (f32) { scf.yield %x : f32 } else { scf.yield %x : f32 }
scf.while : () -> () { scf.condition(%c) } do { scf.yield } attributes {my.note}
scf.parallel (%j) = (%n) to (%n) step (%n) { }
scf.execute_region { cf.cond_br %c weights([1, 2]), ^a, ^a ^a: scf.yield }
scf.execute_region { cf.switch %i : i32, [default: ^a, 7: ^a] ^a: scf.yield }
scf.index_switch %n case 2 { scf.yield } default { scf.yield }
cf.assert %c, "gr\\C3\\B6\\C3\\9Fer \\22x\\22"
%r = vector.load %m[%n, %n] {nontemporal = true} : !m, !v
%r = vector.transfer_read %m[%n, %n], %x, %k {in_bounds = [true]} : !m, !v
%r = vector.transfer_read %t[%n, %n], %x {permutation_map = affine_map<(a, b) -> (a)>} : !t, !v
vector.transfer_write %v, %m[%n, %n] {my.note} : !v, !m
%r = vector.reduction <maxnumf>, %v, %x fastmath<nnan> : !v into f32
%r = vector.extract %v[%n] : f32 from !v
%r = vector.shuffle %v, %v [0, 9] : !v, !v
affine.for %j = 0 to %n step 2 { %y = affine.load %m[%j floordiv 4, symbol(%n) - 1] : !m }
%r = affine.min affine_map<(a)[s] -> (4, s - a * 2)>(%n)[%n]
%r = affine.apply affine_map<(a, b) -> (-a + (b mod 4) * -3)>(%n, %n)
%r = bufferization.to_tensor %m restrict writable : !m to !t
%r = bufferization.alloc_tensor() copy(%t) {memory_space = 1} : !t
%r = index.add %n, %n
%r = llvm.fadd %x, %x {fastmathFlags = #llvm.fastmath<nnan>} : f32
%r = llvm.mlir.constant(1 : i32) : i32
%r = gpu.thread_id x upper_bound 64
%r = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
%r = builtin.unrealized_conversion_cast %x : f32 to i8 {my.note}
""".strip().splitlines()
TOP_LEVEL = """
func.func private @g(f32 {my.a}) -> (f32 {my.b}) attributes {my.c}
func.func private @g(%x: f32 {my.a}) -> (f32 {my.b}) attributes {no_inline} { return %x : f32 }
func.func nested @"g h"(%x: f32 {my.a} loc("a":1:2)) attributes {llvm.emit_c_interface} { return }
memref.global "private" constant @g : memref<2xf32> = dense<[0.0, -0.0]> {alignment = 64}
memref.global @g : memref<2xf32> = uninitialized
module @m attributes {sym_visibility = "private", my.note} {}
llvm.mlir.global internal constant @g(dense<[0xFF800000, 1.0]> : tensor<2xf32>) \
  : !llvm.array<2 x f32>
llvm.func @g() attributes {my.note} { llvm.return }
llvm.mlir.global external @g(1 : i8) {my.note} : i8
llvm.func @g(!llvm.ptr {llvm.noalias}, ...) -> i32
gpu.module @g [#nvvm.target<chip = "sm_80">] { gpu.func @k() kernel { gpu.return } }
""".strip().splitlines()
TEXTS = [f"{HEADER}{op}\nreturn }}" for op in OPS] + TOP_LEVEL


def upstream(texts, *flags):
    flags += ("--split-input-file", "--allow-unregistered-dialect", "--mlir-print-local-scope")
    return mlir_opt("\n// -----\n".join(texts), *flags).stdout.split("// -----")


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("syntax", ["own", "generic"])
def test_they_mean_the_same_to_upstream(syntax):
    texts = TEXTS if syntax == "own" else upstream(TEXTS, "--mlir-print-op-generic")
    modules = (read_verified(Source.from_text(text, "a.mlir"), new_context()) for text in texts)
    pairs = zip(OPS + TOP_LEVEL, upstream(map(write_module, modules)), upstream(TEXTS), strict=True)
    assert [op for op, ours, theirs in pairs if ours != theirs] == []
