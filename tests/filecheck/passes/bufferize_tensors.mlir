// RUN: xdsl-opt -p bufferize-tensors %s | filecheck %s

// An op writes into a buffer only if that is writable, and nothing reads its old contents later.
// tile_by_target_tensors.mlir has the plainest cases, as that pass bufferizes in the same way.

!x = tensor<8x8xf32>
!v = tensor<8xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // An elementwise op overwrites an input that is no longer needed.
  // CHECK-LABEL: func.func @reuses_an_input
  // CHECK: %[[BUFFER:.*]] = memref.alloc()
  // CHECK-NEXT: linalg.sqrt {{.*}} outs(%[[BUFFER]] :
  // CHECK-NEXT: linalg.exp ins(%[[BUFFER]] : {{.*}}) outs(%[[BUFFER]] :
  func.func @reuses_an_input(%a: !x) -> !x {
    %empty = tensor.empty() : !x
    %roots = linalg.sqrt ins(%a : !x) outs(%empty : !x) -> !x
    %r = linalg.exp ins(%roots : !x) outs(%empty : !x) -> !x
    func.return %r : !x
  }

  // Ops that share a fill each get their own, which is cheaper than a copy.
  // CHECK-LABEL: func.func @shared_fill
  // CHECK: linalg.fill ins(%zero : f32) outs(%[[FIRST:.*]] : memref
  // CHECK-NEXT: linalg.matmul {{.*}} outs(%[[FIRST]] :
  // CHECK-NEXT: %[[SECOND:.*]] = memref.alloc()
  // CHECK-NEXT: linalg.fill ins(%zero : f32) outs(%[[SECOND]] :
  // CHECK-NEXT: linalg.matmul {{.*}} outs(%[[SECOND]] :
  func.func @shared_fill(%a: !x, %b: !x) -> (!x, !x) {
    %zero = arith.constant 0.0 : f32
    %empty = tensor.empty() : !x
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : !x) -> !x
    %p = linalg.matmul ins(%a, %b : !x, !x) outs(%zeros : !x) -> !x
    %q = linalg.matmul ins(%b, %a : !x, !x) outs(%zeros : !x) -> !x
    func.return %p, %q : !x, !x
  }

  // CHECK-LABEL: func.func @splat_init
  // CHECK: %[[ONE:.*]] = arith.constant 1.000000e+00 : f32
  // CHECK: linalg.fill ins(%[[ONE]] : f32) outs(%[[SUMS:.*]] : memref
  // CHECK-NEXT: linalg.matmul {{.*}} outs(%[[SUMS]] :
  func.func @splat_init(%a: !x) -> !x {
    %ones = arith.constant dense<1.0> : !x
    %r = linalg.matmul ins(%a, %a : !x, !x) outs(%ones : !x) -> !x
    func.return %r : !x
  }

  // The product must go on reading the old %a while it adds to the new.
  // CHECK-LABEL: func.func @init_is_an_input
  // CHECK: %[[A:.*]] = bufferization.to_buffer %a read_only
  // CHECK: linalg.copy ins(%[[A]] : {{.*}}) outs(%[[COPY:.*]] : memref
  // CHECK-NEXT: linalg.matmul ins(%[[A]], %[[A]] : {{.*}}) outs(%[[COPY]] :
  func.func @init_is_an_input(%a: !x) -> !x {
    %r = linalg.matmul ins(%a, %a : !x, !x) outs(%a : !x) -> !x
    func.return %r : !x
  }

  // A reshape is a view, so the buffer under it is still in use.
  // CHECK-LABEL: func.func @reshape_lives_on
  // CHECK: memref.collapse_shape %[[C:[a-z_0-9]+]]
  // CHECK: linalg.copy ins(%[[C]] : {{.*}}) outs(%[[COPY:.*]] : memref
  // CHECK-NEXT: linalg.matmul {{.*}} outs(%[[COPY]] :
  func.func @reshape_lives_on(%a: !x, %c: !x) -> (!x, tensor<64xf32>) {
    %flat = tensor.collapse_shape %c [[0, 1]] : !x into tensor<64xf32>
    %r = linalg.matmul ins(%a, %a : !x, !x) outs(%c : !x) -> !x
    func.return %r, %flat : !x, tensor<64xf32>
  }

  // CHECK-LABEL: func.func @pad
  // CHECK: linalg.fill ins(%value : f32) outs(%[[WHOLE:.*]] : memref<11xf32>)
  // CHECK-NEXT: %[[INSIDE:.*]] = memref.subview %[[WHOLE]][1] [8] [1]
  // CHECK-NEXT: linalg.copy {{.*}} outs(%[[INSIDE]] :
  func.func @pad(%v: !v, %value: f32) -> tensor<11xf32> {
    %r = tensor.pad %v low[1] high[2] {
    ^bb0(%i: index):
      tensor.yield %value : f32
    } : !v to tensor<11xf32>
    func.return %r : tensor<11xf32>
  }

  // CHECK-LABEL: func.func @concat
  // CHECK: %[[FRONT:.*]] = memref.subview %[[WHOLE:.*]][0] [8] [1]
  // CHECK-NEXT: linalg.copy {{.*}} outs(%[[FRONT]] :
  // CHECK: %[[BACK:.*]] = memref.subview %[[WHOLE]][8] [8] [1]
  // CHECK-NEXT: linalg.copy {{.*}} outs(%[[BACK]] :
  func.func @concat(%u: !v, %v: !v) -> tensor<16xf32> {
    %r = tensor.concat dim(0) %u, %v : (!v, !v) -> tensor<16xf32>
    func.return %r : tensor<16xf32>
  }

  // A loop updates its tensor in one buffer, and carries nothing.
  // CHECK-LABEL: func.func @loop
  // CHECK: %[[V:.*]] = bufferization.to_buffer %v :
  // CHECK: scf.for %i = %start to %stop step %step {
  // CHECK-NEXT: linalg.sqrt ins(%[[V]] : {{.*}}) outs(%[[V]] :
  // CHECK-NEXT: }
  func.func @loop(%v: !v, %start: index, %stop: index, %step: index) -> !v {
    %r = scf.for %i = %start to %stop step %step iter_args(%now = %v) -> (!v) {
      %next = linalg.sqrt ins(%now : !v) outs(%now : !v) -> !v
      scf.yield %next : !v
    }
    func.return %r : !v
  }

  // CHECK-LABEL: func.func @lookup
  // CHECK: %[[TABLE:.*]] = bufferization.to_buffer %table read_only
  // CHECK: memref.load %[[TABLE]][%at]
  func.func @lookup(%table: !v, %ids: tensor<8xindex>, %init: !v) -> !v {
    %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        ins(%ids : tensor<8xindex>) outs(%init : !v) {
    ^bb0(%at: index, %old: f32):
      %entry = tensor.extract %table[%at] : !v
      linalg.yield %entry : f32
    } -> !v
    func.return %r : !v
  }

  // The elements that a vector does not cover survive, which they would not in upstream's hands.
  // CHECK-LABEL: func.func @vector_write
  // CHECK: linalg.copy {{.*}} outs(%[[COPY:.*]] : memref
  // CHECK-NEXT: vector.transfer_write %row, %[[COPY]][%at, %at]
  func.func @vector_write(%x: !x, %row: vector<8xf32>, %at: index) -> (!x, !x) {
    %r = vector.transfer_write %row, %x[%at, %at] : vector<8xf32>, !x
    func.return %r, %x : !x, !x
  }

  // An op that tdx does not know keeps its tensors, for upstream to bufferize.
  // CHECK-LABEL: func.func @unknown_op
  // CHECK: linalg.sqrt {{.*}} outs(%[[ROOTS:.*]] : memref
  // CHECK: %[[TENSOR:.*]] = bufferization.to_tensor %[[ROOTS]]
  // CHECK: func.call @external(%[[TENSOR]])
  func.func @unknown_op(%v: !v) {
    %empty = tensor.empty() : !v
    %roots = linalg.sqrt ins(%v : !v) outs(%empty : !v) -> !v
    func.call @external(%roots) : (!v) -> ()
    func.return
  }
  func.func private @external(!v)
}
