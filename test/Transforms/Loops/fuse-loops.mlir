// RUN: qfuse-opt %s --qfuse-to-linalg --qfuse-fuse-loops | FileCheck %s --implicit-check-not=linalg.generic

// CHECK-LABEL: @chain
// CHECK:      linalg.generic
// CHECK:      math.exp
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
func.func @chain(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = qfuse.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  %1 = qfuse.mul %0, %0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %2 = qfuse.add %1, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}

// Fused, the exponential would be computed again for each row.
// CHECK-LABEL: @broadcast
// CHECK: linalg.generic
// CHECK: math.exp
// CHECK: linalg.generic
// CHECK: arith.addf
func.func @broadcast(%x: tensor<1x8xf32>, %y: tensor<64x8xf32>) -> tensor<64x8xf32> {
  %0 = qfuse.exp %x : (tensor<1x8xf32>) -> tensor<1x8xf32>
  %1 = qfuse.add %0, %y : (tensor<1x8xf32>, tensor<64x8xf32>) -> tensor<64x8xf32>
  return %1 : tensor<64x8xf32>
}

// A dynamic extent that is a constant must not keep the patterns going.
// CHECK-LABEL: @constant_extent
// CHECK: linalg.generic
// CHECK: math.exp
func.func @constant_extent(%v: f32, %n: index) -> tensor<?x?xf32> {
  %c5 = arith.constant 5 : index
  %0 = tensor.splat %v[%c5, %n] : tensor<?x?xf32>
  %1 = qfuse.exp %0 : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

// Both readers are loops, so the exponential joins the first and is computed once.
// CHECK-LABEL: @shared
// CHECK: %[[BOTH:.*]]:2 = linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.sqrt
// CHECK: linalg.generic {{.*}} ins(%[[BOTH]]#0 :
// CHECK: return %[[BOTH]]#1
func.func @shared(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = qfuse.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  %1 = qfuse.sqrt %0 : (tensor<?xf32>) -> tensor<?xf32>
  %2 = qfuse.tanh %0 : (tensor<?xf32>) -> tensor<?xf32>
  return %1, %2 : tensor<?xf32>, tensor<?xf32>
}

// The sum needs the exponential before the division can run.
// CHECK-LABEL: @earlier_reader
// CHECK-NOT: :2 =
// CHECK-COUNT-4: linalg.generic
func.func @earlier_reader(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %0 = qfuse.exp %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = qfuse.reduce sum %0 axes [1] : (tensor<4x8xf32>) -> tensor<4x1xf32>
  %2 = qfuse.div %0, %1 : (tensor<4x8xf32>, tensor<4x1xf32>) -> tensor<4x8xf32>
  return %2 : tensor<4x8xf32>
}
