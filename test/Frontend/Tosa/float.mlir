// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=tosa.

!f = tensor<3x4xf32>
!b = tensor<3x4xi1>
!zero = tensor<1xf32>

// CHECK-LABEL: @elementwise
// CHECK: qfuse.sub
// CHECK: qfuse.sigmoid
// CHECK: qfuse.pow
// CHECK: math.log
// CHECK: qfuse.erf
// CHECK: qfuse.tanh
// CHECK: qfuse.neg
// CHECK: qfuse.compare ge
// CHECK: qfuse.compare gt
// CHECK: qfuse.compare ne
// CHECK: qfuse.min
// CHECK: qfuse.select
func.func @elementwise(%x: !f, %row: tensor<1x4xf32>) -> !f {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.sub %x, %row : (!f, tensor<1x4xf32>) -> !f
  %1 = tosa.sigmoid %0 : (!f) -> !f
  %2 = tosa.pow %1, %x : (!f, !f) -> !f
  %3 = tosa.log %2 : (!f) -> !f
  %4 = tosa.erf %3 : (!f) -> !f
  %5 = tosa.tanh %4 : (!f) -> !f
  %6 = tosa.negate %5, %zero, %zero : (!f, !zero, !zero) -> !f
  %7 = tosa.greater_equal %6, %x : (!f, !f) -> !b
  %8 = tosa.greater %0, %x : (!f, !f) -> !b
  %9 = tosa.logical_xor %7, %8 : (!b, !b) -> !b
  %10 = tosa.minimum %x, %0 : (!f, !f) -> !f
  %11 = tosa.select %9, %6, %10 : (!b, !f, !f) -> !f
  return %11 : !f
}

// The bound stays, since it turns infinity into the largest float.
// CHECK-LABEL: @relu
// CHECK-NEXT: qfuse.clamp %arg0 high 3.40282
func.func @relu(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tosa.clamp %x {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32} : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// The slice cuts off a row that no window reaches.
// CHECK-LABEL: @conv
// CHECK: %[[W:.*]] = qfuse.transpose %arg1 [0, 3, 1, 2]
// CHECK: qfuse.conv %arg0, %[[W]] strides [2, 1] dilations [1, 2] padding [1, 2, 0, 1]
// CHECK: qfuse.add
func.func @conv(%x: tensor<1x5x4x3xf32>, %w: tensor<2x3x2x3xf32>, %bias: tensor<2xf32>) -> tensor<1x2x5x2xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %start = tosa.const_shape {values = dense<0> : tensor<4xindex>} : () -> !tosa.shape<4>
  %size = tosa.const_shape {values = dense<[1, 4, 4, 3]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %0 = tosa.slice %x, %start, %size : (tensor<1x5x4x3xf32>, !tosa.shape<4>, !tosa.shape<4>) -> tensor<1x4x4x3xf32>
  %1 = tosa.conv2d %0, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 0, 2, 1>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 2>}
      : (tensor<1x4x4x3xf32>, tensor<2x3x2x3xf32>, tensor<2xf32>, !zero, !zero) -> tensor<1x2x5x2xf32>
  return %1 : tensor<1x2x5x2xf32>
}

// CHECK-LABEL: @depthwise_and_pools
// CHECK: qfuse.conv {{.*}} groups 3
// CHECK: qfuse.pool max
// CHECK: qfuse.pool average %
func.func @depthwise_and_pools(%x: tensor<1x4x4x3xf32>, %w: tensor<2x2x3x2xf32>, %bias: tensor<6xf32>) -> tensor<1x3x3x6xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x4x4x3xf32>, tensor<2x2x3x2xf32>, tensor<6xf32>, !zero, !zero) -> tensor<1x3x3x6xf32>
  %1 = tosa.max_pool2d %0 {kernel = array<i64: 2, 2>, pad = array<i64: 1, 0, 0, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x3x3x6xf32>) -> tensor<1x3x3x6xf32>
  %2 = tosa.avg_pool2d %1, %zero, %zero
      {acc_type = f32, kernel = array<i64: 3, 3>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x3x3x6xf32>, !zero, !zero) -> tensor<1x3x3x6xf32>
  return %2 : tensor<1x3x3x6xf32>
}

