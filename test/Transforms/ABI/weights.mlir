// RUN: qfuse-opt %s --qfuse-pipeline --verify-diagnostics --split-input-file | FileCheck %s

// Only a weight that one kernel operand reads may be given up once it is packed.
// CHECK:     qfuse.weights = [
// CHECK-DAG:   {single_use, value = dense_resource<once> : tensor<2x2xf32>}
// CHECK-DAG:   {value = dense_resource<twice> : tensor<2x2xf32>}
// CHECK-NOT: llvm.mlir.global {{.*}}dense_resource
// CHECK:     llvm.call @qfuse_weights
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %once = arith.constant dense_resource<once> : tensor<2x2xf32>
  %twice = arith.constant dense_resource<twice> : tensor<2x2xf32>
  %0 = qfuse.matmul %x, %twice : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  %1 = qfuse.matmul %0, %once : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  %2 = qfuse.matmul %1, %twice : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  return %2 : tensor<?x2xf32>
}

{-#
  dialect_resources: { builtin: {
    once: "0x040000000000803F000000400000404000008040",
    twice: "0x0400000000008040000040400000004000008041"
  } }
#-}

// -----

func.func @main() -> tensor<2xf32> {
  // expected-error @+1 {{the data of a constant of type 'tensor<2xf32>' is missing or does not match its shape}}
  %0 = arith.constant dense_resource<absent> : tensor<2xf32>
  return %0 : tensor<2xf32>
}
