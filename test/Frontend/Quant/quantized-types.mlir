// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s
// RUN: qfuse-opt %s --qfuse-raise --qfuse-raise-remainder | FileCheck %s --check-prefix=WHOLE --implicit-check-not=quant. --implicit-check-not=tosa.

!q = !quant.uniform<i8:f32, 0.05:3>

// CHECK-LABEL: @transposed
// CHECK: %[[Q:.*]] = qfuse.quantize
// CHECK: %[[T:.*]] = qfuse.transpose %[[Q]] [1, 0]
// CHECK: quant.scast %[[T]]
// WHOLE: @transposed(%{{.*}}: tensor<3x4xf32>) -> tensor<4x3xi8>
func.func @transposed(%x: tensor<3x4xf32>) -> tensor<4x3x!q> {
  %0 = quant.qcast %x : tensor<3x4xf32> to tensor<3x4x!q>
  %1 = tosa.transpose %0 {perms = array<i32: 1, 0>} : (tensor<3x4x!q>) -> tensor<4x3x!q>
  return %1 : tensor<4x3x!q>
}

// CHECK-LABEL: @constant
// CHECK: %[[W:.*]] = arith.constant dense<[1, 2]> : tensor<2xi8>
// CHECK: qfuse.dequantize %[[W]]
// CHECK: tosa.argmax
// WHOLE: @constant
// WHOLE: linalg.generic
func.func @constant() -> tensor<i32> {
  %w = "tosa.const"() {values = dense<[1, 2]> : tensor<2xi8>} : () -> tensor<2x!q>
  %0 = quant.dcast %w : tensor<2x!q> to tensor<2xf32>
  %1 = tosa.argmax %0 {axis = 0 : i32} : (tensor<2xf32>) -> tensor<i32>
  return %1 : tensor<i32>
}

// Upstream's canonicalizer would delete this pair, and with it the rounding.
// CHECK-LABEL: @pair
// CHECK: %[[Q:.*]] = qfuse.quantize
// CHECK: qfuse.dequantize %[[Q]]
func.func @pair(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = quant.qcast %x : tensor<4xf32> to tensor<4x!q>
  %1 = quant.dcast %0 : tensor<4x!q> to tensor<4xf32>
  return %1 : tensor<4xf32>
}
