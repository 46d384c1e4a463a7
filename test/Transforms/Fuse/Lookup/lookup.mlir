// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s

!bytes = tensor<?x4xi8>
!reals = tensor<?x4xf32>

// A sigmoid, its product with the input, and a change of scale are one table.
// CHECK-LABEL: @silu
// CHECK-NEXT: %[[T:.*]] = arith.constant {{.*}} tensor<256xi8>
// CHECK-NEXT: %[[R:.*]] = qfuse.quantized_lookup %arg0, %[[T]]
// CHECK-NEXT: return %[[R]]
func.func @silu(%x: !bytes) -> !bytes {
  %s = arith.constant dense<0.1> : tensor<f32>
  %t = arith.constant dense<0.01> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %0 = qfuse.dequantize %x, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.sigmoid %0 : (!reals) -> !reals
  %2 = qfuse.quantize %1, %t, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  %3 = qfuse.dequantize %2, %t, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %4 = qfuse.mul %0, %3 : (!reals, !reals) -> !reals
  %5 = qfuse.quantize %4, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  %6 = qfuse.dequantize %5, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %7 = qfuse.quantize %6, %t, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  return %7 : !bytes
}

// CHECK-LABEL: @two_sources
// CHECK: %[[G:.*]] = qfuse.quantized_lookup %arg1
// CHECK-NEXT: qfuse.quantized_mul %[[G]] {{.*}}, %arg0
func.func @two_sources(%x: !bytes, %y: !bytes) -> !bytes {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %0 = qfuse.dequantize %x, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.dequantize %y, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %2 = qfuse.tanh %1 : (!reals) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  %4 = qfuse.dequantize %3, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %5 = qfuse.mul %0, %4 : (!reals, !reals) -> !reals
  %6 = qfuse.quantize %5, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  return %6 : !bytes
}

// -----

!bytes = tensor<?x4xi8>
!reals = tensor<?x4xf32>

// CHECK: qfuse.missed
// CHECK-SAME: is not one constant
// CHECK-SAME: is not one constant
// CHECK-SAME: the float result is also
// CHECK-LABEL: @misses
// CHECK-NOT: quantized_lookup
func.func @misses(%x: !bytes, %given: tensor<f32>) -> (!bytes, !bytes, !bytes, !reals) {
  %s = arith.constant dense<0.1> : tensor<f32>
  %v = arith.constant dense<[0.1, 0.2, 0.3, 0.4]> : tensor<4xf32>
  %z = arith.constant dense<3> : tensor<i8>
  %0 = qfuse.dequantize %x, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.quantize %0, %given, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  %2 = qfuse.dequantize %x, %v, %z axis 1 : (!bytes, tensor<4xf32>, tensor<i8>) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  %4 = qfuse.sigmoid %0 : (!reals) -> !reals
  %5 = qfuse.quantize %4, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  return %1, %3, %5, %4 : !bytes, !bytes, !bytes, !reals
}
