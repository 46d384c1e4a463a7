// RUN: qfuse-opt %s --qfuse-outline-loops --canonicalize --split-input-file | FileCheck %s

// A serial loop is one task, and its result comes back through the stack.
// CHECK-LABEL: @serial
// CHECK-DAG:   %[[ONE:.*]] = arith.constant 1 : i64
// CHECK-NOT:   scf.for
// CHECK:       call @qfuse_parallel_for_at(%{{[^,]*}}, %[[ONE]],
// CHECK:       %[[SUM:.*]] = llvm.load %{{.*}} -> f32
// CHECK:       return %[[SUM]]
func.func @serial(%x: memref<?xf32>, %n: index, %first: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %first) -> f32 {
    %term = memref.load %x[%i] : memref<?xf32>
    %next = arith.addf %sum, %term : f32
    memref.store %next, %x[%i] : memref<?xf32>
    scf.yield %next : f32
  }
  return %last : f32
}

// -----

// CHECK-LABEL: @searches
// CHECK-NOT:   scf.while
// CHECK:       call @qfuse_parallel_for_at(
// CHECK:       return
// CHECK:       scf.while
func.func @searches(%next: memref<?xindex>, %first: index) -> index {
  %c0 = arith.constant 0 : index
  %last = scf.while (%at = %first) : (index) -> index {
    %goes_on = arith.cmpi ne, %at, %c0 : index
    scf.condition(%goes_on) %at : index
  } do {
  ^bb0(%at: index):
    %following = memref.load %next[%at] : memref<?xindex>
    memref.store %c0, %next[%at] : memref<?xindex>
    scf.yield %following : index
  }
  return %last : index
}

// -----

// Each iteration of a marked loop is a task. A view in it is made beforehand.
// CHECK-LABEL: @independent
// CHECK-DAG:   %[[TASKS:.*]] = arith.constant 77 : i64
// CHECK-NOT:   scf.for
// CHECK:       call @qfuse_parallel_for_at(%{{[^,]*}}, %[[TASKS]],
func.func @independent(%x: memref<7x11xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c77 = arith.constant 77 : index
  scf.for %i = %c0 to %c77 step %c1 {
    %flat = memref.reinterpret_cast %x to offset: [0], sizes: [77], strides: [1]
        : memref<7x11xf32> to memref<77xf32>
    memref.store %value, %flat[%i] : memref<77xf32>
  } {qfuse.independent}
  return
}

// -----

func.func private @next() -> f32

// CHECK-LABEL: @calls
// CHECK:       scf.for
// CHECK-NOT:   qfuse_parallel_for_at
func.func @calls(%x: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %value = func.call @next() : () -> f32
    memref.store %value, %x[%i] : memref<?xf32>
  } {qfuse.independent}
  return
}

// -----

#grid = affine_map<(i, j, c) -> (i, j)>
#all = affine_map<(i, j, c) -> (i, j, c)>

// The vectors run along the table's rows, although more operands lie across.
// CHECK-LABEL: @lookup
// CHECK:       func.func private @qfuse_loop_0
// CHECK-NOT:   vector.from_elements
func.func @lookup(%table: memref<?x64xf32>, %rows: memref<9x9xindex>,
    %a: memref<9x9xf32>, %b: memref<9x9xf32>, %c: memref<9x9xf32>,
    %out: memref<9x9x64xf32>) {
  linalg.generic {indexing_maps = [#grid, #grid, #grid, #grid, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%rows, %a, %b, %c : memref<9x9xindex>, memref<9x9xf32>,
          memref<9x9xf32>, memref<9x9xf32>) outs(%out : memref<9x9x64xf32>) {
  ^bb0(%row: index, %x: f32, %y: f32, %z: f32, %old: f32):
    %column = linalg.index 2 : index
    %found = memref.load %table[%row, %column] : memref<?x64xf32>
    %0 = math.fma %found, %x, %y : f32
    %1 = arith.addf %0, %z : f32
    linalg.yield %1 : f32
  }
  return
}
