// RUN: xdsl-opt -p tile-by-target %s | filecheck %s

// Tensors move to buffers before they are tiled, and a function keeps its signature. An op writes
// into the buffer of its init only if that is writable and nothing reads the old value later.

!x = tensor<4x8xf32>
!w = tensor<8x8xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // CHECK-LABEL: func.func @in_place(%a: tensor<4x8xf32>
  // CHECK-DAG: %[[C:.*]] = bufferization.to_buffer %c :
  // CHECK-DAG: %[[A:.*]] = bufferization.to_buffer %a read_only
  // CHECK-NOT: memref.alloc
  // CHECK: linalg.generic {{.*}} ins(%[[A]], {{.*}} outs(%[[C]] : {{.*}} {dlti_target.tiled
  // CHECK: %[[NEW:.*]] = bufferization.to_tensor %[[C]]
  // CHECK: %[[RESULT:.*]] = bufferization.materialize_in_destination %[[NEW]] in %c
  // CHECK: func.return %[[RESULT]]
  func.func @in_place(%a: !x, %b: !w, %c: !x) -> !x {
    %r = linalg.matmul ins(%a, %b : !x, !w) outs(%c : !x) -> !x
    func.return %r : !x
  }

  // %c is returned too, so the product is added to a copy of it.
  // CHECK-LABEL: func.func @init_lives_on
  // CHECK: bufferization.to_buffer %c read_only
  // CHECK: %[[COPY:.*]] = memref.alloc()
  // CHECK: ^bb0(%[[OLD:.*]]: f32, %{{.*}}: f32):
  // CHECK-NEXT: linalg.yield %[[OLD]]
  // CHECK: linalg.generic {{.*}} "reduction"]} {{.*}} outs(%[[COPY]] :
  // CHECK: %[[RESULT:.*]] = bufferization.to_tensor %[[COPY]]
  // CHECK: func.return %[[RESULT]], %c
  func.func @init_lives_on(%a: !x, %b: !w, %c: !x) -> (!x, !x) {
    %r = linalg.matmul ins(%a, %b : !x, !w) outs(%c : !x) -> !x
    func.return %r, %c : !x, !x
  }

  // A read-only init needs a new buffer, but no copy if the op overwrites all of it.
  // CHECK-LABEL: func.func @read_only_init
  // CHECK-NOT: bufferization.to_buffer %c
  // CHECK: %[[FRESH:.*]] = memref.alloc()
  // CHECK-NOT: linalg.yield
  // CHECK: math.sqrt
  // CHECK: bufferization.to_tensor %[[FRESH]]
  func.func @read_only_init(%a: !x, %c: !x {bufferization.writable = false}) -> !x {
    %r = linalg.sqrt ins(%a : !x) outs(%c : !x) -> !x
    func.return %r : !x
  }

  // A temporary is freed after its last use.
  // CHECK-LABEL: func.func @temporary
  // CHECK: %[[ROOTS:.*]] = memref.alloc()
  // CHECK: linalg.generic {{.*}} "reduction"]} ins(%[[ROOTS]],
  // CHECK: memref.dealloc %[[ROOTS]]
  func.func @temporary(%a: !x, %b: !w, %c: !x) -> !x {
    %empty = tensor.empty() : !x
    %roots = linalg.sqrt ins(%a : !x) outs(%empty : !x) -> !x
    %r = linalg.matmul ins(%roots, %b : !x, !w) outs(%c : !x) -> !x
    func.return %r : !x
  }

  // A slice that goes back where it came from is updated where it lies.
  // CHECK-LABEL: func.func @slice
  // CHECK: %[[WHOLE:.*]] = bufferization.to_buffer %b :
  // CHECK: memref.subview %[[WHOLE]][4, 0] [4, 8]
  // CHECK-NOT: memref.alloc
  // CHECK: dlti_target.tiled
  // CHECK-NOT: linalg.generic
  // CHECK: bufferization.to_tensor %[[WHOLE]]
  func.func @slice(%value: f32, %b: !w) -> !w {
    %part = tensor.extract_slice %b[4, 0] [4, 8] [1, 1] : !w to !x
    %filled = linalg.fill ins(%value : f32) outs(%part : !x) -> !x
    %r = tensor.insert_slice %filled into %b[4, 0] [4, 8] [1, 1] : !x into !w
    func.return %r : !w
  }
}
