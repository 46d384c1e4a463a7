// RUN: qfuse-opt %s --split-input-file --qfuse-normalize | FileCheck %s

// The group axis is merged with the queries, and the values come first.
// CHECK-LABEL: @grouped
// CHECK: %[[S:.*]] = qfuse.matmul {{.*}} (tensor<?x2x5x8xf32>, tensor<?x1x8x7xf32>)
// CHECK: %[[M:.*]] = qfuse.select %{{.*}}, %[[S]], %{{.*}} : (tensor<1x1x5x7xi1>, tensor<?x2x5x7xf32>, tensor<f32>)
// CHECK: %[[P:.*]] = qfuse.softmax %[[M]] axis 3
// CHECK: qfuse.matmul %[[P]], {{.*}} -> tensor<?x2x5x4xf32>
func.func @grouped(%q: tensor<?x10x8xf32> {qfuse.dims = ["b", "", ""]},
                   %k: tensor<?x8x7xf32> {qfuse.dims = ["b", "", ""]},
                   %v: tensor<?x4x7xf32> {qfuse.dims = ["b", "", ""]},
                   %mask: tensor<1x1x5x7xi1>) -> tensor<?x4x10xf32> {
  %c0 = arith.constant 0 : index
  %b = tensor.dim %q, %c0 : tensor<?x10x8xf32>
  %fill = arith.constant dense<-1.0e30> : tensor<f32>
  %0 = qfuse.broadcast %fill to [5, 7] : (tensor<f32>) -> tensor<5x7xf32>
  %fills = qfuse.reshape %0 to [1, 1, 5, 7] : (tensor<5x7xf32>) -> tensor<1x1x5x7xf32>
  %1 = qfuse.matmul %q, %k : (tensor<?x10x8xf32>, tensor<?x8x7xf32>) -> tensor<?x10x7xf32>
  %2 = qfuse.reshape %1 to [%b, 5, 2, 7] : (tensor<?x10x7xf32>) -> tensor<?x5x2x7xf32>
  %3 = qfuse.transpose %2 [2, 0, 1, 3] : (tensor<?x5x2x7xf32>) -> tensor<2x?x5x7xf32>
  %4 = qfuse.select %mask, %3, %fills : (tensor<1x1x5x7xi1>, tensor<2x?x5x7xf32>, tensor<1x1x5x7xf32>) -> tensor<2x?x5x7xf32>
  %5 = qfuse.softmax %4 axis 3 : (tensor<2x?x5x7xf32>) -> tensor<2x?x5x7xf32>
  %6 = qfuse.transpose %5 [1, 3, 0, 2] : (tensor<2x?x5x7xf32>) -> tensor<?x7x2x5xf32>
  %7 = qfuse.reshape %6 to [%b, 7, 10] : (tensor<?x7x2x5xf32>) -> tensor<?x7x10xf32>
  %8 = qfuse.matmul %v, %7 : (tensor<?x4x7xf32>, tensor<?x7x10xf32>) -> tensor<?x4x10xf32>
  return %8 : tensor<?x4x10xf32>
}

// -----

// A reshape that cuts across the axes mixes queries and keys.
// CHECK-LABEL: @shuffled
// CHECK-NEXT: qfuse.matmul
// CHECK-NEXT: qfuse.reshape
// CHECK-NEXT: qfuse.softmax
func.func @shuffled(%q: tensor<4x8xf32>, %k: tensor<8x6xf32>, %v: tensor<4x2xf32>) -> tensor<6x2xf32> {
  %0 = qfuse.matmul %q, %k : (tensor<4x8xf32>, tensor<8x6xf32>) -> tensor<4x6xf32>
  %1 = qfuse.reshape %0 to [6, 4] : (tensor<4x6xf32>) -> tensor<6x4xf32>
  %2 = qfuse.softmax %1 axis 1 : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %3 = qfuse.matmul %2, %v : (tensor<6x4xf32>, tensor<4x2xf32>) -> tensor<6x2xf32>
  return %3 : tensor<6x2xf32>
}

// -----

!x = tensor<4x4xf32>
!r = tensor<4x1xf32>
func.func private @by_logsumexp(%x: !x) -> !x {
  %max = qfuse.reduce max %x axes [1] : (!x) -> !r
  %0 = qfuse.sub %x, %max : (!x, !r) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x
  %2 = qfuse.reduce sum %1 axes [1] : (!x) -> !r
  %3 = qfuse.map %2 : (!r) -> !r {
  ^bb0(%a: f32):
    %log = math.log %a : f32
    qfuse.yield %log : f32
  }
  %4 = qfuse.add %3, %max : (!r, !r) -> !r
  %5 = qfuse.sub %x, %4 : (!x, !r) -> !x
  %6 = qfuse.exp %5 : (!x) -> !x
  return %6 : !x
}

// CHECK-LABEL: @logsumexp
// CHECK: math.log
// CHECK: %[[P:.*]] = qfuse.exp
// CHECK: qfuse.matmul %[[P]],
func.func @logsumexp(%q: !x, %k: !x, %v: !x) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x
  %1 = call @by_logsumexp(%0) : (!x) -> !x
  %2 = qfuse.transpose %1 [1, 0] : (!x) -> !x
  %3 = qfuse.matmul %v, %2 : (!x, !x) -> !x
  return %3 : !x
}

// -----

!x = tensor<4x4xf32>
!h = tensor<4x4xbf16>
// CHECK-LABEL: @narrowed_probabilities
// CHECK: %[[P:.*]] = qfuse.softmax
// CHECK: %[[Y:.*]] = qfuse.matmul %[[P]]
// CHECK: qfuse.cast %[[Y]] {{.*}} -> tensor<4x4xbf16>
func.func @narrowed_probabilities(%q: !x, %k: !x, %v: !h) -> !h {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.cast %1 : (!x) -> !h
  %3 = qfuse.matmul %2, %v : (!h, !h) -> !h
  return %3 : !h
}

// In a result of f32, the rounding shows.
// CHECK-LABEL: @widened_again
// CHECK: %[[P:.*]] = qfuse.softmax
// CHECK: qfuse.cast %[[P]]
func.func @widened_again(%q: !x, %k: !x, %v: !x) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.cast %1 : (!x) -> !h
  %3 = qfuse.cast %2 : (!h) -> !x
  %4 = qfuse.matmul %3, %v : (!x, !x) -> !x
  return %4 : !x
}
