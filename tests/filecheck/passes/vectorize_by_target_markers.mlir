// RUN: xdsl-opt -p vectorize-by-target %s | filecheck %s
// RUN: sed 's/8, 1], vector = 1>/8, 1], vector = 7>/' %s | not tdx opt - 2>&1 | filecheck %s --check-prefix=LOOP
// RUN: sed 's/block = .2, 8, 1./block = [2, 0, 1]/' %s | not tdx opt - 2>&1 | filecheck %s --check-prefix=SIZE
// RUN: sed 's/dot = "i16"/dot = "i4"/' %s | not tdx opt - 2>&1 | filecheck %s --check-prefix=DOT

// The marker that `tile-by-target` leaves is advice. One that does not fit its op or its target is
// dropped, and the op is planned again. One that could fit no op is an error.

// LOOP: error: {{.*}}vector: expected one of the block's 3 loops, from 0, got 7
// SIZE: error: {{.*}}block/1: expected {{.*}}, got 0
// DOT: error: {{.*}}dot: expected {{.*}}, got "i4"

#a = affine_map<(i, j, k) -> (i, k)>
#b = affine_map<(i, j, k) -> (k, j)>
#c = affine_map<(i, j, k) -> (i, j)>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 128, dot_products = ["i16"]}}>} {

  // 2 rows of 8 columns are four vectors.
  // CHECK-LABEL: func.func @followed
  // CHECK: scf.for {{.*}} -> (vector<4xi32>, vector<4xi32>, vector<4xi32>, vector<4xi32>)
  func.func @followed(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [2, 8, 1], vector = 1>} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }

  // With no `vector`, the same block is 16 scalars.
  // CHECK-LABEL: func.func @scalar_block
  // CHECK-NOT: vector<
  // CHECK-COUNT-16: memref.load %c
  // CHECK-NOT: vector<
  func.func @scalar_block(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [2, 8, 1]>} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }

  // CHECK-LABEL: func.func @too_few_loops
  // CHECK: arith.muli {{.*}} : vector<4xi32>
  func.func @too_few_loops(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [2, 8], vector = 1>} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }

  // CHECK-LABEL: func.func @larger_than_the_op
  // CHECK-NOT: vector<64xi32>
  // CHECK: arith.muli {{.*}} : vector<4xi32>
  func.func @larger_than_the_op(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [4, 64, 1], vector = 1>} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }

  // CHECK-LABEL: func.func @unknown_unit
  // CHECK: arith.muli {{.*}} : vector<4xi32>
  func.func @unknown_unit(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [2, 8, 1], vector = 1, unit = "avx512">} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }

  // The body multiplies whole words, so it is no dot product of their halves.
  // CHECK-LABEL: func.func @false_dot_product
  // CHECK-NOT: vector<8xi16>
  // CHECK: arith.muli {{.*}} : vector<4xi32>
  // CHECK-NOT: vector<8xi16>
  func.func @false_dot_product(%a: memref<2x5xi32>, %b: memref<5x8xi32>, %c: memref<2x8xi32>) {
    linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x5xi32>, memref<5x8xi32>) outs(%c : memref<2x8xi32>)
        attrs = {dlti_target.tiled = #dlti_target.tile<block = [2, 8, 1], vector = 1, dot = "i16">} {
    ^bb0(%x: i32, %y: i32, %sum: i32):
      %product = arith.muli %x, %y : i32
      %next = arith.addi %sum, %product : i32
      linalg.yield %next : i32
    }
    func.return
  }
}
