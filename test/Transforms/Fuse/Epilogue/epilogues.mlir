// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x2xf32>
!w = tensor<2x2xf32>
!row = tensor<1x2xf32>
!v = tensor<2xf32>
!image = tensor<?x?x2xf32>
!filter = tensor<2x2x1xf32>

// CHECK-LABEL: @matmul
// CHECK: %[[A:.*]] = qfuse.fused_matmul %arg0, %arg1 bias %{{.*}} residual %arg0 activation <gelu>
// CHECK: %[[B:.*]] = qfuse.fused_matmul %[[A]], %arg1 activation <sigmoid>
// CHECK: %[[C:.*]] = qfuse.fused_matmul %[[B]], %arg1 activation <tanh>
// A residual after the activation stays apart.
// CHECK: qfuse.add %[[C]], %arg0
func.func @matmul(%x: !x, %w: !w, %bias: !row) -> !x {
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.add %bias, %0 : (!row, !x) -> !x
  %2 = qfuse.add %1, %x : (!x, !x) -> !x
  %3 = qfuse.activation <gelu> %2 : (!x) -> !x
  %4 = qfuse.matmul %3, %w : (!x, !w) -> !x
  %5 = qfuse.sigmoid %4 : (!x) -> !x
  %6 = qfuse.matmul %5, %w : (!x, !w) -> !x
  %7 = qfuse.tanh %6 : (!x) -> !x
  %8 = qfuse.add %7, %x : (!x, !x) -> !x
  return %8 : !x
}

// The factors are 3 / sqrt(3 + 1) and 4 / sqrt(15 + 1).
// CHECK-LABEL: @conv
// CHECK-DAG: %[[WEIGHTS:.*]] = arith.constant dense<{{\[\[\[}}1.5{{0*}}e+00], [3.{{0*}}e+00]], {{\[\[}}3.{{0*}}e+00], [4.{{0*}}e+00]]]>
// CHECK-DAG: %[[BIAS:.*]] = arith.constant dense<[-1.5{{0*}}e+00, 0.{{0*}}e+00]>
// CHECK: %[[OTHER:.*]] = qfuse.exp
// CHECK: qfuse.fused_conv %arg0, %[[WEIGHTS]] bias %[[BIAS]] residual %[[OTHER]] activation <clamp, 0.{{0*}}e+00, 6.{{0*}}e+00>
func.func @conv(%x: !image) -> !image {
  %w = arith.constant dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : !filter
  %v = arith.constant dense<[3.0, 4.0]> : !v
  %variance = arith.constant dense<[3.0, 15.0]> : !v
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [0, 0] : (!image, !filter) -> !image
  %1 = qfuse.batch_norm %0, %v, %v, %v, %variance axis 2 epsilon 1.0 : (!image, !v, !v, !v, !v) -> !image
  %other = qfuse.exp %x : (!image) -> !image
  %2 = qfuse.add %other, %1 : (!image, !image) -> !image
  %3 = qfuse.clamp %2 high 6.0 : (!image) -> !image
  return %3 : !image
}

// CHECK-LABEL: @norm_in_pieces
// CHECK-DAG: %[[WEIGHTS:.*]] = arith.constant dense<{{\[\[}}4.{{0*}}e+00, 2.{{0*}}e+00], [4.{{0*}}e+00, 2.{{0*}}e+00]]>
// CHECK-DAG: %[[BIAS:.*]] = arith.constant dense<-4.{{0*}}e+00>
// CHECK: qfuse.fused_matmul %arg0, %[[WEIGHTS]] bias %[[BIAS]] :
func.func @norm_in_pieces(%x: !x) -> !x {
  %w = arith.constant dense<1.0> : !w
  %row = arith.constant dense<[[1.0, 2.0]]> : !row
  %four = arith.constant dense<4.0> : tensor<f32>
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.sub %0, %row : (!x, !row) -> !x
  %2 = qfuse.div %1, %row : (!x, !row) -> !x
  %3 = qfuse.mul %2, %four : (!x, tensor<f32>) -> !x
  return %3 : !x
}

// Two small biases become one. A large one keeps its place in the sum.
// CHECK-LABEL: @two_biases
// CHECK: qfuse.fused_matmul %arg0, %arg1 bias %{{[a-z_0-9]*}} :
// CHECK: qfuse.fused_matmul %{{.*}}, %arg1 bias %{{.*}} residual
func.func @two_biases(%x: !x, %w: !w) -> !x {
  %small = arith.constant dense<[1.0, 2.0]> : !v
  %large = arith.constant dense<[1.0, 1.0e8]> : !v
  %row = arith.constant dense<[[3.0, 4.0]]> : !row
  %0 = qfuse.fused_matmul %x, %w bias %small : (!x, !w, !v) -> !x
  %1 = qfuse.add %0, %row : (!x, !row) -> !x
  %2 = qfuse.fused_matmul %1, %w bias %large : (!x, !w, !v) -> !x
  %3 = qfuse.add %2, %row : (!x, !row) -> !x
  return %3 : !x
}

// CHECK-LABEL: @misses
// CHECK-NOT: qfuse.fused_
func.func @misses(%x: !x, %w: !w, %v: !v, %image: !image, %other: !image, %filter: !filter)
    -> (!x, !x, !image, !x, !x, !x, !x) {
  %c = arith.constant dense<[1.0, 2.0]> : !v
  %zero = arith.constant dense<0.0> : !v
  %ones = arith.constant dense<1.0> : !w
  // MISS: the product is also an output of the model
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.clamp %0 : (!x) -> !x
  // MISS: the residual has extent {{.*}} on axis 0, which may enlarge
  %2 = qfuse.conv %image, %filter strides [1] dilations [1] padding [0, 0] : (!image, !filter) -> !image
  %3 = qfuse.add %2, %other : (!image, !image) -> !image
  // MISS: the weights or the bias of {{.*}} are not constants
  %4 = qfuse.matmul %1, %w : (!x, !w) -> !x
  %5 = qfuse.batch_norm %4, %c, %c, %c, %c axis 1 epsilon 0.1 : (!x, !v, !v, !v, !v) -> !x
  // MISS: the norm is over axis 0, the product's channels are axis 1
  %6 = qfuse.matmul %5, %ones : (!x, !w) -> !x
  %7 = qfuse.batch_norm %6, %c, %c, %c, %c axis 0 epsilon 0.1 : (!x, !v, !v, !v, !v) -> !x
  // MISS: the parameters of {{.*}} are not constants
  %8 = qfuse.matmul %7, %ones : (!x, !w) -> !x
  %9 = qfuse.batch_norm %8, %v, %c, %c, %c axis 1 epsilon 0.1 : (!x, !v, !v, !v, !v) -> !x
  // MISS: channel 0 is scaled by INF
  %10 = qfuse.matmul %9, %ones : (!x, !w) -> !x
  %11 = qfuse.batch_norm %10, %c, %c, %c, %zero axis 1 epsilon 0.0 : (!x, !v, !v, !v, !v) -> !x
  return %0, %1, %3, %5, %7, %9, %11 : !x, !x, !image, !x, !x, !x, !x
}
