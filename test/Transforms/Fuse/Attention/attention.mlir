// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s --implicit-check-not=qfuse.matmul --implicit-check-not=softmax

!q = tensor<?x4x?x8xf32>
!kt = tensor<?x4x8x?xf32>
!p = tensor<?x4x?x?xf32>
!s = tensor<f32>
!m = tensor<?x1x1x?xf32>
!b = tensor<?x1x1x?xi1>

// CHECK: qfuse.fused = {attention = 10 : i64}

// CHECK-LABEL: @steps_in_order
// CHECK: %[[FIFTH:.*]] = arith.constant dense<2.{{0*}}e-01>
// CHECK: %[[DROP:.*]] = qfuse.not %arg4
// CHECK: qfuse.attention %arg0, %arg1, %arg2 [scale %[[FIFTH]], keep %arg4 else -1.{{0*}}e+04, add %arg3, keep %[[DROP]] else -1.{{0*}}e+04, scale %arg5] :
func.func @steps_in_order(%q: !q, %k: !q, %v: !q, %mask: !m, %keep: !b, %scale: !s) -> !q {
  %five = arith.constant dense<5.0> : !s
  %fill = arith.constant dense<-1.0e4> : !s
  %kt = qfuse.transpose %k [0, 1, 3, 2] : (!q) -> !kt
  %0 = qfuse.matmul %q, %kt : (!q, !kt) -> !p
  %1 = qfuse.div %0, %five : (!p, !s) -> !p
  %2 = qfuse.select %keep, %1, %fill : (!b, !p, !s) -> !p
  %3 = qfuse.add %mask, %2 : (!m, !p) -> !p
  %4 = qfuse.select %keep, %fill, %3 : (!b, !s, !p) -> !p
  %5 = qfuse.mul %4, %scale : (!p, !s) -> !p
  %6 = qfuse.softmax %5 axis 3 : (!p) -> !p
  %7 = qfuse.matmul %6, %v : (!p, !q) -> !q
  return %7 : !q
}

// CHECK-LABEL: @other_steps
// CHECK: qfuse.attention {{.*}} [scale %{{.*}}, tanh %{{.*}}, add %{{.*}}, tanh %arg3, scale %{{.*}}, add %{{.*}}] nan_to_zero
func.func @other_steps(%q: !q, %kt: !kt, %full: !p, %cap: !s) -> !q {
  %zero = arith.constant dense<0.0> : !s
  %0 = qfuse.matmul %q, %kt : (!q, !kt) -> !p
  %1 = qfuse.neg %0 : (!p) -> !p
  %2 = qfuse.tanh %1 : (!p) -> !p
  %3 = qfuse.sub %2, %full : (!p, !p) -> !p
  %4 = qfuse.tanh %3 : (!p) -> !p
  %5 = qfuse.mul %4, %cap : (!p, !s) -> !p
  %later = qfuse.exp %full : (!p) -> !p
  %6 = qfuse.mul %later, %5 : (!p, !p) -> !p
  %last = qfuse.erf %full : (!p) -> !p
  %7 = qfuse.add %last, %6 : (!p, !p) -> !p
  %8 = qfuse.softmax %7 axis 3 : (!p) -> !p
  %nan = qfuse.is_nan %8 : (!p) -> tensor<?x4x?x?xi1>
  %9 = qfuse.select %nan, %zero, %8 : (tensor<?x4x?x?xi1>, !s, !p) -> !p
  %10 = qfuse.matmul %9, %q : (!p, !q) -> !q
  return %10 : !q
}

// CHECK-LABEL: @root_on_both
// CHECK: %[[SCALE:.*]] = arith.constant dense<1.{{0*}}e-01>
// CHECK: qfuse.attention %{{.*}}, %arg1, %arg1 [scale %[[SCALE]]] :
func.func @root_on_both(%x: tensor<?x?x4x8xf32>, %k: !q) -> !q {
  %half = arith.constant dense<0.5> : !s
  %five = arith.constant dense<5.0> : !s
  %scaled = qfuse.mul %x, %half : (tensor<?x?x4x8xf32>, !s) -> tensor<?x?x4x8xf32>
  %q = qfuse.transpose %scaled [0, 2, 1, 3] : (tensor<?x?x4x8xf32>) -> !q
  %kt = qfuse.transpose %k [0, 1, 3, 2] : (!q) -> !kt
  %keys = qfuse.div %kt, %five : (!kt, !s) -> !kt
  %0 = qfuse.matmul %q, %keys : (!q, !kt) -> !p
  %1 = qfuse.softmax %0 axis 3 : (!p) -> !p
  %2 = qfuse.matmul %1, %k : (!p, !q) -> !q
  return %2 : !q
}

