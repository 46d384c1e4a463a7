// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=linalg.
// RUN: qfuse-opt %s --linalg-generalize-named-ops --qfuse-raise | FileCheck %s --implicit-check-not=linalg.

!f = tensor<3x4xf32>

// CHECK-LABEL: @matmul_onto_a_tensor
// CHECK: %[[PRODUCT:.*]] = qfuse.matmul %arg0, %arg1
// CHECK: qfuse.add %[[PRODUCT]], %arg2
func.func @matmul_onto_a_tensor(%a: tensor<?x5xf32>, %b: tensor<5x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x5xf32>, tensor<5x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// The factors come in the other order, and the heads lie inside the length.
// CHECK-LABEL: @einsum
// CHECK: %[[Q:.*]] = qfuse.transpose %arg0 [1, 0, 2]
// CHECK: %[[K:.*]] = qfuse.transpose %arg1 [1, 2, 0]
// CHECK: %[[S:.*]] = qfuse.matmul %[[Q]], %[[K]]
// CHECK: return %[[S]]
func.func @einsum(%q: tensor<3x2x5xf32>, %k: tensor<4x2x5xf32>) -> tensor<2x3x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x3x4xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(d, k, q, h) -> (q, h, d)>, affine_map<(d, k, q, h) -> (k, h, d)>,
                       affine_map<(d, k, q, h) -> (h, q, k)>],
      iterator_types = ["reduction", "parallel", "parallel", "parallel"]}
      ins(%q, %k : tensor<3x2x5xf32>, tensor<4x2x5xf32>) outs(%zeros : tensor<2x3x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %1 = arith.mulf %b, %a : f32
    %2 = arith.addf %1, %sum : f32
    linalg.yield %2 : f32
  } -> tensor<2x3x4xf32>
  return %0 : tensor<2x3x4xf32>
}

// CHECK-LABEL: @several_depths_and_columns
// CHECK: qfuse.matmul {{.*}} : (tensor<3x10xf32>, tensor<10x8xf32>)
func.func @several_depths_and_columns(%a: tensor<3x2x5xf32>, %b: tensor<4x5x2x2xf32>, %c: tensor<3x2x4xf32>) -> tensor<3x2x4xf32> {
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, o, k, l) -> (m, k, l)>,
      affine_map<(m, n, o, k, l) -> (o, l, n, k)>, affine_map<(m, n, o, k, l) -> (m, n, o)>]
      ins(%a, %b : tensor<3x2x5xf32>, tensor<4x5x2x2xf32>) outs(%c : tensor<3x2x4xf32>) -> tensor<3x2x4xf32>
  return %0 : tensor<3x2x4xf32>
}

