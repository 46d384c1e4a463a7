// RUN: qfuse-opt %s --convert-qfuse-to-rt --canonicalize | FileCheck %s

!x = tensor<?x?x?xf32>
!i = tensor<?xi64>

// CHECK-LABEL: @two_axes
// CHECK-NOT: qfuse_rt.invoke
// CHECK: qfuse_rt.plan "axes=1,2" at "{{.*}}" : !qfuse_rt.plan<"gather">
// CHECK: arity [1, 2] ins(%arg0, %arg2, %arg1 :
// CHECK-NEXT: return
func.func @two_axes(%x: !x, %columns: !i, %rows: !i) -> !x {
  %0 = qfuse.gather %x, %columns axis 2 : (!x, !i) -> !x
  %1 = qfuse.gather %0, %rows axis 1 : (!x, !i) -> !x
  return %1 : !x
}

// CHECK-LABEL: @loops
// CHECK-NOT: qfuse_rt.invoke
// CHECK: return
func.func @loops(%x: !x, %few: tensor<2x9xf32>, %i: !i) -> (!x, !x, tensor<2x?xf32>) {
  %0 = qfuse.gather %x, %i axis 1 : (!x, !i) -> !x
  %1 = qfuse.gather %x, %i axis 2 : (!x, !i) -> !x
  %2 = qfuse.neg %1 : (!x) -> !x
  %3 = qfuse.gather %few, %i axis 1 : (tensor<2x9xf32>, !i) -> tensor<2x?xf32>
  return %0, %2, %3 : !x, !x, tensor<2x?xf32>
}