!x = tensor<4x4xf32>
!xb = tensor<4x4xi1>

// CHECK-LABEL: @causal_all_masked
// CHECK: qfuse.attention {{.*}} [causal %arg1 else 0xFFF0000000000000] masked_to_zero
func.func @causal_all_masked(%x: !x, %offset: tensor<i64>) -> !x {
  %low = arith.constant dense<0xFF800000> : !s
  %zero = arith.constant dense<0.0> : !s
  %mask = qfuse.causal_mask %offset to [4, 4] : (tensor<i64>) -> !xb
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.select %mask, %0, %low : (!xb, !x, !s) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %gone = qfuse.compare eq %1, %low : (!x, !s) -> !xb
  %all = qfuse.reduce min %gone axes [1] : (!xb) -> tensor<4x1xi1>
  %3 = qfuse.select %all, %zero, %2 : (tensor<4x1xi1>, !s, !x) -> !x
  %4 = qfuse.matmul %3, %x : (!x, !x) -> !x
  return %4 : !x
}

// A causal mask of one row is broadcast, so it is an ordinary mask.
// CHECK-LABEL: @one_row_any_unmasked
// CHECK: qfuse.attention {{.*}} [keep %{{.*}} else 0xFFF0000000000000] masked_to_zero
func.func @one_row_any_unmasked(%x: !x, %offset: tensor<i64>) -> !x {
  %low = arith.constant dense<0xFF800000> : !s
  %zero = arith.constant dense<0.0> : !s
  %mask = qfuse.causal_mask %offset to [1, 4] : (tensor<i64>) -> tensor<1x4xi1>
  %0 = qfuse.matmul %x, %x : (!x, !x) -> !x
  %1 = qfuse.select %mask, %0, %low : (tensor<1x4xi1>, !x, !s) -> !x
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %kept = qfuse.compare ne %1, %low : (!x, !s) -> !xb
  %any = qfuse.reduce max %kept axes [1] : (!xb) -> tensor<4x1xi1>
  %3 = qfuse.select %any, %2, %zero : (tensor<4x1xi1>, !x, !s) -> !x
  %4 = qfuse.matmul %3, %x : (!x, !x) -> !x
  return %4 : !x
}

!heads = tensor<4x8x8xf32>

// CHECK-LABEL: @grouped
// CHECK-NEXT: qfuse.attention %arg0, %arg1, %arg1 []
func.func @grouped(%q: !heads, %k: tensor<2x8x8xf32>) -> !heads {
  %0 = qfuse.reshape %k to [2, 1, 8, 8] : (tensor<2x8x8xf32>) -> tensor<2x1x8x8xf32>
  %1 = qfuse.broadcast %0 to [2, 2, 8, 8] : (tensor<2x1x8x8xf32>) -> tensor<2x2x8x8xf32>
  %2 = qfuse.reshape %1 to [4, 8, 8] : (tensor<2x2x8x8xf32>) -> !heads
  %kt = qfuse.transpose %2 [0, 2, 1] : (!heads) -> !heads
  %3 = qfuse.matmul %q, %kt : (!heads, !heads) -> !heads
  %4 = qfuse.softmax %3 axis 2 : (!heads) -> !heads
  %5 = qfuse.matmul %4, %2 : (!heads, !heads) -> !heads
  return %5 : !heads
}

