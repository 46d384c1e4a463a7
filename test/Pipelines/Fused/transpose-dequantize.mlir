// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[0,128,255],[10,20,30]]" | FileCheck %s --check-prefix=VALUES

// The scales lie along an axis that the transpose moves.

// FUSED: qfuse.transpose_dequantize

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_dequantize.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 3x2xf32 {{\[}}[-64, -59], [0, -108], [254, -196]]

func.func @main(%x: tensor<?x3xui8>) -> tensor<3x?xf32> {
  %scale = arith.constant dense<[0.5, 1.0, 2.0]> : tensor<3xf32>
  %zero = qfuse.constant dense<128> : tensor<ui8>
  %0 = qfuse.transpose %x [1, 0] : (tensor<?x3xui8>) -> tensor<3x?xui8>
  %1 = qfuse.dequantize %0, %scale, %zero : (tensor<3x?xui8>, tensor<3xf32>, tensor<ui8>) -> tensor<3x?xf32>
  return %1 : tensor<3x?xf32>
}
