// RUN: xdsl-opt -p vectorize-by-target %s | filecheck %s

// How an input gets into a vector when its elements are not side by side.

#identity = affine_map<(i) -> (i)>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // A short stride: two loads cover the first to the last element, and a shuffle picks from them.
  // CHECK-LABEL: func.func @every_other
  // CHECK: %[[LOW:.*]] = vector.load %in
  // CHECK: %[[SEVEN:.*]] = arith.constant 7 : index
  // CHECK: %[[HIGH:.*]] = vector.load %in[%[[SEVEN]]]
  // CHECK: vector.shuffle %[[LOW]], %[[HIGH]] [0, 2, 4, 6, 9, 11, 13, 15]
  func.func @every_other(%in: memref<15xf32>, %out: memref<8xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i * 2)>, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<15xf32>) outs(%out : memref<8xf32>) {
    ^bb0(%x: f32, %old: f32):
      %y = arith.divf %old, %x : f32
      linalg.yield %y : f32
    }
    func.return
  }

  // CHECK-LABEL: func.func @reversed
  // CHECK: %[[SPAN:.*]] = vector.load %in{{.*}} vector<8xf32>
  // CHECK: vector.shuffle %[[SPAN]], %[[SPAN]] [7, 6, 5, 4, 3, 2, 1, 0]
  func.func @reversed(%in: memref<8xf32>, %out: memref<8xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (7 - i)>, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<8xf32>) outs(%out : memref<8xf32>) {
    ^bb0(%x: f32, %old: f32):
      %y = arith.divf %old, %x : f32
      linalg.yield %y : f32
    }
    func.return
  }

  // A long stride: one lane at a time.
  // CHECK-LABEL: func.func @far_apart
  // CHECK-COUNT-8: memref.load %in
  // CHECK-COUNT-7: vector.insert
  // CHECK: arith.divf {{.*}} : vector<8xf32>
  func.func @far_apart(%in: memref<701xf32>, %out: memref<8xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i * 100)>, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<701xf32>) outs(%out : memref<8xf32>) {
    ^bb0(%x: f32, %old: f32):
      %y = arith.divf %old, %x : f32
      linalg.yield %y : f32
    }
    func.return
  }

  // The gaps of a strided layout belong to something else, and are never read.
  // CHECK-LABEL: func.func @gaps_in_the_layout
  // CHECK-NOT: vector.load %in
  // CHECK-COUNT-8: memref.load %in
  // CHECK: arith.divf {{.*}} : vector<8xf32>
  func.func @gaps_in_the_layout(%in: memref<8xf32, strided<[2]>>, %out: memref<8xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<8xf32, strided<[2]>>) outs(%out : memref<8xf32>) {
    ^bb0(%x: f32, %old: f32):
      %y = arith.divf %old, %x : f32
      linalg.yield %y : f32
    }
    func.return
  }
}
