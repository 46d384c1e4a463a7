// RUN: qfuse-opt %s --qfuse-lower-allocations --verify-diagnostics --split-input-file | FileCheck %s

// CHECK-LABEL: @dynamic
// CHECK: arith.mului_extended
// CHECK: %[[BYTES:.*]] = arith.select %{{.*}}, %{{.*}}, %c-1
// CHECK: %[[SIZE:.*]] = arith.index_cast %[[BYTES]]
// CHECK: call @qfuse_alloc(%{{.*}}, %[[SIZE]])
// CHECK: cf.assert %{{.*}}, "big" {qfuse.recorded}
// CHECK: call @qfuse_free
func.func @dynamic(%n: index) {
  %0 = memref.alloc(%n) : memref<?x3xf32> loc("big")
  memref.dealloc %0 : memref<?x3xf32>
  return
}

// -----

func.func @layout() {
  // expected-error @+1 {{cannot allocate a buffer of type}}
  %0 = memref.alloc() : memref<3xf32, strided<[2]>>
  return
}
