// RUN: qfuse-opt %s --qfuse-expand-math | FileCheck %s

// CHECK-LABEL: @polynomials
// CHECK-NOT: math.{{exp|log|erf|tanh|fma}}
// CHECK: llvm.intr.fmuladd
// CHECK-NOT: math.{{exp|log|erf|tanh|fma}}
// CHECK: return
func.func @polynomials(%x: vector<8xf32>, %h: f16) -> (vector<8xf32>, f16) {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.log1p %0 : vector<8xf32>
  %2 = math.erf %1 : vector<8xf32>
  %3 = math.tanh %h : f16
  return %2, %3 : vector<8xf32>, f16
}

// CHECK-LABEL: @nan_is_no_poison
// CHECK: %[[EXPONENT:.*]] = arith.fptosi
// CHECK-NEXT: llvm.freeze %[[EXPONENT]]
// CHECK: arith.fptosi %arg0
// CHECK-NOT: llvm.freeze
// CHECK: return
func.func @nan_is_no_poison(%x: f32) -> (f32, i32) {
  %0 = math.exp %x : f32
  %1 = arith.fptosi %x : f32 to i32
  return %0, %1 : f32, i32
}

// CHECK-LABEL: @left_to_the_library
// CHECK: math.sin
// CHECK: math.powf
// CHECK: math.fma
// CHECK: math.exp {{.*}} : f64
func.func @left_to_the_library(%x: f32, %d: f64) -> (f32, f64) {
  %half = arith.constant 0.5 : f32
  %0 = math.sin %x : f32
  %1 = math.powf %0, %half : f32
  %2 = math.fma %1, %x, %x : f32
  %3 = math.exp %d : f64
  return %2, %3 : f32, f64
}

// CHECK-LABEL: @division
// CHECK: cf.assert {{.*}} division by zero"
// CHECK: cf.assert {{.*}} a division overflows"
// CHECK: arith.divsi %arg0, %arg1
// CHECK-NOT: cf.assert
func.func @division(%a: i32, %b: i32) -> i32 {
  %c7 = arith.constant 7 : i32
  %0 = arith.divsi %a, %b : i32
  %1 = arith.remsi %0, %c7 : i32
  return %1 : i32
}
