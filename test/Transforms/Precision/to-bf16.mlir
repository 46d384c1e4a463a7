// RUN: qfuse-opt %s --qfuse-to-bf16 | FileCheck %s

// Only the ends of a chain are converted, and constants at once.
// CHECK-LABEL: @chain
// CHECK-DAG: %[[W:.*]] = arith.constant dense<1.000980e-01> : tensor<4x4xbf16>
// CHECK-DAG: %[[X:.*]] = qfuse.cast %arg0 : (tensor<?x4xf32>) -> tensor<?x4xbf16>
// CHECK: %[[P:.*]] = qfuse.fused_matmul %[[X]], %[[W]] activation <gelu> {{.*}} -> tensor<?x4xbf16>
// CHECK-NEXT: %[[T:.*]] = qfuse.transpose %[[P]] [1, 0] : (tensor<?x4xbf16>)
// CHECK-NEXT: %[[N:.*]] = qfuse.bn_relu %[[T]], {{.*}} -> tensor<4x?xbf16>
// CHECK-NEXT: %[[R:.*]] = qfuse.cast %[[N]] : (tensor<4x?xbf16>) -> tensor<4x?xf32>
// CHECK-NEXT: qfuse.exp %[[R]]
func.func @chain(%x: tensor<?x4xf32>, %v: tensor<4xf32>) -> tensor<4x?xf32> {
  %w = arith.constant dense<0.1> : tensor<4x4xf32>
  %0 = qfuse.fused_matmul %x, %w activation <gelu> : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<?x4xf32>) -> tensor<4x?xf32>
  %2 = qfuse.bn_relu %1, %v, %v, %v, %v axis 0 epsilon 1.0e-5
      : (tensor<4x?xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4x?xf32>
  %3 = qfuse.exp %2 : (tensor<4x?xf32>) -> tensor<4x?xf32>
  return %3 : tensor<4x?xf32>
}

// CHECK-LABEL: @finite_masks
// CHECK: qfuse.clamp %arg1 low -3.38953{{.*}}E+38
// CHECK: qfuse.attention {{.*}} keep %arg2 else -3.38953{{.*}}E+38] {{.*}} -> tensor<4x4xbf16>
func.func @finite_masks(%x: tensor<4x4xf32>, %mask: tensor<1x4xf32>, %keep: tensor<1x4xi1>) -> tensor<4x4xf32> {
  %0 = qfuse.attention %x, %x, %x [add %mask, keep %keep else -3.40282347E+38]
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<1x4xf32>, tensor<1x4xi1>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @untouched
// CHECK-NOT: bf16
func.func @untouched(%x: tensor<4x4xf64>, %y: tensor<4x4xf32>, %s: tensor<f32>) -> (tensor<4x4xf64>, tensor<4x4xf32>) {
  %0 = qfuse.matmul %x, %x : (tensor<4x4xf64>, tensor<4x4xf64>) -> tensor<4x4xf64>
  %1 = qfuse.attention %y, %y, %y [round %s from -128.0]
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<f32>) -> tensor<4x4xf32>
  return %0, %1 : tensor<4x4xf64>, tensor<4x4xf32>
}

// Two ties, a value that overflows, and a NaN whose payload is all in its low bits.
// CHECK-LABEL: @rounds_weights
// CHECK: dense<{{\[\[}}1.000000e+00, 1.015630e+00, 0x7F80, 0x7FC0]]> : tensor<1x4xbf16>
// CHECK: qfuse.matmul {{.*}}qfuse.excess_precision
func.func @rounds_weights(%x: tensor<2x1xf32>) -> tensor<2x4xf32> {
  %w = arith.constant dense<[[1.00390625, 1.01171875, 0x7F7FFFFF, 0x7F800001]]> : tensor<1x4xf32>
  %0 = qfuse.matmul %x, %w : (tensor<2x1xf32>, tensor<1x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: @pools
// CHECK: qfuse.pool max {{.*}} -> tensor<1x7x4xbf16>
// CHECK: qfuse.pool average {{.*}} -> tensor<1x6x4xf32>
// CHECK: qfuse.pool max {{.*}} -> tensor<1x5x4xf32>
func.func @pools(%x: tensor<1x8x4xf32>, %w: tensor<4x4xf32>) -> tensor<1x5x4xf32> {
  %0 = qfuse.matmul %x, %w : (tensor<1x8x4xf32>, tensor<4x4xf32>) -> tensor<1x8x4xf32>
  %1 = qfuse.pool max %0 window [2] strides [1] dilations [1] padding [0, 0] : (tensor<1x8x4xf32>) -> tensor<1x7x4xf32>
  %2 = qfuse.pool average %1 window [2] strides [1] dilations [1] padding [0, 0] : (tensor<1x7x4xf32>) -> tensor<1x6x4xf32>
  %3 = qfuse.pool max %2 window [2] strides [1] dilations [1] padding [0, 0] : (tensor<1x6x4xf32>) -> tensor<1x5x4xf32>
  return %3 : tensor<1x5x4xf32>
}
