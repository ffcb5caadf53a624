// RUN: xdsl-opt -p fuse-by-target %s | filecheck %s

builtin.module attributes {dlti_target.spec = #dlti_target.cpu<
    memory = {L1 = {size = 32768}}, units = {simd = {bits = 256, registers = 16}}>} {

  // Rows of 7 and of 5 fill no vector, and 16 channels do. The layout spreads through the
  // elementwise op to the next convolution. Only the result goes back to the order it was given in.
  // CHECK-LABEL: func.func @channels_go_last(
  // CHECK: linalg.generic {{.*}}"reduction"]} {{.*}} outs(%{{.*}} : tensor<7x7x16xf32>)
  // CHECK: %[[SQUARE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<7x7x16xf32>)
  // CHECK: linalg.generic {{.*}}"reduction"]} ins(%[[SQUARE]], {{.*}} outs(%{{.*}} : tensor<5x5x16xf32>)
  // CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<16x5x5xf32>)
  func.func @channels_go_last(%x: tensor<1x3x9x9xf32>) -> tensor<1x16x5x5xf32> {
    %v = arith.constant dense_resource<v> : tensor<16x3x3x3xf32>
    %w = arith.constant dense_resource<w> : tensor<16x16x3x3xf32>
    %zeros7 = arith.constant dense<0.0> : tensor<1x16x7x7xf32>
    %zeros5 = arith.constant dense<0.0> : tensor<1x16x5x5xf32>
    %a = linalg.conv_2d_nchw_fchw {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
        ins(%x, %v : tensor<1x3x9x9xf32>, tensor<16x3x3x3xf32>) outs(%zeros7 : tensor<1x16x7x7xf32>) -> tensor<1x16x7x7xf32>
    %b = linalg.mul ins(%a, %a : tensor<1x16x7x7xf32>, tensor<1x16x7x7xf32>) outs(%zeros7 : tensor<1x16x7x7xf32>) -> tensor<1x16x7x7xf32>
    %c = linalg.conv_2d_nchw_fchw {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
        ins(%b, %w : tensor<1x16x7x7xf32>, tensor<16x16x3x3xf32>) outs(%zeros5 : tensor<1x16x5x5xf32>) -> tensor<1x16x5x5xf32>
    func.return %c : tensor<1x16x5x5xf32>
  }

  // The product writes its rows where the transpose would have put them.
  // CHECK-LABEL: func.func @a_transpose_vanishes(
  // CHECK: %[[R:.*]] = linalg.generic {{.*}}"reduction"]} {{.*}} outs(%{{.*}} : tensor<4x2x16xf32>)
  // CHECK-NOT: linalg.generic
  // CHECK: func.return %[[R]]
  func.func @a_transpose_vanishes(%x: tensor<8x8xf32>, %w: tensor<8x16xf32>) -> tensor<4x2x16xf32> {
    %zeros = arith.constant dense<0.0> : tensor<8x16xf32>
    %y = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x16xf32>) outs(%zeros : tensor<8x16xf32>) -> tensor<8x16xf32>
    %split = tensor.expand_shape %y [[0, 1], [2]] output_shape [2, 4, 16] : tensor<8x16xf32> into tensor<2x4x16xf32>
    %e = tensor.empty() : tensor<4x2x16xf32>
    %r = linalg.transpose ins(%split : tensor<2x4x16xf32>) outs(%e : tensor<4x2x16xf32>) permutation = [1, 0, 2]
    func.return %r : tensor<4x2x16xf32>
  }
}
