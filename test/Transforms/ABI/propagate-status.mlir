// RUN: qfuse-opt %s --qfuse-propagate-status --verify-diagnostics --split-input-file | FileCheck %s

// CHECK-LABEL: func.func @callee(%arg0: !llvm.ptr, %arg1: i1, %arg2: f32) -> (i32, f32)
// CHECK:   cf.cond_br %arg1, ^[[OK:.*]], ^[[FAIL:.*]]
// CHECK: ^[[OK]]:
// CHECK:   return %c0_i32, %arg2
// CHECK: ^[[FAIL]]:
// CHECK:   call @qfuse_fail(%arg0,
// CHECK:   cf.br ^[[EXIT:.*]]
// CHECK: ^[[EXIT]]:
// CHECK:   %[[STATUS:.*]] = call @qfuse_context_status(%arg0)
// CHECK:   return %[[STATUS]], %{{.*}} : i32, f32
func.func @callee(%ok: i1, %x: f32) -> f32 {
  cf.assert %ok, "it broke" loc("node")
  return %x : f32
}

// CHECK-LABEL: func.func @caller
// CHECK: %[[RESULTS:.*]]:2 = call @callee(%arg0, %arg1, %arg2)
// CHECK: arith.cmpi eq, %[[RESULTS]]#0
// CHECK: return %{{.*}}, %[[RESULTS]]#1
// CHECK: "node: it broke\00"
func.func @caller(%ok: i1, %x: f32) -> f32 {
  %0 = call @callee(%ok, %x) : (i1, f32) -> f32
  return %0 : f32
}

// -----

// expected-error @+1 {{recursive functions are not supported}}
func.func @forever() {
  call @forever() : () -> ()
  return
}
