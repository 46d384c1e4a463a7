// RUN: qfuse-opt %s --qfuse-bufferize --canonicalize | FileCheck %s

// CHECK-LABEL: @argument_is_not_written(%arg0: memref<4xf32>, %arg1: f32, %arg2: index) -> memref<4xf32>
// CHECK: memref.copy %arg0, %[[NEW:.*]] :
// CHECK: memref.store %arg1, %[[NEW]]
func.func @argument_is_not_written(%x: tensor<4xf32>, %v: f32, %i: index) -> tensor<4xf32> {
  %0 = tensor.insert %v into %x[%i] : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @shared_fill
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: return
func.func @shared_fill(%x: tensor<4x4xf32>, %zero: f32) -> tensor<4x4xf32> {
  %e = tensor.empty() : tensor<4x4xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
  %0 = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = linalg.matmul ins(%0, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// The slice's rows are as far apart as the argument's, so it is not dense.
// CHECK-LABEL: @slice_with_dynamic_strides
// CHECK: %[[SLICE:.*]] = memref.subview
// CHECK: memref.copy %[[SLICE]], %[[DENSE:.*]] :
// CHECK: return %[[DENSE]]
func.func @slice_with_dynamic_strides(%x: tensor<2x?xf32>, %n: index) -> tensor<2x?xf32> {
  %0 = tensor.extract_slice %x[0, 0] [2, %n] [1, 1] : tensor<2x?xf32> to tensor<2x?xf32>
  return %0 : tensor<2x?xf32>
}

// CHECK-LABEL: @declared_functions_only_read
// CHECK-NEXT: call @observe(%arg0)
func.func private @observe(tensor<4xf32>)
func.func @declared_functions_only_read(%x: tensor<4xf32>) {
  call @observe(%x) : (tensor<4xf32>) -> ()
  return
}

// What a loop carries stays dense, so that views of it need no copy.
// CHECK-LABEL: @carried_is_dense
// CHECK: scf.for
// CHECK-NOT: memref.copy
// CHECK: scf.yield
func.func @carried_is_dense(%x: tensor<4x4xf32>, %n: index) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%h = %x) -> tensor<4x4xf32> {
    %e = tensor.empty() : tensor<4x4xf32>
    %v = qfuse_rt.view %h offset [0] sizes [4, 4] strides [1, 4] : tensor<4x4xf32> to tensor<4x4xf32>
    %t = linalg.add ins(%v, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.yield %t : tensor<4x4xf32>
  }
  return %0 : tensor<4x4xf32>
}
