// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse -o /dev/null

// Patterns that are cut short are an error in the tests, and only there.
// RUN: not qfuse-opt %s --qfuse-normalize=max-rounds=1 2>&1 | FileCheck %s --check-prefix=CUT
// RUN: env -u QFUSE_REQUIRE_CONVERGENCE qfuse-opt %s --qfuse-normalize=max-rounds=1 -o /dev/null
// CUT: error: normalization does not converge

!x = tensor<4x4x4xf32>
!w = tensor<4x4x1xf32>

// CHECK-LABEL: @both_layouts
// CHECK-NEXT: %[[C:.*]] = qfuse.conv
// CHECK-NEXT: %[[T:.*]] = qfuse.transpose %[[C]] [0, 2, 1]
// CHECK-NEXT: %[[SUM:.*]] = qfuse.add %[[T]], %[[C]]
// CHECK-NEXT: return %[[SUM]]
func.func @both_layouts(%x: !x, %w: !w) -> !x {
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [0, 0] : (!x, !w) -> !x
  %1 = qfuse.transpose %0 [0, 2, 1] : (!x) -> !x
  %2 = qfuse.add %1, %0 : (!x, !x) -> !x
  return %2 : !x
}

// The transpose that sinks through the softmax is not hoisted to the product again.
// CHECK-LABEL: @convolved_scores
// CHECK: %[[P:.*]] = qfuse.softmax %{{.*}} axis 1
// CHECK-NEXT: qfuse.transpose %[[P]] [0, 2, 1]
func.func @convolved_scores(%x: !x, %w: !w) -> !x {
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [0, 0] : (!x, !w) -> !x
  %1 = qfuse.transpose %0 [0, 2, 1] : (!x) -> !x
  %2 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %3 = qfuse.add %2, %1 : (!x, !x) -> !x
  %4 = qfuse.softmax %3 axis 2 : (!x) -> !x
  return %4 : !x
}
