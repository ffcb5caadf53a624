// RUN: xdsl-opt -p outline-kernels %s | filecheck %s
// RUN: xdsl-opt -p outline-kernels %s | filecheck %s --check-prefix=KERNEL

// Each linalg op on buffers becomes a call. KERNEL shows the functions that are added.

!v = memref<8xf32>

// CHECK-LABEL: func.func @equal_ops_share
// CHECK-NEXT: func.call @[[ROOTS:.*]](%a, %b)
// CHECK-NEXT: func.call @[[ROOTS]](%b, %c)

// KERNEL: func.func private @kernel(%[[FROM:.*]]: memref<8xf32>, %[[TO:.*]]: memref<8xf32>)
// KERNEL-SAME: passthrough = ["noinline"]
// KERNEL-NEXT: linalg.sqrt ins(%[[FROM]] : memref<8xf32>) outs(%[[TO]] :
func.func @equal_ops_share(%a: !v, %b: !v, %c: !v) {
  linalg.sqrt ins(%a : !v) outs(%b : !v)
  linalg.sqrt ins(%b : !v) outs(%c : !v)
  func.return
}

// An op that works in place takes its buffer once, so the kernel's arguments never overlap.
// CHECK-LABEL: func.func @in_place
// CHECK-NEXT: func.call @kernel(%a, %b)
// CHECK-NEXT: func.call @kernel_1(%b)
func.func @in_place(%a: !v, %b: !v) {
  linalg.sqrt ins(%a : !v) outs(%b : !v)
  linalg.sqrt ins(%b : !v) outs(%b : !v)
  func.return
}

// A scalar constant moves into its kernel. Ops differ if their constants' bits do.
// CHECK-LABEL: func.func @constants
// CHECK-NEXT: func.call @kernel_2(%a)
// CHECK-NEXT: func.call @kernel_3(%b)

// KERNEL: func.func private @kernel_2(
// KERNEL-NEXT: arith.constant 0.000000e+00
// KERNEL: func.func private @kernel_3(
// KERNEL-NEXT: arith.constant -0.000000e+00
func.func @constants(%a: !v, %b: !v) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  linalg.fill ins(%plus : f32) outs(%a : !v)
  linalg.fill ins(%minus : f32) outs(%b : !v)
  func.return
}

// A kernel has the target of its op, so ops on different targets share none.
// CHECK-LABEL: func.func @other_target
// CHECK-NEXT: func.call @kernel(%a, %b)
// CHECK-NEXT: dlti_target.scope
// CHECK-NEXT: func.call @kernel_4(%b, %c)

// KERNEL: func.func private @kernel_4({{.*}} {dlti_target.spec = #dlti_target.cpu<cores = 3>
func.func @other_target(%a: !v, %b: !v, %c: !v) {
  linalg.sqrt ins(%a : !v) outs(%b : !v)
  dlti_target.scope <spec = #dlti_target.cpu<cores = 3>> {
    linalg.sqrt ins(%b : !v) outs(%c : !v)
    dlti_target.yield
  }
  func.return
}

// CHECK-LABEL: func.func @in_a_loop
// CHECK-NEXT: scf.for
// CHECK-NEXT: func.call @kernel_1(%a)
func.func @in_a_loop(%a: !v, %start: index, %stop: index, %step: index) {
  scf.for %i = %start to %stop step %step {
    linalg.sqrt ins(%a : !v) outs(%a : !v)
  }
  func.return
}

// CHECK-LABEL: func.func @tensors_stay
// CHECK-NEXT: func.call @kernel_1(%a)
// CHECK-NEXT: linalg.sqrt ins(%t : tensor<8xf32>)
func.func @tensors_stay(%a: !v, %t: tensor<8xf32>) -> tensor<8xf32> {
  linalg.sqrt ins(%a : !v) outs(%a : !v)
  %r = linalg.sqrt ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  func.return %r : tensor<8xf32>
}

// A reduction takes its fill and its epilogue along, and an accumulator that only they use.
// CHECK-LABEL: func.func @group
// CHECK-NEXT: func.call @kernel_5(%a, %b)
// CHECK-NEXT: func.call @kernel_1(%b)

// KERNEL: func.func private @kernel_5(
// KERNEL: memref.alloc
// KERNEL-NEXT: linalg.fill
// KERNEL-NEXT: linalg.reduce
// KERNEL: linalg.sqrt
// KERNEL-NEXT: memref.dealloc
func.func @group(%a: memref<8x5xf32>, %b: !v) {
  %zero = arith.constant 0.0 : f32
  %sums = memref.alloc() : !v
  linalg.fill ins(%zero : f32) outs(%sums : !v)
  linalg.reduce { arith.addf } ins(%a : memref<8x5xf32>) outs(%sums : !v) dimensions = [1]
  linalg.sqrt ins(%sums : !v) outs(%b : !v)
  memref.dealloc %sums : !v
  linalg.sqrt ins(%b : !v) outs(%b : !v)
  func.return
}
