// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s

// Two loops become one where every operand is contiguous across both. Short rows then fill whole
// vectors.

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // CHECK-LABEL: func.func @contiguous_rows
  // CHECK: memref.collapse_shape %in {{.*}} into memref<120xf32>
  // CHECK: memref.collapse_shape %out {{.*}} into memref<120xf32>
  // CHECK-NOT: vector<3xf32>
  // CHECK: vector.store {{.*}} vector<8xf32>
  // CHECK-NOT: vector<3xf32>
  func.func @contiguous_rows(%in: memref<40x3xf32>, %out: memref<40x3xf32>) {
    linalg.copy ins(%in : memref<40x3xf32>) outs(%out : memref<40x3xf32>)
    func.return
  }

  // The output has a gap after each row.
  // CHECK-LABEL: func.func @padded_rows
  // CHECK-NOT: memref.collapse_shape
  // CHECK: vector.store
  func.func @padded_rows(%in: memref<40x3xf32>, %out: memref<40x3xf32, strided<[16, 1]>>) {
    linalg.copy ins(%in : memref<40x3xf32>) outs(%out : memref<40x3xf32, strided<[16, 1]>>)
    func.return
  }

  // A bias for each channel uses neither the rows nor the columns of an image, so those collapse.
  // CHECK-LABEL: func.func @broadcast_operand
  // CHECK: memref.collapse_shape %out {{.*}} into memref<16x49xf32>
  // CHECK: arith.addf {{.*}} : vector<8xf32>
  func.func @broadcast_operand(%bias: memref<16xf32>, %out: memref<16x7x7xf32>) {
    linalg.generic {
        indexing_maps = [affine_map<(c, h, w) -> (c)>, affine_map<(c, h, w) -> (c, h, w)>],
        iterator_types = ["parallel", "parallel", "parallel"]}
        ins(%bias : memref<16xf32>) outs(%out : memref<16x7x7xf32>) {
    ^bb0(%b: f32, %x: f32):
      %y = arith.addf %x, %b : f32
      linalg.yield %y : f32
    }
    func.return
  }
}
