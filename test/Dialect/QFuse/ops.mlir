// Every op reads back from its own text, from the generic form and from bytecode.
// RUN: qfuse-opt %s | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --mlir-print-op-generic | qfuse-opt --emit-bytecode | qfuse-opt | FileCheck %s

!x = tensor<?x4xf32>
!b = tensor<?x4xi1>
!v = tensor<4xf32>
!s = tensor<f32>

// CHECK-LABEL: @shapes
func.func @shapes(%x: !x, %n: index, %i: tensor<i64>) {
  // CHECK: qfuse.constant dense<200> : tensor<ui8>
  %0 = qfuse.constant dense<200> : tensor<ui8>
  // CHECK: qfuse.broadcast_extent %arg1, %arg1
  %1 = qfuse.broadcast_extent %n, %n
  // CHECK: qfuse.reshape %arg0 to [%arg1, 2, 2]
  %2 = qfuse.reshape %x to [%n, 2, 2] : (!x) -> tensor<?x2x2xf32>
  // CHECK: qfuse.broadcast %arg0 to [3, 4]
  %3 = qfuse.broadcast %x to [3, 4] : (!x) -> tensor<3x4xf32>
  // CHECK: qfuse.causal_mask %arg2 to [%arg1, 4]
  %4 = qfuse.causal_mask %i to [%n, 4] : (tensor<i64>) -> !b
  // CHECK: qfuse.transpose %arg0 [1, 0]
  %5 = qfuse.transpose %x [1, 0] : (!x) -> tensor<4x?xf32>
  // CHECK: qfuse.gather %arg0, %arg2 axis 0
  %6 = qfuse.gather %x, %i axis 0 : (!x, tensor<i64>) -> !v
  return
}

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: !x, %s: !s, %b: !b) {
  // CHECK: qfuse.neg
  // CHECK-NEXT: qfuse.exp
  // CHECK-NEXT: qfuse.sqrt
  // CHECK-NEXT: qfuse.erf
  // CHECK-NEXT: qfuse.tanh
  // CHECK-NEXT: qfuse.sigmoid
  %0 = qfuse.neg %x : (!x) -> !x
  %1 = qfuse.exp %x : (!x) -> !x
  %2 = qfuse.sqrt %x : (!x) -> !x
  %3 = qfuse.erf %x : (!x) -> !x
  %4 = qfuse.tanh %x : (!x) -> !x
  %5 = qfuse.sigmoid %x : (!x) -> !x
  // CHECK-NEXT: qfuse.add %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
  // CHECK-NEXT: qfuse.sub
  // CHECK-NEXT: qfuse.mul
  // CHECK-NEXT: qfuse.div
  // CHECK-NEXT: qfuse.max
  // CHECK-NEXT: qfuse.min
  // CHECK-NEXT: qfuse.pow
  %6 = qfuse.add %x, %s : (!x, !s) -> !x
  %7 = qfuse.sub %x, %s : (!x, !s) -> !x
  %8 = qfuse.mul %x, %s : (!x, !s) -> !x
  %9 = qfuse.div %s, %x : (!s, !x) -> !x
  %10 = qfuse.max %x, %s : (!x, !s) -> !x
  %11 = qfuse.min %x, %s : (!x, !s) -> !x
  %12 = qfuse.pow %x, %s : (!x, !s) -> !x
  // CHECK-NEXT: qfuse.not
  // CHECK-NEXT: qfuse.and
  // CHECK-NEXT: qfuse.or
  // CHECK-NEXT: qfuse.is_nan
  // CHECK-NEXT: qfuse.compare lt %arg0, %arg1
  // CHECK-NEXT: qfuse.select %arg2, %arg0, %arg1
  %13 = qfuse.not %b : (!b) -> !b
  %14 = qfuse.and %b, %b : (!b, !b) -> !b
  %15 = qfuse.or %b, %b : (!b, !b) -> !b
  %16 = qfuse.is_nan %x : (!x) -> !b
  %17 = qfuse.compare lt %x, %s : (!x, !s) -> !b
  %18 = qfuse.select %b, %x, %s : (!b, !x, !s) -> !x
  // CHECK-NEXT: qfuse.clamp %arg0 : (
  // CHECK-NEXT: qfuse.clamp %arg0 low -1.{{0*}}e+00 high 6.{{0*}}e+00
  // CHECK-NEXT: qfuse.cast %arg0 : (tensor<?x4xf32>) -> tensor<?x4xui8>
  %19 = qfuse.clamp %x : (!x) -> !x
  %20 = qfuse.clamp %x low -1.0 high 6.0 : (!x) -> !x
  %21 = qfuse.cast %x : (!x) -> tensor<?x4xui8>
  // CHECK-NEXT: qfuse.map %arg0
  // CHECK: qfuse.yield
  %22 = qfuse.map %x : (!x) -> !x {
  ^bb0(%a: f32):
    %r = math.sin %a : f32
    qfuse.yield %r : f32
  }
  return
}

