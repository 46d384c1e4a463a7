// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --qfuse-decompose | FileCheck %s --check-prefix=PARTS \
// RUN:   --implicit-check-not=qfuse.quantized_

// CHECK-LABEL: @matmul
// CHECK: qfuse.quantized_matmul %arg0 zero %arg1, %arg2 zero %arg3 scales %arg4, %arg5 bias %arg5 residual %arg0 scale %arg4 zero %arg1 activation <relu> quantize %arg4 zero %arg1
// PARTS-LABEL: @matmul
// PARTS: qfuse.matmul {{.*}} -> tensor<?x4xi32>
// PARTS: qfuse.cast {{.*}} -> tensor<?x4xf32>
// PARTS: qfuse.dequantize %arg0, %arg4, %arg1
// PARTS: qfuse.clamp
// PARTS: qfuse.quantize {{.*}}, %arg4, %arg1
func.func @matmul(%x: tensor<?x4xui8>, %xz: tensor<ui8>, %w: tensor<4x4xi8>, %wz: tensor<4xi8>,
                  %s: tensor<f32>, %v: tensor<4xf32>) -> tensor<?x4xui8> {
  %0 = qfuse.quantized_matmul %x zero %xz, %w zero %wz scales %s, %v bias %v
      residual %x scale %s zero %xz activation <relu> quantize %s zero %xz
      : (tensor<?x4xui8>, tensor<ui8>, tensor<4x4xi8>, tensor<4xi8>, tensor<f32>, tensor<4xf32>,
         tensor<4xf32>, tensor<?x4xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>)
      -> tensor<?x4xui8>
  return %0 : tensor<?x4xui8>
}

// The weights' zero points lie along the outputs, and an i32 bias joins the sum.
// CHECK-LABEL: @conv
// CHECK: qfuse.quantized_conv %arg0 zero %arg1, %arg2 zero %arg3 bias %arg4 strides [1] dilations [1] padding [1, 1]
// PARTS-LABEL: @conv
// PARTS: qfuse.reshape %arg3 to [4, 1, 1]
// PARTS: %[[SUM:.*]] = qfuse.conv {{.*}} -> tensor<?x8x4xi32>
// PARTS: qfuse.add %[[SUM]], {{.*}} -> tensor<?x8x4xi32>
func.func @conv(%x: tensor<?x8x3xui8>, %xz: tensor<ui8>, %w: tensor<4x3x3xi8>, %wz: tensor<4xi8>,
                %b: tensor<4xi32>) -> tensor<?x8x4xi32> {
  %0 = qfuse.quantized_conv %x zero %xz, %w zero %wz bias %b strides [1] dilations [1] padding [1, 1]
      : (tensor<?x8x3xui8>, tensor<ui8>, tensor<4x3x3xi8>, tensor<4xi8>, tensor<4xi32>)
      -> tensor<?x8x4xi32>
  return %0 : tensor<?x8x4xi32>
}

// CHECK-LABEL: @binary
// CHECK: qfuse.quantized_add %arg0 scale %arg1 zero %arg3, %arg0 scale %arg2 zero %arg3 axis 1 activation <relu> quantize %arg1 zero %arg3
// CHECK: qfuse.quantized_mul
// PARTS-LABEL: @binary
// PARTS: qfuse.dequantize %arg0, %arg2, %arg3 axis 1
// PARTS: qfuse.add
// PARTS: qfuse.clamp
// PARTS: qfuse.quantize
// PARTS: qfuse.mul
// PARTS: qfuse.quantize
func.func @binary(%x: tensor<?x4xi8>, %s: tensor<f32>, %v: tensor<4xf32>, %z: tensor<i8>)
    -> tensor<?x4xi8> {
  %0 = qfuse.quantized_add %x scale %s zero %z, %x scale %v zero %z axis 1 activation <relu>
      quantize %s zero %z
      : (tensor<?x4xi8>, tensor<f32>, tensor<i8>, tensor<?x4xi8>, tensor<4xf32>, tensor<i8>,
         tensor<f32>, tensor<i8>) -> tensor<?x4xi8>
  %1 = qfuse.quantized_mul %0 scale %s zero %z, %x scale %s zero %z quantize %s zero %z
      : (tensor<?x4xi8>, tensor<f32>, tensor<i8>, tensor<?x4xi8>, tensor<f32>, tensor<i8>,
         tensor<f32>, tensor<i8>) -> tensor<?x4xi8>
  return %1 : tensor<?x4xi8>
}

// CHECK-LABEL: @attention
// CHECK: qfuse.quantized_attention {{.*}} [scale %arg1] nan_to_zero then [round %arg1 from {{.*}}] probabilities %arg1 zero %arg2
// PARTS-LABEL: @attention
// PARTS: qfuse.matmul {{.*}} -> tensor<2x?x?xi32>
// PARTS: qfuse.softmax
// PARTS: qfuse.is_nan
// PARTS: qfuse.quantize
// PARTS: qfuse.dequantize
// PARTS: qfuse.quantize
// PARTS: qfuse.matmul {{.*}} -> tensor<2x?x4xi32>
func.func @attention(%x: tensor<2x?x4xi8>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<2x?x4xf32> {
  %0 = qfuse.quantized_attention %x scale %s zero %z, %x scale %s zero %z, %x scale %s zero %z
      [scale %s] nan_to_zero then [round %s from 0.0] probabilities %s zero %z
      : (tensor<2x?x4xi8>, tensor<f32>, tensor<i8>, tensor<2x?x4xi8>, tensor<f32>, tensor<i8>,
         tensor<2x?x4xi8>, tensor<f32>, tensor<i8>, tensor<f32>, tensor<f32>, tensor<f32>,
         tensor<i8>) -> tensor<2x?x4xf32>
  return %0 : tensor<2x?x4xf32>
}
