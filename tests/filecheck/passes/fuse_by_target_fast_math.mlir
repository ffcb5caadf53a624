// RUN: xdsl-opt -p fuse-by-target %s | filecheck %s

!m = tensor<8x16xf32>
!w = tensor<16x16xf32>

builtin.module attributes {
    dlti_target.options = #dlti_target.options<fast_math = true>,
    dlti_target.spec = #dlti_target.cpu<memory = "L1:32K-L2:8M", units = {simd = {bits = 256}}>} {

  // The scaled weights depend on constants alone, so hoist-constants will compute them once.
  // CHECK-LABEL: func.func @a_scale_goes_into_the_weights(
  // CHECK: %[[SCALED:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<16x16xf32>)
  // CHECK: %[[R:.*]] = linalg.generic {{.*}}"reduction"]} ins(%x, %[[SCALED]] :
  // CHECK-NOT: linalg.generic
  // CHECK: func.return %[[R]]
  func.func @a_scale_goes_into_the_weights(%x: !m) -> !m {
    %w = arith.constant dense_resource<w> : !w
    %scale = arith.constant dense_resource<scale> : tensor<16xf32>
    %zeros = arith.constant dense<0.0> : !m
    %wide = linalg.broadcast ins(%scale : tensor<16xf32>) outs(%zeros : !m) dimensions = [0]
    %y = linalg.matmul ins(%x, %w : !m, !w) outs(%zeros : !m) -> !m
    %r = linalg.mul ins(%y, %wide : !m, !m) outs(%zeros : !m) -> !m
    func.return %r : !m
  }

  // As in attention: the division by each row's total waits for the product, and is a reciprocal.
  // CHECK-LABEL: func.func @a_row_is_scaled_after_the_product(
  // CHECK: %[[SUMS:.*]] = linalg.generic {{.*}}"reduction"]} ins(%e, %v :
  // CHECK: linalg.generic {{.*}} ins(%[[SUMS]], %total :
  // CHECK: %[[ONE:.*]] = arith.constant 1.0
  // CHECK: %[[RECIPROCAL:.*]] = arith.divf %[[ONE]],
  // CHECK: arith.mulf %{{.*}}, %[[RECIPROCAL]]
  func.func @a_row_is_scaled_after_the_product(%e: !m, %total: tensor<8xf32>, %v: !w) -> !m {
    %zeros = arith.constant dense<0.0> : !m
    %wide = linalg.broadcast ins(%total : tensor<8xf32>) outs(%zeros : !m) dimensions = [1]
    %p = linalg.div ins(%e, %wide : !m, !m) outs(%zeros : !m) -> !m
    %r = linalg.matmul ins(%p, %v : !m, !w) outs(%zeros : !m) -> !m
    func.return %r : !m
  }

  // Each of 4x4 tiles of outputs takes 6x6 products with the transformed weights, and not 16x9.
  // CHECK-LABEL: func.func @winograd(
  // CHECK: linalg.generic {{.*}}"reduction"]} ins(%{{.*}} : tensor<{{.*}}>, tensor<36x64x64xf32>)
  func.func @winograd(%x: tensor<1x18x18x64xf32>) -> tensor<1x16x16x64xf32> {
    %w = arith.constant dense_resource<filters> : tensor<3x3x64x64xf32>
    %zeros = arith.constant dense<0.0> : tensor<1x16x16x64xf32>
    %r = linalg.generic {iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction", "reduction"],
        indexing_maps = [affine_map<(h, w, f, r, s, c) -> (0, h + r, w + s, c)>,
                         affine_map<(h, w, f, r, s, c) -> (r, s, c, f)>,
                         affine_map<(h, w, f, r, s, c) -> (0, h, w, f)>]}
        ins(%x, %w : tensor<1x18x18x64xf32>, tensor<3x3x64x64xf32>) outs(%zeros : tensor<1x16x16x64xf32>) {
    ^bb0(%a: f32, %b: f32, %sum: f32):
      %product = arith.mulf %a, %b : f32
      %more = arith.addf %sum, %product : f32
      linalg.yield %more : f32
    } -> tensor<1x16x16x64xf32>
    func.return %r : tensor<1x16x16x64xf32>
  }
}
