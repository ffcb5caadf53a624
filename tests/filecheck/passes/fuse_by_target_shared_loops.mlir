// RUN: xdsl-opt -p fuse-by-target %s | filecheck %s

// Two products, whose intermediate of 256 KiB is much larger than their other operands.

!thin = tensor<256x8xf32>
!flat = tensor<8x256xf32>
!wide = tensor<256x256xf32>

// CHECK-LABEL: func.func @small_cache(
// CHECK: scf.for
// CHECK: %[[TILE:.*]] = linalg.generic {{.*}} ins({{.*}} outs(%{{.*}} : tensor<[[ROWS:[0-9]+]]x256xf32>)
// CHECK: linalg.generic {{.*}} ins(%[[TILE]], {{.*}} outs(%{{.*}} : tensor<[[ROWS]]x8xf32>)
// CHECK: tensor.insert_slice
// CHECK: dlti_target.independent
func.func @small_cache(%q: !thin, %k: !flat, %v: !thin, %init: !thin) -> !thin attributes {
    dlti_target.spec = #dlti_target.cpu<memory = "L1:16K-L2:64K", units = {simd = {bits = 256}}>} {
  %zeros = arith.constant dense<0.0> : !wide
  %s = linalg.matmul ins(%q, %k : !thin, !flat) outs(%zeros : !wide) -> !wide
  %r = linalg.matmul ins(%s, %v : !wide, !thin) outs(%init : !thin) -> !thin
  func.return %r : !thin
}

// CHECK-LABEL: func.func @large_cache(
// CHECK-NOT: scf.for
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<256x256xf32>)
func.func @large_cache(%q: !thin, %k: !flat, %v: !thin, %init: !thin) -> !thin attributes {
    dlti_target.spec = #dlti_target.cpu<memory = "L1:16K-L2:1M", units = {simd = {bits = 256}}>} {
  %zeros = arith.constant dense<0.0> : !wide
  %s = linalg.matmul ins(%q, %k : !thin, !flat) outs(%zeros : !wide) -> !wide
  %r = linalg.matmul ins(%s, %v : !wide, !thin) outs(%init : !thin) -> !thin
  func.return %r : !thin
}