// CHECK-LABEL: @matvec
// CHECK: qfuse.matmul
func.func @matvec(%a: !f, %b: tensor<4xf32>, %c: tensor<3xf32>) -> tensor<3xf32> {
  %0 = linalg.matvec ins(%a, %b : !f, tensor<4xf32>) outs(%c : tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @shared_weights
// CHECK-NOT: qfuse.broadcast
// CHECK: qfuse.matmul {{.*}} : (tensor<2x3x2xf32>, tensor<2x1xf32>)
func.func @shared_weights(%a: tensor<2x3x2xf32>, %c: tensor<2x3x1xf32>) -> tensor<2x3x1xf32> {
  %w = arith.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32>
  %e = tensor.empty() : tensor<2x2x1xf32>
  %b = linalg.broadcast ins(%w : tensor<2x1xf32>) outs(%e : tensor<2x2x1xf32>) dimensions = [0]
  %0 = linalg.batch_matmul ins(%a, %b : tensor<2x3x2xf32>, tensor<2x2x1xf32>) outs(%c : tensor<2x3x1xf32>) -> tensor<2x3x1xf32>
  return %0 : tensor<2x3x1xf32>
}

// CHECK-LABEL: @quantized_matmul
// CHECK: %[[A:.*]] = qfuse.sub
// CHECK: %[[B:.*]] = qfuse.sub
// CHECK: qfuse.matmul %[[A]], %[[B]] : (tensor<3x5xi32>, tensor<5x4xi32>)
func.func @quantized_matmul(%a: tensor<3x5xi8>, %b: tensor<5x4xi8>, %c: tensor<3x4xi32>) -> tensor<3x4xi32> {
  %za = arith.constant -128 : i32
  %zb = arith.constant 3 : i32
  %0 = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<3x5xi8>, tensor<5x4xi8>, i32, i32)
      outs(%c : tensor<3x4xi32>) -> tensor<3x4xi32>
  return %0 : tensor<3x4xi32>
}

// CHECK-LABEL: @padded_conv
// CHECK: %[[X:.*]] = qfuse.transpose %arg0 [0, 2, 3, 1]
// CHECK: %[[Y:.*]] = qfuse.conv %[[X]], %arg1 strides [2, 1] dilations [1, 2] padding [1, 0, 1, 2]
// CHECK: qfuse.transpose %[[Y]] [0, 3, 1, 2]
func.func @padded_conv(%x: tensor<?x3x6x5xf32>, %w: tensor<4x3x3x2xf32>, %c: tensor<?x4x3x5xf32>) -> tensor<?x4x3x5xf32> {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 0] high[0, 0, 1, 2] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %zero : f32
  } : tensor<?x3x6x5xf32> to tensor<?x3x8x7xf32>
  %0 = linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}
      ins(%p, %w : tensor<?x3x8x7xf32>, tensor<4x3x3x2xf32>) outs(%c : tensor<?x4x3x5xf32>) -> tensor<?x4x3x5xf32>
  return %0 : tensor<?x4x3x5xf32>
}

// A border of the zero point is the convolution's own padding; one of 0 is not.
// CHECK-LABEL: @quantized_conv
// CHECK: tensor.pad
// CHECK: qfuse.conv {{.*}} padding [1, 0, 1, 0]
// CHECK: qfuse.conv {{.*}} padding [0, 0, 0, 0]
func.func @quantized_conv(%x: tensor<1x4x4x2xi8>, %w: tensor<3x1x2x5xi8>, %c: tensor<1x4x4x5xi32>) -> tensor<1x4x4x5xi32> {
  %border = arith.constant -7 : i8
  %other = arith.constant 0 : i8
  %zx = arith.constant -7 : i32
  %zw = arith.constant 0 : i32
  %p = tensor.pad %x low[0, 1, 0, 0] high[0, 1, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %border : i8
  } : tensor<1x4x4x2xi8> to tensor<1x6x4x2xi8>
  %q = tensor.pad %x low[0, 1, 0, 0] high[0, 1, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %other : i8
  } : tensor<1x4x4x2xi8> to tensor<1x6x4x2xi8>
  %0 = linalg.conv_2d_nhwc_hwcf_q ins(%p, %w, %zx, %zw : tensor<1x6x4x2xi8>, tensor<3x1x2x5xi8>, i32, i32)
      outs(%c : tensor<1x4x4x5xi32>) -> tensor<1x4x4x5xi32>
  %1 = linalg.conv_2d_nhwc_hwcf_q ins(%q, %w, %zx, %zw : tensor<1x6x4x2xi8>, tensor<3x1x2x5xi8>, i32, i32)
      outs(%0 : tensor<1x4x4x5xi32>) -> tensor<1x4x4x5xi32>
  return %1 : tensor<1x4x4x5xi32>
}

// CHECK-LABEL: @grouped_conv
// CHECK: qfuse.conv {{.*}} groups 2 : (tensor<1x4x4x6xf32>, tensor<8x3x2x2xf32>)
func.func @grouped_conv(%x: tensor<1x2x3x4x4xf32>, %w: tensor<4x2x3x2x2xf32>, %c: tensor<1x2x4x3x3xf32>) -> tensor<1x2x4x3x3xf32> {
  %0 = linalg.conv_2d_ngchw_fgchw ins(%x, %w : tensor<1x2x3x4x4xf32>, tensor<4x2x3x2x2xf32>)
      outs(%c : tensor<1x2x4x3x3xf32>) -> tensor<1x2x4x3x3xf32>
  return %0 : tensor<1x2x4x3x3xf32>
}

