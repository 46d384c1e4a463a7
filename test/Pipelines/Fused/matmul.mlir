// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[1,2],[3,-4]]" | FileCheck %s --check-prefix=VALUES

// relu(x · wᵀ + bias + x)

// FUSED: qfuse.fused_matmul {{.*}} bias {{.*}} residual {{.*}} activation <relu>

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_matmul.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 2x2xf32 {{\[}}[6.5, 33], [0, 9]]

func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %bias = arith.constant dense<[[0.5, 20.0]]> : tensor<1x2xf32>
  %0 = qfuse.transpose %w [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = qfuse.matmul %x, %0 : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  %2 = qfuse.add %1, %bias : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  %3 = qfuse.add %2, %x : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  %4 = qfuse.clamp %3 : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %4 : tensor<?x2xf32>
}
