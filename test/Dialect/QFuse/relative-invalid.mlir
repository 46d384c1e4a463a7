// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x3x4xf32>
!table = tensor<1x4x4xf32>
func.func @rows(%x: !x, %t: !table) {
  // expected-error @+1 {{needs N keys and values and 2N - 1 relative ones}}
  %0 = qfuse.relative_attention %x, %x, %x, %t, %t [] : (!x, !x, !x, !table, !table) -> !x
  return
}

// -----

!x = tensor<1x3x4xf32>
!table = tensor<2x5x4xf32>
func.func @batch(%x: !x, %t: !table) {
  // expected-error @+1 {{needs leading axes that broadcast to the query's}}
  %0 = qfuse.relative_attention %x, %x, %x, %t, %t [] : (!x, !x, !x, !table, !table) -> !x
  return
}

// -----

!x = tensor<3x4xf32>
func.func @width(%x: !x, %k: tensor<5x4xf32>, %v: tensor<5x2xf32>) {
  // expected-error @+1 {{needs values and relative values of one width}}
  %0 = qfuse.relative_attention %x, %x, %x, %k, %v [] : (!x, !x, !x, tensor<5x4xf32>, tensor<5x2xf32>) -> !x
  return
}
