// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS --implicit-check-not=reason

!x = tensor<?x2xf32>
!w = tensor<2x2xf32>
!row = tensor<1x2xf32>
!v = tensor<2xf32>

// CHECK-LABEL: @misses
// CHECK-COUNT-3: qfuse.batch_norm
func.func @misses(%x: !x) -> (!x, !x, !x) {
  %one = arith.constant dense<1.0> : !v
  %three = arith.constant dense<3.0> : !v
  %huge = arith.constant dense<[[1.0, 2.0e38], [1.0, 1.0]]> : !w
  %tiny = arith.constant dense<[[1.0, 1.0e-40], [1.0, 0.0]]> : !w
  %plain = arith.constant dense<1.0> : !w
  %far = arith.constant dense<[0.0, 1.0e6]> : !v
  // MISS: "reason": "channel 1 is scaled by 3.0{{.*}}, which the weights cannot hold"
  %0 = qfuse.matmul %x, %huge : (!x, !w) -> !x
  %1 = qfuse.batch_norm %0, %three, %one, %one, %one axis 1 epsilon 0.0 : (!x, !v, !v, !v, !v) -> !x
  // MISS: "reason": "channel 1 {{.*}} makes its weights underflow f32"
  %2 = qfuse.matmul %x, %tiny : (!x, !w) -> !x
  %3 = qfuse.batch_norm %2, %one, %one, %one, %three axis 1 epsilon 0.0 : (!x, !v, !v, !v, !v) -> !x
  // MISS: "reason": "channel 1 has an offset of {{.*}} cancel its digits"
  %4 = qfuse.matmul %x, %plain : (!x, !w) -> !x
  %5 = qfuse.batch_norm %4, %one, %one, %far, %three axis 1 epsilon 0.0 : (!x, !v, !v, !v, !v) -> !x
  return %1, %3, %5 : !x, !x, !x
}

// A PRelu also scales each channel, but it is no norm, and so no near miss.
// CHECK-LABEL: @prelu
// CHECK: qfuse.select
func.func @prelu(%x: !x) -> !x {
  %w = arith.constant dense<1.0> : !w
  %slope = arith.constant dense<[[0.1, 0.2]]> : !row
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.compare lt %0, %zero : (!x, tensor<f32>) -> tensor<?x2xi1>
  %2 = qfuse.mul %0, %slope : (!x, !row) -> !x
  %3 = qfuse.select %1, %2, %0 : (tensor<?x2xi1>, !x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: @pieces_of_a_shared_product
// CHECK: qfuse.sub
func.func @pieces_of_a_shared_product(%x: !x) -> (!x, !x) {
  %w = arith.constant dense<1.0> : !w
  %row = arith.constant dense<[[0.1, 0.2]]> : !row
  // MISS: "reason": "the product is also an output
  %0 = qfuse.matmul %x, %w : (!x, !w) -> !x
  %1 = qfuse.sub %0, %row : (!x, !row) -> !x
  %2 = qfuse.div %1, %row : (!x, !row) -> !x
  return %0, %2 : !x, !x
}
