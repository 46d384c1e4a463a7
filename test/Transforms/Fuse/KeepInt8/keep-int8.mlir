// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s

// CHECK-LABEL: @through_moves
// CHECK-NOT: quantize
// CHECK: qfuse.pool max %arg0 {{.*}} -> tensor<?x2x4xi8>
// CHECK: tensor.concat {{.*}} -> tensor<?x2x8xi8>
// CHECK: %[[R:.*]] = qfuse.transpose {{.*}} -> tensor<?x8x2xi8>
// CHECK-NEXT: return %[[R]]
func.func @through_moves(%x: tensor<?x4x4xi8>, %y: tensor<?x2x4xi8>, %z: tensor<i8>) -> tensor<?x8x2xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %0 = qfuse.dequantize %x, %s, %z : (tensor<?x4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<?x4x4xf32>
  %1 = qfuse.pool max %0 window [2] strides [2] dilations [1] padding [0, 0] : (tensor<?x4x4xf32>) -> tensor<?x2x4xf32>
  %2 = qfuse.dequantize %y, %s, %z : (tensor<?x2x4xi8>, tensor<f32>, tensor<i8>) -> tensor<?x2x4xf32>
  %3 = tensor.concat dim(2) %1, %2 : (tensor<?x2x4xf32>, tensor<?x2x4xf32>) -> tensor<?x2x8xf32>
  %4 = qfuse.quantize %3, %s, %z : (tensor<?x2x8xf32>, tensor<f32>, tensor<i8>) -> tensor<?x2x8xi8>
  %5 = qfuse.dequantize %4, %s, %z : (tensor<?x2x8xi8>, tensor<f32>, tensor<i8>) -> tensor<?x2x8xf32>
  %6 = qfuse.transpose %5 [0, 2, 1] : (tensor<?x2x8xf32>) -> tensor<?x8x2xf32>
  %7 = qfuse.quantize %6, %s, %z : (tensor<?x8x2xf32>, tensor<f32>, tensor<i8>) -> tensor<?x8x2xi8>
  return %7 : tensor<?x8x2xi8>
}

// -----

