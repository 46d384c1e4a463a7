// RUN: qfuse-opt %s --qfuse-last-position --split-input-file --verify-diagnostics | FileCheck %s

!hidden = tensor<?x?x8xf32>
!logits = tensor<?x?x50xf32>

// CHECK-LABEL: @through_a_soft_cap
// CHECK-SAME: -> tensor<?x1x50xf32>
// CHECK: %[[LENGTH:.*]] = tensor.dim %arg0, %c1
// CHECK: %[[LAST:.*]] = arith.subi %[[LENGTH]], %c1
// CHECK: %[[ROW:.*]] = tensor.extract_slice %arg0[0, %[[LAST]], 0] [%{{.*}}, 1, 8]
// CHECK: qfuse.matmul %[[ROW]], %arg1 {{.*}} -> tensor<?x1x50xf32>
// CHECK-NOT: extract_slice
func.func @through_a_soft_cap(%x: !hidden, %w: tensor<8x50xf32>, %cap: tensor<f32>) -> !logits {
  %0 = qfuse.matmul %x, %w : (!hidden, tensor<8x50xf32>) -> !logits
  %1 = qfuse.tanh %0 : (!logits) -> !logits
  %2 = qfuse.mul %1, %cap : (!logits, tensor<f32>) -> !logits
  return %2 : !logits
}

// CHECK-LABEL: @blocked_weights
// CHECK: %[[ROW:.*]] = tensor.extract_slice %arg0
// CHECK: qfuse.blocked_matmul %[[ROW]], {{.*}} -> tensor<?x1x50xf32>
func.func @blocked_weights(%x: !hidden, %w: tensor<50x8xui8>, %s: tensor<50x1xf32>) -> !logits {
  %0 = qfuse.blocked_matmul %x, %w scales %s bits 4 block 16 depth 8
      : (!hidden, tensor<50x8xui8>, tensor<50x1xf32>) -> !logits
  return %0 : !logits
}

// CHECK-LABEL: @another_reader
// CHECK: %[[ALL:.*]] = qfuse.matmul %arg0
// CHECK: %[[ROW:.*]] = tensor.extract_slice %[[ALL]]
// CHECK: return %[[ROW]], %[[ALL]]
func.func @another_reader(%x: !hidden, %w: tensor<8x50xf32>) -> (!logits, !logits) {
  %0 = qfuse.matmul %x, %w : (!hidden, tensor<8x50xf32>) -> !logits
  return %0, %0 : !logits, !logits
}

// CHECK-LABEL: @batched_product
// CHECK: %[[ALL:.*]] = qfuse.matmul %arg0, %arg1
// CHECK: tensor.extract_slice %[[ALL]]
func.func @batched_product(%x: !hidden, %w: tensor<?x8x50xf32>) -> !logits {
  %0 = qfuse.matmul %x, %w : (!hidden, tensor<?x8x50xf32>) -> !logits
  return %0 : !logits
}

// -----

// expected-error @below {{the first output must be [batch, length, vocabulary]}}
func.func @no_positions(%x: tensor<?x50xf32>) -> tensor<?x50xf32> {
  return %x : tensor<?x50xf32>
}
