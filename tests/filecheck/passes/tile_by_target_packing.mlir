// RUN: xdsl-opt -p tile-by-target %s | filecheck %s

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = "L1:32K/64/8-L2:512K/64/8-L3:16M/64/16",
    units = {avx2 = #dlti_target.vector_unit<bits = 256, registers = 16>}>} {

  // B's rows are 4 KiB apart, so a column of them would meet in a few sets of the cache. It is
  // copied into contiguous panels, on the heap, and the register tile reads those.
  // CHECK-LABEL: func.func @packs_what_is_reused
  // CHECK: memref.alloc() {alignment = 64 : i64
  // CHECK: %[[FROM:.*]] = memref.subview %b
  // CHECK: %[[TO:.*]] = memref.subview %[[PACKED:[a-z_0-9]+]][
  // CHECK: linalg.generic {{.*}} ins(%[[FROM]] : {{.*}} outs(%[[TO]] :
  // CHECK: %[[PANEL:.*]] = memref.subview %[[PACKED]][
  // CHECK: linalg.generic {{.*}} "reduction"]} ins(%{{.*}}, %[[PANEL]] :
  // CHECK: memref.dealloc %[[PACKED]]
  func.func @packs_what_is_reused(%a: memref<96x1024xf32>, %b: memref<1024x1024xf32>, %c: memref<96x1024xf32>) {
    linalg.matmul ins(%a, %b : memref<96x1024xf32>, memref<1024x1024xf32>) outs(%c : memref<96x1024xf32>)
    func.return
  }

  // CHECK-LABEL: func.func @small_operands_stay_where_they_are
  // CHECK-NOT: memref.alloc
  // CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} {dlti_target.tiled
  // CHECK-NOT: memref.alloc
  func.func @small_operands_stay_where_they_are(%a: memref<48x48xf32>, %b: memref<48x48xf32>, %c: memref<48x48xf32>) {
    linalg.matmul ins(%a, %b : memref<48x48xf32>, memref<48x48xf32>) outs(%c : memref<48x48xf32>)
    func.return
  }

  // An input that the body only widens is widened once, in the copy.
  // CHECK-LABEL: func.func @packing_widens
  // CHECK: memref.alloc() {{.*}}xf32>
  // CHECK: arith.extf
  // CHECK: ^bb0(%[[X:.*]]: f32, %[[Y:.*]]: f32, %{{.*}}: f32):
  // CHECK-NEXT: arith.mulf %[[X]], %[[Y]]
  func.func @packing_widens(%a: memref<256x256xf16>, %b: memref<256x256xf16>, %c: memref<256x256xf32>) {
    linalg.generic {
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<256x256xf16>, memref<256x256xf16>) outs(%c : memref<256x256xf32>) {
    ^bb0(%x: f16, %y: f16, %sum: f32):
      %wide_x = arith.extf %x : f16 to f32
      %wide_y = arith.extf %y : f16 to f32
      %product = arith.mulf %wide_x, %wide_y : f32
      %next = arith.addf %sum, %product : f32
      linalg.yield %next : f32
    }
    func.return
  }
}
