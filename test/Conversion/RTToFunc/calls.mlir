// RUN: qfuse-opt %s --convert-qfuse-rt-to-func --canonicalize --split-input-file --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,ASSERT
// RUN: qfuse-opt %s --convert-qfuse-rt-to-func=assert-status=false --canonicalize --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=cf.assert

memref.global "private" constant @weights : memref<2x2xf32> = dense<1.0>

// Call sites with the same types share an adapter, unless one has a constant.
// CHECK-LABEL: @calls
// CHECK:      call @qfuse_matmul.0(%{{.*}}, %arg0, %arg0, %arg1)
// CHECK-NEXT: call @qfuse_matmul.0(%{{.*}}, %arg0, %arg0, %arg1)
// CHECK:      call @qfuse_matmul.1(
// CHECK:      llvm.mlir.global private constant @{{.*}}("matmul at=first\00")
// CHECK:      func.func private @qfuse_matmul.0(%[[SPEC:[^:]*]]: !llvm.ptr
// CHECK:        %[[NULL:.*]] = llvm.mlir.zero
// CHECK:        %[[CONTEXT:.*]] = call @qfuse_default_context()
// CHECK:        %[[PLAN:.*]] = call @qfuse_plan_get(%[[CONTEXT]], %[[SPEC]])
// CHECK:        call @qfuse_matmul(%[[CONTEXT]], %[[PLAN]], %{{[0-9]+}}, %{{[0-9]+}}, %[[NULL]], %[[NULL]], %{{[0-9]+}})
// ASSERT:       cf.assert
// CHECK:      func.func private @qfuse_matmul.1
// QFUSE_F32 with QFUSE_TENSOR_CONSTANT above it:
// CHECK:        arith.constant 4294967297 : i64
func.func @calls(%x: memref<2x2xf32>, %y: memref<2x2xf32>) {
  %first = qfuse_rt.plan "at=first" : !qfuse_rt.plan<"matmul">
  %second = qfuse_rt.plan "at=second" : !qfuse_rt.plan<"matmul">
  qfuse_rt.invoke %first : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %x : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  qfuse_rt.invoke %second : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %x : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  %w = memref.get_global @weights : memref<2x2xf32>
  qfuse_rt.invoke %second : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %w : memref<2x2xf32>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  return
}

// -----

func.func @tensors(%x: tensor<2xf32>) -> tensor<2xf32> {
  %plan = qfuse_rt.plan "" : !qfuse_rt.plan<"copy">
  // expected-error @+1 {{must be bufferized first}}
  %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
