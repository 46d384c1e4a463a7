// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s

!codes = tensor<?x?x?xi8>
!reals = tensor<?x?x?xf32>

// The scores are rounded before the mask, and the probabilities twice.
// CHECK: qfuse.fused = {attention = 1 : i64}
// CHECK-LABEL: @rounded
// CHECK: %[[R:.*]] = qfuse.quantized_attention %arg0 scale %arg4 zero %[[Z:[^,]*]], %arg1 scale %arg4 zero %[[Z]], %arg2 scale %arg4 zero %[[Z]]
// CHECK-SAME: [round %arg4 from -1.310000e+02, add %arg3] then [round %{{.*}} from -1.310000e+02] probabilities %arg4 zero %[[Z]] quantize %arg4 zero %[[Z]]
// CHECK-NEXT: return %[[R]]
func.func @rounded(%q: !codes, %k: !codes, %v: !codes, %mask: !reals, %s: tensor<f32>) -> !codes {
  %z = arith.constant dense<3> : tensor<i8>
  %step = arith.constant dense<0.01> : tensor<f32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = qfuse.dequantize %q, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.dequantize %k, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %2 = qfuse.transpose %1 [0, 2, 1] : (!reals) -> !reals
  %3 = qfuse.matmul %0, %2 : (!reals, !reals) -> !reals
  %4 = qfuse.quantize %3, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %5 = qfuse.dequantize %4, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %6 = qfuse.add %5, %mask : (!reals, !reals) -> !reals
  %7 = qfuse.softmax %6 axis 2 : (!reals) -> !reals
  %8 = qfuse.quantize %7, %step, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %9 = qfuse.dequantize %8, %step, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %10 = qfuse.is_nan %9 : (!reals) -> tensor<?x?x?xi1>
  %11 = qfuse.select %10, %zero, %9 : (tensor<?x?x?xi1>, tensor<f32>, !reals) -> !reals
  %12 = qfuse.quantize %11, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %13 = qfuse.dequantize %12, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %14 = qfuse.dequantize %v, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %15 = qfuse.matmul %13, %14 : (!reals, !reals) -> !reals
  %16 = qfuse.quantize %15, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  return %16 : !codes
}

// -----

!codes = tensor<4x4xi8>
!reals = tensor<4x4xf32>

// Each function misses for one reason, and keeps its two 8-bit products.
// CHECK: qfuse.fused = {quantized_matmul = 10
// CHECK-DAG: softmax is over axis 0
// CHECK-DAG: is quantized along an axis
// CHECK-DAG: reads the probabilities with other parameters
// CHECK-DAG: the softmax's result is also an output
// CHECK-DAG: do not share one scale and one constant zero point
// CHECK-NOT: qfuse.quantized_attention
func.func @over_queries(%x: !codes, %s: tensor<f32>, %z: tensor<i8>) -> !reals {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.softmax %1 axis 0 : (!reals) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %4 = qfuse.dequantize %3, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %5 = qfuse.matmul %4, %0 : (!reals, !reals) -> !reals
  return %5 : !reals
}

func.func @values_per_axis(%x: !codes, %s: tensor<f32>, %v: tensor<4xf32>, %z: tensor<i8>) -> !reals {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.softmax %1 axis 1 : (!reals) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %4 = qfuse.dequantize %3, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %5 = qfuse.dequantize %x, %v, %z axis 1 : (!codes, tensor<4xf32>, tensor<i8>) -> !reals
  %6 = qfuse.matmul %4, %5 : (!reals, !reals) -> !reals
  return %6 : !reals
}

func.func @other_scale(%x: !codes, %s: tensor<f32>, %t: tensor<f32>, %z: tensor<i8>) -> !reals {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.softmax %1 axis 1 : (!reals) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %4 = qfuse.dequantize %3, %t, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %5 = qfuse.matmul %4, %0 : (!reals, !reals) -> !reals
  return %5 : !reals
}

func.func @probabilities_are_output(%x: !codes, %s: tensor<f32>, %z: tensor<i8>) -> (!reals, !reals) {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.softmax %1 axis 1 : (!reals) -> !reals
  %3 = qfuse.quantize %2, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %4 = qfuse.dequantize %3, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %5 = qfuse.matmul %4, %0 : (!reals, !reals) -> !reals
  return %5, %2 : !reals, !reals
}

func.func @variable_rounding(%x: !codes, %s: tensor<f32>, %z: tensor<i8>) -> !reals {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.quantize %1, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %3 = qfuse.dequantize %2, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %4 = qfuse.softmax %3 axis 1 : (!reals) -> !reals
  %5 = qfuse.quantize %4, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !codes
  %6 = qfuse.dequantize %5, %s, %z : (!codes, tensor<f32>, tensor<i8>) -> !reals
  %7 = qfuse.matmul %6, %0 : (!reals, !reals) -> !reals
  return %7 : !reals
}

// -----

!codes = tensor<?x?xui8>
!reals = tensor<?x?xf32>

// CHECK-LABEL: @by_row
// CHECK: %[[R:.*]] = qfuse.quantized_attention {{.*}} probabilities %arg1 zero %arg2 by_row
// CHECK-NEXT: return %[[R]]
func.func @by_row(%x: !codes, %s: tensor<f32>, %z: tensor<ui8>) -> !reals {
  %0 = qfuse.dequantize %x, %s, %z : (!codes, tensor<f32>, tensor<ui8>) -> !reals
  %1 = qfuse.matmul %0, %0 : (!reals, !reals) -> !reals
  %2 = qfuse.softmax %1 axis 1 : (!reals) -> !reals
  %largest = qfuse.reduce max %2 axes [1] : (!reals) -> tensor<?x1xf32>
  %3 = qfuse.div %2, %largest : (!reals, tensor<?x1xf32>) -> !reals
  %4 = qfuse.quantize %3, %s, %z : (!reals, tensor<f32>, tensor<ui8>) -> !codes
  %5 = qfuse.dequantize %4, %s, %z : (!codes, tensor<f32>, tensor<ui8>) -> !reals
  %6 = qfuse.matmul %5, %0 : (!reals, !reals) -> !reals
  %7 = qfuse.mul %6, %largest : (!reals, tensor<?x1xf32>) -> !reals
  return %7 : !reals
}
