// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!data = tensor<6x32xui8>
!scales = tensor<6x2xf32>
!w = tensor<6x64xf32>
!wt = tensor<64x6xf32>
!x = tensor<?x?x64xf32>
!y = tensor<?x?x6xf32>

// CHECK-LABEL: @tied
// CHECK-NEXT: %[[ROWS:.*]] = qfuse.blocked_gather %arg0, %arg1 scales %arg2 bits 4 block 32 depth 64
// CHECK-NEXT: qfuse.blocked_matmul %[[ROWS]], %arg1 scales %arg2 bits 4 block 32 depth 64 :
// CHECK-NEXT: return
func.func @tied(%i: tensor<?x?xi64>, %d: !data, %s: !scales) -> !y {
  %w = qfuse.blocked_dequantize %d scales %s bits 4 block 32 depth 64 : (!data, !scales) -> !w
  %x = qfuse.gather %w, %i axis 0 : (!w, tensor<?x?xi64>) -> !x
  %t = qfuse.transpose %w [1, 0] : (!w) -> !wt
  %0 = qfuse.matmul %x, %t : (!x, !wt) -> !y
  return %0 : !y
}

// CHECK-LABEL: @layers
// CHECK: qfuse.blocked_matmul %arg0, %arg1 {{.*}} bias %arg3 activation <relu>
// CHECK: qfuse.fused_matmul {{.*}} residual
func.func @layers(%x: !x, %d: !data, %s: !scales, %b: tensor<6xf32>, %r: !y) -> (!y, !y) {
  %w = qfuse.blocked_dequantize %d scales %s bits 4 block 32 depth 64 : (!data, !scales) -> !w
  %t = qfuse.transpose %w [1, 0] : (!w) -> !wt
  %0 = qfuse.fused_matmul %x, %t bias %b activation <relu> : (!x, !wt, tensor<6xf32>) -> !y
  %1 = qfuse.fused_matmul %x, %t residual %r : (!x, !wt, !y) -> !y
  return %0, %1 : !y, !y
}

// The second reshape makes another matrix of the weights.
// CHECK-LABEL: @on_the_left
// CHECK: %[[TURNED:.*]] = qfuse.transpose %arg0 [0, 2, 1]
// CHECK: %[[PRODUCT:.*]] = qfuse.blocked_matmul %[[TURNED]], %arg1
// CHECK: qfuse.transpose %[[PRODUCT]] [0, 2, 1]
// CHECK: qfuse.matmul
func.func @on_the_left(%x: tensor<2x64x?xf32>, %d: !data, %s: !scales) -> (tensor<2x6x?xf32>, tensor<2x3x?xf32>) {
  %w = qfuse.blocked_dequantize %d scales %s bits 4 block 32 depth 64 : (!data, !scales) -> !w
  %0 = qfuse.reshape %w to [1, 6, 64] : (!w) -> tensor<1x6x64xf32>
  %1 = qfuse.matmul %0, %x : (tensor<1x6x64xf32>, tensor<2x64x?xf32>) -> tensor<2x6x?xf32>
  %2 = qfuse.reshape %w to [2, 3, 64] : (!w) -> tensor<2x3x64xf32>
  %3 = qfuse.matmul %2, %x : (tensor<2x3x64xf32>, tensor<2x64x?xf32>) -> tensor<2x3x?xf32>
  return %1, %3 : tensor<2x6x?xf32>, tensor<2x3x?xf32>
}

// CHECK-LABEL: @epilogue
// CHECK: qfuse.blocked_matmul {{.*}} bias %{{.*}} residual %arg4 activation <tanh> int8
// CHECK-NEXT: return
func.func @epilogue(%x: !x, %d: !data, %s: !scales, %b: tensor<1x1x6xf32>, %r: !y) -> !y {
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 int8 : (!x, !data, !scales) -> !y
  %1 = qfuse.add %0, %b : (!y, tensor<1x1x6xf32>) -> !y
  %2 = qfuse.add %r, %1 : (!y, !y) -> !y
  %3 = qfuse.tanh %2 : (!y) -> !y
  return %3 : !y
}

// Nothing moves in front of an activation, and a residual adds no columns.
// CHECK-LABEL: @stays_apart
// CHECK-COUNT-2: qfuse.add
func.func @stays_apart(%x: !x, %d: !data, %s: !scales, %r: !y, %d1: tensor<1x32xui8>, %s1: tensor<1x2xf32>) -> (!y, !y) {
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 activation <relu> : (!x, !data, !scales) -> !y
  %1 = qfuse.add %0, %r : (!y, !y) -> !y
  %2 = qfuse.blocked_matmul %x, %d1 scales %s1 bits 4 block 32 depth 64
      : (!x, tensor<1x32xui8>, tensor<1x2xf32>) -> tensor<?x?x1xf32>
  %3 = qfuse.add %2, %r : (tensor<?x?x1xf32>, !y) -> !y
  return %1, %3 : !y, !y
}

