// RUN: qfuse-run %s --entry repeats --input 0=[1] --input 1=[1,2,3] | FileCheck %s
// RUN: qfuse-opt %s --qfuse-to-runtime | qfuse-run - --entry repeats --input 0=[1] --input 1=[1,2,3] | FileCheck %s
// RUN: not qfuse-run %s --entry branch --input 0=true --input 1=[1,2,3] 2>&1 | FileCheck %s --check-prefix=EMPTY

// Casts hide extents from the types, but not from the lowering.

// CHECK: [2, 3, 4]
func.func @repeats(%x: tensor<1xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = tensor.cast %x : tensor<1xf32> to tensor<?xf32>
  %1 = qfuse.add %0, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

func.func @branch(%c: i1, %y: tensor<3xf32>) -> tensor<3xf32> {
  %none = arith.constant dense<> : tensor<0xf32>
  %0 = tensor.cast %none : tensor<0xf32> to tensor<?xf32>
  %1 = scf.if %c -> tensor<3xf32> {
    // EMPTY: error: {{.*}}known-broadcast.mlir:[[@LINE+1]]:
    %2 = qfuse.add %0, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
    scf.yield %2 : tensor<3xf32>
  } else {
    scf.yield %y : tensor<3xf32>
  }
  return %1 : tensor<3xf32>
}