!image = tensor<?x8x4xf32>
!filter = tensor<4x2x3xf32>
!q = tensor<?x4xi8>

// CHECK-LABEL: @layers
func.func @layers(%x: !x, %v: !v, %w: tensor<4x4xf32>, %i: !image, %f: !filter, %z: tensor<i8>) {
  // CHECK: qfuse.reduce mean %arg0 axes [1]
  %0 = qfuse.reduce mean %x axes [1] : (!x) -> tensor<?x1xf32>
  // CHECK: qfuse.matmul %arg0, %arg2
  %1 = qfuse.matmul %x, %w : (!x, tensor<4x4xf32>) -> !x
  // CHECK: qfuse.conv %arg3, %arg4 strides [2] dilations [1] padding [1, 0] groups 2
  %2 = qfuse.conv %i, %f strides [2] dilations [1] padding [1, 0] groups 2 : (!image, !filter) -> tensor<?x4x4xf32>
  // CHECK: qfuse.pool average %arg3 window [2] strides [1] dilations [3] padding [0, 0]
  %3 = qfuse.pool average %i window [2] strides [1] dilations [3] padding [0, 0] : (!image) -> tensor<?x5x4xf32>
  // CHECK: qfuse.batch_norm {{.*}} axis 1 epsilon 5.{{0*}}e-01
  %4 = qfuse.batch_norm %x, %v, %v, %v, %v axis 1 epsilon 0.5 : (!x, !v, !v, !v, !v) -> !x
  // CHECK: qfuse.softmax %arg0 axis 1
  %5 = qfuse.softmax %x axis 1 : (!x) -> !x
  // CHECK: qfuse.quantize %arg0, %arg1, %arg5 axis 1
  %6 = qfuse.quantize %x, %v, %z axis 1 : (!x, !v, tensor<i8>) -> !q
  // CHECK: qfuse.dequantize %{{.*}}, %arg1, %arg5 axis 1
  %7 = qfuse.dequantize %6, %v, %z axis 1 : (!q, !v, tensor<i8>) -> !x
  return
}

// CHECK-LABEL: @fused
func.func @fused(%x: !x, %v: !v, %s: !s, %b: !b, %i: !image, %f: !filter, %z: tensor<i8>, %o: tensor<i64>) {
  // CHECK: qfuse.masked_softmax %arg0 axis 1 [keep %arg3 else 0xFFF0000000000000, tanh %arg2] nan_to_zero
  %0 = qfuse.masked_softmax %x axis 1 [keep %b else 0xFFF0000000000000, tanh %s] nan_to_zero : (!x, !b, !s) -> !x
  // CHECK: qfuse.attention %arg0, %arg0, %arg0 [scale %arg2, add %arg2, causal %arg7 else -1.{{0*}}e+04, round %arg2 from -3.{{0*}}e+00] masked_to_zero
  %1 = qfuse.attention %x, %x, %x [scale %s, add %s, causal %o else -1.0e4, round %s from -3.0] masked_to_zero
      : (!x, !x, !x, !s, !s, tensor<i64>, !s) -> !x
  // CHECK: qfuse.bn_relu {{.*}} axis 1 epsilon
  %2 = qfuse.bn_relu %x, %v, %v, %v, %v axis 1 epsilon 0.5 : (!x, !v, !v, !v, !v) -> !x
  // CHECK: qfuse.quantize_transpose %arg0, %arg1, %arg6 axis 1 permutation [1, 0]
  %3 = qfuse.quantize_transpose %x, %v, %z axis 1 permutation [1, 0] : (!x, !v, tensor<i8>) -> tensor<4x?xi8>
  // CHECK: qfuse.transpose_dequantize %{{.*}}, %arg1, %arg6 permutation [1, 0]
  %4 = qfuse.transpose_dequantize %3, %v, %z permutation [1, 0] : (tensor<4x?xi8>, !v, tensor<i8>) -> !x
  // CHECK: qfuse.fused_matmul %arg0, %arg0 residual %arg0 activation <clamp, 0.{{0*}}e+00, 6.{{0*}}e+00>
  %5 = qfuse.fused_matmul %x, %x residual %x activation <clamp, 0.0, 6.0> : (!x, !x, !x) -> !x
  // CHECK: qfuse.fused_conv %arg4, %arg5 bias %arg1 activation <relu> strides [1]
  %6 = qfuse.fused_conv %i, %f bias %v activation <relu> strides [1] dilations [1] padding [1, 1] groups 2
      : (!image, !filter, !v) -> !image
  // CHECK: qfuse.layer_norm rms %arg0 scale %arg1 epsilon
  %7 = qfuse.layer_norm rms %x scale %v epsilon 0.5 : (!x, !v) -> !x
  // CHECK: qfuse.activation <leaky_relu, 2.5{{0*}}e-01> %arg0
  %8 = qfuse.activation <leaky_relu, 0.25> %x : (!x) -> !x
  return
}
