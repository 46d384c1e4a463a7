// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[[1],[2],[-3],[4]]]" | FileCheck %s --check-prefix=VALUES

// The norm folds into the weights; the ReLU is the epilogue.

// FUSED: qfuse.fused_conv {{.*}} bias {{.*}} activation <relu>

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_conv.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 1x4x1xf32 {{\[\[}}[1.5], [6], [0], [6]]]

func.func @main(%x: tensor<1x?x1xf32>) -> tensor<1x?x1xf32> {
  %w = arith.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32>
  %three = arith.constant dense<3.0> : tensor<1xf32>
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [1, 0] : (tensor<1x?x1xf32>, tensor<1x1x2xf32>) -> tensor<1x?x1xf32>
  %1 = qfuse.batch_norm %0, %three, %three, %three, %three axis 2 epsilon 1.0
      : (tensor<1x?x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x1xf32>
  %2 = qfuse.clamp %1 : (tensor<1x?x1xf32>) -> tensor<1x?x1xf32>
  return %2 : tensor<1x?x1xf32>
}
