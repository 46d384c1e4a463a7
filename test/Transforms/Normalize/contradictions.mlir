// RUN: qfuse-opt %s --split-input-file --qfuse-normalize --verify-diagnostics | FileCheck %s
// RUN: qfuse-opt %s --split-input-file --qfuse-fuse --verify-diagnostics | FileCheck %s

// A cast hides that the norm has more channels than its constants.
func.func @operand(%x: tensor<2x4xf32>) -> tensor<2x300xf32> {
  %w = arith.constant dense<2.0> : tensor<4x300xf32>
  %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %v = tensor.cast %c : tensor<2xf32> to tensor<?xf32>
  %0 = qfuse.matmul %x, %w : (tensor<2x4xf32>, tensor<4x300xf32>) -> tensor<2x300xf32>
  // expected-error @+1 {{needs 300 elements in its scale, but got 2}}
  %1 = "qfuse.batch_norm"(%0, %v, %v, %v, %v) <{axis = 1, epsilon = 0.0}>
      : (tensor<2x300xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<2x300xf32>
  return %1 : tensor<2x300xf32>
}

// -----

func.func @given(%x: tensor<6xf32>) -> tensor<?xf32> {
  %n = arith.constant 7 : index
  // expected-error @+1 {{turns 6 elements into 7}}
  %0 = "qfuse.reshape"(%x, %n) <{static_extents = array<i64: -9223372036854775808>}> : (tensor<6xf32>, index) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// A branch may never run, so it keeps its cast and its check at run time.
// CHECK-LABEL: @branch
// CHECK: qfuse.add {{.*}} : (tensor<?xf32>, tensor<3xf32>)
func.func @branch(%c: i1, %x: tensor<3xf32>, %y: tensor<2xf32>) -> tensor<3xf32> {
  %z = tensor.cast %y : tensor<2xf32> to tensor<?xf32>
  %0 = scf.if %c -> tensor<3xf32> {
    %1 = qfuse.add %x, %z : (tensor<3xf32>, tensor<?xf32>) -> tensor<3xf32>
    scf.yield %1 : tensor<3xf32>
  } else {
    scf.yield %x : tensor<3xf32>
  }
  return %0 : tensor<3xf32>
}
