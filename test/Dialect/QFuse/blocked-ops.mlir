// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --qfuse-decompose | FileCheck %s --check-prefix=PARTS --implicit-check-not=qfuse.blocked_
// RUN: qfuse-opt %s --convert-qfuse-to-rt | FileCheck %s --check-prefix=CALL

!data = tensor<6x32xui8>
!scales = tensor<6x2xf32>
!zeros = tensor<6x2xui8>
!x = tensor<?x64xf32>

// CHECK-LABEL: @dequantize
// CHECK: qfuse.blocked_dequantize %arg0 scales %arg1 bits 4 block 32 depth 61
// PARTS-LABEL: @dequantize
// PARTS: arith.shrui
// PARTS: tensor.extract_slice {{.*}} to tensor<6x61xui8>
// PARTS: qfuse.sub
// PARTS: qfuse.gather %arg1, {{.*}} axis 1
// PARTS: qfuse.mul
// CALL-LABEL: @dequantize
// CALL-NOT: blocked
func.func @dequantize(%d: !data, %s: !scales) -> tensor<6x61xf32> {
  %0 = qfuse.blocked_dequantize %d scales %s bits 4 block 32 depth 61 : (!data, !scales) -> tensor<6x61xf32>
  return %0 : tensor<6x61xf32>
}

// CHECK-LABEL: @gather
// CHECK: qfuse.blocked_gather %arg0, %arg1 scales %arg2 zero %arg3 bits 4 block 32 depth 64
// PARTS-LABEL: @gather
// PARTS: qfuse.gather %{{.*}}, %arg0 axis 0
// CALL-LABEL: @gather
// CALL: qfuse_rt.plan "bits=4 block=32 depth=64" {{.*}}<"blocked_gather">
// CALL: arity [1, 1, 1, 1]
func.func @gather(%i: tensor<?xi64>, %d: !data, %s: !scales, %z: !zeros) -> !x {
  %0 = qfuse.blocked_gather %i, %d scales %s zero %z bits 4 block 32 depth 64
      : (tensor<?xi64>, !data, !scales, !zeros) -> !x
  return %0 : !x
}

// CHECK-LABEL: @side_by_side
// CHECK: qfuse.blocked_matmul %arg0, %arg1, %arg1 scales %arg2, %arg2 zero %arg3, %arg3 bits 4 block 32 depth 64 residual %arg4 activation <relu> :
// PARTS-LABEL: @side_by_side
// PARTS-COUNT-2: qfuse.matmul %arg0
// PARTS: tensor.concat dim(1)
// PARTS: qfuse.add %{{.*}}, %arg4
// PARTS: qfuse.clamp
// CALL-LABEL: @side_by_side
// CALL: qfuse_rt.plan "matrices=2 activation=relu bits=4 block=32 depth=64" {{.*}}<"blocked_matmul">
// CALL: arity [1, 2, 2, 2, 0, 1]
func.func @side_by_side(%x: !x, %d: !data, %s: !scales, %z: !zeros, %r: tensor<?x12xf32>) -> tensor<?x12xf32> {
  %0 = qfuse.blocked_matmul %x, %d, %d scales %s, %s zero %z, %z bits 4 block 32 depth 64 residual %r activation <relu>
      : (!x, !data, !data, !scales, !scales, !zeros, !zeros, tensor<?x12xf32>) -> tensor<?x12xf32>
  return %0 : tensor<?x12xf32>
}

// CHECK-LABEL: @gated
// CHECK: bias %arg3 activation <silu> gated int8
// PARTS-LABEL: @gated
// PARTS: tensor.extract_slice %arg3[0] [6]
// PARTS: qfuse.sigmoid
// PARTS: tensor.extract_slice %arg3[6] [6]
// PARTS: qfuse.mul
// CALL-LABEL: @gated
// CALL: "matrices=2 activation=silu gated=1 int8=1 bits=4 block=32 depth=64"
func.func @gated(%x: !x, %d: !data, %s: !scales, %b: tensor<12xf32>) -> tensor<?x6xf32> {
  %0 = qfuse.blocked_matmul %x, %d, %d scales %s, %s bits 4 block 32 depth 64 bias %b activation <silu> gated int8
      : (!x, !data, !data, !scales, !scales, tensor<12xf32>) -> tensor<?x6xf32>
  return %0 : tensor<?x6xf32>
}

// CALL-LABEL: @block_without_kernel
// CALL: !qfuse_rt.plan<"matmul">
func.func @block_without_kernel(%x: !x, %d: !data, %s: !scales) -> tensor<?x6xf32> {
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 40 depth 64 : (!x, !data, !scales) -> tensor<?x6xf32>
  return %0 : tensor<?x6xf32>
}