// CHECK-LABEL: @depthwise_conv
// CHECK: qfuse.conv {{.*}} groups 3 : (tensor<2x5x3xf32>, tensor<6x1x2xf32>)
func.func @depthwise_conv(%x: tensor<2x5x3xf32>, %w: tensor<2x3x2xf32>, %c: tensor<2x4x3x2xf32>) -> tensor<2x4x3x2xf32> {
  %0 = linalg.depthwise_conv_1d_nwc_wcm ins(%x, %w : tensor<2x5x3xf32>, tensor<2x3x2xf32>)
      outs(%c : tensor<2x4x3x2xf32>) -> tensor<2x4x3x2xf32>
  return %0 : tensor<2x4x3x2xf32>
}

// CHECK-LABEL: @conv_that_stops_short
// CHECK: tensor.extract_slice {{.*}} to tensor<1x4x1xf32>
// CHECK: qfuse.conv
func.func @conv_that_stops_short(%x: tensor<9xf32>, %w: tensor<2xf32>, %c: tensor<3xf32>) -> tensor<3xf32> {
  %0 = linalg.conv_1d ins(%x, %w : tensor<9xf32>, tensor<2xf32>) outs(%c : tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @pools
// CHECK: qfuse.pool max {{.*}} window [2, 2] {{.*}} padding [1, 1, 0, 0]
// CHECK-NOT: qfuse.{{max|clamp}}
// CHECK: qfuse.pool average_with_padding
// CHECK-NOT: qfuse.{{mul|div}}
// CHECK: return
func.func @pools(%x: tensor<1x2x3x3xf32>) -> tensor<1x2x2x2xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %lows = arith.constant dense<0xFF800000> : tensor<1x2x3x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x2x2xf32>
  %fours = arith.constant dense<4.0> : tensor<1x2x2x2xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %lowest : f32
  } : tensor<1x2x3x3xf32> to tensor<1x2x4x4xf32>
  %0 = linalg.pooling_nchw_max ins(%p, %window : tensor<1x2x4x4xf32>, tensor<2x2xf32>)
      outs(%lows : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %1 = linalg.pooling_nchw_sum ins(%0, %window : tensor<1x2x3x3xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %2 = arith.divf %1, %fours : tensor<1x2x2x2xf32>
  return %2 : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @mean_of_squares
// CHECK: %[[SQUARES:.*]] = qfuse.mul %arg0, %arg0
// CHECK: qfuse.reduce mean %[[SQUARES]] axes [1]
func.func @mean_of_squares(%x: !f) -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %four = arith.constant 4.0 : f32
  %0 = linalg.reduce ins(%x : !f) outs(%zeros : tensor<3xf32>) dimensions = [1] (%a: f32, %sum: f32) {
    %1 = arith.mulf %a, %a : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  }
  %fours = tensor.splat %four : tensor<3xf32>
  %3 = arith.divf %0, %fours : tensor<3xf32>
  return %3 : tensor<3xf32>
}

// CHECK-LABEL: @maximum_that_ignores_nan
// CHECK: qfuse.is_nan
// CHECK: qfuse.reduce max
// CHECK: qfuse.clamp %{{.*}} low -5.0
func.func @maximum_that_ignores_nan(%x: !f) -> tensor<4xf32> {
  %start = arith.constant dense<-0.5> : tensor<4xf32>
  %roots = math.sqrt %x : !f
  %0 = linalg.reduce { arith.maxnumf } ins(%roots : !f) outs(%start : tensor<4xf32>) dimensions = [0]
  return %0 : tensor<4xf32>
}
