// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

!x = tensor<?x4xf32>
!r = tensor<?x1xf32>
!s = tensor<f32>
!m = tensor<?x4xi1>

func.func private @log(%x: !r) -> !r {
  %0 = qfuse.map %x : (!r) -> !r {
  ^bb0(%a: f32):
    %1 = math.log %a : f32
    qfuse.yield %1 : f32
  }
  return %0 : !r
}

// CHECK-LABEL: @whole_log_softmax
// CHECK-NEXT: qfuse.softmax %arg0 axis 1
// CHECK-NEXT: return
func.func @whole_log_softmax(%x: !x) -> !x {
  %0 = qfuse.log_softmax %x axis 1 : (!x) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x
  return %1 : !x
}

// CHECK-LABEL: @log_softmax
// CHECK-NEXT: qfuse.softmax %arg0 axis 1
// CHECK-NEXT: return
func.func @log_softmax(%x: !x) -> !x {
  %max = qfuse.reduce max %x axes [1] : (!x) -> !r
  %0 = qfuse.sub %x, %max : (!x, !r) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x
  %2 = qfuse.reduce sum %1 axes [1] : (!x) -> !r
  %3 = call @log(%2) : (!r) -> !r
  %4 = qfuse.sub %0, %3 : (!x, !r) -> !x
  %5 = qfuse.exp %4 : (!x) -> !x
  return %5 : !x
}

// CHECK-LABEL: @log_of_another_sum
// CHECK-NOT: qfuse.softmax
func.func @log_of_another_sum(%x: !x) -> !x {
  %max = qfuse.reduce max %x axes [1] : (!x) -> !r
  %0 = qfuse.sub %x, %max : (!x, !r) -> !x
  %1 = qfuse.exp %x : (!x) -> !x
  %2 = qfuse.reduce sum %1 axes [1] : (!x) -> !r
  %3 = call @log(%2) : (!r) -> !r
  %4 = qfuse.sub %0, %3 : (!x, !r) -> !x
  %5 = qfuse.exp %4 : (!x) -> !x
  return %5 : !x
}

// CHECK-LABEL: @divided_late
// CHECK-NEXT: %[[P:.*]] = qfuse.softmax %arg0 axis 1
// CHECK-NEXT: qfuse.matmul %[[P]], %arg1
// CHECK-NEXT: return
func.func @divided_late(%x: !x, %v: tensor<4x4xf32>) -> !x {
  %max = qfuse.reduce max %x axes [1] : (!x) -> !r
  %0 = qfuse.sub %x, %max : (!x, !r) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x
  %2 = qfuse.reduce sum %1 axes [1] : (!x) -> !r
  %3 = qfuse.matmul %1, %v : (!x, tensor<4x4xf32>) -> !x
  %4 = qfuse.div %3, %2 : (!x, !r) -> !x
  return %4 : !x
}

// CHECK-LABEL: @reduced_in_another_layout
// CHECK: %[[T:.*]] = qfuse.transpose %arg0
// CHECK: %[[R:.*]] = qfuse.reduce max %[[T]] axes [0]
// CHECK: qfuse.sub %[[T]], %[[R]]
func.func @reduced_in_another_layout(%x: !x) -> tensor<4x?xf32> {
  %max = qfuse.reduce max %x axes [1] : (!x) -> !r
  %0 = qfuse.transpose %max [1, 0] : (!r) -> tensor<1x?xf32>
  %1 = qfuse.transpose %x [1, 0] : (!x) -> tensor<4x?xf32>
  %2 = qfuse.sub %1, %0 : (tensor<4x?xf32>, tensor<1x?xf32>) -> tensor<4x?xf32>
  return %2 : tensor<4x?xf32>
}