// Quantize, transpose, transpose, dequantize: the transposes compose, and one pass
// both quantizes and permutes. The pair never cancels, since it rounds.
// CHECK-LABEL: @two_transposes
// CHECK-NEXT: %[[Q:.*]] = qfuse.quantize_transpose %arg0, %arg1, %arg2 permutation [1, 2, 0]
// CHECK-NEXT: %[[R:.*]] = qfuse.dequantize %[[Q]], %arg1, %arg2
// CHECK-NEXT: return %[[R]]
func.func @two_transposes(%x: tensor<2x3x4xf32>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<3x4x2xf32> {
  %0 = qfuse.quantize %x, %s, %z : (tensor<2x3x4xf32>, tensor<f32>, tensor<i8>) -> tensor<2x3x4xi8>
  %1 = qfuse.transpose %0 [1, 0, 2] : (tensor<2x3x4xi8>) -> tensor<3x2x4xi8>
  %2 = qfuse.transpose %1 [0, 2, 1] : (tensor<3x2x4xi8>) -> tensor<3x4x2xi8>
  %3 = qfuse.dequantize %2, %s, %z : (tensor<3x4x2xi8>, tensor<f32>, tensor<i8>) -> tensor<3x4x2xf32>
  return %3 : tensor<3x4x2xf32>
}

// Where the transposes undo each other, only the rounding is left.
// CHECK-LABEL: @inverse_transposes
// CHECK-NEXT: %[[Q:.*]] = qfuse.quantize %arg0, %arg1, %arg2
// CHECK-NEXT: %[[R:.*]] = qfuse.dequantize %[[Q]], %arg1, %arg2
// CHECK-NEXT: return %[[R]]
func.func @inverse_transposes(%x: tensor<2x3xf32>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<2x3xf32> {
  %0 = qfuse.quantize %x, %s, %z : (tensor<2x3xf32>, tensor<f32>, tensor<i8>) -> tensor<2x3xi8>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %2 = qfuse.transpose %1 [1, 0] : (tensor<3x2xi8>) -> tensor<2x3xi8>
  %3 = qfuse.dequantize %2, %s, %z : (tensor<2x3xi8>, tensor<f32>, tensor<i8>) -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @rises_to_the_product
// CHECK-NEXT: qfuse.quantized_matmul {{.*}} quantize %arg1 zero %arg2
// CHECK-NEXT: qfuse.reshape {{.*}} -> tensor<4x2x2xi8>
// CHECK-NEXT: qfuse.transpose {{.*}} -> tensor<2x4x2xi8>
// CHECK-NEXT: return
func.func @rises_to_the_product(%x: tensor<4x4xi8>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<2x4x2xi8> {
  %0 = qfuse.dequantize %x, %s, %z : (tensor<4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<4x4xf32>
  %1 = qfuse.matmul %0, %0 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = qfuse.reshape %1 to [4, 2, 2] : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %3 = qfuse.transpose %2 [1, 0, 2] : (tensor<4x2x2xf32>) -> tensor<2x4x2xf32>
  %4 = qfuse.quantize %3, %s, %z : (tensor<2x4x2xf32>, tensor<f32>, tensor<i8>) -> tensor<2x4x2xi8>
  return %4 : tensor<2x4x2xi8>
}

// CHECK-LABEL: @rises_through_slices
// CHECK-DAG: %[[S:.*]] = arith.constant dense<[2.000000e+00, 2.000000e+00, 1.000000e+00, 3.000000e+00]>
// CHECK: %[[P:.*]] = qfuse.quantized_matmul {{.*}} quantize %[[S]] zero
// CHECK-NEXT: tensor.extract_slice %[[P]][0, 0] [4, 2]
// CHECK-NEXT: tensor.extract_slice %[[P]][0, 3] [4, 1]
// CHECK-NEXT: return
func.func @rises_through_slices(%x: tensor<4x4xi8>, %s: tensor<f32>) -> (tensor<4x2xi8>, tensor<4x1xi8>) {
  %z = arith.constant dense<5> : tensor<i8>
  %two = arith.constant dense<2.0> : tensor<f32>
  %three = arith.constant dense<3.0> : tensor<f32>
  %0 = qfuse.dequantize %x, %s, %z : (tensor<4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<4x4xf32>
  %1 = qfuse.matmul %0, %0 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = tensor.extract_slice %1[0, 0] [4, 2] [1, 1] : tensor<4x4xf32> to tensor<4x2xf32>
  %3 = tensor.extract_slice %1[0, 3] [4, 1] [1, 1] : tensor<4x4xf32> to tensor<4x1xf32>
  %4 = qfuse.quantize %2, %two, %z : (tensor<4x2xf32>, tensor<f32>, tensor<i8>) -> tensor<4x2xi8>
  %5 = qfuse.quantize %3, %three, %z : (tensor<4x1xf32>, tensor<f32>, tensor<i8>) -> tensor<4x1xi8>
  return %4, %5 : tensor<4x2xi8>, tensor<4x1xi8>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: is not a constant of moderate size
// CHECK-SAME: the scale is not a positive constant
// CHECK-SAME: a window may lie wholly in the padding
// CHECK-SAME: does not keep axis 2
// CHECK-LABEL: @misses
// CHECK-COUNT-5: qfuse.quantize %
func.func @misses(%x: tensor<1x4x4xi8>, %s: tensor<f32>, %v: tensor<4xf32>, %z: tensor<i8>)
    -> (tensor<1x4x4xi8>, tensor<1x2x4xi8>, tensor<1x3x4xi8>, tensor<4x4xi8>, tensor<1x4x4xi8>) {
  %negative = arith.constant dense<-0.5> : tensor<f32>
  %positive = arith.constant dense<0.5> : tensor<f32>
  %0 = qfuse.dequantize %x, %s, %z : (tensor<1x4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<1x4x4xf32>
  %1 = qfuse.quantize %0, %s, %z : (tensor<1x4x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x4x4xi8>
  %2 = qfuse.dequantize %x, %negative, %z : (tensor<1x4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<1x4x4xf32>
  %3 = qfuse.pool max %2 window [2] strides [2] dilations [1] padding [0, 0] : (tensor<1x4x4xf32>) -> tensor<1x2x4xf32>
  %4 = qfuse.quantize %3, %negative, %z : (tensor<1x2x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2x4xi8>
  %5 = qfuse.dequantize %x, %positive, %z : (tensor<1x4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<1x4x4xf32>
  %6 = qfuse.pool max %5 window [2] strides [2] dilations [1] padding [2, 0] : (tensor<1x4x4xf32>) -> tensor<1x3x4xf32>
  %7 = qfuse.quantize %6, %positive, %z : (tensor<1x3x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x3x4xi8>
  %8 = qfuse.dequantize %x, %v, %z axis 2 : (tensor<1x4x4xi8>, tensor<4xf32>, tensor<i8>) -> tensor<1x4x4xf32>
  %9 = qfuse.reshape %8 to [4, 2, 2] : (tensor<1x4x4xf32>) -> tensor<4x2x2xf32>
  %10 = qfuse.quantize %9, %v, %z : (tensor<4x2x2xf32>, tensor<4xf32>, tensor<i8>) -> tensor<4x2x2xi8>
  %11 = qfuse.reshape %10 to [4, 4] : (tensor<4x2x2xi8>) -> tensor<4x4xi8>
  // Another grid is a requantization, and no miss.
  %12 = qfuse.quantize %5, %negative, %z : (tensor<1x4x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x4x4xi8>
  return %1, %4, %7, %11, %12 : tensor<1x4x4xi8>, tensor<1x2x4xi8>, tensor<1x3x4xi8>, tensor<4x4xi8>, tensor<1x4x4xi8>
}
