// RUN: not xdsl-opt -p 'tile-by-target{tile_sizes=2,2}' %s 2>&1 | filecheck %s --check-prefix=ORDER
// RUN: not xdsl-opt -p 'tile-by-target{tile_sizes=-4}' %s 2>&1 | filecheck %s --check-prefix=NEGATIVE
// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=1,2}' %s | filecheck %s --check-prefix=LEGAL

// ORDER: errors.mlir:{{[0-9]+}}:3: error: linalg.generic in function @horner: the schedule cannot be followed: tiling d1 would reorder a reduction that must keep its order, unless d0 is first tiled by 1
// ORDER-NOT: Traceback
// NEGATIVE: tile sizes cannot be negative, as in -4
// LEGAL: memref.subview %in[%{{.*}}, %{{.*}}] [1, 2]
func.func @horner(%in: memref<8x8xf32>, %out: memref<f32>) attributes {dlti_target.spec = #dlti_target.cpu<>} {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
      ins(%in : memref<8x8xf32>) outs(%out : memref<f32>) {
  ^bb0(%x: f32, %total: f32):
    %doubled = arith.addf %total, %total : f32
    %next = arith.addf %doubled, %x : f32
    linalg.yield %next : f32
  }
  func.return
}
