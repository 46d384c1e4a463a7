// RUN: qfuse-opt %s --one-shot-bufferize='bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map' | FileCheck %s

// CHECK-LABEL: @windows
// CHECK:      %[[IN:.*]] = memref.reinterpret_cast %arg0 to offset: [0], sizes: [2, 4], strides: [1, 2]
// CHECK:      %[[ALL:.*]] = memref.alloc() {{.*}} : memref<2x8xf32>
// CHECK-NEXT: %[[LEFT:.*]] = memref.reinterpret_cast %[[ALL]] to offset: [0], sizes: [2, 4], strides: [8, 1]
// CHECK-NEXT: ins(%[[IN]] : {{.*}}) outs(%[[LEFT]] :
// CHECK-NEXT: %[[RIGHT:.*]] = memref.reinterpret_cast %[[ALL]] to offset: [4]
// CHECK-NEXT: outs(%[[RIGHT]] :
// CHECK-NEXT: return %[[ALL]]
func.func @windows(%x: tensor<4x2xf32>) -> tensor<2x8xf32> {
  %plan = qfuse_rt.plan "" : !qfuse_rt.plan<"copy">
  %t = qfuse_rt.view %x offset [0] sizes [2, 4] strides [1, 2] : tensor<4x2xf32> to tensor<2x4xf32>
  %e = tensor.empty() : tensor<2x8xf32>
  %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%t : tensor<2x4xf32>) outs(%e : tensor<2x8xf32>)
      offset [0] sizes [2, 4] strides [8, 1] -> tensor<2x8xf32>
  %1 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%t : tensor<2x4xf32>) outs(%0 : tensor<2x8xf32>)
      offset [4] sizes [2, 4] strides [8, 1] -> tensor<2x8xf32>
  return %1 : tensor<2x8xf32>
}

// Reading one part between the writes of others costs no copy.
// CHECK-LABEL: @read_between_writes
// CHECK-NOT: memref.copy
// CHECK: return
func.func @read_between_writes(%x: tensor<2x4xf32>) -> tensor<2x8xf32> {
  %plan = qfuse_rt.plan "" : !qfuse_rt.plan<"copy">
  %all = tensor.empty() : tensor<2x8xf32>
  %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<2x4xf32>) outs(%all : tensor<2x8xf32>)
      offset [0] sizes [2, 4] strides [8, 1] -> tensor<2x8xf32>
  %left = qfuse_rt.view %0 offset [0] sizes [2, 4] strides [8, 1] : tensor<2x8xf32> to tensor<2x4xf32>
  %e = tensor.empty() : tensor<2x4xf32>
  %1 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%left : tensor<2x4xf32>) outs(%e : tensor<2x4xf32>) -> tensor<2x4xf32>
  %2 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%1 : tensor<2x4xf32>) outs(%0 : tensor<2x8xf32>)
      offset [4] sizes [2, 4] strides [8, 1] -> tensor<2x8xf32>
  return %2 : tensor<2x8xf32>
}

// A broadcast's elements share memory, so it is never written in place.
// CHECK-LABEL: @write_to_broadcast
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK: memref.copy %{{.*}}, %[[NEW]]
// CHECK: memref.store %{{.*}}, %[[NEW]]
func.func @write_to_broadcast(%x: tensor<1xf32>, %v: f32, %i: index) -> tensor<4xf32> {
  %0 = qfuse_rt.view %x offset [0] sizes [4] strides [0] repeats : tensor<1xf32> to tensor<4xf32>
  %1 = tensor.insert %v into %0[%i] : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: @strided_base
// CHECK: %[[SLICE:.*]] = memref.subview
// CHECK: memref.copy %[[SLICE]], %[[DENSE:.*]] :
// CHECK: memref.reinterpret_cast %[[DENSE]]
func.func @strided_base(%x: tensor<2x?xf32>, %n: index) -> tensor<8xf32> {
  %0 = tensor.extract_slice %x[0, 0] [2, %n] [1, 1] : tensor<2x?xf32> to tensor<2x?xf32>
  %1 = qfuse_rt.view %0 offset [0] sizes [8] dense : tensor<2x?xf32> to tensor<8xf32>
  return %1 : tensor<8xf32>
}
