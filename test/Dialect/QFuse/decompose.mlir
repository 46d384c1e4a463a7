// RUN: qfuse-opt %s --qfuse-decompose | FileCheck %s \
// RUN:   --implicit-check-not='qfuse.{{attention|masked_softmax|bn_relu|fused_|layer_norm|activation|quantize_|transpose_}}'

!q = tensor<4x?x8xf32>
!k = tensor<2x?x8xf32>
!v = tensor<8xf32>

// CHECK-LABEL: @grouped
// CHECK: qfuse.broadcast {{.*}} to [2, 2, %{{.*}}, 8]
// CHECK: qfuse.matmul
// CHECK: qfuse.causal_mask
// CHECK: qfuse.select
// CHECK: qfuse.softmax {{.*}} axis 2
// CHECK: qfuse.is_nan
// CHECK: qfuse.matmul
func.func @grouped(%q: !q, %k: !k, %offset: tensor<i64>) -> !q {
  %0 = qfuse.attention %q, %k, %k [causal %offset else -1.0] nan_to_zero : (!q, !k, !k, tensor<i64>) -> !q
  return %0 : !q
}

// CHECK-LABEL: @half
// CHECK: qfuse.cast %arg0 : (tensor<8xf16>) -> tensor<8xf32>
// CHECK: qfuse.mul
// CHECK: qfuse.softmax {{.*}} -> tensor<8xf32>
// CHECK: qfuse.cast {{.*}} -> tensor<8xf16>
func.func @half(%x: tensor<8xf16>) -> tensor<8xf16> {
  %0 = qfuse.masked_softmax %x axis 0 [scale %x] : (tensor<8xf16>, tensor<8xf16>) -> tensor<8xf16>
  return %0 : tensor<8xf16>
}

// CHECK-LABEL: @chain
// CHECK: qfuse.batch_norm
// CHECK: qfuse.clamp
// CHECK-COUNT-2: qfuse.reduce mean
// CHECK: qfuse.matmul
// CHECK: qfuse.erf
// CHECK: qfuse.conv
// CHECK: qfuse.add
// CHECK: qfuse.quantize
// CHECK: qfuse.transpose
// CHECK: qfuse.dequantize
// CHECK: qfuse.transpose
func.func @chain(%x: !q, %v: !v, %w: tensor<8x8xf32>, %f: tensor<8x8x1xf32>, %z: tensor<i8>) -> !q {
  %0 = qfuse.bn_relu %x, %v, %v, %v, %v axis 2 epsilon 0.1 : (!q, !v, !v, !v, !v) -> !q
  %1 = qfuse.layer_norm %0 epsilon 0.1 : (!q) -> !q
  %2 = qfuse.fused_matmul %1, %w activation <gelu> : (!q, tensor<8x8xf32>) -> !q
  %3 = qfuse.fused_conv %2, %f bias %v strides [1] dilations [1] padding [0, 0] : (!q, tensor<8x8x1xf32>, !v) -> !q
  %4 = qfuse.quantize_transpose %3, %v, %z axis 2 permutation [2, 1, 0] : (!q, !v, tensor<i8>) -> tensor<8x?x4xi8>
  %5 = qfuse.transpose_dequantize %4, %v, %z permutation [2, 1, 0] : (tensor<8x?x4xi8>, !v, tensor<i8>) -> !q
  return %5 : !q
}

// CHECK-LABEL: @half_products_round_once
// CHECK: qfuse.matmul {{.*}}xf32>{{$}}
// CHECK: qfuse.add {{.*}}xf32>{{$}}
// CHECK: qfuse.cast {{.*}}xf16>{{$}}
// CHECK: qfuse.conv {{.*}}xf32>{{$}}
// CHECK-COUNT-2: qfuse.add {{.*}}xf32>{{$}}
// CHECK: qfuse.cast {{.*}}xf16>{{$}}
!h = tensor<1x4x8xf16>
func.func @half_products_round_once(%x: !h, %b: tensor<8xf16>, %w: tensor<8x8xf16>, %f: tensor<8x8x1xf16>) -> !h {
  %0 = qfuse.fused_matmul %x, %w bias %b : (!h, tensor<8x8xf16>, tensor<8xf16>) -> !h
  %1 = qfuse.fused_conv %0, %f bias %b residual %x strides [1] dilations [1] padding [0, 0] : (!h, tensor<8x8x1xf16>, tensor<8xf16>, !h) -> !h
  return %1 : !h
}
