// RUN: qfuse-opt %s --convert-qfuse-rt-to-func --canonicalize --split-input-file --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,ASSERT
// RUN: qfuse-opt %s --convert-qfuse-rt-to-func=assert-status=false --canonicalize --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=cf.assert

memref.global "private" constant @weights : memref<2x2xf32> = dense<1.0>

// Call sites with the same types share an adapter, unless one has a constant.
// CHECK-LABEL: @calls
// CHECK:      call @qfuse_matmul.0(%[[SHARED:[0-9]+]], %{{[0-9]+}}, %arg0, %arg0, %arg1)
// CHECK-NEXT: call @qfuse_matmul.0(%[[SHARED]], %{{[0-9]+}}, %arg0, %arg0, %arg1)
// CHECK:      call @qfuse_matmul.1(
// CHECK:      llvm.mlir.global private constant @qfuse_spec_0("matmul\00")
// CHECK:      llvm.mlir.global private constant @qfuse_location_1("first\00")
// CHECK:      func.func private @qfuse_matmul.0(%[[SPEC:[^:]*]]: !llvm.ptr {qfuse.name = "spec"},
// CHECK-SAME:     %[[AT:[^:]*]]: !llvm.ptr {qfuse.name = "location"}, {{.*}}"lhs"{{.*}}"rhs"{{.*}}"out"
// CHECK:        %[[NULL:.*]] = llvm.mlir.zero
// CHECK:        %[[CONTEXT:.*]] = call @qfuse_default_context()
// CHECK-NEXT:   %[[PLAN:.*]] = call @qfuse_plan_get_at(%[[CONTEXT]], %[[SPEC]], %[[AT]])
// CHECK-NEXT:   %[[LHS:.*]] = llvm.alloca
// CHECK-NEXT:   %[[CAST:.*]] = memref.cast %arg2 : memref<2x2xf32> to memref<*xf32>
// CHECK-NEXT:   %[[RHS:.*]] = call @qfuse_describe_f32(%[[LHS]], %c0_i32, %[[CAST]])
// CHECK-NEXT:   memref.cast %arg3
// CHECK-NEXT:   %[[OUT:.*]] = call @qfuse_describe_f32(%[[RHS]], %c0_i32,
// CHECK-NEXT:   memref.cast %arg4
// CHECK-NEXT:   call @qfuse_describe_f32(%[[OUT]], %c0_i32,
// CHECK-NEXT:   call @qfuse_matmul(%[[CONTEXT]], %[[PLAN]], %[[LHS]], %[[RHS]], %[[NULL]], %[[NULL]], %[[OUT]])
// ASSERT:       cf.assert
// CHECK:      func.func private @qfuse_matmul.1
// CHECK:        %[[WEIGHTS:.*]] = memref.cast %arg3
// CHECK-NEXT:   call @qfuse_describe_f32(%{{.*}}, %c1_i32, %[[WEIGHTS]])
func.func @calls(%x: memref<2x2xf32>, %y: memref<2x2xf32>) {
  %first = qfuse_rt.plan "" at "first" : !qfuse_rt.plan<"matmul">
  %second = qfuse_rt.plan "" at "second" : !qfuse_rt.plan<"matmul">
  qfuse_rt.invoke %first : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %x : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  qfuse_rt.invoke %second : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %x : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  %w = memref.get_global @weights : memref<2x2xf32>
  qfuse_rt.invoke %second : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %w : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  return
}

// -----

// A host's own kernel is called as written, from any memory space.
// CHECK-LABEL: @host_kernel
// CHECK: func.func private @qfuse_top_k.0
// CHECK:   memref.memory_space_cast %arg2 : memref<8xui8, 1> to memref<8xui8>
// CHECK:   call @qfuse_describe_ui8
// CHECK:   call @qfuse_describe_index
// CHECK:   call @qfuse_top_k(
func.func @host_kernel(%x: memref<8xui8, 1>, %y: memref<2xindex>) {
  %plan = qfuse_rt.plan "" : !qfuse_rt.plan<"top_k">
  qfuse_rt.invoke %plan : !qfuse_rt.plan<"top_k"> arity [1, 0] ins(%x : memref<8xui8, 1>) outs(%y : memref<2xindex>)
  return
}

// -----

func.func @tensors(%x: tensor<2xf32>) -> tensor<2xf32> {
  %plan = qfuse_rt.plan "" : !qfuse_rt.plan<"copy">
  // expected-error @+1 {{must be bufferized first}}
  %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
