// RUN: qfuse-opt %s --qfuse-build-entries --split-input-file --verify-diagnostics | FileCheck %s

// Another's pass has removed the call for the capacity, so the strides are those of a dense tensor.
// CHECK: qfuse.entries
// CHECK-NOT: qfuse.tie
// CHECK: call @qfuse_output_alloc
func.func @f(%past: memref<2x?xf32>, %n: index)
    -> (memref<2x?xf32> {qfuse.tie = {input = 0, axis = 1, grows = true}}) {
  %0 = memref.alloc(%n) : memref<2x?xf32>
  return %0 : memref<2x?xf32>
}

// -----

// expected-error @+1 {{the ties of 'f' do not fit its signature}}
func.func @f(%x: memref<2xf32>) -> (memref<2xf32> {qfuse.tie = {input = 1, axis = 0, grows = false}}) {
  return %x : memref<2xf32>
}

// -----

// expected-error @+1 {{the ties of 'f' do not fit its signature}}
func.func @f(%x: memref<2xf32>) -> (memref<2xf32> {qfuse.tie = {input = 0, axis = 1, grows = false}}) {
  return %x : memref<2xf32>
}

// -----

// Inputs of one shape are compared with the first, unless they may differ.
// CHECK-LABEL: func.func @qfuse_entry_alike
// CHECK: call @qfuse_tensors_agree
// CHECK: "{{.*}}input 1 differs in type or shape from input 0"
// CHECK-NOT: call @qfuse_tensors_agree
// CHECK: input 3 has the wrong rank
func.func @alike(%a: memref<?xf32> {qfuse.dims = ["n"]}, %b: memref<?xf32> {qfuse.dims = ["n"]},
                 %c: memref<?xf32>, %d: memref<?xf32>) {
  return
}
