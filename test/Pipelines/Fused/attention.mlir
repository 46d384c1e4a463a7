// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --check-prefix=FUSED
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-run %s --threads 1 --input 0="[[[1,0,2,1,0,1,1,0,1,2,3,4],[0,1,1,1,2,1,0,3,5,6,7,9]]]" --input 1="[[[[0,-1]]]]" | FileCheck %s --check-prefix=VALUES

// One call reads the packed projection and writes the merged heads.

// FUSED: qfuse.attention

// CALLS: func.func @main
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: call @qfuse_attention.
// CALLS-NOT: {{call|linalg|memref.copy}}
// CALLS: return

// VALUES: 0: 1x2x4xf32 {{\[\[}}[2.510{{[0-9]*}}, 3.510{{[0-9]*}}, 4.283{{[0-9]*}}, 5.604{{[0-9]*}}], [2.075{{[0-9]*}}, 3.075{{[0-9]*}}, 4.510{{[0-9]*}}, 5.887{{[0-9]*}}]]]

!heads = tensor<?x2x?x2xf32>
!scores = tensor<?x2x?x?xf32>

func.func @main(%packed: tensor<?x?x12xf32> {qfuse.dims = ["batch", "length", ""]},
                %mask: tensor<?x1x1x?xf32> {qfuse.dims = ["batch", "", "", "length"]}) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = tensor.dim %packed, %c0 : tensor<?x?x12xf32>
  %n = tensor.dim %packed, %c1 : tensor<?x?x12xf32>
  %q0 = tensor.extract_slice %packed[0, 0, 0] [%b, %n, 4] [1, 1, 1] : tensor<?x?x12xf32> to tensor<?x?x4xf32>
  %q1 = qfuse.reshape %q0 to [%b, %n, 2, 2] : (tensor<?x?x4xf32>) -> tensor<?x?x2x2xf32>
  %q = qfuse.transpose %q1 [0, 2, 1, 3] : (tensor<?x?x2x2xf32>) -> !heads
  %k0 = tensor.extract_slice %packed[0, 0, 4] [%b, %n, 4] [1, 1, 1] : tensor<?x?x12xf32> to tensor<?x?x4xf32>
  %k1 = qfuse.reshape %k0 to [%b, %n, 2, 2] : (tensor<?x?x4xf32>) -> tensor<?x?x2x2xf32>
  %k = qfuse.transpose %k1 [0, 2, 3, 1] : (tensor<?x?x2x2xf32>) -> tensor<?x2x2x?xf32>
  %v0 = tensor.extract_slice %packed[0, 0, 8] [%b, %n, 4] [1, 1, 1] : tensor<?x?x12xf32> to tensor<?x?x4xf32>
  %v1 = qfuse.reshape %v0 to [%b, %n, 2, 2] : (tensor<?x?x4xf32>) -> tensor<?x?x2x2xf32>
  %v = qfuse.transpose %v1 [0, 2, 1, 3] : (tensor<?x?x2x2xf32>) -> !heads
  %scale = arith.constant dense<0.25> : tensor<f32>
  %0 = qfuse.matmul %q, %k : (!heads, tensor<?x2x2x?xf32>) -> !scores
  %1 = qfuse.mul %0, %scale : (!scores, tensor<f32>) -> !scores
  %2 = qfuse.add %1, %mask : (!scores, tensor<?x1x1x?xf32>) -> !scores
  %3 = qfuse.softmax %2 axis 3 : (!scores) -> !scores
  %4 = qfuse.matmul %3, %v : (!scores, !heads) -> !heads
  %5 = qfuse.transpose %4 [0, 2, 1, 3] : (!heads) -> tensor<?x?x2x2xf32>
  %6 = qfuse.reshape %5 to [%b, %n, 4] : (tensor<?x?x2x2xf32>) -> tensor<?x?x4xf32>
  return %6 : tensor<?x?x4xf32>
}
