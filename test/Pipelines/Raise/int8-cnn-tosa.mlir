// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse | FileCheck %s

// CHECK: qfuse.quantize_transpose
// CHECK: qfuse.quantized_conv
// CHECK: qfuse.quantized_conv
// CHECK: qfuse.quantized_matmul

!byte = tensor<1xi8>
!word = tensor<1xi32>
!one = tensor<1x1x1x1xf32>

func.func @main(%x: tensor<2x3x6x6xf32>, %w: tensor<4x3x3x3xi8>, %depthwise: tensor<3x3x4x2xi8>,
                %dense: tensor<1x8x5xi8>) -> tensor<1x2x5xi32> {
  %zero = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %zx = "tosa.const"() {values = dense<3> : !byte} : () -> !byte
  %zy = "tosa.const"() {values = dense<-128> : !byte} : () -> !byte
  %none = "tosa.const"() {values = dense<0> : !word} : () -> !word
  %inverse = "tosa.const"() {values = dense<33.3> : !one} : () -> !one
  %three = "tosa.const"() {values = dense<3.0> : !one} : () -> !one
  %bias = "tosa.const"() {values = dense<[900, -700, 0, 12]> : tensor<4xi32>} : () -> tensor<4xi32>
  %no_bias = "tosa.const"() {values = dense<0> : tensor<8xi32>} : () -> tensor<8xi32>
  %multipliers = "tosa.const"() {values = dense<[1395864371, 1073741824, 2000000000, 1500000001]> : tensor<4xi32>} : () -> tensor<4xi32>
  %shifts = "tosa.const"() {values = dense<[39, 38, 40, 39]> : tensor<4xi8>} : () -> tensor<4xi8>
  %multiplier = "tosa.const"() {values = dense<1234567890> : !word} : () -> !word
  %shift = "tosa.const"() {values = dense<39> : !byte} : () -> !byte
  %shape = tosa.const_shape {values = dense<[1, 2, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>

  %0 = tosa.transpose %x {perms = array<i32: 0, 2, 3, 1>} : (tensor<2x3x6x6xf32>) -> tensor<2x6x6x3xf32>
  %1 = tosa.mul %0, %inverse, %zero : (tensor<2x6x6x3xf32>, !one, !byte) -> tensor<2x6x6x3xf32>
  %2 = tosa.add %1, %three : (tensor<2x6x6x3xf32>, !one) -> tensor<2x6x6x3xf32>
  %3 = tosa.cast %2 : (tensor<2x6x6x3xf32>) -> tensor<2x6x6x3xi8>
  %4 = tosa.conv2d %3, %w, %bias, %zx, %zero
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<2x6x6x3xi8>, tensor<4x3x3x3xi8>, tensor<4xi32>, !byte, !byte) -> tensor<2x6x6x4xi32>
  %5 = tosa.rescale %4, %multipliers, %shifts, %none, %zy
      {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false}
      : (tensor<2x6x6x4xi32>, tensor<4xi32>, tensor<4xi8>, !word, !byte) -> tensor<2x6x6x4xi8>
  %6 = tosa.max_pool2d %5 {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<2x6x6x4xi8>) -> tensor<2x3x3x4xi8>
  %7 = tosa.depthwise_conv2d %6, %depthwise, %no_bias, %zy, %zero
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<2x3x3x4xi8>, tensor<3x3x4x2xi8>, tensor<8xi32>, !byte, !byte) -> tensor<2x3x3x8xi32>
  %8 = tosa.rescale %7, %multiplier, %shift, %none, %zx
      {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<2x3x3x8xi32>, !word, !byte, !word, !byte) -> tensor<2x3x3x8xi8>
  %9 = tosa.avg_pool2d %8, %zx, %zx
      {acc_type = i32, kernel = array<i64: 3, 3>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (tensor<2x3x3x8xi8>, !byte, !byte) -> tensor<2x1x1x8xi8>
  %10 = tosa.reshape %9, %shape : (tensor<2x1x1x8xi8>, !tosa.shape<3>) -> tensor<1x2x8xi8>
  %11 = tosa.matmul %10, %dense, %zx, %zero : (tensor<1x2x8xi8>, tensor<1x8x5xi8>, !byte, !byte) -> tensor<1x2x5xi32>
  return %11 : tensor<1x2x5xi32>
}
