// RUN: qfuse-opt %s --qfuse-finalize-llvm --verify-diagnostics --split-input-file | FileCheck %s

// CHECK: llvm.func @straight({{.*}} attributes {{{.*}}optimize_none
// CHECK:   llvm.call @erf(
func.func @straight(%x: f64) -> f64 attributes {qfuse.entry} {
  %0 = math.erf %x : f64
  return %0 : f64
}

// CHECK: llvm.func internal @looping
// CHECK-NOT: optimize_none
func.func @looping(%again: i1) {
  cf.br ^loop
^loop:
  cf.cond_br %again, ^loop, ^done
^done:
  return
}

// -----

func.func @leftover(%n: index) {
  // expected-error @+1 {{cannot lower 'tensor.empty' to LLVM}}
  %0 = tensor.empty(%n) : tensor<?xf32>
  return
}
