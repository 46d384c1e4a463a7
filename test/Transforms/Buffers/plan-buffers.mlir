// RUN: qfuse-opt %s --qfuse-plan-buffers | FileCheck %s

func.func private @use(memref<4xf32>)

// CHECK-LABEL: @last_use
// CHECK:      %[[A:.*]] = memref.alloc
// CHECK:      %[[B:.*]] = memref.alloc
// CHECK-NEXT: memref.copy
// CHECK-NEXT: memref.dealloc %[[A]]
// CHECK-NEXT: scf.if
// CHECK-NEXT:   call @use(%[[B]])
// CHECK-NEXT: }
// CHECK-NEXT: memref.dealloc %[[B]]
// CHECK-NEXT: %[[C:.*]] = memref.alloc
// CHECK-NEXT: return %[[C]]
func.func @last_use(%flag: i1) -> memref<4xf32> {
  %a = memref.alloc() : memref<2x2xf32>
  %view = memref.collapse_shape %a [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  memref.copy %view, %b : memref<4xf32> to memref<4xf32>
  scf.if %flag {
    func.call @use(%b) : (memref<4xf32>) -> ()
  }
  %c = memref.alloc() : memref<4xf32>
  return %c : memref<4xf32>
}

// CHECK-LABEL: @fresh_results
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: memref.copy %[[A]], %[[TWIN:.*]] :
// CHECK: memref.copy %arg0, %[[ARGUMENT:.*]] :
// CHECK-NEXT: return %[[A]], %[[TWIN]], %[[ARGUMENT]]
func.func @fresh_results(%x: memref<4xf32>) -> (memref<4xf32>, memref<4xf32>, memref<4xf32>) {
  %a = memref.alloc() : memref<4xf32>
  return %a, %a, %x : memref<4xf32>, memref<4xf32>, memref<4xf32>
}

// CHECK-LABEL: @through_control_flow
// CHECK: memref.dealloc %{{.*}} {bufferization.manual_deallocation}
// CHECK: scf.if
// CHECK: call @use
// CHECK: bufferization.dealloc
func.func @through_control_flow(%x: memref<4xf32>, %flag: i1) {
  %early = memref.alloc() : memref<4xf32>
  func.call @use(%early) : (memref<4xf32>) -> ()
  %0 = scf.if %flag -> memref<4xf32> {
    %a = memref.alloc() : memref<4xf32>
    scf.yield %a : memref<4xf32>
  } else {
    scf.yield %x : memref<4xf32>
  }
  func.call @use(%0) : (memref<4xf32>) -> ()
  return
}

// CHECK-LABEL: @fresh_in_each_branch
// CHECK-NOT: memref.copy
// CHECK: return
func.func @fresh_in_each_branch(%flag: i1) -> memref<4xf32> {
  %0 = scf.if %flag -> memref<4xf32> {
    %a = memref.alloc() : memref<4xf32>
    scf.yield %a : memref<4xf32>
  } else {
    %b = memref.alloc() : memref<4xf32>
    scf.yield %b : memref<4xf32>
  }
  return %0 : memref<4xf32>
}

// CHECK-LABEL: @shared_in_one_branch
// CHECK-COUNT-2: memref.copy
func.func @shared_in_one_branch(%flag: i1) -> (memref<4xf32>, memref<4xf32>) {
  %0:2 = scf.if %flag -> (memref<4xf32>, memref<4xf32>) {
    %a = memref.alloc() : memref<4xf32>
    scf.yield %a, %a : memref<4xf32>, memref<4xf32>
  } else {
    %b = memref.alloc() : memref<4xf32>
    %c = memref.alloc() : memref<4xf32>
    scf.yield %b, %c : memref<4xf32>, memref<4xf32>
  }
  return %0#0, %0#1 : memref<4xf32>, memref<4xf32>
}
