// RUN: xdsl-opt -p tile-by-target %s | filecheck %s
// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s --check-prefix VECTOR

#row = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = "L1:4K/64/8-L2:16K/64/8",
    units = {avx2 = #dlti_target.vector_unit<bits = 256, registers = 16>}>} {

  // The three ops become three tiles on one slice, and then one piece of vector code, which loads
  // no accumulator and stores each once.
  // CHECK-LABEL: func.func @fill_and_epilogue
  // CHECK: scf.for
  // CHECK: %[[C:[0-9]+]] = memref.subview %c[
  // CHECK-NOT: scf.for
  // CHECK: linalg.generic {{.*}} ins(%zero : f32) outs(%[[C]] :
  // CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} outs(%[[C]] :
  // CHECK-NOT: scf.for
  // CHECK: linalg.generic {{.*}} ins(%[[C]], {{.*}} outs(%[[C]] :
  // VECTOR-LABEL: func.func @fill_and_epilogue
  // VECTOR-NOT: vector.{{load|store}}
  // VECTOR: %[[ZERO:.*]] = vector.broadcast %zero
  // VECTOR-NEXT: %[[SUM:[0-9]+]], {{.*}} = scf.for {{.*}} iter_args(%{{[0-9]+}} = %[[ZERO]],
  // VECTOR: scf.yield
  // VECTOR-NOT: vector.store
  // VECTOR: %[[OUT:.*]] = arith.addf %[[SUM]],
  // VECTOR: vector.store %[[OUT]],
  func.func @fill_and_epilogue(%a: memref<24x8xf32>, %b: memref<8x16xf32>, %bias: memref<16xf32>, %c: memref<24x16xf32>, %zero: f32) {
    linalg.fill ins(%zero : f32) outs(%c : memref<24x16xf32>)
    linalg.matmul ins(%a, %b : memref<24x8xf32>, memref<8x16xf32>) outs(%c : memref<24x16xf32>)
    linalg.generic {indexing_maps = [#row, #column, #row], iterator_types = ["parallel", "parallel"]}
        ins(%c, %bias : memref<24x16xf32>, memref<16xf32>) outs(%c : memref<24x16xf32>) {
    ^bb0(%sum: f32, %offset: f32, %old: f32):
      %new = arith.addf %sum, %offset : f32
      linalg.yield %new : f32
    }
    func.return
  }

  // With several tiles of the reduction there is still one copy of its loop.
  // CHECK-LABEL: func.func @tiled_reduction
  // CHECK: scf.if
  // CHECK-NEXT: linalg.generic {{.*}} ins(%zero : f32)
  // CHECK: linalg.generic {{.*}} "reduction"]}
  // CHECK: scf.if
  // CHECK-NEXT: linalg.generic
  // CHECK: arith.negf
  // VECTOR-LABEL: func.func @tiled_reduction
  // VECTOR: = scf.if
  // VECTOR-NEXT: vector.broadcast %zero
  // VECTOR: } else {
  // VECTOR-NEXT: vector.load
  // VECTOR: vector.fma
  // VECTOR: = scf.if
  // VECTOR-NEXT: arith.negf
  // VECTOR-NOT: vector.fma
  // VECTOR: func.return
  func.func @tiled_reduction(%a: memref<24x2048xf32>, %b: memref<2048x16xf32>, %c: memref<24x16xf32>, %zero: f32) {
    linalg.fill ins(%zero : f32) outs(%c : memref<24x16xf32>)
    linalg.matmul ins(%a, %b : memref<24x2048xf32>, memref<2048x16xf32>) outs(%c : memref<24x16xf32>)
    linalg.generic {indexing_maps = [#row], iterator_types = ["parallel", "parallel"]} outs(%c : memref<24x16xf32>) {
    ^bb0(%sum: f32):
      %new = arith.negf %sum : f32
      linalg.yield %new : f32
    }
    func.return
  }

  // The epilogue's output stands in for an accumulator that nothing else sees.
  // CHECK-LABEL: func.func @temporary
  // CHECK-NOT: memref.alloc
  // CHECK: %[[OUT:[0-9]+]] = memref.subview %out[
  // CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} outs(%[[OUT]] :
  func.func @temporary(%a: memref<24x8xf32>, %b: memref<8x16xf32>, %out: memref<24x16xf32>, %zero: f32) {
    %c = memref.alloc() : memref<24x16xf32>
    linalg.fill ins(%zero : f32) outs(%c : memref<24x16xf32>)
    linalg.matmul ins(%a, %b : memref<24x8xf32>, memref<8x16xf32>) outs(%c : memref<24x16xf32>)
    linalg.mul ins(%c, %c : memref<24x16xf32>, memref<24x16xf32>) outs(%out : memref<24x16xf32>)
    memref.dealloc %c : memref<24x16xf32>
    func.return
  }

  // An output of another type cannot, but the sums never leave the registers.
  // VECTOR-LABEL: func.func @never_stored
  // VECTOR-NOT: {{memref.alloc|vector.store}}
  // VECTOR: arith.truncf
  // VECTOR-NOT: vector.store {{.*}}xf32>
  // VECTOR: func.return
  func.func @never_stored(%a: memref<24x8xf32>, %b: memref<8x16xf32>, %out: memref<24x16xf16>, %zero: f32) {
    %c = memref.alloc() : memref<24x16xf32>
    linalg.fill ins(%zero : f32) outs(%c : memref<24x16xf32>)
    linalg.matmul ins(%a, %b : memref<24x8xf32>, memref<8x16xf32>) outs(%c : memref<24x16xf32>)
    linalg.generic {indexing_maps = [#row, #row], iterator_types = ["parallel", "parallel"]}
        ins(%c : memref<24x16xf32>) outs(%out : memref<24x16xf16>) {
    ^bb0(%sum: f32, %old: f16):
      %new = arith.truncf %sum : f32 to f16
      linalg.yield %new : f16
    }
    memref.dealloc %c : memref<24x16xf32>
    func.return
  }

  // A long body gets a small loop of its own over the tile that was just stored.
  // CHECK-LABEL: func.func @long_epilogue
  // CHECK: linalg.generic {{.*}} "reduction"]}
  // CHECK: linalg.yield
  // CHECK-NEXT: }
  // CHECK-NEXT: {{arith.addi|scf.for}}
  // CHECK: linalg.generic {{.*}} iterator_types = ["parallel"]}
  // CHECK: math.erf
  func.func @long_epilogue(%a: memref<24x8xf32>, %b: memref<8x16xf32>, %c: memref<24x16xf32>) {
    linalg.matmul ins(%a, %b : memref<24x8xf32>, memref<8x16xf32>) outs(%c : memref<24x16xf32>)
    linalg.generic {indexing_maps = [#row], iterator_types = ["parallel", "parallel"]} outs(%c : memref<24x16xf32>) {
    ^bb0(%sum: f32):
      %new = math.erf %sum : f32
      linalg.yield %new : f32
    }
    func.return
  }

  // CHECK-LABEL: func.func @not_across_a_scope
  // CHECK: linalg.generic {{.*}} ins(%zero : f32) {{.*}}dlti_target.tiled
  // CHECK: dlti_target.scope
  // CHECK-NOT: %zero
  // CHECK: func.return
  func.func @not_across_a_scope(%a: memref<24x8xf32>, %b: memref<8x16xf32>, %c: memref<24x16xf32>, %zero: f32) {
    linalg.fill ins(%zero : f32) outs(%c : memref<24x16xf32>)
    dlti_target.scope <> {
      linalg.matmul ins(%a, %b : memref<24x8xf32>, memref<8x16xf32>) outs(%c : memref<24x16xf32>)
    }
    func.return
  }
}
