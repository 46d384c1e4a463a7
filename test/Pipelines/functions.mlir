// Each stage's output is an input too.
// DEFINE: %{run} = qfuse-run --threads 1 --entry results,branch,loop,twice --input 0="[[1,2],[3,4]]" --input 1=3
// RUN: %{run} %s | FileCheck %s
// RUN: qfuse-opt %s --qfuse-to-runtime -o %t.runtime.mlir
// RUN: %{run} %t.runtime.mlir | FileCheck %s
// RUN: qfuse-opt %t.runtime.mlir --qfuse-pipeline --qfuse-pipeline -o %t.llvm.mlir
// RUN: %{run} %t.llvm.mlir | FileCheck %s

// Only upstream's dialects are left.
// RUN: mlir-opt %t.runtime.mlir -o /dev/null

!matrix = tensor<?x2xf32>

// CHECK:      0: 2x2xf32 {{\[}}[7, 10], [15, 22]]
// CHECK-NEXT: 1: 2x2xf32 {{\[}}[7, 10], [15, 22]]
// CHECK-NEXT: 2: 2x2xf32 {{\[}}[1, 2], [3, 4]]
// CHECK-NEXT: 3: 2x{{u|ui}}8 [200, 1]
// CHECK-NEXT: 4: i64 3
// CHECK-NEXT: 5: 4xf32 [7, 10, 15, 22]
func.func @results(%x: !matrix, %n: index) -> (!matrix, !matrix, !matrix, tensor<2xui8>, index, tensor<4xf32>) {
  %0 = qfuse.matmul %x, %x : (!matrix, !matrix) -> !matrix
  %1 = qfuse.constant dense<[200, 1]> : tensor<2xui8>
  %2 = qfuse.reshape %0 to [4] : (!matrix) -> tensor<4xf32>
  return %0, %0, %x, %1, %n, %2 : !matrix, !matrix, !matrix, tensor<2xui8>, index, tensor<4xf32>
}

// CHECK: 0: 2x2xf32 {{\[}}[2, 4], [6, 8]]
func.func @branch(%x: !matrix, %n: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %none = arith.cmpi eq, %n, %c0 : index
  %0 = scf.if %none -> !matrix {
    scf.yield %x : !matrix
  } else {
    %1 = qfuse.add %x, %x : (!matrix, !matrix) -> !matrix
    scf.yield %1 : !matrix
  }
  return %0 : !matrix
}

// CHECK: 0: 2x2xf32 {{\[}}[199, 290], [435, 634]]
func.func @loop(%x: !matrix, %n: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%power = %x) -> !matrix {
    %1 = qfuse.matmul %power, %x : (!matrix, !matrix) -> !matrix
    scf.yield %1 : !matrix
  }
  return %0 : !matrix
}

// An entry point may call another.
// CHECK: 0: 2x2xf32 {{\[}}[4, 12], [8, 16]]
func.func @twice(%x: !matrix, %n: index) -> !matrix {
  %0 = call @branch(%x, %n) : (!matrix, index) -> !matrix
  %1 = qfuse.transpose %0 [1, 0] : (!matrix) -> tensor<2x?xf32>
  %2 = tensor.cast %1 : tensor<2x?xf32> to !matrix
  %3 = call @branch(%2, %n) : (!matrix, index) -> !matrix
  return %3 : !matrix
}
