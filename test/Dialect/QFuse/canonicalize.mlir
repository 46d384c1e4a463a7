// RUN: qfuse-opt %s --canonicalize | FileCheck %s --implicit-check-not=qfuse.

// CHECK-LABEL: @transposes
// CHECK: %[[ONE:.*]] = qfuse.transpose %arg0 [2, 1, 0]
// CHECK: return %arg0, %[[ONE]]
func.func @transposes(%x: tensor<?x3x4xf32>) -> (tensor<?x3x4xf32>, tensor<4x3x?xf32>) {
  %0 = qfuse.transpose %x [1, 2, 0] : (tensor<?x3x4xf32>) -> tensor<3x4x?xf32>
  %1 = qfuse.transpose %0 [2, 0, 1] : (tensor<3x4x?xf32>) -> tensor<?x3x4xf32>
  %2 = qfuse.transpose %0 [1, 0, 2] : (tensor<3x4x?xf32>) -> tensor<4x3x?xf32>
  return %1, %2 : tensor<?x3x4xf32>, tensor<4x3x?xf32>
}

// CHECK-LABEL: @identity_transpose_that_knows_more
// CHECK-NEXT: tensor.cast %arg0 : tensor<?xf32> to tensor<3xf32>
func.func @identity_transpose_that_knows_more(%x: tensor<?xf32>) -> tensor<3xf32> {
  %0 = qfuse.transpose %x [0] : (tensor<?xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @reshapes
// CHECK: qfuse.reshape %arg0 to [%arg1, 2]
// CHECK: %[[MOVED:.*]] = qfuse.transpose %arg0 [2, 1, 0]
// CHECK: qfuse.reshape %[[MOVED]] to [%arg1]
func.func @reshapes(%x: tensor<?x1x4xf32>, %n: index) -> (tensor<?x2xf32>, tensor<?xf32>) {
  %0 = qfuse.transpose %x [1, 0, 2] : (tensor<?x1x4xf32>) -> tensor<1x?x4xf32>
  %1 = qfuse.reshape %0 to [%n] : (tensor<1x?x4xf32>) -> tensor<?xf32>
  %2 = qfuse.reshape %1 to [%n, 2] : (tensor<?xf32>) -> tensor<?x2xf32>
  %3 = qfuse.transpose %x [2, 1, 0] : (tensor<?x1x4xf32>) -> tensor<4x1x?xf32>
  %4 = qfuse.reshape %3 to [%n] : (tensor<4x1x?xf32>) -> tensor<?xf32>
  return %2, %4 : tensor<?x2xf32>, tensor<?xf32>
}

// CHECK-LABEL: @broadcasts
// CHECK: qfuse.broadcast %arg0 to [%arg1, 4]
func.func @broadcasts(%x: tensor<1x1xf32>, %n: index) -> tensor<?x4xf32> {
  %0 = qfuse.broadcast %x to [1, 4] : (tensor<1x1xf32>) -> tensor<1x4xf32>
  %1 = qfuse.broadcast %0 to [%n, 4] : (tensor<1x4xf32>) -> tensor<?x4xf32>
  return %1 : tensor<?x4xf32>
}

// Equal types do not make an identity: a dynamic extent may change.
// CHECK-LABEL: @own_shape
// CHECK: %[[SWAPPED:.*]] = qfuse.reshape %arg0
// CHECK: %[[GROWN:.*]] = qfuse.broadcast %arg0
// CHECK: return %arg0, %[[SWAPPED]], %[[GROWN]]
func.func @own_shape(%x: tensor<?x?x4xf32>, %n: index)
    -> (tensor<?x?x4xf32>, tensor<?x?x4xf32>, tensor<?x?x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = tensor.dim %x, %c0 : tensor<?x?x4xf32>
  %b = tensor.dim %x, %c1 : tensor<?x?x4xf32>
  %0 = qfuse.reshape %x to [%a, %b, 4] : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  %1 = qfuse.broadcast %0 to [%a, %b, 4] : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  %2 = qfuse.reshape %x to [%b, %a, 4] : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  %3 = qfuse.broadcast %x to [%n, %b, 4] : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  return %1, %2, %3 : tensor<?x?x4xf32>, tensor<?x?x4xf32>, tensor<?x?x4xf32>
}

// Slices and concatenations are upstream's ops, and no longer hide a chain.
// CHECK-LABEL: @through_slice_and_concat
// CHECK-NEXT: return %arg0
func.func @through_slice_and_concat(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = qfuse.transpose %x [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = tensor.extract_slice %0[0, 0] [3, 2] [1, 1] : tensor<3x2xf32> to tensor<3x2xf32>
  %2 = tensor.concat dim(0) %1 : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %3 = qfuse.transpose %2 [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// CHECK-LABEL: @static_extents
// CHECK: qfuse.exp %arg0 : (tensor<6xf32>) -> tensor<6xf32>
// CHECK: qfuse.reshape %{{.*}} to [2, 3] : (tensor<6xf32>) -> tensor<2x3xf32>
// CHECK: tensor.cast
func.func @static_extents(%x: tensor<6xf32>) -> tensor<?x3xf32> {
  %c2 = arith.constant 2 : index
  %0 = tensor.cast %x : tensor<6xf32> to tensor<?xf32>
  %1 = qfuse.exp %0 : (tensor<?xf32>) -> tensor<?xf32>
  %2 = qfuse.reshape %1 to [%c2, 3] : (tensor<?xf32>) -> tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}

// An op that will fail at run time stays valid.
// CHECK-LABEL: @contradiction
// CHECK: qfuse.add %{{.*}}, %arg1 : (tensor<?xf32>, tensor<3xf32>)
func.func @contradiction(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
  %1 = qfuse.add %0, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: @lossless_casts
// CHECK: %[[BYTES:.*]] = qfuse.cast %arg0 : (tensor<?xf16>) -> tensor<?xi8>
// CHECK: return %arg0, %[[BYTES]]
func.func @lossless_casts(%x: tensor<?xf16>) -> (tensor<?xf16>, tensor<?xi8>) {
  %0 = qfuse.cast %x : (tensor<?xf16>) -> tensor<?xf32>
  %1 = qfuse.cast %0 : (tensor<?xf32>) -> tensor<?xf16>
  %2 = qfuse.cast %0 : (tensor<?xf32>) -> tensor<?xi8>
  return %1, %2 : tensor<?xf16>, tensor<?xi8>
}

// The first pair rounds, the second saturates where one cast would wrap, and
// the third loses the sign.
// CHECK-LABEL: @lossy_casts
// CHECK-COUNT-6: qfuse.cast
func.func @lossy_casts(%x: tensor<?xf32>, %i: tensor<?xi16>)
    -> (tensor<?xf32>, tensor<?xi8>, tensor<?xi64>) {
  %0 = qfuse.cast %x : (tensor<?xf32>) -> tensor<?xbf16>
  %1 = qfuse.cast %0 : (tensor<?xbf16>) -> tensor<?xf32>
  %2 = qfuse.cast %i : (tensor<?xi16>) -> tensor<?xf32>
  %3 = qfuse.cast %2 : (tensor<?xf32>) -> tensor<?xi8>
  %4 = qfuse.cast %i : (tensor<?xi16>) -> tensor<?xui32>
  %5 = qfuse.cast %4 : (tensor<?xui32>) -> tensor<?xi64>
  return %1, %3, %5 : tensor<?xf32>, tensor<?xi8>, tensor<?xi64>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0, %arg1, %arg2
func.func @identities(%x: tensor<?xf32>, %i: tensor<?xi32>, %b: tensor<?xi1>)
    -> (tensor<?xf32>, tensor<?xi32>, tensor<?xi1>) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %minus_zero = arith.constant dense<-0.0> : tensor<f32>
  %none = arith.constant dense<0> : tensor<i32>
  %0 = qfuse.mul %x, %one : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %1 = qfuse.div %0, %one : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %2 = qfuse.pow %1, %one : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %3 = qfuse.sub %2, %zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %4 = qfuse.add %3, %minus_zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %5 = qfuse.neg %4 : (tensor<?xf32>) -> tensor<?xf32>
  %6 = qfuse.neg %5 : (tensor<?xf32>) -> tensor<?xf32>
  %7 = qfuse.add %i, %none : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
  %8 = qfuse.not %b : (tensor<?xi1>) -> tensor<?xi1>
  %9 = qfuse.not %8 : (tensor<?xi1>) -> tensor<?xi1>
  return %6, %7, %9 : tensor<?xf32>, tensor<?xi32>, tensor<?xi1>
}

// These would lose -0.0, NaN from infinities, and a broadcast of extent 1.
// CHECK-LABEL: @not_identities
// CHECK: qfuse.add
// CHECK: qfuse.mul
// CHECK: qfuse.sub
// CHECK: qfuse.mul
func.func @not_identities(%x: tensor<?xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %0 = qfuse.add %x, %zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %1 = qfuse.mul %0, %zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %2 = qfuse.sub %1, %1 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %3 = qfuse.mul %2, %ones : (tensor<?xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// CHECK-LABEL: @constants
// CHECK-DAG: arith.constant dense<{{\[}}[0x7F800000, 1.500000e+00], [0xFF800000, 2.000000e+00]]>
// CHECK-DAG: qfuse.constant dense<[255, 0, 1, 2]> : tensor<4xui8>
func.func @constants() -> (tensor<2x2xf32>, tensor<4xui8>) {
  %a = arith.constant dense_resource<numbers> : tensor<2x2xf32>
  %b = arith.constant dense<[[0.0], [2.0]]> : tensor<2x1xf32>
  %0 = qfuse.div %a, %b : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = qfuse.cast %0 : (tensor<2x2xf32>) -> tensor<2x2xui8>
  %3 = qfuse.reshape %2 to [4] : (tensor<2x2xui8>) -> tensor<4xui8>
  return %1, %3 : tensor<2x2xf32>, tensor<4xui8>
}

// CHECK-LABEL: @too_large_to_fold
// CHECK: qfuse.add
func.func @too_large_to_fold() -> tensor<2x8193xf32> {
  %a = arith.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %b = arith.constant dense<3.0> : tensor<2x8193xf32>
  %0 = qfuse.add %a, %b : (tensor<2x1xf32>, tensor<2x8193xf32>) -> tensor<2x8193xf32>
  return %0 : tensor<2x8193xf32>
}

// A pair rounds, and 8-bit weights stay 8-bit for the fusions.
// CHECK-LABEL: @quantization
// CHECK: %[[WEIGHTS:.*]] = arith.constant dense<[2, 127]> : tensor<2xi8>
// CHECK: qfuse.quantize %arg0
// CHECK: qfuse.dequantize
// CHECK: qfuse.quantize
// CHECK: qfuse.dequantize %[[WEIGHTS]]
func.func @quantization(%x: tensor<?xf32>) -> (tensor<?xi8>, tensor<2xf32>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<0> : tensor<i8>
  %w = arith.constant dense<[1.25, 100.0]> : tensor<2xf32>
  %0 = qfuse.quantize %x, %s, %z : (tensor<?xf32>, tensor<f32>, tensor<i8>) -> tensor<?xi8>
  %1 = qfuse.dequantize %0, %s, %z : (tensor<?xi8>, tensor<f32>, tensor<i8>) -> tensor<?xf32>
  %2 = qfuse.quantize %1, %s, %z : (tensor<?xf32>, tensor<f32>, tensor<i8>) -> tensor<?xi8>
  %3 = qfuse.quantize %w, %s, %z : (tensor<2xf32>, tensor<f32>, tensor<i8>) -> tensor<2xi8>
  %4 = qfuse.dequantize %3, %s, %z : (tensor<2xi8>, tensor<f32>, tensor<i8>) -> tensor<2xf32>
  return %2, %4 : tensor<?xi8>, tensor<2xf32>
}

// `numbers` is [[1, -1], [3, 4]].
{-# dialect_resources: {builtin: {numbers: "0x040000000000803F000080BF0000404000008040"}} #-}
