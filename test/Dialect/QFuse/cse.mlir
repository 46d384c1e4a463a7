// RUN: qfuse-opt %s --cse | FileCheck %s --implicit-check-not=qfuse.

// Equal ops merge, one with another attribute stays, and an unused one goes.
// CHECK: %[[RELU:.*]] = qfuse.fused_matmul %arg0, %arg0 activation <relu>
// CHECK: %[[GELU:.*]] = qfuse.fused_matmul %arg0, %arg0 activation <gelu>
// CHECK: return %[[RELU]], %[[RELU]], %[[GELU]]
!t = tensor<?x?xf32>
func.func @main(%x: !t) -> (!t, !t, !t) {
  %0 = qfuse.fused_matmul %x, %x activation <relu> : (!t, !t) -> !t
  %1 = qfuse.fused_matmul %x, %x activation <relu> : (!t, !t) -> !t
  %2 = qfuse.fused_matmul %x, %x activation <gelu> : (!t, !t) -> !t
  %3 = qfuse.softmax %x axis 1 : (!t) -> !t
  return %0, %1, %2 : !t, !t, !t
}
