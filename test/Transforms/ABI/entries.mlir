// RUN: qfuse-opt %s --qfuse-build-entries --verify-diagnostics --split-input-file | FileCheck %s

// CHECK: module attributes {qfuse.abi_version = 3 : i64, qfuse.entries = [{inputs = [{qfuse.dims = ["n"], qfuse.name = "x", type = tensor<?xf32>}
// CHECK: func.func @qfuse_entry_main(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr)
// CHECK: "main: input 'x' has the wrong element type"
// CHECK: "main: input 'x' has the wrong rank"
// CHECK: "main: input 1 differs in type or shape from input 'x'"
// CHECK: "main: axis 0 of input 2 disagrees with other axes named 'n'"
// The result is computed straight into the output.
// CHECK-NOT: memref.alloc
// CHECK: call @qfuse_output_alloc
// CHECK: linalg.add
// CHECK-NOT: memref.copy
func.func @main(%x: memref<?xf32> {qfuse.name = "x", qfuse.dims = ["n"]}, %y: memref<?xf32> {qfuse.dims = ["n"]},
                %z: memref<?xi8> {qfuse.dims = ["n"]}) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %0 = memref.alloc(%n) : memref<?xf32>
  linalg.add ins(%x, %y : memref<?xf32>, memref<?xf32>) outs(%0 : memref<?xf32>)
  return %0 : memref<?xf32>
}

// -----

// CHECK: func.func private @observe.adapter
// CHECK:   call @observe(%{{.*}}, %{{.*}}) : (!llvm.ptr, !llvm.ptr) -> i32
func.func private @observe(memref<2xf32>)
func.func @main(%x: memref<2xf32>) {
  call @observe(%x) : (memref<2xf32>) -> ()
  return
}

// -----

// expected-error @+1 {{argument 0 of 'main' has type 'complex<f32>', which an entry point cannot pass}}
func.func @main(%x: complex<f32>) {
  return
}

// -----

// expected-error @+1 {{the module was lowered for ABI version 99}}
module attributes {qfuse.abi_version = 99, qfuse.entries = []} {}

// -----

// expected-error @+1 {{the record of entry points is damaged}}
module attributes {qfuse.abi_version = 1, qfuse.entries = [{name = "f"}]} {}
