// RUN: qfuse-opt %s --split-input-file --qfuse-fuse | FileCheck %s

!bytes = tensor<?x4xi8>
!reals = tensor<?x4xf32>

// CHECK-LABEL: @sinks
// CHECK-NEXT: %[[R:.*]] = qfuse.gather %arg0, %arg1 axis 0 {{.*}} -> tensor<?x4xi8>
// CHECK-NEXT: return %[[R]]
func.func @sinks(%x: !bytes, %rows: tensor<?xi64>, %z: tensor<i8>) -> !bytes {
  %v = arith.constant dense<[0.1, 0.2, 0.3, 0.4]> : tensor<4xf32>
  %0 = qfuse.dequantize %x, %v, %z axis 1 : (!bytes, tensor<4xf32>, tensor<i8>) -> !reals
  %1 = qfuse.gather %0, %rows axis 0 : (!reals, tensor<?xi64>) -> !reals
  %2 = qfuse.quantize %1, %v, %z axis 1 : (!reals, tensor<4xf32>, tensor<i8>) -> !bytes
  return %2 : !bytes
}

// CHECK-LABEL: @rises
// CHECK: %[[P:.*]] = qfuse.quantized_matmul {{.*}} -> tensor<?x4xi8>
// CHECK-NEXT: qfuse.gather %[[P]], %arg2 axis 0
func.func @rises(%x: !bytes, %w: tensor<4x4xi8>, %rows: tensor<?xi64>, %z: tensor<i8>) -> !bytes {
  %s = arith.constant dense<0.1> : tensor<f32>
  %0 = qfuse.dequantize %x, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.dequantize %w, %s, %z : (tensor<4x4xi8>, tensor<f32>, tensor<i8>) -> tensor<4x4xf32>
  %2 = qfuse.matmul %0, %1 : (!reals, tensor<4x4xf32>) -> !reals
  %3 = qfuse.gather %2, %rows axis 0 : (!reals, tensor<?xi64>) -> !reals
  %4 = qfuse.quantize %3, %s, %z : (!reals, tensor<f32>, tensor<i8>) -> !bytes
  return %4 : !bytes
}

// CHECK-LABEL: @merged_scales
// CHECK: %[[V:.*]] = arith.constant dense<[1.0{{.*}}, 2.0{{.*}}, 1.0{{.*}}, 2.0{{.*}}]>
// CHECK: qfuse.quantized_matmul {{.*}} scales %arg2, %[[V]]
func.func @merged_scales(%x: !bytes, %w: tensor<4x2x2xi8>, %s: tensor<f32>) -> !reals {
  %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %z = arith.constant dense<0> : tensor<i8>
  %0 = qfuse.dequantize %x, %s, %z : (!bytes, tensor<f32>, tensor<i8>) -> !reals
  %1 = qfuse.dequantize %w, %v, %z axis 2 : (tensor<4x2x2xi8>, tensor<2xf32>, tensor<i8>) -> tensor<4x2x2xf32>
  %2 = qfuse.reshape %1 to [4, 4] : (tensor<4x2x2xf32>) -> tensor<4x4xf32>
  %3 = qfuse.matmul %0, %2 : (!reals, tensor<4x4xf32>) -> !reals
  return %3 : !reals
}

// CHECK-LABEL: @mean
// CHECK-NOT: dequantize
// CHECK: qfuse.cast %arg0
// CHECK: %[[M:.*]] = qfuse.reduce mean
// CHECK-NEXT: qfuse.mul %[[M]]
func.func @mean(%x: !bytes, %z: tensor<i8>) -> tensor<1x4xf32> {
  %v = arith.constant dense<[0.1, 0.2, 0.3, 0.4]> : tensor<4xf32>
  %0 = qfuse.dequantize %x, %v, %z axis 1 : (!bytes, tensor<4xf32>, tensor<i8>) -> !reals
  %1 = qfuse.reduce mean %0 axes [0] : (!reals) -> tensor<1x4xf32>
  return %1 : tensor<1x4xf32>
}

// -----

!bytes = tensor<?x4xi8>
!reals = tensor<?x4xf32>

// CHECK: qfuse.missed
// CHECK-SAME: does not keep axis 1
// CHECK-SAME: averages over axis 1
// CHECK-LABEL: @along_the_scales
// CHECK: %[[D:.*]] = qfuse.dequantize
// CHECK: qfuse.gather %[[D]]
// CHECK: qfuse.reduce mean %[[D]]
func.func @along_the_scales(%x: !bytes, %columns: tensor<4xi64>, %z: tensor<i8>) -> (!bytes, tensor<?x1xf32>) {
  %v = arith.constant dense<[0.1, 0.2, 0.3, 0.4]> : tensor<4xf32>
  %0 = qfuse.dequantize %x, %v, %z axis 1 : (!bytes, tensor<4xf32>, tensor<i8>) -> !reals
  %1 = qfuse.gather %0, %columns axis 1 : (!reals, tensor<4xi64>) -> !reals
  %2 = qfuse.quantize %1, %v, %z axis 1 : (!reals, tensor<4xf32>, tensor<i8>) -> !bytes
  %3 = qfuse.reduce mean %0 axes [1] : (!reals) -> tensor<?x1xf32>
  return %2, %3 : !bytes, tensor<?x1xf32>
}
