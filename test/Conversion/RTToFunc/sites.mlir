// RUN: qfuse-opt %s --qfuse-pipeline | FileCheck %s --implicit-check-not=RTToFunc/
// RUN: qfuse-opt %s --qfuse-to-tensor-calls -o %t.mlir
// RUN: not qfuse-run %t.mlir --input '0=[[1, 2]]' --input '1=[[1, 2]]' --input '2=[0]' 2>&1 | FileCheck %s --check-prefix=ERROR

// Kernels, loops and checks are named by the source's file, without its folder.
// The name survives a trip through text.
!t = tensor<?x?xf32>
func.func @main(%x: !t, %y: !t, %i: tensor<1xi64>) -> tensor<1x?xf32> {
  // CHECK-DAG: "sites.mlir:[[@LINE+2]]:8\00"
  // ERROR: error: matmul at sites.mlir:[[@LINE+1]]:8:
  %0 = qfuse.matmul %x, %y : (!t, !t) -> !t
  // CHECK-DAG: "gather at sites.mlir:[[@LINE+1]]:8: {{.*}}index
  %1 = qfuse.gather %0, %i axis 0 : (!t, tensor<1xi64>) -> tensor<1x?xf32>
  return %1 : tensor<1x?xf32>
}
