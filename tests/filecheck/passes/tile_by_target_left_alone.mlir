// RUN: xdsl-opt -p tile-by-target,vectorize-by-target %s | filecheck %s
// RUN: tdx explain %s | filecheck %s --check-prefix=WHY

// An op that cannot be transformed safely stays as it is, and `tdx explain` says why. That holds up
// nothing else: each function ends with a fill, which is vectorized.

#identity = affine_map<(i) -> (i)>
!row = memref<8xf32>

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<units = {avx2 = {bits = 256}}>} {

  // CHECK-LABEL: func.func @views_of_one_buffer(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.copy
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.copy in function @views_of_one_buffer,
  // WHY: left alone operands 0 and 1 may overlap
  func.func @views_of_one_buffer(%buffer: memref<65xf32>, %x: f32, %other: !row) {
    %from = memref.subview %buffer[0] [64] [1] : memref<65xf32> to memref<64xf32, strided<[1]>>
    %to = memref.subview %buffer[1] [64] [1] : memref<65xf32> to memref<64xf32, strided<[1], offset: 1>>
    linalg.copy ins(%from : memref<64xf32, strided<[1]>>) outs(%to : memref<64xf32, strided<[1], offset: 1>>)
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // Arguments are taken not to overlap, unless a call shows that they do.
  // CHECK-LABEL: func.func @transposes(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.transpose
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.transpose in function @transposes,
  // WHY: left alone operands 0 and 1 may overlap
  func.func @transposes(%in: memref<32x32xf32>, %out: memref<32x32xf32>, %x: f32, %other: !row) {
    linalg.transpose ins(%in : memref<32x32xf32>) outs(%out : memref<32x32xf32>) permutation = [1, 0]
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }
  func.func @passes_one_buffer_twice(%buffer: memref<32x32xf32>, %x: f32, %other: !row) {
    func.call @transposes(%buffer, %buffer, %x, %other) : (memref<32x32xf32>, memref<32x32xf32>, f32, !row) -> ()
    func.return
  }

  // CHECK-LABEL: func.func @rows_that_overlap(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.copy
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.copy in function @rows_that_overlap,
  // WHY: left alone elements of operand 1 share memory
  func.func @rows_that_overlap(%in: memref<8x8xf32>, %out: memref<8x8xf32, strided<[4, 1]>>, %x: f32, %other: !row) {
    linalg.copy ins(%in : memref<8x8xf32>) outs(%out : memref<8x8xf32, strided<[4, 1]>>)
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @loads_its_output(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.generic
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.generic in function @loads_its_output,
  // WHY: left alone the body loads from memory that may overlap operand 0
  func.func @loads_its_output(%out: !row, %at: index, %x: f32, %other: !row) {
    linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel"]}
        outs(%out : !row) {
    ^bb0(%old: f32):
      %other_element = memref.load %out[%at] : !row
      %sum = arith.addf %old, %other_element : f32
      linalg.yield %sum : f32
    }
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @side_effect(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.generic
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.generic in function @side_effect,
  // WHY: left alone memref.store in the body may have side effects
  func.func @side_effect(%out: !row, %last: memref<f32>, %x: f32, %other: !row) {
    linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel"]}
        outs(%out : !row) {
    ^bb0(%old: f32):
      memref.store %old, %last[] : memref<f32>
      linalg.yield %old : f32
    }
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @no_output(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.generic
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.generic in function @no_output,
  // WHY: left alone it has no output
  func.func @no_output(%in: !row, %x: f32, %other: !row) {
    linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel"]}
        ins(%in : !row) {
    ^bb0(%element: f32):
      linalg.yield
    }
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @no_iterations(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.copy
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.copy in function @no_iterations,
  // WHY: left alone it has no iterations
  func.func @no_iterations(%in: memref<0xf32>, %out: memref<0xf32>, %x: f32, %other: !row) {
    linalg.copy ins(%in : memref<0xf32>) outs(%out : memref<0xf32>)
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @no_rectangular_tile(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.generic
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.generic in function @no_rectangular_tile,
  // WHY: left alone no loop can be tiled
  func.func @no_rectangular_tile(%in: memref<32xf32>, %out: memref<64xf32>, %x: f32, %other: !row) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, #identity], iterator_types = ["parallel"]}
        ins(%in : memref<32xf32>) outs(%out : memref<64xf32>) {
    ^bb0(%element: f32, %old: f32):
      linalg.yield %element : f32
    }
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @shuffled_layout(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.copy
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.copy in function @shuffled_layout,
  // WHY: left alone the layout of memref<8xf32, affine_map
  // WHY: strided
  func.func @shuffled_layout(%in: !row,
      %out: memref<8xf32, affine_map<(i) -> (i mod 4 * 2 + i floordiv 4)>>, %x: f32, %other: !row) {
    linalg.copy ins(%in : !row) outs(%out : memref<8xf32, affine_map<(i) -> (i mod 4 * 2 + i floordiv 4)>>)
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }

  // CHECK-LABEL: func.func @encoded_tensor(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.sqrt
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.sqrt in function @encoded_tensor,
  // WHY: left alone it has a tensor operand that could not be given a buffer
  func.func @encoded_tensor(%in: tensor<8xf32, "compressed">, %x: f32, %other: !row) -> tensor<8xf32, "compressed"> {
    %r = linalg.sqrt ins(%in : tensor<8xf32, "compressed">) outs(%in : tensor<8xf32, "compressed">) -> tensor<8xf32, "compressed">
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return %r : tensor<8xf32, "compressed">
  }

  // CHECK-LABEL: func.func @nothing_to_go_by(
  // CHECK-NOT: {{scf.for|dlti_target.tiled}}
  // CHECK: linalg.copy
  // CHECK-NOT: dlti_target.tiled
  // CHECK: vector.store %{{.*}}, %other
  // WHY-LABEL: linalg.copy in function @nothing_to_go_by,
  // WHY: left alone its target describes no memory and no units
  func.func @nothing_to_go_by(%in: !row, %out: !row, %x: f32, %other: !row) {
    dlti_target.scope <spec = #dlti_target.target<rack = "B4">> {
      linalg.copy ins(%in : !row) outs(%out : !row)
      dlti_target.yield
    }
    linalg.fill ins(%x : f32) outs(%other : !row)
    func.return
  }
}
