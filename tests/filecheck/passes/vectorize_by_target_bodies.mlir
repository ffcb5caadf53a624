// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s

#identity = affine_map<(i) -> (i)>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {avx512 = {bits = 512, masks = true}}>} {

  // The ReLU that PyTorch exports. It passes NaN through, so it is no `maxnumf`; the comparison
  // and the select are done as they are written.
  // CHECK-LABEL: func.func @relu
  // CHECK: %[[X:.*]] = vector.load %in
  // CHECK: llvm.call @llvm.vp.select.v16f32(%{{.*}}, %[[X]],
  func.func @relu(%in: memref<16xf32>, %out: memref<16xf32>) {
    %zero = arith.constant 0.0 : f32
    linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<16xf32>) outs(%out : memref<16xf32>) {
    ^bb0(%x: f32, %old: f32):
      %positive = arith.cmpf ugt, %x, %zero : f32
      %y = arith.select %positive, %x, %zero : f32
      linalg.yield %y : f32
    }
    func.return
  }

  // A masked-off lane would divide by zero, so this tail is a shorter vector.
  // CHECK-LABEL: func.func @division
  // CHECK-NOT: mask
  // CHECK: arith.divsi {{.*}} : vector<5xi32>
  func.func @division(%in: memref<5xi32>, %out: memref<5xi32>) {
    linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<5xi32>) outs(%out : memref<5xi32>) {
    ^bb0(%x: i32, %old: i32):
      %y = arith.divsi %old, %x : i32
      linalg.yield %y : i32
    }
    func.return
  }
}
