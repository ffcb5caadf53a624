// RUN: tdx opt -p simplify-tensors,fuse-by-target %s | filecheck %s

// Rows of 4 KiB are too long for a tile of them to stay in this L2, so each block of 256 gets a
// maximum and a partial product of its own. A second exp then weighs the blocks.

!s = tensor<64x1024xf32>
!o = tensor<64x16xf32>

// CHECK-LABEL: func.func @long_rows(
// CHECK: math.exp
// CHECK: linalg.generic {{.*}} ins(%{{.*}} : tensor<64x4xf32>, tensor<64xf32>)
// CHECK: math.exp
// CHECK: linalg.generic {{.*}}"reduction"]} ins(%{{.*}} : tensor<4x64x16xf32>, tensor<64x4xf32>)
func.func @long_rows(%scores: !s, %v: tensor<1024x16xf32>) -> !o attributes {
    dlti_target.options = #dlti_target.options<fast_math = true>,
    dlti_target.spec = #dlti_target.cpu<memory = "L1:16K-L2:64K", units = {simd = {bits = 256}}>} {
  %e = tensor.empty() : !s
  %p = linalg.softmax dimension(1) ins(%scores : !s) outs(%e : !s) -> !s
  %zeros = arith.constant dense<0.0> : !o
  %r = linalg.matmul ins(%p, %v : !s, tensor<1024x16xf32>) outs(%zeros : !o) -> !o
  func.return %r : !o
}
