// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x?x4xf32>
!stat = tensor<?x1x4xf32>
!row = tensor<1x1x4xf32>
!s = tensor<f32>

// CHECK-LABEL: @instance_norm
// CHECK: qfuse.group_norm %arg0 scale %{{.*}} bias %{{.*}} activation <relu> axis 2 epsilon 2.5{{0*}}e-01
// CHECK-NEXT: return
func.func @instance_norm(%x: !x {qfuse.dims = ["n", "", ""]}, %style: !stat {qfuse.dims = ["n", "", ""]},
                         %bias: !row) -> !x {
  %epsilon = arith.constant dense<0.25> : !s
  %0 = qfuse.reduce mean %x axes [1] : (!x) -> !stat
  %1 = qfuse.sub %x, %0 : (!x, !stat) -> !x
  %2 = qfuse.mul %1, %1 : (!x, !x) -> !x
  %3 = qfuse.reduce mean %2 axes [1] : (!x) -> !stat
  %4 = qfuse.add %3, %epsilon : (!stat, !s) -> !stat
  %5 = qfuse.sqrt %4 : (!stat) -> !stat
  %6 = qfuse.div %1, %5 : (!x, !stat) -> !x
  %7 = qfuse.mul %style, %6 : (!stat, !x) -> !x
  %8 = qfuse.add %7, %bias : (!x, !row) -> !x
  %9 = qfuse.activation <relu> %8 : (!x) -> !x
  return %9 : !x
}

// CHECK-LABEL: @spellings
// CHECK: %[[NORM:.*]] = qfuse.group_norm %arg0 axis 2
// CHECK: %[[OTHER:.*]] = qfuse.div
// CHECK: return %[[NORM]], %[[NORM]], %[[OTHER]]
func.func @spellings(%x: !x) -> (!x, !x, !x) {
  %epsilon = arith.constant dense<0.25> : !s
  %power = arith.constant dense<-0.5> : !s
  %one = arith.constant dense<1.0> : !s
  %0 = qfuse.reduce mean %x axes [1] : (!x) -> !stat
  %1 = qfuse.sub %x, %0 : (!x, !stat) -> !x
  %2 = qfuse.mul %1, %1 : (!x, !x) -> !x
  %3 = qfuse.reduce mean %2 axes [1] : (!x) -> !stat
  %4 = qfuse.add %3, %epsilon : (!stat, !s) -> !stat
  %5 = qfuse.pow %4, %power : (!stat, !s) -> !stat
  %6 = qfuse.mul %5, %1 : (!stat, !x) -> !x
  %7 = qfuse.sqrt %4 : (!stat) -> !stat
  %8 = qfuse.div %one, %7 : (!s, !stat) -> !stat
  %9 = qfuse.mul %1, %8 : (!x, !stat) -> !x
  // The deviations' maximum is no variance.
  %10 = qfuse.reduce max %2 axes [1] : (!x) -> !stat
  %11 = qfuse.add %10, %epsilon : (!stat, !s) -> !stat
  %12 = qfuse.sqrt %11 : (!stat) -> !stat
  %13 = qfuse.div %1, %12 : (!x, !stat) -> !x
  return %6, %9, %13 : !x, !x, !x
}

// CHECK-LABEL: @groups
// CHECK-DAG: qfuse.group_norm %arg0 axis 1 groups 2
// CHECK-DAG: qfuse.group_norm %arg0 axis 2 groups 3
// Four groups would cut the six channels.
// CHECK-DAG: qfuse.layer_norm
func.func @groups(%x: tensor<1x6x6xf32>) -> (tensor<1x6x6xf32>, tensor<1x6x6xf32>, tensor<1x6x6xf32>) {
  %0 = qfuse.reshape %x to [1, 2, 18] : (tensor<1x6x6xf32>) -> tensor<1x2x18xf32>
  %1 = qfuse.layer_norm %0 epsilon 0.5 : (tensor<1x2x18xf32>) -> tensor<1x2x18xf32>
  %2 = qfuse.reshape %1 to [1, 6, 6] : (tensor<1x2x18xf32>) -> tensor<1x6x6xf32>
  %3 = qfuse.reshape %x to [1, 6, 3, 2] : (tensor<1x6x6xf32>) -> tensor<1x6x3x2xf32>
  %4 = qfuse.group_norm %3 axis 2 epsilon 0.5 : (tensor<1x6x3x2xf32>) -> tensor<1x6x3x2xf32>
  %5 = qfuse.reshape %4 to [1, 6, 6] : (tensor<1x6x3x2xf32>) -> tensor<1x6x6xf32>
  %6 = qfuse.reshape %x to [1, 4, 9] : (tensor<1x6x6xf32>) -> tensor<1x4x9xf32>
  %7 = qfuse.layer_norm %6 epsilon 0.5 : (tensor<1x4x9xf32>) -> tensor<1x4x9xf32>
  %8 = qfuse.reshape %7 to [1, 6, 6] : (tensor<1x4x9xf32>) -> tensor<1x6x6xf32>
  return %2, %5, %8 : tensor<1x6x6xf32>, tensor<1x6x6xf32>, tensor<1x6x6xf32>
}

// CHECK-LABEL: @misses
// CHECK-NOT: scale
// CHECK: return
func.func @misses(%x: !x, %scale: !row, %style: !stat) -> (!x, !x, !x) {
  %0 = qfuse.group_norm %x axis 2 epsilon 0.5 : (!x) -> !x
  // MISS-DAG: the norm's result is also an output
  %1 = qfuse.mul %0, %scale : (!x, !row) -> !x
  %2 = qfuse.group_norm %x axis 2 epsilon 0.25 : (!x) -> !x
  // MISS-DAG: the scale has extent {{.*}} on axis 0, which may enlarge
  %3 = qfuse.mul %2, %style : (!x, !stat) -> !x
  return %0, %1, %3 : !x, !x, !x
}

// CHECK-LABEL: @stays_channels_last
// CHECK: %[[CONV:.*]] = qfuse.conv
// CHECK-NEXT: %[[NORM:.*]] = qfuse.group_norm %[[CONV]] axis 2
// CHECK-NEXT: return %[[NORM]]
func.func @stays_channels_last(%x: !x, %w: tensor<4x4x1xf32>) -> !x {
  %0 = qfuse.conv %x, %w strides [2] dilations [1] padding [0, 0] : (!x, tensor<4x4x1xf32>) -> !x
  %1 = qfuse.transpose %0 [0, 2, 1] : (!x) -> tensor<?x4x?xf32>
  %2 = qfuse.group_norm %1 axis 1 epsilon 0.5 : (tensor<?x4x?xf32>) -> tensor<?x4x?xf32>
  %3 = qfuse.transpose %2 [0, 2, 1] : (tensor<?x4x?xf32>) -> !x
  return %3 : !x
}