// CHECK-LABEL: @grouped_after_transpose
// CHECK-NOT: qfuse.broadcast
// CHECK: qfuse.attention %arg0, %{{.*}}, %arg2 [scale %{{.*}}] : (tensor<4x8x8xf32>, tensor<2x?x8xf32>,
func.func @grouped_after_transpose(%q: !heads, %k: tensor<2x1x8x?xf32>, %v: tensor<4x?x8xf32>) -> !heads {
  %c3 = arith.constant 3 : index
  %half = arith.constant dense<0.5> : !s
  %n = tensor.dim %k, %c3 : tensor<2x1x8x?xf32>
  %0 = qfuse.mul %k, %half : (tensor<2x1x8x?xf32>, !s) -> tensor<2x1x8x?xf32>
  %1 = qfuse.broadcast %0 to [2, 2, 8, %n] : (tensor<2x1x8x?xf32>) -> tensor<2x2x8x?xf32>
  %2 = qfuse.reshape %1 to [4, 8, %n] : (tensor<2x2x8x?xf32>) -> tensor<4x8x?xf32>
  %3 = qfuse.matmul %q, %2 : (!heads, tensor<4x8x?xf32>) -> tensor<4x8x?xf32>
  %4 = qfuse.softmax %3 axis 2 : (tensor<4x8x?xf32>) -> tensor<4x8x?xf32>
  %5 = qfuse.matmul %4, %v : (tensor<4x8x?xf32>, tensor<4x?x8xf32>) -> !heads
  return %5 : !heads
}

// The axis that is repeated is not that of the keys' heads.
// CHECK-LABEL: @repeated_positions
// CHECK: qfuse.broadcast
// CHECK: qfuse.attention {{.*}} : (tensor<4x4x8xf32>, tensor<4x4x8xf32>, tensor<4x4x8xf32>)
!square = tensor<4x4x8xf32>
func.func @repeated_positions(%q: !square, %k: tensor<2x1x4x8xf32>) -> !square {
  %0 = qfuse.broadcast %k to [2, 2, 4, 8] : (tensor<2x1x4x8xf32>) -> tensor<2x2x4x8xf32>
  %1 = qfuse.reshape %0 to [4, 4, 8] : (tensor<2x2x4x8xf32>) -> !square
  %2 = qfuse.transpose %1 [1, 0, 2] : (!square) -> !square
  %3 = qfuse.attention %q, %2, %q [] : (!square, !square, !square) -> !square
  return %3 : !square
}

// With equal extents only the permutation tells how the keys lie.
// CHECK-LABEL: @unusual_permutation
// CHECK: %[[KEY:.*]] = qfuse.transpose %arg1 [1, 0, 2]
// CHECK: qfuse.attention %arg0, %[[KEY]], %arg0
func.func @unusual_permutation(%q: tensor<4x4x4xf32>, %k: tensor<4x4x4xf32>) -> tensor<4x4x4xf32> {
  %kt = qfuse.transpose %k [1, 2, 0] : (tensor<4x4x4xf32>) -> tensor<4x4x4xf32>
  %0 = qfuse.matmul %q, %kt : (tensor<4x4x4xf32>, tensor<4x4x4xf32>) -> tensor<4x4x4xf32>
  %1 = qfuse.softmax %0 axis 2 : (tensor<4x4x4xf32>) -> tensor<4x4x4xf32>
  %2 = qfuse.matmul %1, %q : (tensor<4x4x4xf32>, tensor<4x4x4xf32>) -> tensor<4x4x4xf32>
  return %2 : tensor<4x4x4xf32>
}

// CHECK-LABEL: @merged_batch_axes
// CHECK: qfuse.attention {{.*}} [add %arg1] {{.*}} -> tensor<2x2x8x8xf32>
func.func @merged_batch_axes(%x: !heads, %mask: tensor<2x1x1x8xf32>) -> !heads {
  %0 = qfuse.matmul %x, %x : (!heads, !heads) -> !heads
  %1 = qfuse.reshape %0 to [2, 2, 8, 8] : (!heads) -> tensor<2x2x8x8xf32>
  %2 = qfuse.add %1, %mask : (tensor<2x2x8x8xf32>, tensor<2x1x1x8xf32>) -> tensor<2x2x8x8xf32>
  %3 = qfuse.reshape %2 to [4, 8, 8] : (tensor<2x2x8x8xf32>) -> !heads
  %4 = qfuse.softmax %3 axis 2 : (!heads) -> !heads
  %5 = qfuse.matmul %4, %x : (!heads, !heads) -> !heads
  return %5 : !heads
}
