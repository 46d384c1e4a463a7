// RUN: qfuse-opt %s --qfuse-outline-loops --canonicalize --split-input-file | FileCheck %s

// CHECK-LABEL: @long_row
// CHECK: func.func private @qfuse_loop_0
// CHECK: scf.for {{.*}} step %c1024
// CHECK:   arith.addf {{.*}} : vector<8xf32>
// CHECK:   scf.if
// CHECK:     arith.subf
func.func @long_row(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

// -----

// CHECK-LABEL: @short_row
// CHECK-NOT: arith.subf
func.func @short_row(%x: memref<?x1024xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x1024xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}
