// RUN: qfuse-opt %s | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | FileCheck %s

// CHECK-LABEL: @views
func.func @views(%x: tensor<?x12xf32>, %n: index) -> (tensor<4x?xf32>, tensor<?x3x4xf32>) {
  // CHECK: qfuse_rt.view %arg0 offset [4] sizes [4, %arg1] strides [1, 12] : tensor<?x12xf32> to tensor<4x?xf32>
  %0 = qfuse_rt.view %x offset [4] sizes [4, %n] strides [1, 12] : tensor<?x12xf32> to tensor<4x?xf32>
  // CHECK: qfuse_rt.view %arg0 offset [0] sizes [%arg1, 3, 4] dense
  %1 = qfuse_rt.view %x offset [0] sizes [%n, 3, 4] dense : tensor<?x12xf32> to tensor<?x3x4xf32>
  return %0, %1 : tensor<4x?xf32>, tensor<?x3x4xf32>
}

// CHECK-LABEL: @invoke
func.func @invoke(%x: tensor<2x4xf32>, %y: tensor<2x6xf32>, %a: memref<4xf32>, %b: memref<4xf32>) -> tensor<2x6xf32> {
  // CHECK: %[[PLAN:.*]] = qfuse_rt.plan "" at "here" : !qfuse_rt.plan<"copy">
  %plan = qfuse_rt.plan "" at "here" : !qfuse_rt.plan<"copy">
  // CHECK: qfuse_rt.invoke %[[PLAN]] : !qfuse_rt.plan<"copy"> arity [1] ins(%arg0 : tensor<2x4xf32>) outs(%arg1 : tensor<2x6xf32>) offset [2] sizes [2, 4] strides [6, 1] -> tensor<2x6xf32>
  %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<2x4xf32>) outs(%y : tensor<2x6xf32>)
      offset [2] sizes [2, 4] strides [6, 1] -> tensor<2x6xf32>
  // CHECK: ins(%arg2 : memref<4xf32>) outs(%arg3 : memref<4xf32>){{$}}
  qfuse_rt.invoke %plan : !qfuse_rt.plan<"copy"> arity [1] ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  return %0 : tensor<2x6xf32>
}
