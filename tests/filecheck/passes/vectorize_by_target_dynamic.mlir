// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s

// Sizes that are known only at run time.

#with_masks = #dlti_target.cpu<memory = "L1:32K", units = {simd = {bits = 256, masks = true}}>
#without_masks = #dlti_target.cpu<memory = "L1:32K", units = {simd = {bits = 256}}>

// Sizes that must be equal are compared first. Loops over whole vectors follow, then one masked
// vector for the rest.
// CHECK-LABEL: func.func @masked_tail
// CHECK: %[[IN:.*]] = memref.dim %in
// CHECK: %[[OUT:.*]] = memref.dim %out
// CHECK: %[[AGREE:.*]] = arith.cmpi eq, %[[IN]], %[[OUT]]
// CHECK: cf.assert %[[AGREE]], "sizes disagree in linalg.copy
// CHECK: scf.for
// CHECK: vector.load {{.*}} vector<8xf32>
// CHECK: %[[MASK:.*]] = vector.create_mask %{{.*}} : vector<8xi1>
// CHECK: %[[REST:.*]] = vector.maskedload %{{.*}}], %[[MASK]],
// CHECK: vector.maskedstore %{{.*}}], %[[MASK]], %[[REST]]
func.func @masked_tail(%in: memref<?xf32>, %out: memref<?xf32>) attributes {dlti_target.spec = #with_masks} {
  linalg.copy ins(%in : memref<?xf32>) outs(%out : memref<?xf32>)
  func.return
}

// With no masks, the rest is a loop over single elements.
// CHECK-LABEL: func.func @scalar_tail
// CHECK: vector.store {{.*}} vector<8xf32>
// CHECK-NOT: vector.create_mask
// CHECK: scf.for
// CHECK: %[[X:.*]] = memref.load
// CHECK-NEXT: memref.store %[[X]]
func.func @scalar_tail(%in: memref<?xf32>, %out: memref<?xf32>) attributes {dlti_target.spec = #without_masks} {
  linalg.copy ins(%in : memref<?xf32>) outs(%out : memref<?xf32>)
  func.return
}

// A reduction needs no tail: its last cache tile is just shorter than the others.
// CHECK-LABEL: func.func @reduction
// CHECK: scf.for %[[K:.*]] = %{{.*}} to %[[DEPTH:.*]] step %[[TILE:.*]] {
// CHECK-NEXT: %[[LEFT:.*]] = arith.subi %[[DEPTH]], %[[K]]
// CHECK-NEXT: %[[SIZE:.*]] = arith.minsi %[[LEFT]], %[[TILE]]
// CHECK: memref.subview %b[%[[K]], 0] [%[[SIZE]], 8]
// CHECK-NOT: vector.create_mask
// CHECK: vector.fma {{.*}} : vector<8xf32>
func.func @reduction(%a: memref<2x?xf32>, %b: memref<?x8xf32>, %c: memref<2x8xf32>)
    attributes {dlti_target.spec = #with_masks} {
  linalg.matmul ins(%a, %b : memref<2x?xf32>, memref<?x8xf32>) outs(%c : memref<2x8xf32>)
  func.return
}
