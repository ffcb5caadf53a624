// RUN: xdsl-opt -p hoist-constants %s | filecheck %s
// RUN: xdsl-opt -p hoist-constants %s | filecheck %s --check-prefix=PREPARE

// What depends on constants alone moves to a function that only the first call runs. CHECK shows what
// stays, and PREPARE what is added at the end of the module.

!w = tensor<2x2xf32>

// CHECK-LABEL: func.func @weights(
// CHECK-NEXT: func.call @weights_once()
// CHECK-NEXT: %[[BUFFER:.*]] = memref.get_global @weights_constant
// CHECK-NEXT: %[[TRANSPOSED:.*]] = bufferization.to_tensor %[[BUFFER]] restrict :
// CHECK-NEXT: linalg.matmul ins(%x, %[[TRANSPOSED]] :

// PREPARE: func.func private @weights_prepare()
// PREPARE: %[[TRANSPOSED:.*]] = linalg.transpose
// PREPARE-NEXT: %[[BUFFER:.*]] = memref.get_global @weights_constant
// PREPARE-NEXT: bufferization.materialize_in_destination %[[TRANSPOSED]] in restrict writable %[[BUFFER]]

// Of several threads that make the first call, one prepares, and the others wait in `begin_once`.
// PREPARE: func.func private @weights_once()
// PREPARE: %[[WAS:.*]] = func.call @weights_begin_once(
// PREPARE: %[[FIRST:.*]] = arith.cmpi eq, %[[WAS]],
// PREPARE-NEXT: scf.if %[[FIRST]]
// PREPARE-NEXT: func.call @weights_prepare()
// PREPARE-NEXT: func.call @weights_end_once(
// PREPARE: sym_name = "weights_constant"{{.*}} {dlti_target.prepared = @weights_prepare}
func.func @weights(%x: !w, %init: !w) -> !w {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %empty = tensor.empty() : !w
  %transposed = linalg.transpose ins(%w : !w) outs(%empty : !w) permutation = [1, 0]
  %r = linalg.matmul ins(%x, %transposed : !w, !w) outs(%init : !w) -> !w
  func.return %r : !w
}

// Of a chain of ops, only the last result is stored.
// CHECK-LABEL: func.func @chain(
// CHECK-NEXT: func.call @chain_once()
// CHECK-NEXT: memref.get_global @chain_constant :
// CHECK-NEXT: bufferization.to_tensor
// CHECK-NEXT: linalg.add

// PREPARE: func.func private @chain_prepare()
// PREPARE: %[[ROOTS:.*]] = linalg.sqrt
// PREPARE-NEXT: %[[POWERS:.*]] = linalg.exp ins(%[[ROOTS]] :
// PREPARE: bufferization.materialize_in_destination %[[POWERS]]
// PREPARE-NEXT: func.return
func.func @chain(%x: !w) -> !w {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %empty = tensor.empty() : !w
  %roots = linalg.sqrt ins(%w : !w) outs(%empty : !w) -> !w
  %powers = linalg.exp ins(%roots : !w) outs(%empty : !w) -> !w
  %r = linalg.add ins(%x, %powers : !w, !w) outs(%x : !w) -> !w
  func.return %r : !w
}

// A fill or a broadcast costs less than reading its result back would, so it stays.
// CHECK-LABEL: func.func @cheap_ops_stay(
// CHECK: %[[ROOTS:.*]] = bufferization.to_tensor {{.*}} to tensor<2xf32>
// CHECK: linalg.broadcast ins(%[[ROOTS]]
// CHECK: linalg.fill
func.func @cheap_ops_stay() -> (!w, !w) {
  %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %roots = linalg.sqrt ins(%v : tensor<2xf32>) outs(%v : tensor<2xf32>) -> tensor<2xf32>
  %empty = tensor.empty() : !w
  %rows = linalg.broadcast ins(%roots : tensor<2xf32>) outs(%empty : !w) dimensions = [0]
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !w) -> !w
  func.return %rows, %zeros : !w, !w
}

// An assertion about constants is checked once too.
// CHECK-LABEL: func.func @assertion(
// CHECK-NEXT: func.call @assertion_once()
// CHECK-NEXT: func.return

// PREPARE: func.func private @assertion_prepare()
// PREPARE: cf.assert {{.*}} "a variance is zero"
func.func @assertion() {
  %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%v : tensor<2xf32>) {
  ^bb0(%x: f32):
    %zero = arith.constant 0.0 : f32
    %usable = arith.cmpf one, %x, %zero : f32
    cf.assert %usable, "a variance is zero"
    linalg.yield
  }
  func.return
}
