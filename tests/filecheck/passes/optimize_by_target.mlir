// RUN: xdsl-opt -p optimize-by-target %s | filecheck %s

// The passes together, on layers as an exporter writes them. Each pass has a file of its own.

!x = tensor<24x32xf32>
!w = tensor<32x32xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = {L1 = {size = 4096, line = 64}}, units = {simd = {bits = 256, registers = 16}}>} {

  // Weights are transposed and packed in the first call only.
  // CHECK-LABEL: func.func @layer(
  // CHECK: func.call @layer_once()
  // CHECK-NOT: linalg.
  // CHECK: %[[PACKED:.*]] = memref.get_global @layer_packed
  // CHECK: func.call @kernel{{.*}}%[[PACKED]]
  func.func @layer(%x: !x, %init: !x) -> !x {
    %w = arith.constant dense_resource<weights> : !w
    %empty = tensor.empty() : !w
    %transposed = linalg.transpose ins(%w : !w) outs(%empty : !w) permutation = [1, 0]
    %y = linalg.matmul ins(%x, %transposed : !x, !w) outs(%init : !x) -> !x
    func.return %y : !x
  }

  // CHECK-LABEL: func.func @equal_ops_share_a_kernel(
  // CHECK: func.call @[[KERNEL:kernel[_0-9]*]](
  // CHECK: func.call @[[KERNEL]](
  func.func @equal_ops_share_a_kernel(%x: !x, %v: !w, %w: !w, %p: !x, %q: !x) -> (!x, !x) {
    %y = linalg.matmul ins(%x, %v : !x, !w) outs(%p : !x) -> !x
    %z = linalg.matmul ins(%x, %w : !x, !w) outs(%q : !x) -> !x
    func.return %y, %z : !x, !x
  }

  // Each product here needs all of the one before, so both temporaries are stored.
  // CHECK-LABEL: func.func @temporaries_share_one_allocation(
  // CHECK: %[[ARENA:.*]] = memref.alloc() {{.*}}xi8>
  // CHECK: memref.view %[[ARENA]]
  // CHECK: memref.view %[[ARENA]]
  // CHECK: memref.dealloc %[[ARENA]]
  func.func @temporaries_share_one_allocation(%w: !w, %init: !w) -> !w {
    %zeros = arith.constant dense<0.0> : !w
    %second = linalg.matmul ins(%w, %w : !w, !w) outs(%zeros : !w) -> !w
    %fourth = linalg.matmul ins(%second, %second : !w, !w) outs(%zeros : !w) -> !w
    %eighth = linalg.matmul ins(%fourth, %fourth : !w, !w) outs(%init : !w) -> !w
    func.return %eighth : !w
  }

  // CHECK-LABEL: func.func @kernels_are_vectorized(
  // CHECK: func.call @[[KERNEL:kernel[_0-9]*]](
  // CHECK: func.func private @[[KERNEL]](
  // CHECK-NOT: func.func
  // CHECK: math.sqrt {{.*}} : vector<8xf32>
  func.func @kernels_are_vectorized(%x: !x) -> !x {
    %r = linalg.sqrt ins(%x : !x) outs(%x : !x) -> !x
    func.return %r : !x
  }
}
