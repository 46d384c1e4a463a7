// RUN: qfuse-opt %s --qfuse-to-linalg --mlir-print-local-scope | FileCheck %s --implicit-check-not=qfuse.

// CHECK-LABEL: @split_heads
// CHECK-NOT: cf.assert
// CHECK: tensor.expand_shape %arg0 {{\[}}[0], [1], [2, 3]]
func.func @split_heads(%x: tensor<?x?x8xf32>) -> tensor<?x?x2x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = tensor.dim %x, %c0 : tensor<?x?x8xf32>
  %s = tensor.dim %x, %c1 : tensor<?x?x8xf32>
  %0 = qfuse.reshape %x to [%b, %s, 2, 4] : (tensor<?x?x8xf32>) -> tensor<?x?x2x4xf32>
  return %0 : tensor<?x?x2x4xf32>
}

// CHECK-LABEL: @regroup
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %arg0 {{\[}}[0, 1], [2]]
// CHECK: tensor.expand_shape %[[FLAT]] {{\[}}[0, 1], [2]]
func.func @regroup(%x: tensor<2x6x5xf32>) -> tensor<4x3x5xf32> {
  %0 = qfuse.reshape %x to [4, 3, 5] : (tensor<2x6x5xf32>) -> tensor<4x3x5xf32>
  return %0 : tensor<4x3x5xf32>
}

// CHECK-LABEL: @two_dynamic_extents
// CHECK: cf.assert %{{.*}}axis 0 is negative"
// CHECK: cf.assert %{{.*}}the number of elements would change"
// CHECK: tensor.reshape
func.func @two_dynamic_extents(%x: tensor<?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
  %0 = qfuse.reshape %x to [%m, %n] : (tensor<?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// CHECK-LABEL: @transpose_and_broadcast
// CHECK: (d0, d1, d2) -> (d2, d0, d1)>
// CHECK: (d0, d1, d2) -> (d0, 0, d2)>
func.func @transpose_and_broadcast(%x: tensor<2x3x1xf32>) -> tensor<3x5x2xf32> {
  %0 = qfuse.transpose %x [1, 2, 0] : (tensor<2x3x1xf32>) -> tensor<3x1x2xf32>
  %1 = qfuse.broadcast %0 to [3, 5, 2] : (tensor<3x1x2xf32>) -> tensor<3x5x2xf32>
  return %1 : tensor<3x5x2xf32>
}

// CHECK-LABEL: @gather
// CHECK: iterator_types = ["reduction"]
// CHECK: cf.assert %{{.*}}, "gather at embed: an index is out of range for axis 0"
// CHECK: tensor.extract %arg0
func.func @gather(%table: tensor<9x4xf32>, %ids: tensor<?xi64>) -> tensor<?x4xf32> {
  %0 = qfuse.gather %table, %ids axis 0 : (tensor<9x4xf32>, tensor<?xi64>) -> tensor<?x4xf32> loc("embed")
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @gather_constant
// CHECK-NOT: cf.assert
// CHECK: return
func.func @gather_constant(%table: tensor<9xf32>) -> tensor<2xf32> {
  %ids = arith.constant dense<[-9, 8]> : tensor<2xi32>
  %0 = qfuse.gather %table, %ids axis 0 : (tensor<9xf32>, tensor<2xi32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @causal_mask
// CHECK: %[[ROW:.*]] = linalg.index 0
// CHECK: %[[COLUMN:.*]] = linalg.index 1
// CHECK: %[[PAST:.*]] = arith.minsi
// CHECK: %[[LAST:.*]] = arith.addi %[[ROW]], %[[PAST]]
// CHECK: arith.cmpi sle, %[[COLUMN]], %[[LAST]]
func.func @causal_mask(%offset: tensor<i64>) -> tensor<2x3xi1> {
  %0 = qfuse.causal_mask %offset to [2, 3] : (tensor<i64>) -> tensor<2x3xi1>
  return %0 : tensor<2x3xi1>
}

// CHECK-LABEL: @unsigned_constant
// CHECK: arith.constant dense<[1, -1]> : tensor<2xi8>
// CHECK: i8 to ui8
func.func @unsigned_constant() -> tensor<2xui8> {
  %0 = qfuse.constant dense<[1, 255]> : tensor<2xui8>
  return %0 : tensor<2xui8>
}

// CHECK-LABEL: @broadcast_extent
// CHECK: %[[UNIT:.*]] = arith.cmpi eq, %arg0, %c1
// CHECK: arith.select %[[UNIT]], %arg1, %arg0
func.func @broadcast_extent(%a: index, %b: index) -> index {
  %0 = qfuse.broadcast_extent %a, %b
  return %0 : index
}
