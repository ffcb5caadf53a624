// RUN: xdsl-opt -p simplify-tensors %s | filecheck %s

#rows = affine_map<(i, j) -> (i)>
#same = affine_map<(i, j) -> (i, j)>
!x = tensor<4x8xf32>

// A private function on tensors is inlined, and then removed.
// CHECK-LABEL: func.func @inlines
// CHECK-NEXT: %[[ROOTS:.*]] = linalg.sqrt ins(%a :
// CHECK-NEXT: func.return %[[ROOTS]]
// CHECK-NOT: @roots
func.func @inlines(%a: !x) -> !x {
  %r = func.call @roots(%a) : (!x) -> !x
  func.return %r : !x
}
func.func private @roots(%x: !x) -> !x {
  %r = linalg.sqrt ins(%x : !x) outs(%x : !x) -> !x
  func.return %r : !x
}

// CHECK-LABEL: func.func @public_callee_stays
// CHECK-NEXT: linalg.exp ins(%a :
// CHECK: func.func @powers
func.func @public_callee_stays(%a: !x) -> !x {
  %r = func.call @powers(%a) : (!x) -> !x
  func.return %r : !x
}
func.func @powers(%x: !x) -> !x {
  %r = linalg.exp ins(%x : !x) outs(%x : !x) -> !x
  func.return %r : !x
}

// Of these two calls, the one that runs on another target stays.
// CHECK-LABEL: func.func @other_target
// CHECK-NEXT: %[[POWERS:.*]] = linalg.exp
// CHECK-NEXT: func.call @elsewhere(%[[POWERS]])
func.func @other_target(%a: !x) -> !x {
  %b = func.call @powers(%a) : (!x) -> !x
  %c = func.call @elsewhere(%b) : (!x) -> !x
  func.return %c : !x
}
func.func private @elsewhere(%x: !x) -> !x attributes {dlti_target.spec = #dlti_target.cpu<cores = 3>} {
  func.return %x : !x
}

// CHECK-LABEL: func.func @dead_ops
// CHECK-NEXT: func.return %a
func.func @dead_ops(%a: !x) -> !x {
  %empty = tensor.empty() : !x
  %unused = linalg.sqrt ins(%a : !x) outs(%empty : !x) -> !x
  func.return %a : !x
}

// Without the index that nothing reads, this is a plain maximum, which may be reordered.
// CHECK-LABEL: func.func @dead_result
// CHECK-NEXT: linalg.generic {{.*}} ins(%a : tensor<4x8xf32>) outs(%lowest : tensor<4xf32>)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[MAXIMUM:.*]] = arith.maximumf
// CHECK-NEXT: linalg.yield %[[MAXIMUM]] : f32
func.func @dead_result(%a: !x, %lowest: tensor<4xf32>, %zeros: tensor<4xi64>) -> tensor<4xf32> {
  %top, %where = linalg.generic {indexing_maps = [#same, #rows, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%a : !x) outs(%lowest, %zeros : tensor<4xf32>, tensor<4xi64>) {
  ^bb0(%x: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %maximum = arith.maximumf %x, %best : f32
    %above = arith.cmpf ogt, %x, %best : f32
    %next = arith.select %above, %here, %at : i64
    linalg.yield %maximum, %next : f32, i64
  } -> tensor<4xf32>, tensor<4xi64>
  func.return %top : tensor<4xf32>
}

// CHECK-LABEL: func.func @unread_input
// CHECK-NEXT: linalg.generic {{.*}} ins(%a : tensor<4x8xf32>) outs(%c :
func.func @unread_input(%a: !x, %b: !x, %c: !x) -> !x {
  %r = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : !x, !x) outs(%c : !x) {
  ^bb0(%x: f32, %y: f32, %old: f32):
    %negated = arith.negf %x : f32
    linalg.yield %negated : f32
  } -> !x
  func.return %r : !x
}

// Each row's index is checked once, in an op of its own, before any row is looked up.
// CHECK-LABEL: func.func @assertion
// CHECK: linalg.generic {{.*}} iterator_types = ["parallel"]} ins(%ids :
// CHECK: cf.assert {{.*}} "no such row"
// CHECK: linalg.generic {{.*}} iterator_types = ["parallel", "parallel"]} ins(%ids :
// CHECK-NOT: cf.assert
// CHECK: tensor.extract %table
func.func @assertion(%ids: tensor<4xi64>, %table: tensor<100x8xf32>, %init: !x) -> !x {
  %limit = arith.constant 100 : i64
  %r = linalg.generic {indexing_maps = [#rows, #same], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xi64>) outs(%init : !x) {
  ^bb0(%id: i64, %old: f32):
    %inside = arith.cmpi ult, %id, %limit : i64
    cf.assert %inside, "no such row"
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %entry = tensor.extract %table[%row, %column] : tensor<100x8xf32>
    linalg.yield %entry : f32
  } -> !x
  func.return %r : !x
}
