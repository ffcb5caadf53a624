// RUN: xdsl-opt -p tile-by-target %s | filecheck %s
// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s --check-prefix=VECTOR

// The same op in two functions gets the tiles and the vectors of each function's description.
// These sizes are the cost model's, and pinning them is the point here.
// The packed tile of B fills half of each L2, and the register block most of 32 registers.

#server = #dlti_target.cpu<
  memory = "L1:48K/64/12-L2:1M/64/16-L3:32M/64/16",
  units = {avx512 = #dlti_target.vector_unit<bits = 512, registers = 32>}>
#phone = #dlti_target.cpu<
  memory = "L1:32K/64/4-L2:256K/64/8",
  units = {neon = #dlti_target.vector_unit<bits = 128, registers = 32>}>

// CHECK-LABEL: func.func @on_server
// CHECK: memref.alloc() {{.*}} : memref<2x1024x64xf32>
// CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} outs(%{{.*}} : memref<6x64xf32
// CHECK-SAME: {dlti_target.tiled = #dlti_target.tile<block = [6, 64, 1], vector = 1>}
// VECTOR-LABEL: func.func @on_server
// VECTOR: vector.fma {{.*}} : vector<16xf32>
func.func @on_server(%a: memref<768x1024xf32>, %b: memref<1024x1024xf32>, %c: memref<768x1024xf32>)
    attributes {dlti_target.spec = #server} {
  linalg.matmul ins(%a, %b : memref<768x1024xf32>, memref<1024x1024xf32>) outs(%c : memref<768x1024xf32>)
  func.return
}

// CHECK-LABEL: func.func @on_phone
// CHECK: memref.alloc() {{.*}} : memref<5x256x24xf32>
// CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} outs(%{{.*}} : memref<4x24xf32
// CHECK-SAME: {dlti_target.tiled = #dlti_target.tile<block = [4, 24, 1], vector = 1>}
// VECTOR-LABEL: func.func @on_phone
// VECTOR: vector.fma {{.*}} : vector<4xf32>
func.func @on_phone(%a: memref<768x1024xf32>, %b: memref<1024x1024xf32>, %c: memref<768x1024xf32>)
    attributes {dlti_target.spec = #phone} {
  linalg.matmul ins(%a, %b : memref<768x1024xf32>, memref<1024x1024xf32>) outs(%c : memref<768x1024xf32>)
  func.return
}
