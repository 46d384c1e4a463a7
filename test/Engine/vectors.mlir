// RUN: split-file %s %t
// RUN: qfuse-run %t/ops.mlir --input 0='[[1, 2, 3], [4, 5, 6]]' | FileCheck %s
// RUN: qfuse-run %t/loop.mlir --input 0='[1, 2, 3, 4, 5, 6]' | FileCheck %s --check-prefix=LOOP
// RUN: qfuse-run %t/rows.mlir --input 0='[[1, 2], [3, 4]]' | FileCheck %s --check-prefix=ROWS
// RUN: not qfuse-run %t/rows.mlir --input 0='[[1, 2], [3, 0]]' 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: not qfuse-run %t/huge.mlir 2>&1 | FileCheck %s --check-prefix=HUGE

// CHECK: 0: 2x2xf32 {{\[}}[14, 32], [32, 77]]
// CHECK: 1: 2xf32 [6, 15]
// LOOP: 0: 6xf32 [1, 4, 9, 16, 25, 36]
// ROWS: 0: 2x2xi32 {{\[}}[12, 6], [4, 3]]
// ZERO: division by zero
// HUGE: huge.mlir:{{.*}}a vector must have a fixed size of at most 4096 elements

//--- ops.mlir
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<2x2xf32>
  %start = arith.constant dense<0.0> : vector<2xf32>
  %a = vector.transfer_read %x[%c0, %c0], %pad : tensor<2x3xf32>, vector<2x4xf32>
  %b = vector.transpose %a, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %c = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      %a, %b, %zeros : vector<2x4xf32>, vector<4x2xf32> into vector<2x2xf32>
  %sums = vector.multi_reduction <add>, %a, %start [1] : vector<2x4xf32> to vector<2xf32>
  %e0 = tensor.empty() : tensor<2x2xf32>
  %e1 = tensor.empty() : tensor<2xf32>
  %0 = vector.transfer_write %c, %e0[%c0, %c0] : vector<2x2xf32>, tensor<2x2xf32>
  %1 = vector.transfer_write %sums, %e1[%c0] : vector<2xf32>, tensor<2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2xf32>
}

//--- rows.mlir
func.func @main(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %twelve = arith.constant dense<12> : vector<2x2xi32>
  %0 = vector.transfer_read %x[%c0, %c0], %pad : tensor<2x2xi32>, vector<2x2xi32>
  %1 = arith.divsi %twelve, %0 : vector<2x2xi32>
  %2 = vector.transfer_write %1, %x[%c0, %c0] : vector<2x2xi32>, tensor<2x2xi32>
  return %2 : tensor<2x2xi32>
}

//--- loop.mlir
!x = tensor<?xf32>
func.func @main(%x: !x) -> !x {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %pad = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : !x
  %0 = scf.for %i = %c0 to %n step %c4 iter_args(%y = %x) -> !x {
    %left = arith.subi %n, %i : index
    %mask = vector.create_mask %left : vector<4xi1>
    %v = vector.mask %mask { vector.transfer_read %x[%i], %pad : !x, vector<4xf32> }
        : vector<4xi1> -> vector<4xf32>
    %squares = arith.mulf %v, %v : vector<4xf32>
    %next = vector.transfer_write %squares, %y[%i] : vector<4xf32>, !x
    scf.yield %next : !x
  }
  return %0 : !x
}

//--- huge.mlir
!x = tensor<1000x1000xf32>
func.func @main(%x: !x) -> !x {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %x[%c0, %c0], %pad : !x, vector<1000x1000xf32>
  %w = arith.addf %v, %v : vector<1000x1000xf32>
  %0 = vector.transfer_write %w, %x[%c0, %c0] : vector<1000x1000xf32>, !x
  return %0 : !x
}
