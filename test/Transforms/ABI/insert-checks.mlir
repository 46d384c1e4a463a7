// RUN: qfuse-opt %s --qfuse-insert-checks --cse --canonicalize | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: @settled_by_types
func.func @settled_by_types(%x: tensor<?x8xf32>, %y: tensor<4xf32>) -> (tensor<?x4xf32>, f32) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x8xf32>
  %0 = tensor.extract_slice %x[0, 1] [%n, 4] [1, 2] : tensor<?x8xf32> to tensor<?x4xf32>
  %1 = tensor.extract %y[%c0] : tensor<4xf32>
  return %0, %1 : tensor<?x4xf32>, f32
}

// CHECK-LABEL: @unsettled
// CHECK: cf.assert {{.*}} "narrow: an extent is not the one that a cast states"
// CHECK: cf.assert {{.*}} an index is out of bounds"
// CHECK: cf.assert {{.*}} a slice is out of bounds"
// CHECK: cf.assert {{.*}} a reshape changes the number of elements"
func.func @unsettled(%x: tensor<?xf32>, %i: index) -> (tensor<4xf32>, f32, tensor<2xf32>, tensor<?x2xf32>) {
  %0 = tensor.cast %x : tensor<?xf32> to tensor<4xf32> loc("narrow")
  %1 = tensor.extract %x[%i] : tensor<?xf32>
  %2 = tensor.extract_slice %x[%i] [2] [1] : tensor<?xf32> to tensor<2xf32>
  %3 = tensor.expand_shape %x [[0, 1]] output_shape [%i, 2] : tensor<?xf32> into tensor<?x2xf32>
  return %0, %1, %2, %3 : tensor<4xf32>, f32, tensor<2xf32>, tensor<?x2xf32>
}

// CHECK-LABEL: @structured
// CHECK: cf.assert {{.*}} the operands' extents disagree"
// CHECK: linalg.copy
// CHECK-COUNT-2: cf.assert {{.*}} an operand is too small for its subscripts"
// CHECK: linalg.conv_1d
func.func @structured(%x: tensor<?xf32>, %w: tensor<3xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = linalg.copy ins(%x : tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  %1 = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}

func.func private @square(tensor<?x?xf32> {qfuse.dims = ["n", "n"]})

// CHECK-LABEL: @named_axes
// CHECK: cf.assert {{.*}} the axes named 'n' disagree"
func.func @named_axes(%x: tensor<?x?xf32>) {
  call @square(%x) : (tensor<?x?xf32>) -> ()
  return
}
