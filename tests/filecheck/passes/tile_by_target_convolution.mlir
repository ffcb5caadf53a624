// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=0,1,4}' %s | filecheck %s
// RUN: xdsl-opt -p 'tile-by-target{tile_sizes=0,1,4},vectorize-by-target' %s | filecheck %s --check-prefix=VECTOR

// A convolution is tiled from its indexing maps, like any other op. Its loops are the batch, the
// output's rows, columns and features, then the window's rows and columns and the channels.

// A tile is 1 x 4 pixels. With a stride of 2 and a 3 x 3 window it reads 3 x 9 pixels of the
// image, which start at twice its own position. All tiles read all of the weights.
// CHECK-LABEL: func.func @convolution
// CHECK: scf.for %[[ROW:.*]] = %{{.*}} to
// CHECK: scf.for %[[COLUMN:.*]] = %{{.*}} to
// CHECK-DAG: %[[TOP:.*]] = arith.muli %[[ROW]],
// CHECK-DAG: %[[LEFT:.*]] = arith.muli %[[COLUMN]],
// CHECK: %[[WINDOWS:.*]] = memref.subview %image[0, %[[TOP]], %[[LEFT]], 0] [1, 3, 9, 4]
// CHECK: %[[PIXELS:.*]] = memref.subview %out[0, %[[ROW]], %[[COLUMN]], 0] [1, 1, 4, 8]
// CHECK: linalg.generic {{.*}} ins(%[[WINDOWS]], %weights : {{.*}} outs(%[[PIXELS]] : {{.*}} {dlti_target.tiled

// Each pixel's 8 features are one vector. The four stay in registers across the window and the
// channels, and take an element of the image times a vector of weights at each step.
// VECTOR-LABEL: func.func @convolution
// VECTOR: scf.for {{.*}} iter_args({{.*}}) -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// VECTOR: %[[PIXEL:.*]] = memref.load
// VECTOR-NEXT: %[[WEIGHTS:.*]] = vector.load %weights
// VECTOR-NEXT: %[[SPLAT:.*]] = vector.broadcast %[[PIXEL]]
// VECTOR-NEXT: vector.fma %[[SPLAT]], %[[WEIGHTS]],
// VECTOR-NOT: vector.store
// VECTOR: scf.yield
// VECTOR-COUNT-4: vector.store
func.func @convolution(%image: memref<1x9x17x4xf32>, %weights: memref<3x3x4x8xf32>, %out: memref<1x4x8x8xf32>)
    attributes {dlti_target.spec = #dlti_target.cpu<units = {simd = {bits = 256, registers = 16}}>} {
  linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%image, %weights : memref<1x9x17x4xf32>, memref<3x3x4x8xf32>) outs(%out : memref<1x4x8x8xf32>)
  func.return
}
