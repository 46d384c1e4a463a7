// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x4xf32>
!s = tensor<f32>

// CHECK-LABEL: @gelu
// CHECK: qfuse.activation <gelu> %arg0
// CHECK-NOT: qfuse.activation
// CHECK: qfuse.erf
func.func @gelu(%x: !x, %y: !x) -> (!x, !x, !x) {
  %root = arith.constant dense<1.41421356> : !s
  %one = arith.constant dense<1.0> : !s
  %half = arith.constant dense<0.5> : !s
  %0 = qfuse.div %x, %root : (!x, !s) -> !x
  %1 = qfuse.erf %0 : (!x) -> !x
  %2 = qfuse.add %one, %1 : (!s, !x) -> !x
  %3 = qfuse.mul %x, %2 : (!x, !x) -> !x
  %4 = qfuse.mul %3, %half : (!x, !s) -> !x
  // MISS: the constant factor is 1.414214, not 0.500000
  %5 = qfuse.mul %3, %root : (!x, !s) -> !x
  // MISS: the gate's argument has 0.500000·x^1, where GELU has 0.707107·x^1
  %6 = qfuse.mul %y, %half : (!x, !s) -> !x
  %7 = qfuse.erf %6 : (!x) -> !x
  %8 = qfuse.add %7, %one : (!x, !s) -> !x
  %9 = qfuse.mul %8, %6 : (!x, !x) -> !x
  return %4, %5, %9 : !x, !x, !x
}

// CHECK-LABEL: @gelu_tanh
// CHECK-NEXT: qfuse.activation <gelu_tanh> %arg0
// CHECK-NEXT: return
func.func @gelu_tanh(%x: !x) -> !x {
  %three = arith.constant dense<3.0> : !s
  %bend = arith.constant dense<0.044715> : !s
  %slope = arith.constant dense<0.79788456> : !s
  %half = arith.constant dense<0.5> : !s
  %0 = qfuse.pow %x, %three : (!x, !s) -> !x
  %1 = qfuse.mul %0, %bend : (!x, !s) -> !x
  %2 = qfuse.add %x, %1 : (!x, !x) -> !x
  %3 = qfuse.mul %2, %slope : (!x, !s) -> !x
  %4 = qfuse.tanh %3 : (!x) -> !x
  %5 = qfuse.mul %4, %half : (!x, !s) -> !x
  %6 = qfuse.add %5, %half : (!x, !s) -> !x
  %7 = qfuse.mul %x, %6 : (!x, !x) -> !x
  return %7 : !x
}

// CHECK-LABEL: @gates
// CHECK: qfuse.activation <silu> %arg0
// CHECK: qfuse.activation <hard_swish, 2.5{{0*}}e-01, 5.{{0*}}e-01> %arg0
// CHECK: qfuse.sigmoid %arg1
func.func @gates(%x: !x, %y: !x) -> (!x, !x, !x, !x) {
  %0 = qfuse.sigmoid %x : (!x) -> !x
  %1 = qfuse.mul %x, %0 : (!x, !x) -> !x
  %2 = qfuse.activation <hard_sigmoid, 0.25, 0.5> %x : (!x) -> !x
  %3 = qfuse.mul %x, %2 : (!x, !x) -> !x
  // MISS: the gate is also an output
  %4 = qfuse.sigmoid %y : (!x) -> !x
  %5 = qfuse.mul %y, %4 : (!x, !x) -> !x
  return %1, %3, %4, %5 : !x, !x, !x, !x
}
