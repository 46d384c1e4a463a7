// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s

// CHECK: qfuse.fused = {quantized_add = 1 : i64, quantized_mul = 1
// CHECK-LABEL: @broadcasting
// CHECK: %[[B:.*]] = qfuse.reshape %arg1 to [1, 4] : (tensor<4xi8>)
// CHECK: qfuse.quantized_add %arg0 scale %arg2 zero %arg4, %[[B]] scale %arg3 zero %arg5 axis 1 activation <relu> quantize %arg2 zero %arg4
// CHECK: qfuse.quantized_mul
// CHECK-NOT: qfuse.dequantize
func.func @broadcasting(%a: tensor<?x4xui8>, %b: tensor<4xi8>, %s: tensor<f32>, %v: tensor<4xf32>,
    %u: tensor<ui8>, %z: tensor<i8>) -> (tensor<?x4xui8>, tensor<?x4xi8>) {
  %0 = qfuse.dequantize %a, %s, %u : (tensor<?x4xui8>, tensor<f32>, tensor<ui8>) -> tensor<?x4xf32>
  %1 = qfuse.dequantize %b, %v, %z : (tensor<4xi8>, tensor<4xf32>, tensor<i8>) -> tensor<4xf32>
  %2 = qfuse.reshape %1 to [1, 4] : (tensor<4xf32>) -> tensor<1x4xf32>
  %3 = qfuse.add %0, %2 : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
  %4 = qfuse.clamp %3 : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %5 = qfuse.quantize %4, %s, %u : (tensor<?x4xf32>, tensor<f32>, tensor<ui8>) -> tensor<?x4xui8>
  %6 = qfuse.mul %0, %2 : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
  %7 = qfuse.quantize %6, %s, %z : (tensor<?x4xf32>, tensor<f32>, tensor<i8>) -> tensor<?x4xi8>
  return %5, %7 : tensor<?x4xui8>, tensor<?x4xi8>
}

// -----

// CHECK: qfuse.missed
// CHECK-SAME: the float result is also an output of the model
// CHECK-SAME: converts between f32 and i16
// CHECK-LABEL: @misses
// CHECK-NOT: = qfuse.quantized_
func.func @misses(%a: tensor<4xi8>, %s: tensor<f32>, %z: tensor<i8>, %wide: tensor<i16>)
    -> (tensor<4xf32>, tensor<4xi8>, tensor<4xi16>) {
  %0 = qfuse.dequantize %a, %s, %z : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %1 = qfuse.add %0, %0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %2 = qfuse.quantize %1, %s, %z : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  %3 = qfuse.mul %0, %0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %4 = qfuse.quantize %3, %s, %wide : (tensor<4xf32>, tensor<f32>, tensor<i16>) -> tensor<4xi16>
  return %1, %2, %4 : tensor<4xf32>, tensor<4xi8>, tensor<4xi16>
}
