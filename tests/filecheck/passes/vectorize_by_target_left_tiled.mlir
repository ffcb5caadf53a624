// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s
// RUN: tdx explain %s | filecheck %s --check-prefix=WHY
// RUN: xdsl-opt -p tile-by-target %s > %t.mlir
// RUN: tdx explain %t.mlir | filecheck %s --check-prefix=AGAIN

// An op with no vector form is tiled all the same, and its register tile stays a linalg op.

// A register tile is not tiled a second time.
// AGAIN: left alone it is a register tile already

#identity = affine_map<(i) -> (i)>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // CHECK-LABEL: func.func @branch
  // CHECK: linalg.generic {{.*}} {dlti_target.tiled =
  // WHY-LABEL: linalg.generic in function @branch
  // WHY: not vectorized scf.if has no vector form
  func.func @branch(%table: memref<256xf32>, %in: memref<4096xi32>, %out: memref<4096xf32>) {
    linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<4096xi32>) outs(%out : memref<4096xf32>) {
    ^bb0(%x: i32, %old: f32):
      %size = arith.constant 256 : i32
      %inside = arith.cmpi ult, %x, %size : i32
      %y = scf.if %inside -> (f32) {
        %at = arith.index_cast %x : i32 to index
        %found = memref.load %table[%at] : memref<256xf32>
        scf.yield %found : f32
      } else {
        scf.yield %old : f32
      }
      linalg.yield %y : f32
    }
    func.return
  }

  // CHECK-LABEL: func.func @complex_numbers
  // CHECK: linalg.generic {{.*}} {dlti_target.tiled =
  // WHY-LABEL: in function @complex_numbers
  // WHY: not vectorized there are no vectors of complex<f32>
  func.func @complex_numbers(%in: memref<4096xcomplex<f32>>, %out: memref<4096xcomplex<f32>>) {
    linalg.copy ins(%in : memref<4096xcomplex<f32>>) outs(%out : memref<4096xcomplex<f32>>)
    func.return
  }

  // CHECK-LABEL: func.func @array_of_indices
  // CHECK: linalg.generic {{.*}} {dlti_target.tiled =
  // WHY-LABEL: in function @array_of_indices
  // WHY: not vectorized there are no vectors of index
  func.func @array_of_indices(%in: memref<4096xindex>, %out: memref<4096xindex>) {
    linalg.copy ins(%in : memref<4096xindex>) outs(%out : memref<4096xindex>)
    func.return
  }

  // CHECK-LABEL: func.func @unknown_index_width
  // CHECK: linalg.generic {{.*}} {dlti_target.tiled =
  // WHY-LABEL: linalg.generic in function @unknown_index_width
  // WHY: not vectorized its body computes on index, which may have 64 or 32 bits
  func.func @unknown_index_width(%out: memref<4096xi32>)
      attributes {dlti_target.spec = #dlti_target.cpu<triple = "armv7-linux-gnueabihf", units = {neon = {bits = 128}}>} {
    linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel"]} outs(%out : memref<4096xi32>) {
    ^bb0(%old: i32):
      %i = linalg.index 0 : index
      %value = arith.index_cast %i : index to i32
      linalg.yield %value : i32
    }
    func.return
  }

  // CHECK-LABEL: func.func @gpu
  // CHECK: scf.parallel
  // CHECK: linalg.generic {{.*}} {dlti_target.tiled =
  // WHY-LABEL: linalg.fill in function @gpu
  // WHY: not vectorized the threads of a GPU run scalar code
  func.func @gpu(%x: f32, %out: memref<4096xf32>) attributes {dlti_target.spec = #dlti_target.gpu<warp_size = 32>} {
    linalg.fill ins(%x : f32) outs(%out : memref<4096xf32>)
    func.return
  }
}
