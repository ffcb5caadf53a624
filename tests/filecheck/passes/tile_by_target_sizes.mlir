// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=4,8,16}' %s | filecheck %s

// Explicit sizes replace the cost model's. These are small enough to be the register block too.

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {avx2 = {bits = 256}}>} {

  // What a size does not divide is peeled off, so every tile has a static shape.
  // CHECK-LABEL: func.func @remainders_are_static
  // CHECK-NOT: memref<?
  // CHECK: scf.for %[[K:.*]] =
  // CHECK: memref.subview %a[0, %[[K]]] [4, 16]
  // CHECK: memref.subview %a[0, 32] [4, 5]
  // CHECK-NOT: memref<?
  func.func @remainders_are_static(%a: memref<4x37xf32>, %b: memref<37x8xf32>, %c: memref<4x8xf32>) {
    linalg.matmul ins(%a, %b : memref<4x37xf32>, memref<37x8xf32>) outs(%c : memref<4x8xf32>)
    func.return
  }

  // `linalg.index` goes on counting from the start of the whole op.
  // CHECK-LABEL: func.func @indices
  // CHECK: scf.for %[[START:.*]] =
  // CHECK: %[[LOCAL:.*]] = linalg.index 0
  // CHECK-NEXT: arith.addi %[[LOCAL]], %[[START]]
  func.func @indices(%out: memref<16xi32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<16xi32>) {
    ^bb0(%old: i32):
      %i = linalg.index 0 : index
      %value = arith.index_cast %i : index to i32
      linalg.yield %value : i32
    }
    func.return
  }

  // A tile that is read backwards starts at its last iteration.
  // CHECK-LABEL: func.func @reversed
  // CHECK: %[[LAST:.*]] = arith.constant 12 : index
  // CHECK: scf.for %[[I:.*]] =
  // CHECK: %[[FROM:.*]] = arith.subi %[[LAST]], %[[I]]
  // CHECK: memref.subview %in[%[[FROM]]] [4]
  // CHECK: affine_map<(d0) -> (((d0 * -1) + 3))>
  func.func @reversed(%in: memref<16xf32>, %out: memref<16xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (15 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        ins(%in : memref<16xf32>) outs(%out : memref<16xf32>) {
    ^bb0(%x: f32, %old: f32):
      linalg.yield %x : f32
    }
    func.return
  }
}
