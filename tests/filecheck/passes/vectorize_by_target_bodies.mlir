// RUN: xdsl-opt -p vectorize-by-target %s | filecheck %s

// Bodies that are more than arithmetic: functions, lookups and searches.

#each = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 128}}>} {

  // CHECK-LABEL: func.func @exp
  // CHECK-NOT: math.exp
  // CHECK: vector.fma {{.*}} : vector<4xf32>
  // CHECK-NOT: math.exp
  func.func @exp(%in: memref<4xf32>, %out: memref<4xf32>) {
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
        ins(%in : memref<4xf32>) outs(%out : memref<4xf32>) {
    ^bb0(%x: f32, %old: f32):
      %y = math.exp %x : f32
      linalg.yield %y : f32
    }
    func.return
  }

  // The row's number stays a scalar.
  // CHECK-LABEL: func.func @row
  // CHECK: %[[ID:.*]] = memref.load %id[]
  // CHECK: %[[ROW:.*]] = arith.index_cast %[[ID]] : i32 to index
  // CHECK: vector.load %table[%[[ROW]], %{{.*}}] : memref<100x4xf32>, vector<4xf32>
  func.func @row(%table: memref<100x4xf32>, %id: memref<i32>, %out: memref<4xf32>) {
    linalg.generic {indexing_maps = [#one, #each], iterator_types = ["parallel"]}
        ins(%id : memref<i32>) outs(%out : memref<4xf32>) {
    ^bb0(%x: i32, %old: f32):
      %row = arith.index_cast %x : i32 to index
      %column = linalg.index 0 : index
      %y = memref.load %table[%row, %column] : memref<100x4xf32>
      linalg.yield %y : f32
    }
    func.return
  }

  // Vectors test each block. Only one that holds a new maximum runs in scalars.
  // CHECK-LABEL: func.func @argmax
  // CHECK: scf.for
  // CHECK: vector.load %in
  // CHECK: vector.reduction <or>
  // CHECK: scf.if
  // CHECK: scf.for
  // CHECK: memref.load %in
  // CHECK: arith.cmpf ogt, {{.*}} : f32
  func.func @argmax(%in: memref<4096xf32>, %best: memref<f32>, %at: memref<i64>) {
    linalg.generic {indexing_maps = [#each, #one, #one], iterator_types = ["reduction"]}
        ins(%in : memref<4096xf32>) outs(%best, %at : memref<f32>, memref<i64>) {
    ^bb0(%x: f32, %value: f32, %position: i64):
      %i = linalg.index 0 : index
      %here = arith.index_cast %i : index to i64
      %larger = arith.maximumf %x, %value : f32
      %wins = arith.cmpf ogt, %x, %value : f32
      %chosen = arith.select %wins, %here, %position : i64
      linalg.yield %larger, %chosen : f32, i64
    }
    func.return
  }
}
