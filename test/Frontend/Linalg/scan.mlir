// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s
// RUN: qfuse-run %s --threads 1 --input 0='[[1, 2, 3], [4, 0, -5]]' | FileCheck %s --check-prefix=VALUES

// CHECK-NOT: tm_tensor
// CHECK: scf.for
// CHECK: qfuse.add
// VALUES: [1, 3, 6], [4, 4, -1]
func.func @main(%x: tensor<2x?xi64>) -> tensor<2x?xi64> {
  %zeros = arith.constant dense<0> : tensor<2xi64>
  %0:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<2x?xi64>) outs(%x, %zeros : tensor<2x?xi64>, tensor<2xi64>) {
  ^bb0(%a: i64, %b: i64):
    %1 = arith.addi %a, %b : i64
    tm_tensor.yield %1 : i64
  } -> tensor<2x?xi64>, tensor<2xi64>
  return %0#0 : tensor<2x?xi64>
}
