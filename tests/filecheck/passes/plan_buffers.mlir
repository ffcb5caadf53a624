// RUN: xdsl-opt -p plan-buffers %s | filecheck %s

// A function's temporary buffers become views of one allocation. These are written as
// `bufferize-tensors` leaves them: the attribute tells upstream not to free them a second time.

!b = memref<64xf32>
func.func private @use(!b)

// Buffers that are never alive together lie at the same place.
// CHECK-LABEL: func.func @one_after_the_other
// CHECK-NEXT: %[[ARENA:.*]] = memref.alloc() {{.*}} : memref<256xi8>
// CHECK-NEXT: %[[FIRST:.*]] = arith.constant 0 : index
// CHECK-NEXT: %a = memref.view %[[ARENA]][%[[FIRST]]][]
// CHECK: %[[SECOND:.*]] = arith.constant 0 : index
// CHECK-NEXT: %b = memref.view %[[ARENA]][%[[SECOND]]][]
// CHECK-NEXT: func.call @use(%b)
// CHECK-NEXT: memref.dealloc %[[ARENA]]
func.func @one_after_the_other() {
  %a = memref.alloc() {bufferization.manual_deallocation} : !b
  func.call @use(%a) : (!b) -> ()
  memref.dealloc %a {bufferization.manual_deallocation} : !b
  %b = memref.alloc() {bufferization.manual_deallocation} : !b
  func.call @use(%b) : (!b) -> ()
  memref.dealloc %b {bufferization.manual_deallocation} : !b
  func.return
}

// Those that are alive together lie apart, the largest first, and each is aligned to 64 bytes.
// CHECK-LABEL: func.func @alive_together
// CHECK-NEXT: memref.alloc() {{.*}} : memref<192xi8>
// CHECK-NEXT: arith.constant 128 : index
// CHECK-NEXT: %small = memref.view
// CHECK-NEXT: arith.constant 0 : index
// CHECK-NEXT: %large = memref.view
func.func @alive_together() {
  %small = memref.alloc() {bufferization.manual_deallocation} : memref<3xi8>
  %large = memref.alloc() {bufferization.manual_deallocation} : memref<17xf32>
  memref.dealloc %small {bufferization.manual_deallocation} : memref<3xi8>
  memref.dealloc %large {bufferization.manual_deallocation} : memref<17xf32>
  func.return
}

// CHECK-LABEL: func.func @no_allocation_in_a_loop
// CHECK-NEXT: %[[ARENA:.*]] = memref.alloc() {{.*}} : memref<512xi8>
// CHECK-NEXT: scf.for
// CHECK-NOT: memref.{{(de)?}}alloc
// CHECK: }
// CHECK-NEXT: memref.dealloc %[[ARENA]]
func.func @no_allocation_in_a_loop(%start: index, %stop: index, %step: index) {
  scf.for %i = %start to %stop step %step {
    %a = memref.alloc() {bufferization.manual_deallocation} : !b
    %b = memref.alloc() {bufferization.manual_deallocation} : !b
    memref.dealloc %a {bufferization.manual_deallocation} : !b
    memref.dealloc %b {bufferization.manual_deallocation} : !b
  }
  func.return
}

// A buffer of run-time size, one that is returned, and the program's own are not planned.
// CHECK-LABEL: func.func @others_stay
// CHECK: %dynamic = memref.alloc(%size)
// CHECK-NEXT: %returned = memref.alloc()
// CHECK-NEXT: %own = memref.alloc()
// CHECK: %a = memref.view
// CHECK: %b = memref.view
func.func @others_stay(%size: index) -> !b {
  %dynamic = memref.alloc(%size) {bufferization.manual_deallocation} : memref<?xf32>
  %returned = memref.alloc() : !b
  %own = memref.alloc() : !b
  %a = memref.alloc() {bufferization.manual_deallocation} : !b
  %b = memref.alloc() {bufferization.manual_deallocation} : !b
  memref.dealloc %dynamic {bufferization.manual_deallocation} : memref<?xf32>
  memref.dealloc %own : !b
  memref.dealloc %a {bufferization.manual_deallocation} : !b
  memref.dealloc %b {bufferization.manual_deallocation} : !b
  func.return %returned : !b
}
