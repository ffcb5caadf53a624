// RUN: not xdsl-opt -f tdx %s 2>&1 | filecheck %s
// RUN: tdx opt --parsing-diagnostics %s | filecheck %s

// CHECK-NOT: Traceback
// CHECK: frontend_error.mlir:7:3: error: linalg.dot takes 2 ins, not 1
func.func @f(%v: memref<4xf32>, %s: memref<f32>) {
  linalg.dot ins(%v : memref<4xf32>) outs(%s : memref<f32>)
  return
}
