// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s

// Products of narrow integers, summed in i32, use the unit's dot product. Tiling packs the values
// that follow one another in the reduction into 32-bit words, which the instruction takes.

#sse = #dlti_target.cpu<arch = "x86_64", features = ["sse2"],
  units = {sse = {bits = 128, registers = 16, dot_products = ["i16"]}}>
#vnni = #dlti_target.cpu<arch = "x86_64", features = ["avx512f", "avx512bw", "avx512vl", "avx512vnni"],
  units = {avx512 = {bits = 512, registers = 32, masks = true, dot_products = ["i8", "i16"]}}>
#neon = #dlti_target.cpu<arch = "aarch64", features = ["neon", "dotprod"],
  units = {neon = {bits = 128, registers = 32, dot_products = ["i8"]}}>
#plain = #dlti_target.cpu<units = {simd = {bits = 128, registers = 16}}>

!bytes = memref<128x128xi8>
!halves = memref<128x128xi16>
!sums = memref<128x128xi32>

// Two i16 to a word. LLVM selects `pmaddwd` for a sum of the even and the odd products.
// CHECK-LABEL: func.func @pmaddwd
// CHECK: memref.alloc() {{.*}}xi32>
// CHECK: %[[PRODUCTS:.*]] = arith.muli {{.*}} : vector<8xi32>
// CHECK-NEXT: %[[EVEN:.*]] = vector.shuffle %[[PRODUCTS]], %[[PRODUCTS]] [0, 2, 4, 6]
// CHECK-NEXT: %[[ODD:.*]] = vector.shuffle %[[PRODUCTS]], %[[PRODUCTS]] [1, 3, 5, 7]
// CHECK-NEXT: arith.addi %[[EVEN]], %[[ODD]] : vector<4xi32>
func.func @pmaddwd(%a: !halves, %b: !halves, %c: !sums) attributes {dlti_target.spec = #sse} {
  linalg.matmul ins(%a, %b : !halves, !halves) outs(%c : !sums)
  func.return
}

// Four signed bytes to a word.
// CHECK-LABEL: func.func @sdot
// CHECK: memref.alloc() {{.*}}xi32>
// CHECK: @llvm.aarch64.neon.sdot.v4i32.v16i8(
func.func @sdot(%a: !bytes, %b: !bytes, %c: !sums) attributes {dlti_target.spec = #neon} {
  linalg.matmul ins(%a, %b : !bytes, !bytes) outs(%c : !sums)
  func.return
}

// `vpdpbusd` multiplies unsigned bytes by signed ones.
// CHECK-LABEL: func.func @vpdpbusd
// CHECK-NOT: arith.xori
// CHECK: @llvm.x86.avx512.vpdpbusd.512(
func.func @vpdpbusd(%a: !bytes, %b: !bytes, %c: !sums) attributes {dlti_target.spec = #vnni} {
  linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : !bytes, !bytes) outs(%c : !sums) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %wide_x = arith.extui %x : i8 to i32
    %wide_y = arith.extsi %y : i8 to i32
    %product = arith.muli %wide_x, %wide_y : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  }
  func.return
}

// If both are signed, one gets 128 added by a flip of its sign bit, and the excess is taken off.
// CHECK-LABEL: func.func @vpdpbusd_on_signed_bytes
// CHECK-DAG: arith.xori
// CHECK-DAG: @llvm.x86.avx512.vpdpbusd.512(
func.func @vpdpbusd_on_signed_bytes(%a: !bytes, %b: !bytes, %c: !sums) attributes {dlti_target.spec = #vnni} {
  linalg.matmul ins(%a, %b : !bytes, !bytes) outs(%c : !sums)
  func.return
}

// A unit with no dot product widens each byte to a lane of its own.
// CHECK-LABEL: func.func @no_dot_product
// CHECK-NOT: vector.shuffle
// CHECK: %[[PRODUCTS:.*]] = arith.muli {{.*}} : vector<4xi32>
// CHECK-NEXT: arith.addi %{{.*}}, %[[PRODUCTS]] : vector<4xi32>
func.func @no_dot_product(%a: !bytes, %b: !bytes, %c: !sums) attributes {dlti_target.spec = #plain} {
  linalg.matmul ins(%a, %b : !bytes, !bytes) outs(%c : !sums)
  func.return
}
