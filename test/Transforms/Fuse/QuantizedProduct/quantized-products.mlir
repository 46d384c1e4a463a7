// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --split-input-file --qfuse-fuse --qfuse-decompose --qfuse-fuse \
// RUN:   | FileCheck %s --check-prefix=AGAIN
// RUN: qfuse-opt %s --split-input-file --qfuse-fuse=disable=quantized_matmul,quantized_conv \
// RUN:   | FileCheck %s --check-prefix=OFF

// OFF-NOT: = qfuse.quantized_

// CHECK: qfuse.fused = {quantized_matmul = 1
// CHECK-LABEL: @dequantized
// CHECK: %[[R:.*]] = qfuse.quantized_matmul %arg0 zero %arg2, %arg3 zero %arg5 scales %arg1, %arg4 bias %{{.*}} residual %arg7 scale %arg1 zero %arg2 activation <relu> quantize %arg1 zero %arg2
// CHECK-NEXT: return %[[R]]
// AGAIN-LABEL: @dequantized
// AGAIN: %[[R:.*]] = qfuse.quantized_matmul %arg0 zero %arg2, %arg3 zero %arg5 scales %arg1, %arg4 bias %{{.*}} residual %arg7 scale %arg1 zero %arg2 activation <relu> quantize %arg1 zero %arg2
// AGAIN-NEXT: return %[[R]]
func.func @dequantized(%x: tensor<?x8xui8>, %s: tensor<f32>, %z: tensor<ui8>, %w: tensor<8x4xi8>,
    %ws: tensor<4xf32>, %wz: tensor<4xi8>, %b: tensor<1x4xf32>, %r: tensor<?x4xui8>) -> tensor<?x4xui8> {
  %0 = qfuse.dequantize %x, %s, %z : (tensor<?x8xui8>, tensor<f32>, tensor<ui8>) -> tensor<?x8xf32>
  %1 = qfuse.dequantize %w, %ws, %wz axis 1 : (tensor<8x4xi8>, tensor<4xf32>, tensor<4xi8>) -> tensor<8x4xf32>
  %2 = qfuse.matmul %0, %1 : (tensor<?x8xf32>, tensor<8x4xf32>) -> tensor<?x4xf32>
  %3 = qfuse.add %b, %2 : (tensor<1x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  %4 = qfuse.dequantize %r, %s, %z : (tensor<?x4xui8>, tensor<f32>, tensor<ui8>) -> tensor<?x4xf32>
  %5 = qfuse.add %4, %3 : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  %6 = qfuse.clamp %5 : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %7 = qfuse.quantize %6, %s, %z : (tensor<?x4xf32>, tensor<f32>, tensor<ui8>) -> tensor<?x4xui8>
  return %7 : tensor<?x4xui8>
}

// -----

// Widened operands, an i32 bias, and a scale for each row and each column.
// CHECK-LABEL: @widened
// CHECK: %[[R:.*]] = qfuse.quantized_matmul %arg0 zero %arg1, %arg2 zero %{{.*}} scales %arg4, %{{.*}} bias
// CHECK-SAME: tensor<4xi32>) -> tensor<3x4xf32>
// CHECK-NEXT: return %[[R]]
// AGAIN-LABEL: @widened
// AGAIN: qfuse.quantized_matmul %arg0 zero %arg1, %arg2 zero %{{.*}} scales %arg4
func.func @widened(%x: tensor<3x8xui8>, %z: tensor<3x1xui8>, %w: tensor<8x4xi8>, %b: tensor<1x4xi32>,
    %rows: tensor<3x1xf32>, %columns: tensor<1x4xf32>) -> tensor<3x4xf32> {
  %0 = qfuse.cast %x : (tensor<3x8xui8>) -> tensor<3x8xi32>
  %1 = qfuse.cast %z : (tensor<3x1xui8>) -> tensor<3x1xi32>
  %2 = qfuse.sub %0, %1 : (tensor<3x8xi32>, tensor<3x1xi32>) -> tensor<3x8xi32>
  %3 = qfuse.cast %w : (tensor<8x4xi8>) -> tensor<8x4xi32>
  %4 = qfuse.matmul %2, %3 : (tensor<3x8xi32>, tensor<8x4xi32>) -> tensor<3x4xi32>
  %5 = qfuse.add %4, %b : (tensor<3x4xi32>, tensor<1x4xi32>) -> tensor<3x4xi32>
  %6 = qfuse.cast %5 : (tensor<3x4xi32>) -> tensor<3x4xf32>
  %7 = qfuse.mul %6, %columns : (tensor<3x4xf32>, tensor<1x4xf32>) -> tensor<3x4xf32>
  %8 = qfuse.mul %7, %rows : (tensor<3x4xf32>, tensor<3x1xf32>) -> tensor<3x4xf32>
  return %8 : tensor<3x4xf32>
}

// -----

// Widened constants fuse if 8 bits and a zero point can hold them.
// CHECK-LABEL: @folded
// CHECK-DAG: %[[W:.*]] = qfuse.constant dense<{{\[\[}}0], [255]]> : tensor<2x1xui8>
// CHECK-DAG: %[[Z:.*]] = qfuse.constant dense<55> : tensor<ui8>
// CHECK: qfuse.quantized_matmul %arg0 zero %{{.*}}, %[[W]] zero %[[Z]]
// CHECK: qfuse.matmul
func.func @folded(%x: tensor<?x2xi8>) -> (tensor<?x1xi32>, tensor<?x1xi32>) {
  %fits = arith.constant dense<[[-55], [200]]> : tensor<2x1xi32>
  %exceeds = arith.constant dense<[[-56], [200]]> : tensor<2x1xi32>
  %0 = qfuse.cast %x : (tensor<?x2xi8>) -> tensor<?x2xi32>
  %1 = qfuse.matmul %0, %fits : (tensor<?x2xi32>, tensor<2x1xi32>) -> tensor<?x1xi32>
  %2 = qfuse.matmul %0, %exceeds : (tensor<?x2xi32>, tensor<2x1xi32>) -> tensor<?x1xi32>
  return %1, %2 : tensor<?x1xi32>, tensor<?x1xi32>
}

// -----

// A channels-first input, a constant i32 zero point, and sums that are dequantized.
// CHECK-LABEL: @conv
// CHECK: %[[X:.*]] = qfuse.transpose %arg0 [0, 2, 1] : (tensor<?x3x8xi8>)
// CHECK: %[[R:.*]] = qfuse.quantized_conv %[[X]] zero %{{.*}}, %arg1 zero %{{.*}} scales %{{.*}}, %arg2 activation <tanh> strides [2] dilations [1] padding [1, 0]
// CHECK-NEXT: return %[[R]]
// AGAIN-LABEL: @conv
// AGAIN: qfuse.quantized_conv {{.*}} scales %{{.*}}, %arg2 activation <tanh>
func.func @conv(%x: tensor<?x3x8xi8>, %w: tensor<4x3x3xi8>, %s: tensor<4xf32>) -> tensor<?x4x4xf32> {
  %z = arith.constant dense<-128> : tensor<i32>
  %none = arith.constant dense<0> : tensor<i32>
  %0 = qfuse.cast %x : (tensor<?x3x8xi8>) -> tensor<?x3x8xi32>
  %1 = qfuse.sub %0, %z : (tensor<?x3x8xi32>, tensor<i32>) -> tensor<?x3x8xi32>
  %2 = qfuse.transpose %1 [0, 2, 1] : (tensor<?x3x8xi32>) -> tensor<?x8x3xi32>
  %3 = qfuse.cast %w : (tensor<4x3x3xi8>) -> tensor<4x3x3xi32>
  %4 = qfuse.conv %2, %3 strides [2] dilations [1] padding [1, 0]
      : (tensor<?x8x3xi32>, tensor<4x3x3xi32>) -> tensor<?x4x4xi32>
  %5 = qfuse.dequantize %4, %s, %none axis 2 : (tensor<?x4x4xi32>, tensor<4xf32>, tensor<i32>) -> tensor<?x4x4xf32>
  %6 = qfuse.tanh %5 : (tensor<?x4x4xf32>) -> tensor<?x4x4xf32>
  return %6 : tensor<?x4x4xf32>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: the input's scale or zero point varies within a sum
// CHECK-SAME: the weights' scale or zero point lies along axis 0, the outputs are axis 1
// CHECK-LABEL: @scales_on_depth
// CHECK-NOT: = qfuse.quantized_
func.func @scales_on_depth(%x: tensor<4x4xi8>, %v: tensor<4xf32>, %z: tensor<i8>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %0 = qfuse.dequantize %x, %v, %z axis 1 : (tensor<4x4xi8>, tensor<4xf32>, tensor<i8>) -> tensor<4x4xf32>
  %1 = qfuse.dequantize %x, %v, %z axis 0 : (tensor<4x4xi8>, tensor<4xf32>, tensor<i8>) -> tensor<4x4xf32>
  %2 = qfuse.matmul %0, %0 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %3 = qfuse.matmul %1, %1 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %2, %3 : tensor<4x4xf32>, tensor<4x4xf32>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: converts between f32 and i16
// CHECK-LABEL: @sixteen_bits
// CHECK-NOT: = qfuse.quantized_
func.func @sixteen_bits(%x: tensor<4x4xi16>, %s: tensor<f32>, %z: tensor<i16>) -> tensor<4x4xf32> {
  %0 = qfuse.dequantize %x, %s, %z : (tensor<4x4xi16>, tensor<f32>, tensor<i16>) -> tensor<4x4xf32>
  %1 = qfuse.matmul %0, %0 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: a sum of 33026 products could overflow i32
// CHECK-LABEL: @too_deep
// CHECK-NOT: = qfuse.quantized_
func.func @too_deep(%x: tensor<33026x33026xi8>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<33026x33026xf32> {
  %0 = qfuse.dequantize %x, %s, %z : (tensor<33026x33026xi8>, tensor<f32>, tensor<i8>) -> tensor<33026x33026xf32>
  %1 = qfuse.matmul %0, %0 : (tensor<33026x33026xf32>, tensor<33026x33026xf32>) -> tensor<33026x33026xf32>
  return %1 : tensor<33026x33026xf32>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: a zero point is not known to fit i8
// CHECK-SAME: the input's zero point varies within a sum
// CHECK-SAME: the weights' zero point varies along another axis than 1
// CHECK-SAME: a zero point has extent 4 on axis 0
// CHECK-LABEL: @odd_zero_points
// CHECK-NOT: = qfuse.quantized_
func.func @odd_zero_points(%x: tensor<4x4xi8>, %row: tensor<1x4xi8>, %column: tensor<4x1xi8>)
    -> (tensor<4x4xi32>, tensor<4x4xi32>, tensor<4x4xi32>, tensor<4x4xi32>) {
  %large = arith.constant dense<128> : tensor<i32>
  %wide = qfuse.cast %x : (tensor<4x4xi8>) -> tensor<4x4xi32>
  %r = qfuse.cast %row : (tensor<1x4xi8>) -> tensor<1x4xi32>
  %c = qfuse.cast %column : (tensor<4x1xi8>) -> tensor<4x1xi32>
  %0 = qfuse.sub %wide, %large : (tensor<4x4xi32>, tensor<i32>) -> tensor<4x4xi32>
  %1 = qfuse.matmul %0, %wide : (tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xi32>
  %2 = qfuse.sub %wide, %r : (tensor<4x4xi32>, tensor<1x4xi32>) -> tensor<4x4xi32>
  %3 = qfuse.matmul %2, %wide : (tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xi32>
  %4 = qfuse.sub %wide, %c : (tensor<4x4xi32>, tensor<4x1xi32>) -> tensor<4x4xi32>
  %5 = qfuse.matmul %wide, %4 : (tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xi32>
  %6 = qfuse.sub %r, %c : (tensor<1x4xi32>, tensor<4x1xi32>) -> tensor<4x4xi32>
  %7 = qfuse.matmul %6, %wide : (tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xi32>
  return %1, %3, %5, %7 : tensor<4x4xi32>, tensor<4x4xi32>, tensor<4x4xi32>, tensor<4x4xi32>
}

// -----

// The products fuse, and what follows them does not.
// CHECK: qfuse.missed
// CHECK-SAME: the product is also an output of the model
// CHECK-SAME: stays apart: its scale lies along axis 0
// CHECK-SAME: the residual has extent 8 on axis 1
// CHECK-LABEL: @epilogue_misses
// CHECK: qfuse.clamp
// CHECK: qfuse.quantize %
// CHECK: qfuse.add
func.func @epilogue_misses(%x: tensor<1x1x4xi8>, %w: tensor<4x4xi8>, %f: tensor<4x4x1xi8>, %s: tensor<f32>,
    %v: tensor<4xf32>, %z: tensor<i8>, %r: tensor<1x8x4xf32>)
    -> (tensor<1x1x4xf32>, tensor<1x1x4xf32>, tensor<4x4xi8>, tensor<1x8x4xf32>) {
  %0 = qfuse.dequantize %x, %s, %z : (tensor<1x1x4xi8>, tensor<f32>, tensor<i8>) -> tensor<1x1x4xf32>
  %1 = qfuse.dequantize %w, %s, %z : (tensor<4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<4x4xf32>
  %2 = qfuse.matmul %0, %1 : (tensor<1x1x4xf32>, tensor<4x4xf32>) -> tensor<1x1x4xf32>
  %3 = qfuse.clamp %2 : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  %4 = qfuse.matmul %1, %1 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %5 = qfuse.quantize %4, %v, %z axis 0 : (tensor<4x4xf32>, tensor<4xf32>, tensor<i8>) -> tensor<4x4xi8>
  %6 = qfuse.dequantize %f, %v, %z axis 0 : (tensor<4x4x1xi8>, tensor<4xf32>, tensor<i8>) -> tensor<4x4x1xf32>
  %7 = qfuse.conv %0, %6 strides [1] dilations [1] padding [0, 0]
      : (tensor<1x1x4xf32>, tensor<4x4x1xf32>) -> tensor<1x1x4xf32>
  %8 = qfuse.add %7, %r : (tensor<1x1x4xf32>, tensor<1x8x4xf32>) -> tensor<1x8x4xf32>
  return %2, %3, %5, %8 : tensor<1x1x4xf32>, tensor<1x1x4xf32>, tensor<4x4xi8>, tensor<1x8x4xf32>
}

// -----

// CHECK: qfuse.fused = {merge_projections = 1 : i64, quantized_matmul = 1
// CHECK-LABEL: @projections
// CHECK-DAG: arith.constant dense<[5.000000e-01, 5.000000e-01, 2.000000e+00, 3.000000e+00]>
// CHECK-DAG: arith.constant dense<{{\[\[}}1, 2, 5, 6], [3, 4, 7, 8]]>
// CHECK: %[[ALL:.*]] = qfuse.quantized_matmul {{.*}} -> tensor<3x4xf32>
// CHECK: tensor.extract_slice %[[ALL]][0, 0] [3, 2]
// CHECK: tensor.extract_slice %[[ALL]][0, 2] [3, 2]
func.func @projections(%x: tensor<3x2xi8>, %s: tensor<f32>) -> (tensor<3x2x1xf32>, tensor<3x2x1xf32>) {
  %z = arith.constant dense<0> : tensor<i8>
  %a = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %b = arith.constant dense<[[5, 6], [7, 8]]> : tensor<2x2xi8>
  %as = arith.constant dense<0.5> : tensor<f32>
  %bs = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = qfuse.quantized_matmul %x zero %z, %a zero %z scales %s, %as
      : (tensor<3x2xi8>, tensor<i8>, tensor<2x2xi8>, tensor<i8>, tensor<f32>, tensor<f32>) -> tensor<3x2xf32>
  %1 = qfuse.quantized_matmul %x zero %z, %b zero %z scales %s, %bs
      : (tensor<3x2xi8>, tensor<i8>, tensor<2x2xi8>, tensor<i8>, tensor<f32>, tensor<2xf32>) -> tensor<3x2xf32>
  %2 = qfuse.reshape %0 to [3, 2, 1] : (tensor<3x2xf32>) -> tensor<3x2x1xf32>
  %3 = qfuse.reshape %1 to [3, 2, 1] : (tensor<3x2xf32>) -> tensor<3x2x1xf32>
  return %2, %3 : tensor<3x2x1xf32>, tensor<3x2x1xf32>
}
