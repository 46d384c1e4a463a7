// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

// CHECK-LABEL: @transposed_through_a_reshape
// CHECK-NEXT: qfuse.transpose %arg0 [0, 1, 3, 2]
// CHECK-NEXT: return
func.func @transposed_through_a_reshape(%k: tensor<?x4x?x8xf32>) -> tensor<?x4x8x?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %batch = tensor.dim %k, %c0 : tensor<?x4x?x8xf32>
  %length = tensor.dim %k, %c2 : tensor<?x4x?x8xf32>
  %merged = arith.muli %batch, %c4 : index
  %0 = qfuse.reshape %k to [%merged, %length, 8] : (tensor<?x4x?x8xf32>) -> tensor<?x?x8xf32>
  %1 = qfuse.transpose %0 [0, 2, 1] : (tensor<?x?x8xf32>) -> tensor<?x8x?xf32>
  %again = tensor.dim %1, %c2 : tensor<?x8x?xf32>
  %2 = qfuse.reshape %1 to [%batch, 4, 8, %again] : (tensor<?x8x?xf32>) -> tensor<?x4x8x?xf32>
  return %2 : tensor<?x4x8x?xf32>
}

// Nothing says that %n is the input's extent.
// CHECK-LABEL: @unproven
// CHECK-NEXT: qfuse.broadcast
// CHECK-NEXT: qfuse.add
func.func @unproven(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %0 = qfuse.broadcast %x to [%n] : (tensor<?xf32>) -> tensor<?xf32>
  %1 = qfuse.add %0, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @broadcasts
// CHECK-NEXT: %[[SMALL:.*]] = qfuse.exp %arg0 : (tensor<1x4xf32>)
// CHECK-NEXT: qfuse.add %arg1, %[[SMALL]]
func.func @broadcasts(%row: tensor<1x4xf32>, %x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = qfuse.broadcast %row to [3, 4] : (tensor<1x4xf32>) -> tensor<3x4xf32>
  %1 = qfuse.exp %0 : (tensor<3x4xf32>) -> tensor<3x4xf32>
  %2 = qfuse.add %1, %x : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return %2 : tensor<3x4xf32>
}

// CHECK-LABEL: @shared_weights
// CHECK: qfuse.matmul {{.*}} : (tensor<3x2x4xf32>, tensor<4x5xf32>)
func.func @shared_weights(%x: tensor<3x2x4xf32>) -> tensor<3x2x5xf32> {
  %w = arith.constant dense<1.0> : tensor<1x4x5xf32>
  %0 = qfuse.broadcast %w to [3, 4, 5] : (tensor<1x4x5xf32>) -> tensor<3x4x5xf32>
  %1 = qfuse.matmul %x, %0 : (tensor<3x2x4xf32>, tensor<3x4x5xf32>) -> tensor<3x2x5xf32>
  return %1 : tensor<3x2x5xf32>
}

// CHECK-LABEL: @flattened_rows
// CHECK: qfuse.matmul %arg0, %arg1 : (tensor<2x3x4xf32>, tensor<4x5xf32>)
// CHECK: %[[SUM:.*]] = qfuse.add {{.*}} : (tensor<2x3x5xf32>, tensor<1x1x5xf32>)
// CHECK-NEXT: return %[[SUM]]
func.func @flattened_rows(%x: tensor<2x3x4xf32>, %w: tensor<4x5xf32>, %bias: tensor<1x5xf32>) -> tensor<2x3x5xf32> {
  %0 = qfuse.reshape %x to [6, 4] : (tensor<2x3x4xf32>) -> tensor<6x4xf32>
  %1 = qfuse.matmul %0, %w : (tensor<6x4xf32>, tensor<4x5xf32>) -> tensor<6x5xf32>
  %2 = qfuse.add %1, %bias : (tensor<6x5xf32>, tensor<1x5xf32>) -> tensor<6x5xf32>
  %3 = qfuse.reshape %2 to [2, 3, 5] : (tensor<6x5xf32>) -> tensor<2x3x5xf32>
  return %3 : tensor<2x3x5xf32>
}

// CHECK-LABEL: @static_types
// CHECK: qfuse.reshape %arg0 to [2, 3] : (tensor<6xf32>) -> tensor<2x3xf32>
// CHECK: qfuse.exp {{.*}} -> tensor<2x3xf32>
func.func @static_types(%x: tensor<6xf32>) -> tensor<?x3xf32> {
  %two = arith.constant 2 : index
  %0 = qfuse.reshape %x to [%two, 3] : (tensor<6xf32>) -> tensor<?x3xf32>
  %1 = qfuse.exp %0 : (tensor<?x3xf32>) -> tensor<?x3xf32>
  return %1 : tensor<?x3xf32>
}

// CHECK-LABEL: @quantized_table
// CHECK-NEXT: qfuse.gather %arg0
// CHECK-NEXT: qfuse.dequantize
func.func @quantized_table(%table: tensor<9x4xi8>, %s: tensor<f32>, %z: tensor<i8>, %i: tensor<i64>) -> tensor<4xf32> {
  %0 = qfuse.dequantize %table, %s, %z : (tensor<9x4xi8>, tensor<f32>, tensor<i8>) -> tensor<9x4xf32>
  %1 = qfuse.gather %0, %i axis 0 : (tensor<9x4xf32>, tensor<i64>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: @layout
// CHECK-NOT: qfuse.transpose
// CHECK: qfuse.batch_norm {{.*}} axis 2
// CHECK: tensor.concat dim(2)
// CHECK-NOT: qfuse.transpose
// CHECK: qfuse.conv {{.*}} padding [1, 2]
func.func @layout(%x: tensor<?x5x2xf32>, %w: tensor<2x2x1xf32>, %v: tensor<2xf32>, %u: tensor<2x4x1xf32>) -> tensor<?x8x2xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = qfuse.conv %x, %w strides [1] dilations [1] padding [0, 0] : (tensor<?x5x2xf32>, tensor<2x2x1xf32>) -> tensor<?x5x2xf32>
  %1 = qfuse.transpose %0 [0, 2, 1] : (tensor<?x5x2xf32>) -> tensor<?x2x5xf32>
  %2 = qfuse.batch_norm %1, %v, %v, %v, %v axis 1 epsilon 0.1
      : (tensor<?x2x5xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<?x2x5xf32>
  %3 = tensor.concat dim(1) %1, %2 : (tensor<?x2x5xf32>, tensor<?x2x5xf32>) -> tensor<?x4x5xf32>
  %4 = tensor.pad %3 low[0, 0, 1] high[0, 0, 2] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %zero : f32
  } : tensor<?x4x5xf32> to tensor<?x4x8xf32>
  %5 = qfuse.transpose %4 [0, 2, 1] : (tensor<?x4x8xf32>) -> tensor<?x8x4xf32>
  %6 = qfuse.conv %5, %u strides [1] dilations [1] padding [0, 0] : (tensor<?x8x4xf32>, tensor<2x4x1xf32>) -> tensor<?x8x2xf32>
  return %6 : tensor<?x8x2xf32>
}
