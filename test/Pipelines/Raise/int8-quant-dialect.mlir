// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse | FileCheck %s

// CHECK: qfuse.quantize_transpose
// CHECK: qfuse.quantized_matmul

!x = !quant.uniform<i8:f32, 0.0625:3>
!w = !quant.uniform<i8:f32:1, {0.5, 0.25, 0.125}>

func.func @main(%x: tensor<16x4xf32>, %w: tensor<16x3x!w>) -> tensor<4x3xf32> {
  %0 = quant.qcast %x : tensor<16x4xf32> to tensor<16x4x!x>
  %1 = quant.scast %0 : tensor<16x4x!x> to tensor<16x4xi8>
  %empty = tensor.empty() : tensor<4x16xi8>
  %2 = linalg.transpose ins(%1 : tensor<16x4xi8>) outs(%empty : tensor<4x16xi8>) permutation = [1, 0]
  %3 = quant.scast %2 : tensor<4x16xi8> to tensor<4x16x!x>
  %4 = quant.dcast %3 : tensor<4x16x!x> to tensor<4x16xf32>
  %5 = quant.dcast %w : tensor<16x3x!w> to tensor<16x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<4x3xf32>
  %6 = linalg.matmul ins(%4, %5 : tensor<4x16xf32>, tensor<16x3xf32>) outs(%zeros : tensor<4x3xf32>) -> tensor<4x3xf32>
  return %6 : tensor<4x3xf32>
}
