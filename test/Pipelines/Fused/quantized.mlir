// From unfused ops, through calls, to numbers that were worked out from the ops' definitions.
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --entry matmul,conv,add,mul,attention --input 0="[[255,255],[1,4]]" \
// RUN:   | FileCheck %s
// RUN: qfuse-run %s --threads 1 --entry matmul,conv,add,mul,attention --input 0="[[255,255],[1,4]]" \
// RUN:   --disable all | FileCheck %s

// 255 * 127 * 2 does not fit 16 bits.
// CALLS-LABEL: func.func @matmul
// CALLS: call @qfuse_quantized_matmul
// CHECK: 2x2xi32 {{\[\[}}64770, -32385], [635, -124]]
func.func @matmul(%x: tensor<2x2xui8>) -> tensor<2x2xi32> {
  %w = arith.constant dense<[[127, -128], [127, 1]]> : tensor<2x2xi8>
  %0 = qfuse.cast %x : (tensor<2x2xui8>) -> tensor<2x2xi32>
  %1 = qfuse.cast %w : (tensor<2x2xi8>) -> tensor<2x2xi32>
  %2 = qfuse.matmul %0, %1 : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  return %2 : tensor<2x2xi32>
}

// The input is [127, 127, 0, 1.5] and the window [1, 1.5]; padding is the zero point.
// CALLS-LABEL: func.func @conv
// CALLS: call @qfuse_quantized_conv
// CHECK: 1x4x1xf32 {{\[\[\[}}190.5], [317.5], [127], [2.25]]]
func.func @conv(%x: tensor<2x2xui8>) -> tensor<1x4x1xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = qfuse.constant dense<1> : tensor<ui8>
  %w = qfuse.constant dense<[[[3, 4]]]> : tensor<1x1x2xui8>
  %0 = qfuse.reshape %x to [1, 4, 1] : (tensor<2x2xui8>) -> tensor<1x4x1xui8>
  %1 = qfuse.dequantize %0, %s, %z : (tensor<1x4x1xui8>, tensor<f32>, tensor<ui8>) -> tensor<1x4x1xf32>
  %2 = qfuse.dequantize %w, %s, %z : (tensor<1x1x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<1x1x2xf32>
  %3 = qfuse.conv %1, %2 strides [1] dilations [1] padding [1, 0]
      : (tensor<1x4x1xf32>, tensor<1x1x2xf32>) -> tensor<1x4x1xf32>
  return %3 : tensor<1x4x1xf32>
}

// The halves 0.5 and 2.5 round to even before the zero point is added.
// CALLS-LABEL: func.func @add
// CALLS: call @qfuse_quantized_binary
// CHECK: 2x2xui8 {{\[\[}}129, 129], [1, 3]]
func.func @add(%x: tensor<2x2xui8>) -> tensor<2x2xui8> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %two = arith.constant dense<2.0> : tensor<f32>
  %z = qfuse.constant dense<1> : tensor<ui8>
  %y = qfuse.constant dense<[[2, 3]]> : tensor<1x2xui8>
  %0 = qfuse.dequantize %x, %one, %z : (tensor<2x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<2x2xf32>
  %1 = qfuse.dequantize %y, %one, %z : (tensor<1x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<1x2xf32>
  %2 = qfuse.add %0, %1 : (tensor<2x2xf32>, tensor<1x2xf32>) -> tensor<2x2xf32>
  %3 = qfuse.quantize %2, %two, %z : (tensor<2x2xf32>, tensor<f32>, tensor<ui8>) -> tensor<2x2xui8>
  return %3 : tensor<2x2xui8>
}

// CALLS-LABEL: func.func @mul
// CALLS: call @qfuse_quantized_binary
// CHECK: 2x2xui8 {{\[\[}}255, 255], [1, 10]]
func.func @mul(%x: tensor<2x2xui8>) -> tensor<2x2xui8> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %z = qfuse.constant dense<1> : tensor<ui8>
  %0 = qfuse.dequantize %x, %one, %z : (tensor<2x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<2x2xf32>
  %1 = qfuse.mul %0, %0 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = qfuse.quantize %1, %one, %z : (tensor<2x2xf32>, tensor<f32>, tensor<ui8>) -> tensor<2x2xui8>
  return %2 : tensor<2x2xui8>
}

// The scores are [[0, 0], [1, 0]]. In quarters, their softmax is [[2, 2], [3, 1]].
// CALLS-LABEL: func.func @attention
// CALLS: call @qfuse_quantized_attention
// CHECK: 2x2xf32 {{\[\[}}128, 129.5], [191.5, 192.25]]
func.func @attention(%v: tensor<2x2xui8>) -> tensor<2x2xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %quarter = arith.constant dense<0.25> : tensor<f32>
  %z = qfuse.constant dense<0> : tensor<ui8>
  %q = qfuse.constant dense<[[0], [1]]> : tensor<2x1xui8>
  %k = qfuse.constant dense<[[1, 0]]> : tensor<1x2xui8>
  %0 = qfuse.dequantize %q, %one, %z : (tensor<2x1xui8>, tensor<f32>, tensor<ui8>) -> tensor<2x1xf32>
  %1 = qfuse.dequantize %k, %one, %z : (tensor<1x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<1x2xf32>
  %2 = qfuse.matmul %0, %1 : (tensor<2x1xf32>, tensor<1x2xf32>) -> tensor<2x2xf32>
  %3 = qfuse.softmax %2 axis 1 : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = qfuse.quantize %3, %quarter, %z : (tensor<2x2xf32>, tensor<f32>, tensor<ui8>) -> tensor<2x2xui8>
  %5 = qfuse.dequantize %4, %quarter, %z : (tensor<2x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<2x2xf32>
  %6 = qfuse.dequantize %v, %one, %z : (tensor<2x2xui8>, tensor<f32>, tensor<ui8>) -> tensor<2x2xf32>
  %7 = qfuse.matmul %5, %6 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %7 : tensor<2x2xf32>
}
