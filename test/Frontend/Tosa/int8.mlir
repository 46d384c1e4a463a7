// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=tosa.

!byte = tensor<1xi8>
!word = tensor<1xi32>

// The product with the reciprocal stays, and so does the place of the rounding.
// CHECK-LABEL: @quantize
// CHECK: %[[SCALED:.*]] = qfuse.mul %arg0
// CHECK: %[[SUM:.*]] = qfuse.add %[[SCALED]]
// CHECK: qfuse.quantize %[[SUM]]
func.func @quantize(%x: tensor<5x8xf32>) -> tensor<5x8xi8> {
  %none = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %inverse = "tosa.const"() {values = dense<90.0> : tensor<1x1xf32>} : () -> tensor<1x1xf32>
  %zero = "tosa.const"() {values = dense<3.0> : tensor<1x1xf32>} : () -> tensor<1x1xf32>
  %0 = tosa.mul %x, %inverse, %none : (tensor<5x8xf32>, tensor<1x1xf32>, !byte) -> tensor<5x8xf32>
  %1 = tosa.add %0, %zero : (tensor<5x8xf32>, tensor<1x1xf32>) -> tensor<5x8xf32>
  %2 = tosa.cast %1 : (tensor<5x8xf32>) -> tensor<5x8xi8>
  return %2 : tensor<5x8xi8>
}

// CHECK-LABEL: @conv_and_rescale
// CHECK: qfuse.sub
// CHECK: qfuse.conv {{.*}} padding [1, 1, 1, 1] : (tensor<1x6x6x3xi32>
// CHECK: qfuse.map
// CHECK: arith.shrsi
// CHECK: qfuse.cast {{.*}} -> tensor<1x6x6x2xi8>
// CHECK: qfuse.max
func.func @conv_and_rescale(%x: tensor<1x6x6x3xi8>, %w: tensor<2x3x3x3xi8>, %bias: tensor<2xi32>) -> tensor<1x6x6x2xi8> {
  %zx = "tosa.const"() {values = dense<-5> : !byte} : () -> !byte
  %zw = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %none = "tosa.const"() {values = dense<0> : !word} : () -> !word
  %multiplier = "tosa.const"() {values = dense<[1395864371, 1073741824]> : tensor<2xi32>} : () -> tensor<2xi32>
  %shift = "tosa.const"() {values = dense<[39, 38]> : tensor<2xi8>} : () -> tensor<2xi8>
  %0 = tosa.conv2d %x, %w, %bias, %zx, %zw
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x6x6x3xi8>, tensor<2x3x3x3xi8>, tensor<2xi32>, !byte, !byte) -> tensor<1x6x6x2xi32>
  %1 = tosa.rescale %0, %multiplier, %shift, %none, %zx
      {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false}
      : (tensor<1x6x6x2xi32>, tensor<2xi32>, tensor<2xi8>, !word, !byte) -> tensor<1x6x6x2xi8>
  %2 = tosa.clamp %1 {min_val = -100 : i8, max_val = 127 : i8} : (tensor<1x6x6x2xi8>) -> tensor<1x6x6x2xi8>
  return %2 : tensor<1x6x6x2xi8>
}

// A quarter of the values are ties, which the two modes round apart.
// CHECK-LABEL: @roundings
// CHECK-COUNT-2: qfuse.map
func.func @roundings(%x: tensor<256xi8>) -> (tensor<256xi8>, tensor<256xi8>) {
  %zero = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %middle = "tosa.const"() {values = dense<-128> : !byte} : () -> !byte
  %multiplier = "tosa.const"() {values = dense<1073741824> : !word} : () -> !word
  %shift = "tosa.const"() {values = dense<32> : !byte} : () -> !byte
  %0 = tosa.rescale %x, %multiplier, %shift, %zero, %zero
      {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<256xi8>, !word, !byte, !byte, !byte) -> tensor<256xi8>
  %1 = tosa.rescale %x, %multiplier, %shift, %middle, %zero
      {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = true, output_unsigned = false}
      : (tensor<256xi8>, !word, !byte, !byte, !byte) -> tensor<256xi8>
  return %0, %1 : tensor<256xi8>, tensor<256xi8>
}

// CHECK-LABEL: @matmul
// CHECK: qfuse.matmul {{.*}} : (tensor<2x3x5xi32>, tensor<2x5x4xi32>)
func.func @matmul(%a: tensor<2x3x5xi8>, %b: tensor<2x5x4xi8>) -> tensor<2x3x4xi32> {
  %za = "tosa.const"() {values = dense<7> : !byte} : () -> !byte
  %zb = "tosa.const"() {values = dense<-9> : !byte} : () -> !byte
  %0 = tosa.matmul %a, %b, %za, %zb : (tensor<2x3x5xi8>, tensor<2x5x4xi8>, !byte, !byte) -> tensor<2x3x4xi32>
  return %0 : tensor<2x3x4xi32>
}

// CHECK-LABEL: @transpose_then_quantize
// CHECK: %[[SCALED:.*]] = qfuse.mul %arg0
// CHECK: %[[MOVED:.*]] = qfuse.transpose %[[SCALED]] [1, 2, 0]
// CHECK: qfuse.quantize %[[MOVED]]
func.func @transpose_then_quantize(%x: tensor<2x3x4xf32>) -> tensor<3x4x2xi8> {
  %none = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %inverses = "tosa.const"() {values = dense<[[[90.0, 7.0]]]> : tensor<1x1x2xf32>} : () -> tensor<1x1x2xf32>
  %0 = tosa.transpose %x {perms = array<i32: 1, 2, 0>} : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = tosa.mul %0, %inverses, %none : (tensor<3x4x2xf32>, tensor<1x1x2xf32>, !byte) -> tensor<3x4x2xf32>
  %2 = tosa.cast %1 : (tensor<3x4x2xf32>) -> tensor<3x4x2xi8>
  return %2 : tensor<3x4x2xi8>
}