// CHECK-LABEL: @gate
// CHECK-NEXT: qfuse.blocked_matmul %arg0, %arg1, %arg2 scales %arg3, %arg3 {{.*}} activation <silu> gated :
// CHECK-NEXT: return
func.func @gate(%x: !x, %g: !data, %u: !data, %s: !scales) -> !y {
  %up = qfuse.blocked_matmul %x, %u scales %s bits 4 block 32 depth 64 : (!x, !data, !scales) -> !y
  %0 = qfuse.blocked_matmul %x, %g scales %s bits 4 block 32 depth 64 : (!x, !data, !scales) -> !y
  %1 = qfuse.sigmoid %0 : (!y) -> !y
  %2 = qfuse.mul %0, %1 : (!y, !y) -> !y
  %3 = qfuse.mul %up, %2 : (!y, !y) -> !y
  return %3 : !y
}

// A product that may round its input does not merge with one that may not.
// CHECK-LABEL: @projections
// CHECK: %[[BIAS:.*]] = arith.constant dense<[0.0{{.*}}, 2.0{{.*}}]> : tensor<12xf32>
// CHECK: %[[BOTH:.*]] = qfuse.blocked_matmul {{.*}} bias %[[BIAS]] : {{.*}} -> tensor<?x?x12xf32>
// CHECK: tensor.extract_slice %[[BOTH]][0, 0, 0]
// CHECK: tensor.extract_slice %[[BOTH]][0, 0, 6]
// CHECK: qfuse.blocked_matmul {{.*}} int8 : {{.*}} -> tensor<?x?x6xf32>
func.func @projections(%x: !x) -> (!y, !y, !y) {
  %s = arith.constant dense<0.5> : !scales
  %q = qfuse.constant dense<1> : !data
  %0 = qfuse.blocked_matmul %x, %q scales %s bits 4 block 32 depth 64 : (!x, !data, !scales) -> !y
  %k = qfuse.constant dense<2> : !data
  %b = arith.constant dense<2.0> : tensor<6xf32>
  %1 = qfuse.blocked_matmul %x, %k scales %s bits 4 block 32 depth 64 bias %b : (!x, !data, !scales, tensor<6xf32>) -> !y
  %2 = qfuse.blocked_matmul %x, %k scales %s bits 4 block 32 depth 64 int8 : (!x, !data, !scales) -> !y
  return %0, %1, %2 : !y, !y, !y
}

// CHECK-LABEL: @missed_weights
// CHECK-NOT: qfuse.blocked_matmul
// CHECK-NOT: qfuse.blocked_gather
func.func @missed_weights(%x: !x, %y: !y, %i: tensor<3xi64>, %d: !data, %s: !scales, %s64: tensor<6x2xf64>)
    -> (!y, !x, tensor<6x3xf32>, tensor<3x64xf64>) {
  // MISS-DAG: a block has 40 weights; quantize with a multiple of 16
  %odd = qfuse.blocked_dequantize %d scales %s bits 4 block 40 depth 64 : (!data, !scales) -> !w
  %t = qfuse.transpose %odd [1, 0] : (!w) -> !wt
  %0 = qfuse.matmul %x, %t : (!x, !wt) -> !y
  // MISS-DAG: the blocks lie along the outputs
  %w = qfuse.blocked_dequantize %d scales %s bits 4 block 32 depth 64 : (!data, !scales) -> !w
  %1 = qfuse.matmul %y, %w : (!y, !w) -> !x
  // MISS-DAG: the lookup picks from within the blocks
  %2 = qfuse.gather %w, %i axis 1 : (!w, tensor<3xi64>) -> tensor<6x3xf32>
  // MISS-DAG: no kernel computes in f64
  %wide = qfuse.blocked_dequantize %d scales %s64 bits 4 block 32 depth 64 : (!data, tensor<6x2xf64>) -> tensor<6x64xf64>
  %3 = qfuse.gather %wide, %i axis 0 : (tensor<6x64xf64>, tensor<3xi64>) -> tensor<3x64xf64>
  return %0, %1, %2, %3 : !y, !x, tensor<6x3xf32>, tensor<3x64xf64>
}

// CHECK-LABEL: @missed_steps
// CHECK-NOT: gated {{(int8 )?}}:
func.func @missed_steps(%x: !x, %d: !data, %e: !data, %s: !scales) -> (!y, !y, !y, !y, !y) {
  // MISS-DAG: differ in size or in how they are quantized
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 activation <silu> int8 : (!x, !data, !scales) -> !y
  %1 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 : (!x, !data, !scales) -> !y
  %2 = qfuse.mul %0, %1 : (!y, !y) -> !y
  // MISS-DAG: the gate is also an output of the model
  %3 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 activation <silu> : (!x, !data, !scales) -> !y
  %4 = qfuse.blocked_matmul %x, %e scales %s bits 4 block 32 depth 64 : (!x, !data, !scales) -> !y
  %5 = qfuse.mul %3, %4 : (!y, !y) -> !y
  // MISS-DAG: the product is also an output of the model
  %6 = qfuse.blocked_matmul %x, %e scales %s bits 4 block 32 depth 64 int8 : (!x, !data, !scales) -> !y
  %7 = qfuse.tanh %6 : (!y) -> !y
  return %2, %3, %5, %6, %7 : !y, !y, !y, !y, !y
}
