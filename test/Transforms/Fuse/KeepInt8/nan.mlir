// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s

// CHECK: may be given NaN, which it would lose

!y = tensor<1x4x2xf32>

// CHECK-LABEL: @finite
// CHECK: qfuse.pool max {{.*}} -> tensor<1x2x2xi8>
func.func @finite(%x: tensor<1x4x2xi8>, %given: tensor<1x1x2xf32>) -> tensor<1x2x2xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<0> : tensor<i8>
  %w = arith.constant dense<3> : tensor<2x2xi8>
  %known = arith.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32>
  %0 = qfuse.dequantize %x, %s, %z : (tensor<1x4x2xi8>, tensor<f32>, tensor<i8>) -> !y
  %1 = qfuse.dequantize %w, %s, %z : (tensor<2x2xi8>, tensor<f32>, tensor<i8>) -> tensor<2x2xf32>
  %2 = qfuse.matmul %0, %1 : (!y, tensor<2x2xf32>) -> !y
  %3 = qfuse.add %2, %known : (!y, tensor<1x1x2xf32>) -> !y
  %4 = qfuse.pool max %3 window [2] strides [2] dilations [1] padding [0, 0] : (!y) -> tensor<1x2x2xf32>
  %5 = qfuse.quantize %4, %s, %z : (tensor<1x2x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2x2xi8>
  return %5 : tensor<1x2x2xi8>
}

// CHECK-LABEL: @perhaps_nan
// CHECK: qfuse.pool max {{.*}} -> tensor<1x2x2xf32>
func.func @perhaps_nan(%x: tensor<1x4x2xi8>, %given: tensor<1x1x2xf32>) -> tensor<1x2x2xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<0> : tensor<i8>
  %w = arith.constant dense<3> : tensor<2x2xi8>
  %known = arith.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32>
  %0 = qfuse.dequantize %x, %s, %z : (tensor<1x4x2xi8>, tensor<f32>, tensor<i8>) -> !y
  %1 = qfuse.dequantize %w, %s, %z : (tensor<2x2xi8>, tensor<f32>, tensor<i8>) -> tensor<2x2xf32>
  %2 = qfuse.matmul %0, %1 : (!y, tensor<2x2xf32>) -> !y
  %3 = qfuse.add %2, %given : (!y, tensor<1x1x2xf32>) -> !y
  %4 = qfuse.pool max %3 window [2] strides [2] dilations [1] padding [0, 0] : (!y) -> tensor<1x2x2xf32>
  %5 = qfuse.quantize %4, %s, %z : (tensor<1x2x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2x2xi8>
  return %5 : tensor<1x2x2xi8>
}
