// RUN: qfuse-opt %s --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[1,2,4],[0,-1,3]]" --input 1="[[1,0,1]]" | FileCheck %s --check-prefix=VALUES

// The scale and the mask run inside the softmax kernel.

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_softmax.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 2x3xf32 {{\[}}[0.182{{[0-9]*}}, 0, 0.817{{[0-9]*}}], [0.182{{[0-9]*}}, 0, 0.817{{[0-9]*}}]]

func.func @main(%x: tensor<?x3xf32>, %keep: tensor<1x3xi1>) -> tensor<?x3xf32> {
  %scale = arith.constant dense<0.5> : tensor<f32>
  %0 = qfuse.masked_softmax %x axis 1 [scale %scale, keep %keep else 0xFFF0000000000000]
      : (tensor<?x3xf32>, tensor<f32>, tensor<1x3xi1>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}
