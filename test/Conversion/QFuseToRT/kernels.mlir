// RUN: qfuse-opt %s --convert-qfuse-to-rt --canonicalize | FileCheck %s
// RUN: qfuse-opt %s --convert-qfuse-to-rt=kernels=false | FileCheck %s --check-prefix=NONE

// NONE-NOT: qfuse_rt.invoke

// CHECK-LABEL: @matmul
// CHECK: qfuse_rt.plan "activation=clamp,0,6" at "fc" : !qfuse_rt.plan<"matmul">
// CHECK: arity [1, 1, 1, 0] ins(%arg0, %arg1, %arg2 : {{.*}}) outs(%{{.*}} : tensor<?x4xf32>) -> tensor<?x4xf32>
func.func @matmul(%x: tensor<?x8xf32>, %w: tensor<8x4xf32>, %b: tensor<4xf32>) -> tensor<?x4xf32> {
  %0 = qfuse.fused_matmul %x, %w bias %b activation <clamp, 0.0, 6.0>
      : (tensor<?x8xf32>, tensor<8x4xf32>, tensor<4xf32>) -> tensor<?x4xf32> loc("fc")
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @conv_and_pool
// CHECK: "strides=2 dilations=1 padding=1,0 groups=2" at "{{.*}}" : !qfuse_rt.plan<"conv">
// CHECK: arity [1, 1, 0, 0]
// CHECK: "kind=average window=2 strides=1 dilations=1 padding=0,0" at "{{.*}}" : !qfuse_rt.plan<"pool">
func.func @conv_and_pool(%x: tensor<1x?x4xbf16>, %w: tensor<6x2x3xbf16>) -> tensor<1x?x6xbf16> {
  %0 = qfuse.conv %x, %w strides [2] dilations [1] padding [1, 0] groups 2
      : (tensor<1x?x4xbf16>, tensor<6x2x3xbf16>) -> tensor<1x?x6xbf16>
  %1 = qfuse.pool average %0 window [2] strides [1] dilations [1] padding [0, 0] : (tensor<1x?x6xbf16>) -> tensor<1x?x6xbf16>
  return %1 : tensor<1x?x6xbf16>
}

// CHECK-LABEL: @attention
// CHECK: "steps=scale,keep:-inf nan_to_zero=1" at "{{.*}}" : !qfuse_rt.plan<"attention">
// CHECK: arity [1, 1, 1, 2] ins(%arg0, %arg0, %arg0, %arg1, %arg2 :
func.func @attention(%x: tensor<2x5x4xf32>, %s: tensor<f32>, %m: tensor<1x1x5xi1>) -> tensor<2x5x4xf32> {
  %0 = qfuse.attention %x, %x, %x [scale %s, keep %m else 0xFFF0000000000000] nan_to_zero
      : (tensor<2x5x4xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>, tensor<f32>, tensor<1x1x5xi1>) -> tensor<2x5x4xf32>
  return %0 : tensor<2x5x4xf32>
}

// CHECK-LABEL: @norms
// CHECK: "axis=1 epsilon=1e-05 relu=1" at "{{.*}}" : !qfuse_rt.plan<"batch_norm">
// CHECK: "epsilon=0.5 rms=1" at "{{.*}}" : !qfuse_rt.plan<"layer_norm">
// CHECK: arity [1, 1, 0]
// CHECK: "axis=0" at "{{.*}}" : !qfuse_rt.plan<"softmax">
// CHECK: "activation=gelu" at "{{.*}}" : !qfuse_rt.plan<"activation">
func.func @norms(%x: tensor<2x3xf32>, %v: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = qfuse.bn_relu %x, %v, %v, %v, %v axis 1 epsilon 1.0e-5
      : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = qfuse.layer_norm rms %0 scale %v epsilon 0.5 : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %2 = qfuse.softmax %1 axis 0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = qfuse.activation <gelu> %2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// The transpose is the window that the kernel writes through. The unsigned
// zero point is a global, since upstream cannot bufferize such a constant.
// CHECK-LABEL: @quantize_transpose
// CHECK: memref.get_global {{.*}} : memref<ui8>
// CHECK: !qfuse_rt.plan<"quantize">
// CHECK: outs(%{{.*}} : tensor<3x2xui8>) offset [0] sizes [2, 3] strides [1, 2]
func.func @quantize_transpose(%x: tensor<2x3xf32>, %s: tensor<f32>) -> tensor<3x2xui8> {
  %z = qfuse.constant dense<128> : tensor<ui8>
  %0 = qfuse.quantize_transpose %x, %s, %z permutation [1, 0] : (tensor<2x3xf32>, tensor<f32>, tensor<ui8>) -> tensor<3x2xui8>
  return %0 : tensor<3x2xui8>
}

// CHECK-LABEL: @half
// CHECK-DAG: %[[W:.*]] = arith.constant dense<{{.*}}> : tensor<2x2xf32>
// CHECK-DAG: %[[X:.*]] = qfuse.cast %arg0 : (tensor<?x2xf16>) -> tensor<?x2xf32>
// CHECK:     %[[Y:.*]] = qfuse_rt.invoke {{.*}} ins(%[[X]], %[[W]] :
// CHECK:     qfuse.cast %[[Y]] : (tensor<?x2xf32>) -> tensor<?x2xf16>
func.func @half(%x: tensor<?x2xf16>) -> tensor<?x2xf16> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf16>
  %0 = qfuse.matmul %x, %w : (tensor<?x2xf16>, tensor<2x2xf16>) -> tensor<?x2xf16>
  return %0 : tensor<?x2xf16>
}

// CHECK-LABEL: @no_kernel
// CHECK-NOT: qfuse_rt.invoke
// CHECK-COUNT-4: qfuse.matmul
// CHECK-NOT: qfuse_rt.invoke
func.func @no_kernel(%d: tensor<2x2xf64>, %i: tensor<2x2xi32>, %e: tensor<0x2xf32>, %f: tensor<2x2xf32>)
    -> (tensor<2x2xf64>, tensor<2x2xi32>, tensor<0x2xf32>, tensor<2x2xf32>) {
  %0 = qfuse.fused_matmul %d, %d activation <relu> : (tensor<2x2xf64>, tensor<2x2xf64>) -> tensor<2x2xf64>
  %1 = qfuse.matmul %i, %i : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %2 = qfuse.matmul %e, %f : (tensor<0x2xf32>, tensor<2x2xf32>) -> tensor<0x2xf32>
  %3 = qfuse.matmul %f, %f {qfuse.generic} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1, %2, %3 : tensor<2x2xf64>, tensor<2x2xi32>, tensor<0x2xf32>, tensor<2x2xf32>
}
