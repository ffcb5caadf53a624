// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=2,4,16}' %s | filecheck %s
// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=2,4,16},vectorize-by-target' %s | filecheck %s --check-prefix=VECTOR

// Start here: one matmul, with every line of its loops after each pass. The tile sizes are given,
// so the cost model has no say.

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 128, registers = 16}}>} {
  func.func @matmul(%a: memref<6x32xf32>, %b: memref<32x8xf32>, %c: memref<6x8xf32>) {
    linalg.matmul ins(%a, %b : memref<6x32xf32>, memref<32x8xf32>) outs(%c : memref<6x8xf32>)
    func.return
  }
}

// `tile-by-target` leaves loops round a small linalg op on views: the register tile. Its marker
// says that 2 rows and 4 columns stay in registers, with vectors along loop 1, the columns.

// CHECK-LABEL: func.func @matmul
// CHECK-DAG:   %[[C0:.*]] = arith.constant 0 : index
// CHECK-DAG:   %[[C2:.*]] = arith.constant 2 : index
// CHECK-DAG:   %[[C4:.*]] = arith.constant 4 : index
// CHECK-DAG:   %[[C6:.*]] = arith.constant 6 : index
// CHECK-DAG:   %[[C8:.*]] = arith.constant 8 : index
// CHECK-DAG:   %[[C16:.*]] = arith.constant 16 : index
// CHECK-DAG:   %[[C32:.*]] = arith.constant 32 : index
// CHECK:       scf.for %[[I:.*]] = %[[C0]] to %[[C6]] step %[[C2]] {
// CHECK-NEXT:    scf.for %[[J:.*]] = %[[C0]] to %[[C8]] step %[[C4]] {
// CHECK-NEXT:      scf.for %[[K:.*]] = %[[C0]] to %[[C32]] step %[[C16]] {
// CHECK-NEXT:        %[[A:.*]] = memref.subview %a[%[[I]], %[[K]]] [2, 16] [1, 1]
// CHECK-NEXT:        %[[B:.*]] = memref.subview %b[%[[K]], %[[J]]] [16, 4] [1, 1]
// CHECK-NEXT:        %[[C:.*]] = memref.subview %c[%[[I]], %[[J]]] [2, 4] [1, 1]
// CHECK-NEXT:        linalg.generic {{.*}} iterator_types = ["parallel", "parallel", "reduction"]}
// CHECK-SAME:            ins(%[[A]], %[[B]] : {{.*}}) outs(%[[C]] : {{.*}})
// CHECK-SAME:            {dlti_target.tiled = #dlti_target.tile<block = [2, 4, 1], vector = 1>}
// CHECK-NEXT:        ^bb0(%[[X:.*]]: f32, %[[Y:.*]]: f32, %[[SUM:.*]]: f32):
// CHECK-NEXT:          %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[Y]] : f32
// CHECK-NEXT:          %[[NEXT:.*]] = arith.addf %[[SUM]], %[[PRODUCT]] : f32
// CHECK-NEXT:          linalg.yield %[[NEXT]] : f32
// CHECK-NEXT:        }
// CHECK-NEXT:      }
// CHECK-NEXT:    }
// CHECK-NEXT:  }
// CHECK-NEXT:  func.return

// `vectorize-by-target` replaces the register tile. Each row of C is one vector, which is loaded
// once, carried through the reduction, and stored once. A row of B serves both rows of C.

// VECTOR-LABEL: func.func @matmul
// VECTOR-DAG:   %[[C0:.*]] = arith.constant 0 : index
// VECTOR-DAG:   %[[C1:.*]] = arith.constant 1 : index
// VECTOR-DAG:   %[[C16:.*]] = arith.constant 16 : index
// VECTOR:       scf.for
// VECTOR-NEXT:    scf.for
// VECTOR-NEXT:      scf.for
// VECTOR-NEXT:        %[[A:.*]] = memref.subview %a
// VECTOR-NEXT:        %[[B:.*]] = memref.subview %b
// VECTOR-NEXT:        %[[C:.*]] = memref.subview %c
// VECTOR-NEXT:        %[[OLD0:.*]] = vector.load %[[C]][%[[C0]], %[[C0]]] : {{.*}}, vector<4xf32>
// VECTOR-NEXT:        %[[OLD1:.*]] = vector.load %[[C]][%[[C1]], %[[C0]]] : {{.*}}, vector<4xf32>
// VECTOR-NEXT:        %[[NEW0:.*]], %[[NEW1:.*]] = scf.for %[[K:.*]] = %[[C0]] to %[[C16]] step %[[C1]]
// VECTOR-SAME:            iter_args(%[[SUM0:.*]] = %[[OLD0]], %[[SUM1:.*]] = %[[OLD1]])
// VECTOR-NEXT:          %[[A0:.*]] = memref.load %[[A]][%[[C0]], %[[K]]]
// VECTOR-NEXT:          %[[ROW:.*]] = vector.load %[[B]][%[[K]], %[[C0]]]
// VECTOR-NEXT:          %[[SPLAT0:.*]] = vector.broadcast %[[A0]] : f32 to vector<4xf32>
// VECTOR-NEXT:          %[[NEXT0:.*]] = vector.fma %[[SPLAT0]], %[[ROW]], %[[SUM0]]
// VECTOR-NEXT:          %[[A1:.*]] = memref.load %[[A]][%[[C1]], %[[K]]]
// VECTOR-NEXT:          %[[SPLAT1:.*]] = vector.broadcast %[[A1]] : f32 to vector<4xf32>
// VECTOR-NEXT:          %[[NEXT1:.*]] = vector.fma %[[SPLAT1]], %[[ROW]], %[[SUM1]]
// VECTOR-NEXT:          scf.yield %[[NEXT0]], %[[NEXT1]]
// VECTOR-NEXT:        }
// VECTOR-NEXT:        vector.store %[[NEW0]], %[[C]][%[[C0]], %[[C0]]]
// VECTOR-NEXT:        vector.store %[[NEW1]], %[[C]][%[[C1]], %[[C0]]]
// VECTOR-NEXT:      }
// VECTOR-NEXT:    }
// VECTOR-NEXT:  }
// VECTOR-NEXT:  func.return