// CHECK-LABEL: @movement
// CHECK: qfuse.broadcast %{{.*}} to [2, 3, 4]
// CHECK: tensor.pad
// CHECK: qfuse.transpose
// CHECK: tensor.concat dim(0)
// CHECK: qfuse.gather
func.func @movement(%x: !f, %ids: tensor<1x5xi32>) -> tensor<1x5x7xf32> {
  %times = tosa.const_shape {values = dense<[2, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %pads = tosa.const_shape {values = dense<[1, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %shape = tosa.const_shape {values = dense<[1, -1, 7]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %border = "tosa.const"() {values = dense<9.0> : !zero} : () -> !zero
  %0 = tosa.tile %x, %times : (!f, !tosa.shape<2>) -> tensor<6x4xf32>
  %1 = tosa.pad %0, %pads, %border : (tensor<6x4xf32>, !tosa.shape<4>, !zero) -> tensor<7x6xf32>
  %2 = tosa.transpose %1 {perms = array<i32: 1, 0>} : (tensor<7x6xf32>) -> tensor<6x7xf32>
  %3 = tosa.concat %2, %2 {axis = 0 : i32} : (tensor<6x7xf32>, tensor<6x7xf32>) -> tensor<12x7xf32>
  %4 = tosa.reshape %3, %shape : (tensor<12x7xf32>, !tosa.shape<3>) -> tensor<1x12x7xf32>
  %5 = tosa.gather %4, %ids : (tensor<1x12x7xf32>, tensor<1x5xi32>) -> tensor<1x5x7xf32>
  return %5 : tensor<1x5x7xf32>
}

// CHECK-LABEL: @dynamic_batch
// CHECK: qfuse.reshape %arg0 to [%{{.*}}, 3, 4]
// CHECK: qfuse.matmul
// CHECK: qfuse.reduce sum %{{.*}} axes [1, 2]
func.func @dynamic_batch(%x: tensor<?x12xf32>, %y: tensor<?x4x2xf32>) -> tensor<?x1x1xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %shape = tosa.const_shape {values = dense<[-1, 3, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %0 = tosa.reshape %x, %shape : (tensor<?x12xf32>, !tosa.shape<3>) -> tensor<?x3x4xf32>
  %1 = tosa.matmul %0, %y, %zero, %zero : (tensor<?x3x4xf32>, tensor<?x4x2xf32>, !zero, !zero) -> tensor<?x3x2xf32>
  %2 = tosa.reduce_sum %1 {axis = 2 : i32} : (tensor<?x3x2xf32>) -> tensor<?x3x1xf32>
  %3 = tosa.reduce_sum %2 {axis = 1 : i32} : (tensor<?x3x1xf32>) -> tensor<?x1x1xf32>
  return %3 : tensor<?x1x1xf32>
}

// CHECK-LABEL: @dense_layer
// CHECK: %[[PRODUCT:.*]] = qfuse.matmul %arg0, %{{.*}} : (tensor<3x4xf32>, tensor<4x1xf32>)
// CHECK: return %[[PRODUCT]]
func.func @dense_layer(%x: !f) -> tensor<3x1xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %w = "tosa.const"() {values = dense<[[[1.0], [2.0], [3.0], [4.0]]]> : tensor<1x4x1xf32>} : () -> tensor<1x4x1xf32>
  %in = tosa.const_shape {values = dense<[1, 3, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %out = tosa.const_shape {values = dense<[3, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.reshape %x, %in : (!f, !tosa.shape<3>) -> tensor<1x3x4xf32>
  %1 = tosa.matmul %0, %w, %zero, %zero : (tensor<1x3x4xf32>, tensor<1x4x1xf32>, !zero, !zero) -> tensor<1x3x1xf32>
  %2 = tosa.reshape %1, %out : (tensor<1x3x1xf32>, !tosa.shape<2>) -> tensor<3x1xf32>
  return %2 : tensor<3x1xf32>
}
