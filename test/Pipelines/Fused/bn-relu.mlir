// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[1,2],[5,-6]]" | FileCheck %s --check-prefix=VALUES

// max((x - mean) * scale / sqrt(variance + 1) + bias, 0)

// FUSED: qfuse.bn_relu

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_batch_norm.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 2x2xf32 {{\[}}[0, 0.75], [7, 0]]

func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %scale = arith.constant dense<[4.0, 1.0]> : tensor<2xf32>
  %bias = arith.constant dense<[1.0, 0.25]> : tensor<2xf32>
  %mean = arith.constant dense<[2.0, 0.0]> : tensor<2xf32>
  %variance = arith.constant dense<[3.0, 15.0]> : tensor<2xf32>
  %0 = qfuse.batch_norm %x, %scale, %bias, %mean, %variance axis 1 epsilon 1.0
      : (tensor<?x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  %1 = qfuse.clamp %0 : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %1 : tensor<?x2xf32>
}
