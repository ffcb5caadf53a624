// RUN: xdsl-opt -p fuse-by-target %s | filecheck %s

// Elementwise fusion. Layouts, shared loops and fast_math have files of their own.

!m = tensor<8x16xf32>
!t = tensor<16x8xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = {L1 = {size = 32768}}, units = {simd = {bits = 256, registers = 16}}>} {

  // CHECK-LABEL: func.func @through_a_broadcast_and_a_transpose(
  // CHECK-SAME: %[[X:.*]]: tensor<8x16xf32>, %[[BIAS:.*]]: tensor<16xf32>
  // CHECK: linalg.generic {{.*}} ins(%[[X]], %[[BIAS]] : {{.*}} outs(%{{.*}} : tensor<16x8xf32>)
  // CHECK: arith.addf
  // CHECK-NEXT: arith.mulf
  // CHECK-NOT: linalg.generic
  // CHECK: func.return
  func.func @through_a_broadcast_and_a_transpose(%x: !m, %bias: tensor<16xf32>) -> !t {
    %e = tensor.empty() : !m
    %f = tensor.empty() : !t
    %wide = linalg.broadcast ins(%bias : tensor<16xf32>) outs(%e : !m) dimensions = [0]
    %sum = linalg.add ins(%x, %wide : !m, !m) outs(%e : !m) -> !m
    %turned = linalg.transpose ins(%sum : !m) outs(%f : !t) permutation = [1, 0]
    %square = linalg.mul ins(%turned, %turned : !t, !t) outs(%f : !t) -> !t
    func.return %square : !t
  }

  // CHECK-LABEL: func.func @through_a_reshape(
  // CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<128xf32>)
  // CHECK: arith.addf
  // CHECK-NEXT: arith.subf
  func.func @through_a_reshape(%x: !m, %y: tensor<128xf32>) -> tensor<128xf32> {
    %e = tensor.empty() : !m
    %f = tensor.empty() : tensor<128xf32>
    %sum = linalg.add ins(%x, %x : !m, !m) outs(%e : !m) -> !m
    %flat = tensor.collapse_shape %sum [[0, 1]] : !m into tensor<128xf32>
    %r = linalg.sub ins(%flat, %y : tensor<128xf32>, tensor<128xf32>) outs(%f : tensor<128xf32>) -> tensor<128xf32>
    func.return %r : tensor<128xf32>
  }

  // A product reads each element many times, so its input is computed once and stored.
  // CHECK-LABEL: func.func @nothing_is_computed_twice(
  // CHECK: linalg.generic {{.*}}["parallel"]}
  // CHECK: arith.addf
  // CHECK: linalg.generic {{.*}}"reduction"]}
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT: arith.mulf
  func.func @nothing_is_computed_twice(%x: !m, %w: !t, %init: tensor<8x8xf32>) -> tensor<8x8xf32> {
    %e = tensor.empty() : !m
    %sum = linalg.add ins(%x, %x : !m, !m) outs(%e : !m) -> !m
    %y = linalg.matmul ins(%sum, %w : !m, !t) outs(%init : tensor<8x8xf32>) -> tensor<8x8xf32>
    func.return %y : tensor<8x8xf32>
  }

  // The sum is computed in the middle of the padded tensor, and only the border is filled.
  // CHECK-LABEL: func.func @padding_costs_no_copy(
  // CHECK: %[[MIDDLE:.*]] = tensor.extract_slice %{{.*}}[16] [128] [1]
  // CHECK: linalg.generic {{.*}} outs(%[[MIDDLE]] :
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT: arith.addf
  // CHECK: %[[BORDER:.*]] = tensor.extract_slice %{{.*}}[0, 0] [2, 16] [9, 1]
  // CHECK: linalg.fill {{.*}} outs(%[[BORDER]] :
  func.func @padding_costs_no_copy(%x: !m, %zero: f32) -> tensor<10x16xf32> {
    %e = tensor.empty() : !m
    %sum = linalg.add ins(%x, %x : !m, !m) outs(%e : !m) -> !m
    %padded = tensor.pad %sum low[1, 0] high[1, 0] {
    ^bb0(%i: index, %j: index):
      tensor.yield %zero : f32
    } : !m to tensor<10x16xf32>
    func.return %padded : tensor<10x16xf32>
  }

  // CHECK-LABEL: func.func @never_across_a_scope(
  // CHECK: %[[SUM:.*]] = linalg.generic
  // CHECK: dlti_target.scope
  // CHECK: tensor.collapse_shape %{{.*}}
  // CHECK: linalg.generic
  // CHECK-NOT: arith.addf
  // CHECK: arith.mulf
  func.func @never_across_a_scope(%x: !m) -> !m {
    %e = tensor.empty() : !m
    %sum = linalg.add ins(%x, %x : !m, !m) outs(%e : !m) -> !m
    %r = dlti_target.scope <options = #dlti_target.options<strict_fp = true>> -> (!m) {
      %square = linalg.mul ins(%sum, %sum : !m, !m) outs(%e : !m) -> !m
      dlti_target.yield %square : !m
    }
    func.return %r : !m
  }

  // The store changes the memory that %x came from, so %x must be read before it.
  // CHECK-LABEL: func.func @never_past_a_side_effect(
  // CHECK: linalg.generic
  // CHECK: arith.addf
  // CHECK: memref.store
  // CHECK: linalg.generic
  // CHECK: arith.mulf
  func.func @never_past_a_side_effect(%buffer: memref<8x16xf32>, %v: f32, %i: index) -> !m {
    %x = bufferization.to_tensor %buffer restrict : memref<8x16xf32> to !m
    %e = tensor.empty() : !m
    %sum = linalg.add ins(%x, %x : !m, !m) outs(%e : !m) -> !m
    memref.store %v, %buffer[%i, %i] : memref<8x16xf32>
    %square = linalg.mul ins(%sum, %sum : !m, !m) outs(%e : !m) -> !m
    func.return %square : !m
  }
}
