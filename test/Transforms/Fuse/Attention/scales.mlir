// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x?xf32>
!s = tensor<f32>

// MISS-COUNT-2: a factor on its queries or keys stays apart

// CHECK-LABEL: @tiny_factor_on_queries
// CHECK: %[[Q:.*]] = qfuse.mul %arg0,
// CHECK: qfuse.attention %[[Q]], %{{.*}}, %arg0 []
func.func @tiny_factor_on_queries(%x: !x) -> !x {
  %tiny = arith.constant dense<1.0e-30> : !s
  %q = qfuse.mul %x, %tiny : (!x, !s) -> !x
  %0 = qfuse.matmul %q, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @unknown_factor_on_keys
// CHECK: qfuse.mul %arg0, %arg1
// CHECK: qfuse.attention {{.*}} []
func.func @unknown_factor_on_keys(%x: !x, %factor: !s) -> !x {
  %k = qfuse.mul %x, %factor : (!x, !s) -> !x
  %0 = qfuse.matmul %x, %k : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @root_of_an_extent
// CHECK: qfuse.attention %arg0, %{{.*}}, %arg0 [scale %{{[0-9]*}}] :
func.func @root_of_an_extent(%x: !x, %extent: tensor<i64>) -> !x {
  %depth = qfuse.cast %extent : (tensor<i64>) -> !s
  %root = qfuse.sqrt %depth : (!s) -> !s
  %q = qfuse.div %x, %root : (!x, !s) -> !x
  %0 = qfuse.matmul %q, %x : (!x, !x) -> !x
  %1 = qfuse.softmax %0 axis 1 : (!x) -> !x
  %2 = qfuse.matmul %1, %x : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @huge_scales_stay_two
// CHECK: qfuse.attention {{.*}} [scale %[[HUGE:[a-z_0-9]*]], scale %[[HUGE]]]
func.func @huge_scales_stay_two(%x: !x) -> !x {
  %huge = arith.constant dense<1.0e20> : !s
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.mul %0, %huge : (!x, !s) -> !x
  %2 = qfuse.mul %1, %huge : (!x, !s) -> !x
  %3 = qfuse.softmax %2 axis 1 : (!x) -> !x
  %4 = qfuse.matmul %3, %x : (!x, !x) -> !x
  return %4 : !x
}

// CHECK-LABEL: @unknown_divisor
// CHECK: %[[POWER:.*]] = qfuse.select
// CHECK: %[[INVERSE:.*]] = qfuse.div
// CHECK: qfuse.attention {{.*}} [scale %[[INVERSE]], scale %[[POWER]]]
func.func @unknown_divisor(%x: !x, %divisor: !s) -> !x {
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.div %0, %divisor : (!x, !s) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %x : (!x, !x) -> !x
  return %3 : !x
}
