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

// CHECK-LABEL: @sine
// CHECK: llvm.intr.fmuladd
// CHECK: %[[IS_LARGE:.*]] = vector.reduction <or>
// CHECK: scf.if %[[IS_LARGE]]
// CHECK-NEXT: math.sin %arg0
func.func @sine(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.sin %x : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @without_an_instruction
// CHECK: arith.cmpf ogt, %arg0, %arg1
// CHECK: arith.cmpf uno, %arg0, %arg0
// CHECK: cf.assert {{.*}} division by zero"
// CHECK: arith.divf {{.*}} : vector<8xf64>
func.func @without_an_instruction(%x: vector<8xf32>, %y: vector<8xf32>, %i: vector<8xi32>, %j: vector<8xi32>)
    -> (vector<8xf32>, vector<8xi32>) {
  %0 = arith.maximumf %x, %y : vector<8xf32>
  %1 = arith.divsi %i, %j : vector<8xi32>
  return %0, %1 : vector<8xf32>, vector<8xi32>
}

// CHECK-LABEL: @to_64_bits
// CHECK: scf.if
// CHECK-NEXT: arith.fptosi %arg0 : vector<8xf32> to vector<8xi32>
// CHECK: else
// CHECK-NEXT: arith.fptosi %arg0 : vector<8xf32> to vector<8xi64>
func.func @to_64_bits(%x: vector<8xf32>) -> vector<8xi64> {
  %0 = arith.fptosi %x : vector<8xf32> to vector<8xi64>
  return %0 : vector<8xi64>
}

// CHECK-LABEL: @left_to_the_library
// CHECK: math.cbrt
// CHECK: math.powf
// CHECK: math.fma
// CHECK: math.exp {{.*}} : f64
func.func @left_to_the_library(%x: f32, %d: f64) -> (f32, f64) {
  %half = arith.constant 0.5 : f32
  %0 = math.cbrt %x : f32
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
