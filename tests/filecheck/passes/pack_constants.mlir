// RUN: xdsl-opt -p pack-constants %s | filecheck %s
// RUN: xdsl-opt -p pack-constants %s | filecheck %s --check-prefix=ADDED

// A kernel that reads constant weights is tiled, and the first call copies those weights into the
// order in which the tiles read them. ADDED shows the new functions.

!x = memref<48x64xf32>
!w = memref<64x96xf32>
!y = memref<48x96xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = {L1 = {size = 4096, line = 64}}, units = {simd = {bits = 256, registers = 16}}>} {
  "memref.global"() <{sym_name = "weights", type = !w, initial_value = dense<1.0> : tensor<64x96xf32>, constant, sym_visibility = "private"}> : () -> ()
  "memref.global"() <{sym_name = "state", type = !w, initial_value = dense<1.0> : tensor<64x96xf32>, sym_visibility = "private"}> : () -> ()

  func.func private @product(%x: !x, %w: !w, %y: !y) {
    linalg.matmul ins(%x, %w : !x, !w) outs(%y : !y)
    func.return
  }

  // CHECK-LABEL: func.func @layer(
  // CHECK-NEXT: func.call @layer_once()
  // CHECK-NEXT: %[[PACKED:.*]] = memref.get_global @layer_packed
  // CHECK-NEXT: func.call @kernel(%x, %y, %[[PACKED]])

  // The tiled kernel takes the packed weights, and no longer the original ones.
  // ADDED: func.func private @kernel(%x: memref<48x64xf32>, %y: memref<48x96xf32>, %[[PACKED:[a-z_0-9]+]]:
  // ADDED: %[[PANEL:.*]] = memref.subview %[[PACKED]][
  // ADDED: linalg.generic {{.*}} "reduction"{{.*}} ins(%{{.*}}, %[[PANEL]] : {{.*}} {dlti_target.tiled
  // ADDED: func.func private @layer_prepare()
  // ADDED-NEXT: %[[FROM:.*]] = memref.get_global @weights
  // ADDED-NEXT: %[[TO:.*]] = memref.get_global @layer_packed
  // ADDED-NEXT: func.call @kernel_pack(%[[FROM]], %[[TO]])
  func.func @layer(%x: !x, %y: !y) {
    %w = memref.get_global @weights : !w
    func.call @product(%x, %w, %y) : (!x, !w, !y) -> ()
    func.return
  }

  // CHECK-LABEL: func.func @one_copy_for_two_calls(
  // CHECK: memref.get_global @[[PACKED:.*_packed]] :
  // CHECK-NEXT: func.call @kernel(%x, %y,
  // CHECK-NEXT: memref.get_global @[[PACKED]] :
  // CHECK-NEXT: func.call @kernel(%x, %z,
  func.func @one_copy_for_two_calls(%x: !x, %y: !y, %z: !y) {
    %w = memref.get_global @weights : !w
    func.call @product(%x, %w, %y) : (!x, !w, !y) -> ()
    func.call @product(%x, %w, %z) : (!x, !w, !y) -> ()
    func.return
  }

  // An argument, or a global that is not `constant`, may change between calls.
  // CHECK-LABEL: func.func @only_constants(
  // CHECK: func.call @kernel(%x, %y,
  // CHECK-NEXT: func.call @product(%x, %given, %y)
  // CHECK-NEXT: func.call @product(%x, %state, %y)
  func.func @only_constants(%x: !x, %given: !w, %y: !y) {
    %w = memref.get_global @weights : !w
    %state = memref.get_global @state : !w
    func.call @product(%x, %w, %y) : (!x, !w, !y) -> ()
    func.call @product(%x, %given, %y) : (!x, !w, !y) -> ()
    func.call @product(%x, %state, %y) : (!x, !w, !y) -> ()
    func.return
  }
}
