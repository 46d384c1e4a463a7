// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[1,2,6]]" | FileCheck %s --check-prefix=VALUES

// Both arrive in pieces.

// FUSED: qfuse.layer_norm
// FUSED: qfuse.activation <gelu>

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_layer_norm.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_activation.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 1x3xf32 {{\[}}[-0.165{{[0-9]*}}, -0.147{{[0-9]*}}, 1.233{{[0-9]*}}]]

!rows = tensor<?x3xf32>
!each = tensor<?x1xf32>

func.func @main(%x: !rows) -> !rows {
  %epsilon = arith.constant dense<0.25> : tensor<f32>
  %half = arith.constant dense<0.5> : tensor<f32>
  %one = arith.constant dense<1.0> : tensor<f32>
  %root2 = arith.constant dense<1.41421356> : tensor<f32>
  %mean = qfuse.reduce mean %x axes [1] : (!rows) -> !each
  %d = qfuse.sub %x, %mean : (!rows, !each) -> !rows
  %0 = qfuse.mul %d, %d : (!rows, !rows) -> !rows
  %1 = qfuse.reduce mean %0 axes [1] : (!rows) -> !each
  %2 = qfuse.add %1, %epsilon : (!each, tensor<f32>) -> !each
  %3 = qfuse.sqrt %2 : (!each) -> !each
  %n = qfuse.div %d, %3 : (!rows, !each) -> !rows
  %4 = qfuse.div %n, %root2 : (!rows, tensor<f32>) -> !rows
  %5 = qfuse.erf %4 : (!rows) -> !rows
  %6 = qfuse.add %5, %one : (!rows, tensor<f32>) -> !rows
  %7 = qfuse.mul %n, %6 : (!rows, !rows) -> !rows
  %8 = qfuse.mul %7, %half : (!rows, tensor<f32>) -> !rows
  return %8 : !rows
}
