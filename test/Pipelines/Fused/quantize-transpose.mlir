// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[1,3,-500],[5,7,500]]" | FileCheck %s --check-prefix=VALUES

// Ties round to even before the zero point is added, and the ends saturate.

// FUSED: qfuse.quantize_transpose

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_quantize.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 3x2xi8 {{\[}}[1, 3], [3, 5], [-128, 127]]

func.func @main(%x: tensor<?x3xf32>) -> tensor<3x?xi8> {
  %scale = arith.constant dense<2.0> : tensor<f32>
  %zero = arith.constant dense<1> : tensor<i8>
  %0 = qfuse.quantize %x, %scale, %zero : (tensor<?x3xf32>, tensor<f32>, tensor<i8>) -> tensor<?x3xi8>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<?x3xi8>) -> tensor<3x?xi8>
  return %1 : tensor<3x?xi8>
}
