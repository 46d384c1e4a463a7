// RUN: split-file %s %t
// RUN: qfuse-run %t/weights.mlir --input 0='[[1, -2]]' --explain | FileCheck %s
// RUN: not qfuse-run %t/state.mlir --input 0=1 2>&1 | FileCheck %s --check-prefix=STATE
// RUN: not qfuse-run %t/extern.mlir 2>&1 | FileCheck %s --check-prefix=EXTERN
// RUN: not qfuse-run %t/mistyped.mlir 2>&1 | FileCheck %s --check-prefix=TYPE

// CHECK: fused: 1 matmul_epilogue
// CHECK: 0: 1x2xf32 {{\[}}[5, 14]]
// CHECK: 1: 2x{{ui8|u8}} [1, 200]
// STATE: state.mlir:3:3: {{.*}}may change the global 'count', but a model keeps no state
// EXTERN: extern.mlir:3:8: {{.*}}the global 'w' has no value in the module
// TYPE: mistyped.mlir:1:1: {{.*}}the value of the global 'w' is not a constant of its type

//--- weights.mlir
!x = tensor<1x2xf32>
ml_program.global private @w(dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>) : tensor<2x2xf32>
ml_program.global public mutable @b(dense<[[10.0, 20.0]]> : !x) : !x
ml_program.global private @bytes(dense<[1, 200]> : tensor<2xui8>) : tensor<2xui8>
func.func @main(%x: !x) -> (!x, tensor<2xui8>) {
  %w = ml_program.global_load_const @w : tensor<2x2xf32>
  %b = ml_program.global_load @b : !x
  %bytes = ml_program.global_load_const @bytes : tensor<2xui8>
  %0 = linalg.matmul ins(%x, %w : !x, tensor<2x2xf32>) outs(%b : !x) -> !x
  return %0, %bytes : !x, tensor<2xui8>
}

//--- state.mlir
ml_program.global private mutable @count(dense<0.0> : tensor<f32>) : tensor<f32>
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  ml_program.global_store @count = %x : tensor<f32>
  return %x : tensor<f32>
}

//--- extern.mlir
ml_program.global private @w(#ml_program.extern<tensor<f32>>) : tensor<f32>
func.func @main() -> tensor<f32> {
  %0 = ml_program.global_load_const @w : tensor<f32>
  return %0 : tensor<f32>
}

//--- mistyped.mlir
ml_program.global private @w(dense<1> : tensor<i32>) : tensor<f32>
func.func @main() -> tensor<f32> {
  %0 = ml_program.global_load_const @w : tensor<f32>
  return %0 : tensor<f32>
}
