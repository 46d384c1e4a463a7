// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: sed 's/f32/bf16/g' %s | qfuse-opt --qfuse-fuse | FileCheck %s --check-prefix=HALF
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALL

// HALF: fuses only in f32
// HALF-NOT: qfuse.attention
// CALL: attention steps=add by_logsumexp

!x = tensor<?x4xf32>
!k = tensor<4x4xf32>
!r = tensor<?x1xf32>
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

// CHECK-LABEL: @any_mask
// CHECK: qfuse.attention {{.*}} [add %arg3] by_logsumexp
func.func @any_mask(%q: !x, %k: !k, %v: !k, %mask: tensor<1x4xf32>) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !k) -> !x
  %1 = qfuse.add %0, %mask : (!x, tensor<1x4xf32>) -> !x
  %2 = call @by_logsumexp(%1) : (!x) -> !x
  %3 = qfuse.matmul %2, %v : (!x, !k) -> !x
  return %3 : !x
}

// CHECK-LABEL: @no_product_before
// CHECK-NOT: by_logsumexp
func.func @no_product_before(%x: !x, %v: !k) -> !x {
  %0 = call @by_logsumexp(%x) : (!x) -> !x
  %1 = qfuse.matmul %0, %v : (!x, !k) -> !x
  return %1 : !x
}

// CHECK-LABEL: @probabilities_are_a_result
// CHECK-NOT: by_logsumexp
func.func @probabilities_are_a_result(%q: !x, %k: !k, %v: !k) -> (!x, !x) {
  %0 = qfuse.matmul %q, %k : (!x, !k) -> !x
  %1 = call @by_logsumexp(%0) : (!x) -> !x
  %2 = qfuse.matmul %1, %v : (!x, !k) -> !x
  return %1, %2 : !x, !x
}
