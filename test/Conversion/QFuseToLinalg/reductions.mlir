// RUN: qfuse-opt %s --qfuse-to-linalg --mlir-print-local-scope | FileCheck %s --implicit-check-not=qfuse.

// CHECK-LABEL: @mean_of_halves
// CHECK: ["parallel", "reduction"]{{.*}} outs(%{{.*}} : tensor<?xf32>)
// CHECK: arith.addf %{{.*}} fastmath<reassoc> : f32
// CHECK: arith.divf %{{.*}} : f32
// CHECK: arith.truncf %{{.*}} : f32 to f16
func.func @mean_of_halves(%x: tensor<?x8xf16>) -> tensor<?x1xf16> {
  %0 = qfuse.reduce mean %x axes [1] : (tensor<?x8xf16>) -> tensor<?x1xf16>
  return %0 : tensor<?x1xf16>
}

// CHECK-LABEL: @matmul
// CHECK: cf.assert %{{.*}}rows differ in number"
// CHECK: (d0, d1, d2, d3) -> (d0, d1, d2)>, affine_map<(d0, d1, d2, d3) -> (d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
// CHECK: arith.mulf %{{.*}} : f32
// CHECK: arith.truncf %{{.*}} : f32 to bf16
func.func @matmul(%x: tensor<2x3x?xbf16>, %w: tensor<8x4xbf16>) -> tensor<2x3x4xbf16> {
  %0 = qfuse.matmul %x, %w : (tensor<2x3x?xbf16>, tensor<8x4xbf16>) -> tensor<2x3x4xbf16>
  return %0 : tensor<2x3x4xbf16>
}

// CHECK-LABEL: @grouped_conv
// CHECK: cf.assert %{{.*}}the window is larger than the padded input along axis 1"
// CHECK: tensor.pad %arg0 low[0, 1, 0] high[0, 0, 0]
// CHECK: -> (d0, d1 * 2 + d2 * 3, d4 * 2 + d3)>
// CHECK: tensor.collapse_shape
func.func @grouped_conv(%x: tensor<1x?x4xf32>, %w: tensor<6x2x3xf32>) -> tensor<1x?x6xf32> {
  %0 = qfuse.conv %x, %w strides [2] dilations [3] padding [1, 0] groups 2
      : (tensor<1x?x4xf32>, tensor<6x2x3xf32>) -> tensor<1x?x6xf32>
  return %0 : tensor<1x?x6xf32>
}

// CHECK-LABEL: @max_pool
// CHECK: %[[LOWEST:.*]] = arith.constant -128 : i8
// CHECK: tensor.yield %[[LOWEST]]
// CHECK: arith.maxsi
func.func @max_pool(%x: tensor<1x4x2xi8>) -> tensor<1x4x2xi8> {
  %0 = qfuse.pool max %x window [3] strides [1] dilations [1] padding [1, 1]
      : (tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
  return %0 : tensor<1x4x2xi8>
}

// A fused op goes through its decomposition, and that of its softmax.
// CHECK-LABEL: @attention
// CHECK: arith.mulf
// CHECK: arith.maximumf
// CHECK: math.exp
// CHECK: arith.mulf
func.func @attention(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %0 = qfuse.attention %x, %x, %x [] : (tensor<?x8xf32>, tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}
