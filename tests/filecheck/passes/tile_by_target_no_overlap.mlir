// RUN: xdsl-opt -p tile-by-target %s | filecheck %s

// Operands are followed back to the memory that they come from. Where that differs, or each
// element is only updated in place, the op is tiled. See also tile_by_target_left_alone.mlir.

!row = memref<256xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256}}>} {

  // CHECK-LABEL: func.func @in_place
  // CHECK: dlti_target.tiled
  func.func @in_place(%a: !row) {
    linalg.mul ins(%a, %a : !row, !row) outs(%a : !row)
    func.return
  }

  // Each call of @make allocates a new buffer.
  // CHECK-LABEL: func.func @on_new_buffers
  // CHECK: dlti_target.tiled
  func.func @on_new_buffers(%from: !row, %to: !row) {
    linalg.copy ins(%from : !row) outs(%to : !row)
    func.return
  }
  func.func private @make() -> !row {
    %new = memref.alloc() : !row
    func.return %new : !row
  }
  func.func @caller() {
    %first = func.call @make() : () -> !row
    %second = func.call @make() : () -> !row
    func.call @on_new_buffers(%first, %second) : (!row, !row) -> ()
    func.return
  }

  // CHECK-LABEL: func.func @either_input
  // CHECK: dlti_target.tiled
  func.func @either_input(%flag: i1, %a: !row, %b: !row, %to: !row) {
    %from = scf.if %flag -> (!row) {
      scf.yield %a : !row
    } else {
      scf.yield %b : !row
    }
    linalg.copy ins(%from : !row) outs(%to : !row)
    func.return
  }
}
