// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x3x?xf32>
!v = tensor<3xf32>
!c = tensor<1x3x1xf32>

// CHECK-LABEL: @whole
// CHECK-NEXT: qfuse.bn_relu %arg0, %arg1, %arg2, %arg3, %arg4 axis 1 epsilon 2.5{{0*}}e-01
// CHECK-NEXT: return
func.func @whole(%x: !x, %scale: !v, %bias: !v, %mean: !v, %variance: !v) -> !x {
  %0 = qfuse.batch_norm %x, %scale, %bias, %mean, %variance axis 1 epsilon 0.25 : (!x, !v, !v, !v, !v) -> !x
  %1 = qfuse.clamp %0 : (!x) -> !x
  return %1 : !x
}

// CHECK-LABEL: @pieces
// CHECK: qfuse.bn_relu %arg0, {{.*}} axis 1 epsilon 0.0
// CHECK-NEXT: return
func.func @pieces(%x: !x, %mean: !c, %variance: !c, %scale: !c, %bias: !c) -> !x {
  %deviation = qfuse.sqrt %variance : (!c) -> !c
  %0 = qfuse.sub %x, %mean : (!x, !c) -> !x
  %1 = qfuse.div %0, %deviation : (!x, !c) -> !x
  %2 = qfuse.mul %scale, %1 : (!c, !x) -> !x
  %3 = qfuse.add %2, %bias : (!x, !c) -> !x
  %4 = qfuse.clamp %3 : (!x) -> !x
  return %4 : !x
}

// CHECK-LABEL: @pieces_without_bias
// CHECK: qfuse.neg
// CHECK: qfuse.bn_relu %arg0,
func.func @pieces_without_bias(%x: !x, %negated: !c, %scale: !c) -> !x {
  %0 = qfuse.add %x, %negated : (!x, !c) -> !x
  %1 = qfuse.mul %0, %scale : (!x, !c) -> !x
  %2 = qfuse.clamp %1 : (!x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @up_to_the_largest_float
// CHECK-NEXT: %[[RELU:.*]] = qfuse.bn_relu %arg0,
// CHECK-NEXT: qfuse.clamp %[[RELU]] low 0xFFF0000000000000 high 3.40282
func.func @up_to_the_largest_float(%x: !x, %v: !v) -> !x {
  %0 = qfuse.batch_norm %x, %v, %v, %v, %v axis 1 epsilon 0.25 : (!x, !v, !v, !v, !v) -> !x
  %1 = qfuse.clamp %0 high 3.4028234663852886e38 : (!x) -> !x
  return %1 : !x
}

// CHECK-LABEL: @factors_apart
// CHECK: %[[FIRST:.*]] = qfuse.mul %arg0, %arg1
// CHECK: qfuse.bn_relu %[[FIRST]],
// CHECK: %[[SECOND:.*]] = qfuse.mul %arg0,
// CHECK: qfuse.bn_relu %[[SECOND]],
func.func @factors_apart(%x: !x, %given: !c) -> (!x, !x) {
  // MISS: stays apart: its factors are not constants
  %0 = qfuse.mul %x, %given : (!x, !c) -> !x
  %1 = qfuse.mul %0, %given : (!x, !c) -> !x
  %2 = qfuse.clamp %1 : (!x) -> !x
  // MISS: stays apart: channel 2 would be scaled by 1.0{{.*}}e+60
  %huge = arith.constant dense<[[[1.0], [2.0], [1.0e30]]]> : !c
  %3 = qfuse.mul %x, %huge : (!x, !c) -> !x
  %4 = qfuse.mul %3, %huge : (!x, !c) -> !x
  %5 = qfuse.clamp %4 : (!x) -> !x
  return %2, %5 : !x, !x
}

// CHECK-LABEL: @piece_on_another_axis
// CHECK-NOT: bn_relu
func.func @piece_on_another_axis(%x: tensor<3x3xf32>, %rows: tensor<3x1xf32>, %bias: tensor<1x3xf32>) -> tensor<3x3xf32> {
  %0 = qfuse.mul %x, %rows : (tensor<3x3xf32>, tensor<3x1xf32>) -> tensor<3x3xf32>
  %1 = qfuse.add %0, %bias : (tensor<3x3xf32>, tensor<1x3xf32>) -> tensor<3x3xf32>
  %2 = qfuse.clamp %1 : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %2 : tensor<3x3xf32>
}

// CHECK-LABEL: @misses
// CHECK-NOT: bn_relu
func.func @misses(%x: !x, %v: !v, %wide: tensor<3xf64>, %empty: tensor<0x3xf32>) -> (!x, !x, !x, !x, tensor<3xf64>, tensor<0x3xf32>) {
  // MISS: "reason": "the norm's result is also used by Add_7; remove that use to fuse"
  %0 = qfuse.batch_norm %x, %v, %v, %v, %v axis 1 epsilon 0.1 : (!x, !v, !v, !v, !v) -> !x
  %1 = qfuse.clamp %0 : (!x) -> !x
  %2 = qfuse.add %0, %x : (!x, !x) -> !x loc("Add_7")
  // MISS: the norm is clamped to [0.00, 6.00]
  %3 = qfuse.batch_norm %x, %v, %v, %v, %v axis 1 epsilon 0.2 : (!x, !v, !v, !v, !v) -> !x
  %4 = qfuse.clamp %3 high 6.0 : (!x) -> !x
  // MISS: turns NaN into 0
  %zero = arith.constant dense<0.0> : tensor<f32>
  %5 = qfuse.batch_norm %x, %v, %v, %v, %v axis 1 epsilon 0.3 : (!x, !v, !v, !v, !v) -> !x
  %6 = qfuse.compare gt %5, %zero : (!x, tensor<f32>) -> tensor<?x3x?xi1>
  %7 = qfuse.select %6, %5, %zero : (tensor<?x3x?xi1>, !x, tensor<f32>) -> !x
  // MISS: no kernel computes in f64
  %8 = qfuse.batch_norm %wide, %wide, %wide, %wide, %wide axis 0 epsilon 0.1
      : (tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %9 = qfuse.clamp %8 : (tensor<3xf64>) -> tensor<3xf64>
  // MISS: tensor<0x3xf32> is empty
  %10 = qfuse.batch_norm %empty, %v, %v, %v, %v axis 1 epsilon 0.1 : (tensor<0x3xf32>, !v, !v, !v, !v) -> tensor<0x3xf32>
  %11 = qfuse.clamp %10 : (tensor<0x3xf32>) -> tensor<0x3xf32>
  return %1, %2, %4, %7, %9, %11 : !x, !x, !x, !x, tensor<3xf64>, tensor<0x3xf32>
}

// CHECK-LABEL: @training
// CHECK-NOT: bn_relu
func.func @training(%x: !x, %v: !v, %c: !c) -> (!x, !x) {
  %mean = qfuse.reduce mean %x axes [0, 2] : (!x) -> !c loc("Mean")
  // MISS-COUNT-2: the norm's statistics come from Mean, as in training
  %vector = qfuse.reshape %mean to [3] : (!c) -> !v
  %0 = qfuse.batch_norm %x, %v, %v, %vector, %v axis 1 epsilon 0.1 : (!x, !v, !v, !v, !v) -> !x
  %1 = qfuse.clamp %0 : (!x) -> !x
  %2 = qfuse.sub %x, %mean : (!x, !c) -> !x
  %3 = qfuse.mul %2, %c : (!x, !c) -> !x
  %4 = qfuse.clamp %3 : (!x) -> !x
  return %1, %4 : !x, !x
}
