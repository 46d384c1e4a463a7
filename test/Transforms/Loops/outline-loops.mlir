// RUN: qfuse-opt %s --qfuse-outline-loops --canonicalize --split-input-file | FileCheck %s
// RUN: qfuse-opt %s --qfuse-outline-loops=lanes=16 --split-input-file | FileCheck %s --check-prefix=WIDE
// RUN: not qfuse-opt %s --qfuse-outline-loops=lanes=3 --split-input-file 2>&1 | FileCheck %s --check-prefix=ODD

// WIDE: math.exp {{.*}} : vector<16xf32>
// ODD: error: the lanes must be a power of two

// Dense axes merge into one loop, so all three shapes share a body.
// CHECK-LABEL: @shared
// CHECK-COUNT-3: call @qfuse_parallel_for_at
// CHECK:     func.func private @qfuse_loop_0(%{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64)
// CHECK:       math.exp %{{.*}} : vector<8xf32>
// CHECK:       math.exp %{{.*}} : f32
// CHECK-NOT: @qfuse_loop_1
func.func @shared(%a: memref<100xf32>, %b: memref<?x?xf32>, %c: memref<3x1x7xf32>) {
  linalg.exp ins(%a : memref<100xf32>) outs(%a : memref<100xf32>)
  linalg.exp ins(%b : memref<?x?xf32>) outs(%b : memref<?x?xf32>)
  linalg.exp ins(%c : memref<3x1x7xf32>) outs(%c : memref<3x1x7xf32>)
  return
}

// -----

// CHECK-LABEL: @row_maximum
// CHECK: scf.for {{.*}} step %c8 iter_args({{.*}}) -> (vector<8xf32>)
// CHECK:   arith.maximumf {{.*}} : vector<8xf32>
// CHECK-COUNT-3: vector.shuffle
func.func @row_maximum(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.maximumf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

// -----

// The vectors run along the contiguous axis, not along the reduction.
// CHECK-LABEL: @column_sum
// CHECK-NOT: vector.shuffle
// CHECK:     arith.addf {{.*}} : vector<8xf32>
// CHECK:     llvm.store {{.*}} : vector<8xf32>
func.func @column_sum(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [0]
  return
}

// -----

// CHECK-LABEL: @embedding
// CHECK:     llvm.load %{{.*}} : !llvm.ptr -> i32
// CHECK:     scf.for {{.*}} step %c8
// CHECK-NOT: vector.from_elements
// CHECK:       llvm.load {{.*}} -> vector<8xf32>
func.func @embedding(%table: memref<10x64xf32>, %ids: memref<?xi32>, %y: memref<?x64xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%ids : memref<?xi32>) outs(%y : memref<?x64xf32>) {
  ^bb0(%id: i32, %out: f32):
    %row = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %0 = memref.load %table[%row, %column] : memref<10x64xf32>
    linalg.yield %0 : f32
  }
  return
}

// -----

// Windows overlap, but no two lanes of one row do.
// CHECK-LABEL: @overlap_add
// CHECK: arith.addf {{.*}} : vector<8xf32>
// CHECK: llvm.store {{.*}} : vector<8xf32>
func.func @overlap_add(%x: memref<3x?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(k, p) -> (k, p)>, affine_map<(k, p) -> (k + p)>],
                  iterator_types = ["reduction", "reduction"]}
      ins(%x : memref<3x?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%term: f32, %sum: f32):
    %0 = arith.addf %sum, %term : f32
    linalg.yield %0 : f32
  }
  return
}

// -----

// CHECK-LABEL: @counter_and_bound
// CHECK: arith.cmpi {{.*}} : vector<8xi32>
func.func @counter_and_bound(%y: memref<?xi1>, %bound: index) {
  linalg.map outs(%y : memref<?xi1>) (%old: i1) {
    %0 = linalg.index 0 : index
    %1 = arith.cmpi slt, %0, %bound : index
    linalg.yield %1 : i1
  }
  return
}