// Each row gets a column's maximum.
// CHECK-LABEL: @reduced_along_another_axis
// CHECK: qfuse.reduce max %arg0 axes [0]
func.func @reduced_along_another_axis(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %max = qfuse.reduce max %x axes [0] : (tensor<4x4xf32>) -> tensor<1x4xf32>
  %0 = qfuse.transpose %max [1, 0] : (tensor<1x4xf32>) -> tensor<4x1xf32>
  %1 = qfuse.sub %x, %0 : (tensor<4x4xf32>, tensor<4x1xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

func.func private @scale_first(%x: !x, %of: !x, %scale: tensor<1x4xf32>) -> !x {
  %epsilon = arith.constant dense<1.0e-6> : !s
  %0 = qfuse.mul %of, %of : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !r
  %2 = qfuse.add %1, %epsilon : (!r, !s) -> !r
  %3 = qfuse.sqrt %2 : (!r) -> !r
  %4 = qfuse.div %scale, %3 : (tensor<1x4xf32>, !r) -> !x
  %5 = qfuse.mul %x, %4 : (!x, !x) -> !x
  return %5 : !x
}

// The second factor is of another tensor, and the third may overflow.
// CHECK-LABEL: @scales
// CHECK: %[[N:.*]] = qfuse.div %arg0,
// CHECK: qfuse.mul %[[N]], %arg2
// CHECK: qfuse.div %arg2,
// CHECK: qfuse.div %cst{{.*}} : (tensor<1x4xf32>,
func.func @scales(%x: !x, %y: !x, %scale: tensor<1x4xf32>) -> (!x, !x, !x) {
  %huge = arith.constant dense<[[1.0, 2.0, 3.0, 1.0e37]]> : tensor<1x4xf32>
  %0 = call @scale_first(%x, %x, %scale) : (!x, !x, tensor<1x4xf32>) -> !x
  %1 = call @scale_first(%x, %y, %scale) : (!x, !x, tensor<1x4xf32>) -> !x
  %2 = call @scale_first(%x, %x, %huge) : (!x, !x, tensor<1x4xf32>) -> !x
  return %0, %1, %2 : !x, !x, !x
}

// CHECK-LABEL: @logic
// CHECK-NEXT: return %arg0, %arg1
func.func @logic(%mask: !m, %x: !x) -> (!m, !x) {
  %true = arith.constant dense<true> : tensor<i1>
  %false = arith.constant dense<false> : tensor<i1>
  %nan = arith.constant dense<0x7FC00000> : !s
  %0 = qfuse.select %mask, %true, %false : (!m, tensor<i1>, tensor<i1>) -> !m
  %1 = qfuse.or %false, %0 : (tensor<i1>, !m) -> !m
  %2 = qfuse.select %true, %x, %nan : (tensor<i1>, !x, !s) -> !x
  return %1, %2 : !m, !x
}

// CHECK-LABEL: @select_that_broadcasts
// CHECK: qfuse.select
func.func @select_that_broadcasts(%row: !r, %x: !x) -> !x {
  %true = arith.constant dense<true> : tensor<i1>
  %0 = qfuse.select %true, %row, %x : (tensor<i1>, !r, !x) -> !x
  return %0 : !x
}

// CHECK-LABEL: @views_of_a_broadcast
// CHECK-NEXT: qfuse.{{transpose|reshape}} %arg0
// CHECK: qfuse.broadcast %{{.*}} to [1, 4, 3] : (tensor<1x4x1xf32>)
// CHECK-NEXT: return
func.func @views_of_a_broadcast(%x: tensor<1x4xf32>) -> tensor<1x4x3xf32> {
  %0 = qfuse.broadcast %x to [3, 4] : (tensor<1x4xf32>) -> tensor<3x4xf32>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<3x4xf32>) -> tensor<4x3xf32>
  %2 = qfuse.reshape %1 to [1, 4, 3] : (tensor<4x3xf32>) -> tensor<1x4x3xf32>
  return %2 : tensor<1x4x3xf32>
}

// CHECK-LABEL: @unit_axis_between_transposes
// CHECK-NEXT: qfuse.reshape %arg0 to [2, 1, 3]
// CHECK-NEXT: return
func.func @unit_axis_between_transposes(%x: tensor<2x3xf32>) -> tensor<2x1x3xf32> {
  %0 = qfuse.transpose %x [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = qfuse.reshape %0 to [1, 3, 2] : (tensor<3x2xf32>) -> tensor<1x3x2xf32>
  %2 = qfuse.transpose %1 [2, 0, 1] : (tensor<1x3x2xf32>) -> tensor<2x1x3xf32>
  return %2 : tensor<2x1x3xf32>
}

// CHECK-LABEL: @bias_of_heads
// CHECK: qfuse.add {{.*}} : (tensor<3x8xf32>, tensor<1x8xf32>)
// CHECK-NEXT: qfuse.reshape
func.func @bias_of_heads(%x: tensor<3x4xf32>, %w: tensor<4x8xf32>, %b: tensor<1x2x4xf32>) -> tensor<3x2x4xf32> {
  %0 = qfuse.matmul %x, %w : (tensor<3x4xf32>, tensor<4x8xf32>) -> tensor<3x8xf32>
  %1 = qfuse.reshape %0 to [3, 2, 4] : (tensor<3x8xf32>) -> tensor<3x2x4xf32>
  %2 = qfuse.add %1, %b : (tensor<3x2x4xf32>, tensor<1x2x4xf32>) -> tensor<3x2x4xf32>
  return %2 : tensor<3x2x4xf32>
}

func.func private @steps(%x: !x, %scale: !s, %high: !s) -> !x {
  %0 = qfuse.div %x, %scale : (!x, !s) -> !x
  %1 = qfuse.map %0 : (!x) -> !x {
  ^bb0(%a: f32):
    %2 = math.roundeven %a : f32
    qfuse.yield %2 : f32
  }
  %3 = qfuse.min %1, %high : (!x, !s) -> !x
  return %3 : !x
}

// CHECK-LABEL: @unsigned_behind_casts
// CHECK: %[[Q:.*]] = qfuse.quantize %arg0, %arg1,
// CHECK-NEXT: %[[T:.*]] = qfuse.transpose %[[Q]] {{.*}} -> tensor<4x?xui8>
// CHECK-NEXT: qfuse.min %[[T]]
// CHECK-NEXT: return
func.func @unsigned_behind_casts(%x: !x, %scale: !s) -> tensor<4x?xui8> {
  %byte = qfuse.constant dense<200> : tensor<ui8>
  %high = qfuse.cast %byte : (tensor<ui8>) -> !s
  %0 = call @steps(%x, %scale, %high) : (!x, !s, !s) -> !x
  %1 = qfuse.cast %0 : (!x) -> tensor<?x4xui8>
  %2 = qfuse.cast %1 : (tensor<?x4xui8>) -> tensor<?x4xi8>
  %3 = qfuse.transpose %2 [1, 0] : (tensor<?x4xi8>) -> tensor<4x?xi8>
  %4 = qfuse.cast %3 : (tensor<4x?xi8>) -> tensor<4x?xui8>
  return %4 : tensor<4x?xui8>
}

// The cast makes 0 of NaN, and a quantize would make -128.
// CHECK-LABEL: @signed_keeps_nan
// CHECK: qfuse.div
// CHECK: arith.cmpf uno
// CHECK: qfuse.quantize
func.func @signed_keeps_nan(%x: !x, %scale: !s) -> tensor<?x4xi8> {
  %high = arith.constant dense<127.0> : !s
  %0 = call @steps(%x, %scale, %high) : (!x, !s, !s) -> !x
  %1 = qfuse.cast %0 : (!x) -> tensor<?x4xi8>
  return %1 : tensor<?x4xi8>
}

// CHECK-LABEL: @transposed_before_the_cast
// CHECK: %[[Q:.*]] = qfuse.quantize %arg0, %arg1,
// CHECK-NEXT: qfuse.transpose %[[Q]]
func.func @transposed_before_the_cast(%x: !x, %scale: !s) -> tensor<4x?xui8> {
  %high = arith.constant dense<255.0> : !s
  %0 = call @steps(%x, %scale, %high) : (!x, !s, !s) -> !x
  %1 = qfuse.transpose %0 [1, 0] : (!x) -> tensor<4x?xf32>
  %2 = qfuse.cast %1 : (tensor<4x?xf32>) -> tensor<4x?xui8>
  return %2 : tensor<4x?xui8>
}

// CHECK-LABEL: @scaled_before_dividing
// CHECK: %[[N:.*]] = qfuse.div %arg0,
// CHECK: qfuse.mul %[[N]], %arg1
func.func @scaled_before_dividing(%x: !x, %scale: tensor<1x4xf32>) -> !x {
  %epsilon = arith.constant dense<1.0e-6> : !s
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !r
  %2 = qfuse.add %1, %epsilon : (!r, !s) -> !r
  %3 = qfuse.sqrt %2 : (!r) -> !r
  %4 = qfuse.mul %scale, %x : (tensor<1x4xf32>, !x) -> !x
  %5 = qfuse.div %4, %3 : (!x, !r) -> !x
  return %5 : !x
}

// CHECK-LABEL: @widened_sums
// CHECK: qfuse.reduce sum %arg0 {{.*}} -> tensor<?x1xbf16>
// CHECK: qfuse.reduce sum {{.*}} -> tensor<1x4xf32>
func.func @widened_sums(%x: tensor<?x4xbf16>) -> (tensor<?x1xbf16>, tensor<1x4xf16>) {
  %0 = qfuse.cast %x : (tensor<?x4xbf16>) -> !x
  %1 = qfuse.reduce sum %0 axes [1] : (!x) -> !r
  %2 = qfuse.cast %1 : (!r) -> tensor<?x1xbf16>
  %3 = qfuse.reduce sum %0 axes [0] : (!x) -> tensor<1x4xf32>
  %4 = qfuse.cast %3 : (tensor<1x4xf32>) -> tensor<1x4xf16>
  return %2, %4 : tensor<?x1xbf16>, tensor<1x4xf16>
}

// CHECK-LABEL: @clamped_means
// CHECK: %[[VARIANCE:.*]] = qfuse.reduce mean
// CHECK: %[[CLAMPED:.*]] = qfuse.clamp
// CHECK: return %[[VARIANCE]], %[[CLAMPED]]
func.func @clamped_means(%x: !x, %y: !x) -> (!r, !r) {
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !r
  %2 = qfuse.clamp %1 : (!r) -> !r
  %3 = qfuse.mul %x, %y : (!x, !x) -> !x
  %4 = qfuse.reduce mean %3 axes [1] : (!x) -> !r
  %5 = qfuse.clamp %4 : (!r) -> !r
  return %2, %5 : !r, !r
}

// CHECK-LABEL: @layer_on_a_vector
// CHECK: qfuse.add {{.*}} -> tensor<1x?xf32>
// CHECK: qfuse.clamp {{.*}} -> tensor<1x?xf32>
// CHECK: qfuse.reshape {{.*}} -> tensor<?xf32>
func.func @layer_on_a_vector(%x: tensor<1x4xf32>, %w: tensor<4x?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %w, %c1 : tensor<4x?xf32>
  %0 = qfuse.matmul %x, %w : (tensor<1x4xf32>, tensor<4x?xf32>) -> tensor<1x?xf32>
  %1 = qfuse.reshape %0 to [%n] : (tensor<1x?xf32>) -> tensor<?xf32>
  %2 = qfuse.add %1, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %3 = qfuse.clamp %2 : (tensor<?xf32>) -> tensor<?xf32>
  return %3 : tensor<?xf32>
}

// Over no rows, the maximum is -inf.
// CHECK-LABEL: @clamped_maximum_of_squares
// CHECK: qfuse.clamp
func.func @clamped_maximum_of_squares(%x: !x) -> tensor<1x4xf32> {
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce max %0 axes [0] : (!x) -> tensor<1x4xf32>
  %2 = qfuse.clamp %1 : (tensor<1x4xf32>) -> tensor<1x4xf32>
  return %2 : tensor<1x4xf32>
}
