// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x4xf32>
!col = tensor<?x1xf32>
!row = tensor<1x4xf32>
!s = tensor<f32>

// CHECK-LABEL: @layer_norm
// CHECK: qfuse.layer_norm %arg0 scale %{{.*}} bias %{{.*}} epsilon 2.5{{0*}}e-01
// CHECK-NEXT: return
func.func @layer_norm(%x: !x, %scale: !row, %bias: !row) -> !x {
  %epsilon = arith.constant dense<0.25> : !s
  %0 = qfuse.reduce mean %x axes [1] : (!x) -> !col
  %1 = qfuse.sub %x, %0 : (!x, !col) -> !x
  %2 = qfuse.mul %1, %1 : (!x, !x) -> !x
  %3 = qfuse.reduce mean %2 axes [1] : (!x) -> !col
  %4 = qfuse.add %3, %epsilon : (!col, !s) -> !col
  %5 = qfuse.sqrt %4 : (!col) -> !col
  %6 = qfuse.div %1, %5 : (!x, !col) -> !x
  %7 = qfuse.mul %scale, %6 : (!row, !x) -> !x
  %8 = qfuse.add %7, %bias : (!x, !row) -> !x
  return %8 : !x
}

// CHECK-LABEL: @rms_norm
// CHECK: %[[NORM:.*]] = qfuse.layer_norm rms %arg0 epsilon
// CHECK: qfuse.mul %[[NORM]], %arg1
// CHECK: qfuse.reduce mean {{.*}} axes [0]
func.func @rms_norm(%x: !x, %scale: !row) -> (!x, !x, !x) {
  %epsilon = arith.constant dense<0.25> : !s
  %power = arith.constant dense<-0.5> : !s
  %one = arith.constant dense<1.0> : !s
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !col
  %2 = qfuse.add %1, %epsilon : (!col, !s) -> !col
  %3 = qfuse.pow %2, %power : (!col, !s) -> !col
  %4 = qfuse.mul %3, %x : (!col, !x) -> !x
  // MISS: the norm's result is also an output
  %5 = qfuse.mul %4, %scale : (!x, !row) -> !x
  // MISS: the mean is over axes [0], and a layer norm's over axis 1 alone
  %6 = qfuse.reduce mean %0 axes [0] : (!x) -> !row
  %7 = qfuse.add %6, %epsilon : (!row, !s) -> !row
  %8 = qfuse.sqrt %7 : (!row) -> !row
  %9 = qfuse.div %one, %8 : (!s, !row) -> !row
  %10 = qfuse.mul %x, %9 : (!x, !row) -> !x
  return %4, %5, %10 : !x, !x, !x
}
