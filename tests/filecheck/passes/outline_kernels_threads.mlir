// RUN: xdsl-opt -p outline-kernels %s | filecheck %s

// Starting the threads would take longer than the small fill does, so its kernel gets none.

builtin.module attributes {dlti_target.options = #dlti_target.options<num_threads = 2>} {
  // CHECK: func.func private @kernel({{.*}}memref<64xf32>) attributes {{.*}}num_threads = 1
  // CHECK: func.func private @kernel_1({{.*}}memref<1000000xf32>) attributes {passthrough
  func.func @f(%small: memref<64xf32>, %large: memref<1000000xf32>, %x: f32) {
    linalg.fill ins(%x : f32) outs(%small : memref<64xf32>)
    linalg.fill ins(%x : f32) outs(%large : memref<1000000xf32>)
    func.return
  }
}
