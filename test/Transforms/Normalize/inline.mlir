// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

!x = tensor<?xf32>
!s = tensor<f32>

// CHECK-NOT: @bound
// CHECK-NOT: @relu
func.func private @bound() -> !s {
  %0 = arith.constant dense<0.0> : !s
  return %0 : !s
}
func.func private @relu(%x: !x) -> !x {
  %zero = call @bound() : () -> !s
  %0 = qfuse.max %x, %zero : (!x, !s) -> !x
  return %0 : !x
}

// CHECK-LABEL: func.func private @kept
func.func private @kept(%x: !x) -> !x attributes {no_inline} {
  %0 = qfuse.exp %x : (!x) -> !x
  return %0 : !x
}
func.func private @foreign(%x: !x) -> !x {
  %0 = math.sin %x : !x
  return %0 : !x
}
func.func private @recursive(%x: !x) -> !x {
  %0 = qfuse.exp %x : (!x) -> !x
  %1 = call @recursive(%0) : (!x) -> !x
  return %1 : !x
}
func.func @exported(%x: !x) -> !x {
  %0 = qfuse.exp %x : (!x) -> !x
  return %0 : !x
}

// CHECK-LABEL: @main
// CHECK-NEXT: qfuse.clamp %arg0 :
// CHECK-NEXT: call @kept
// CHECK-NEXT: call @foreign
// CHECK-NEXT: call @recursive
// CHECK-NEXT: call @exported
func.func @main(%x: !x) -> !x {
  %0 = call @relu(%x) : (!x) -> !x
  %1 = call @kept(%0) : (!x) -> !x
  %2 = call @foreign(%1) : (!x) -> !x
  %3 = call @recursive(%2) : (!x) -> !x
  %4 = call @exported(%3) : (!x) -> !x
  return %4 : !x
}
