// RUN: qfuse-opt %s --qfuse-lower-allocations --qfuse-unpack-buffers --canonicalize | FileCheck %s

!view = memref<?x4xf32, strided<[?, 1], offset: ?>>
func.func private @use(memref<?x4xf32>, !view)

// CHECK-LABEL: func private @adapter(
// CHECK-SAME: %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i32,
// CHECK-SAME: %{{.*}}: !llvm.ptr, %[[OFFSET:.*]]: i64, %[[SIZE:.*]]: i64, %[[STRIDE:.*]]: i64)
// CHECK-DAG: %[[O:.*]] = arith.index_cast %[[OFFSET]]
// CHECK-DAG: %[[N:.*]] = arith.index_cast %[[SIZE]]
// CHECK-DAG: %[[S:.*]] = arith.index_cast %[[STRIDE]]
// CHECK: memref.reinterpret_cast %{{.*}} to offset: [%[[O]]], sizes: [%[[N]], 4], strides: [%[[S]], 1]
func.func private @adapter(%dense: memref<?x4xf32>, %flag: i32, %view: !view) attributes {qfuse.kernel} {
  call @use(%dense, %view) : (memref<?x4xf32>, !view) -> ()
  return
}

// CHECK-LABEL: func @no_descriptor_remains
// CHECK: %[[P:.*]] = call @qfuse_alloc
// CHECK-NOT: llvm.insertvalue
// CHECK: call @adapter(%[[P]], %{{.*}}, %arg1, %[[P]], %c4_i64, %{{.*}}, %c8_i64)
// CHECK-NOT: memref.
// CHECK: return
func.func @no_descriptor_remains(%n: index, %flag: i32) {
  %0 = memref.alloc(%n) : memref<?x4xf32>
  %1 = memref.reinterpret_cast %0 to offset: [4], sizes: [%n, 4], strides: [8, 1]
      : memref<?x4xf32> to memref<?x4xf32, strided<[8, 1], offset: 4>>
  %2 = memref.cast %1 : memref<?x4xf32, strided<[8, 1], offset: 4>> to !view
  call @adapter(%0, %flag, %2) : (memref<?x4xf32>, i32, !view) -> ()
  memref.dealloc %0 : memref<?x4xf32>
  return
}

// CHECK-LABEL: func @unknown_buffers
// CHECK: memref.extract_aligned_pointer_as_index %arg0
// CHECK: memref.extract_strided_metadata %arg2
// CHECK: call @adapter
// CHECK: call @use(%arg0, %arg2)
func.func @unknown_buffers(%dense: memref<?x4xf32>, %flag: i32, %view: !view) {
  call @adapter(%dense, %flag, %view) : (memref<?x4xf32>, i32, !view) -> ()
  call @use(%dense, %view) : (memref<?x4xf32>, !view) -> ()
  return
}
