// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

!x = tensor<?x4xf32>
!b = tensor<?x4xi1>
!col = tensor<?x1xf32>
!s = tensor<f32>

// CHECK-LABEL: @neutral
// CHECK-NEXT: %[[SQUARE:.*]] = qfuse.mul %arg0, %arg0
// CHECK-NEXT: return %[[SQUARE]]
func.func @neutral(%x: !x) -> !x {
  %zero = arith.constant dense<0.0> : tensor<1x4xf32>
  %one = arith.constant dense<1.0> : !s
  %two = arith.constant dense<2.0> : !s
  %0 = qfuse.add %zero, %x : (tensor<1x4xf32>, !x) -> !x
  %1 = qfuse.sub %0, %zero : (!x, tensor<1x4xf32>) -> !x
  %2 = qfuse.mul %one, %1 : (!s, !x) -> !x
  %3 = qfuse.div %2, %one : (!x, !s) -> !x
  %4 = qfuse.pow %3, %one : (!x, !s) -> !x
  %5 = qfuse.pow %4, %two : (!x, !s) -> !x
  return %5 : !x
}

// A division by 3 stays one: its reciprocal would round differently.
// CHECK-LABEL: @means
// CHECK: qfuse.reduce mean %arg0
// CHECK: qfuse.div
func.func @means(%x: !x) -> (!col, !col) {
  %four = arith.constant dense<4.0> : !s
  %three = arith.constant dense<3.0> : !s
  %0 = qfuse.reduce sum %x axes [1] : (!x) -> !col
  %1 = qfuse.div %0, %four : (!col, !s) -> !col
  %2 = qfuse.div %0, %three : (!col, !s) -> !col
  return %1, %2 : !col, !col
}

// CHECK-LABEL: @clamps
// CHECK: qfuse.clamp %arg0 high 6.0
// CHECK: qfuse.clamp %arg1 :
// CHECK: qfuse.compare gt %arg1
// CHECK: qfuse.select
func.func @clamps(%x: !x, %y: !x) -> (!x, !x, !x) {
  %zero = arith.constant dense<0.0> : !s
  %six = arith.constant dense<6.0> : !s
  %0 = qfuse.max %zero, %x : (!s, !x) -> !x
  %1 = qfuse.min %0, %six : (!x, !s) -> !x
  %2 = qfuse.compare ge %zero, %y : (!s, !x) -> !b
  %3 = qfuse.not %2 : (!b) -> !b
  %4 = qfuse.select %3, %y, %zero : (!b, !x, !s) -> !x
  %5 = qfuse.compare gt %y, %zero : (!x, !s) -> !b
  %dropsNaN = qfuse.select %5, %y, %zero : (!b, !x, !s) -> !x
  return %1, %4, %dropsNaN : !x, !x, !x
}

// CHECK-LABEL: @named_functions
// CHECK: qfuse.is_nan %arg0
// CHECK: %[[SIGMOID:.*]] = qfuse.sigmoid %arg0
// CHECK: qfuse.tanh %[[SIGMOID]]
func.func @named_functions(%x: !x) -> (!b, !x) {
  %one = arith.constant dense<1.0> : !s
  %0 = qfuse.compare eq %x, %x : (!x, !x) -> !b
  %1 = qfuse.not %0 : (!b) -> !b
  %2 = qfuse.neg %x : (!x) -> !x
  %3 = qfuse.exp %2 : (!x) -> !x
  %4 = qfuse.add %one, %3 : (!s, !x) -> !x
  %5 = qfuse.div %one, %4 : (!s, !x) -> !x
  %6 = qfuse.activation <tanh> %5 : (!x) -> !x
  return %1, %6 : !b, !x
}

// Only the round trip that loses nothing goes.
// CHECK-LABEL: @casts
// CHECK-NEXT: qfuse.cast %arg0 {{.*}}f16>
// CHECK-NEXT: %[[BACK:.*]] = qfuse.cast
// CHECK-NEXT: return %arg0, %[[BACK]]
func.func @casts(%x: !s) -> (!s, !s) {
  %0 = qfuse.cast %x : (!s) -> tensor<f64>
  %1 = qfuse.cast %0 : (tensor<f64>) -> !s
  %2 = qfuse.cast %x : (!s) -> tensor<f16>
  %3 = qfuse.cast %2 : (tensor<f16>) -> !s
  return %1, %3 : !s, !s
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: %[[SOFTMAX:.*]] = qfuse.softmax %arg0 axis 1
// CHECK-NEXT: qfuse.exp %arg0
// CHECK: return %[[SOFTMAX]], %[[SOFTMAX]], %[[SOFTMAX]], %
func.func @softmax(%x: !x) -> (!x, !x, !x, !x) {
  %one = arith.constant dense<1.0> : !s
  %0 = qfuse.reduce max %x axes [1] : (!x) -> !col
  %1 = qfuse.sub %x, %0 : (!x, !col) -> !x
  %2 = qfuse.exp %1 : (!x) -> !x
  %3 = qfuse.reduce sum %2 axes [1] : (!x) -> !col
  %4 = qfuse.div %2, %3 : (!x, !col) -> !x
  %5 = qfuse.div %one, %3 : (!s, !col) -> !col
  %6 = qfuse.mul %5, %2 : (!col, !x) -> !x
  %7 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %8 = qfuse.exp %x : (!x) -> !x
  %9 = qfuse.reduce sum %8 axes [1] : (!x) -> !col
  %overflows = qfuse.div %8, %9 : (!x, !col) -> !x
  return %4, %6, %7, %overflows : !x, !x, !x, !x
}

// CHECK-LABEL: @widened_softmax
// CHECK-NEXT: qfuse.softmax %arg0 axis 0 : (tensor<4xf16>)
func.func @widened_softmax(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = qfuse.cast %x : (tensor<4xf16>) -> tensor<4xf32>
  %1 = qfuse.softmax %0 axis 0 : (tensor<4xf32>) -> tensor<4xf32>
  %2 = qfuse.cast %1 : (tensor<4xf32>) -> tensor<4xf16>
  return %2 : tensor<4xf16>
}
