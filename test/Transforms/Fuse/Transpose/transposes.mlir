// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!f = tensor<?x?x?xf32>
!q = tensor<?x?x?xui8>
!s = tensor<?xf32>
!z = tensor<ui8>

// The axis moves with a transpose that comes first.
// CHECK-LABEL: @both_orders
// CHECK-NEXT: qfuse.quantize_transpose %arg0, %arg2, %arg3 axis 1 permutation [1, 2, 0]
// CHECK-NEXT: qfuse.quantize_transpose %arg0, %arg2, %arg3 axis 2 permutation [1, 2, 0]
// CHECK-NEXT: qfuse.transpose_dequantize %arg1, %arg2, %arg3 axis 1 permutation [1, 2, 0]
// CHECK-NEXT: qfuse.transpose_dequantize %arg1, %arg2, %arg3 axis 2 permutation [1, 2, 0]
// CHECK-NEXT: return
func.func @both_orders(%x: !f, %q: !q, %s: !s, %z: !z) -> (!q, !q, !f, !f) {
  %0 = qfuse.quantize %x, %s, %z axis 1 : (!f, !s, !z) -> !q
  %1 = qfuse.transpose %0 [1, 2, 0] : (!q) -> !q
  %2 = qfuse.transpose %x [1, 2, 0] : (!f) -> !f
  %3 = qfuse.quantize %2, %s, %z axis 1 : (!f, !s, !z) -> !q
  %4 = qfuse.dequantize %q, %s, %z axis 1 : (!q, !s, !z) -> !f
  %5 = qfuse.transpose %4 [1, 2, 0] : (!f) -> !f
  %6 = qfuse.transpose %q [1, 2, 0] : (!q) -> !q
  %7 = qfuse.dequantize %6, %s, %z axis 1 : (!q, !s, !z) -> !f
  return %1, %3, %5, %7 : !q, !q, !f, !f
}

// CHECK-LABEL: @misses
// CHECK-NOT: quantize_transpose
// CHECK-NOT: transpose_dequantize
func.func @misses(%x: !f, %q: !q, %s: !s, %z: !z, %wide: tensor<i16>, %double: tensor<f64>)
    -> (!q, !q, !q, !f, tensor<?x?x?xi16>, tensor<?x?x?xf64>) {
  // MISS: the quantized tensor is also an output of the model
  %0 = qfuse.quantize %x, %s, %z : (!f, !s, !z) -> !q
  %1 = qfuse.transpose %0 [1, 2, 0] : (!q) -> !q
  // MISS: the transposed tensor is also an output of the model
  %2 = qfuse.transpose %q [1, 2, 0] : (!q) -> !q
  %3 = qfuse.dequantize %2, %s, %z : (!q, !s, !z) -> !f
  // MISS: the quantized type is i16, not i8 or ui8
  %4 = qfuse.quantize %x, %s, %wide : (!f, !s, tensor<i16>) -> tensor<?x?x?xi16>
  %5 = qfuse.transpose %4 [1, 2, 0] : (tensor<?x?x?xi16>) -> tensor<?x?x?xi16>
  // MISS: no kernel computes in f64
  %6 = qfuse.dequantize %q, %double, %z : (!q, tensor<f64>, !z) -> tensor<?x?x?xf64>
  %7 = qfuse.transpose %6 [1, 2, 0] : (tensor<?x?x?xf64>) -> tensor<?x?x?xf64>
  return %0, %1, %2, %3, %5, %7 : !q, !q, !q, !f, tensor<?x?x?xi16>, tensor<?x?x?xf64>
}

// Only the first has one scale, and no other user of its steps.
// CHECK-LABEL: @split_heads
// CHECK: %[[HEADS:.*]] = qfuse.reshape %arg0
// CHECK-NEXT: qfuse.quantize_transpose %[[HEADS]], {{.*}} permutation [1, 0, 2]
// CHECK-NOT: quantize_transpose
!heads = tensor<?x2x4xui8>
!moved = tensor<2x?x4xui8>
func.func @split_heads(%x: tensor<?x8xf32>, %n: index, %one: tensor<f32>, %each: tensor<8xf32>, %other: tensor<f32>, %z: !z)
    -> (!moved, !moved, !moved, !heads) {
  %0 = qfuse.quantize %x, %one, %z : (tensor<?x8xf32>, tensor<f32>, !z) -> tensor<?x8xui8>
  %1 = qfuse.reshape %0 to [%n, 2, 4] : (tensor<?x8xui8>) -> !heads
  %2 = qfuse.transpose %1 [1, 0, 2] : (!heads) -> !moved
  %3 = qfuse.quantize %x, %each, %z axis 1 : (tensor<?x8xf32>, tensor<8xf32>, !z) -> tensor<?x8xui8>
  %4 = qfuse.reshape %3 to [%n, 2, 4] : (tensor<?x8xui8>) -> !heads
  %5 = qfuse.transpose %4 [1, 0, 2] : (!heads) -> !moved
  %6 = qfuse.quantize %x, %other, %z : (tensor<?x8xf32>, tensor<f32>, !z) -> tensor<?x8xui8>
  %7 = qfuse.reshape %6 to [%n, 2, 4] : (tensor<?x8xui8>) -> !heads
  %8 = qfuse.transpose %7 [1, 0, 2] : (!heads) -> !moved
  return %2, %5, %8, %7 : !moved, !moved, !moved, !heads
}
