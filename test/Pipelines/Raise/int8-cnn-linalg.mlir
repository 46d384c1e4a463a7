// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse | FileCheck %s

// CHECK: qfuse.quantize_transpose
// CHECK: qfuse.quantized_conv
// CHECK: qfuse.quantized_matmul

#id = affine_map<(n, h, w, c) -> (n, h, w, c)>
#channel = affine_map<(n, h, w, c) -> (c)>

func.func @main(%x: tensor<2x3x6x6xf32>, %w: tensor<3x3x3x8xi8>, %dense: tensor<72x5xi8>) -> tensor<2x5xi32> {
  %bias = arith.constant dense<[900, -700, 0, 12, 5000, -3000, 1, 77]> : tensor<8xi32>
  %factors = arith.constant dense<[0.001953125, 0.00390625, 0.001953125, 0.0009765625,
                                   0.001953125, 0.00390625, 0.001953125, 0.0009765625]> : tensor<8xf32>
  %scale = arith.constant 0.03 : f32
  %three = arith.constant 3.0 : f32
  %none = arith.constant 0.0 : f32
  %low = arith.constant -128.0 : f32
  %high = arith.constant 127.0 : f32
  %border = arith.constant 3 : i8
  %zx = arith.constant 3 : i32
  %zw = arith.constant 0 : i32
  %zy = arith.constant -128 : i32

  %e0 = tensor.empty() : tensor<2x6x6x3xi8>
  %q = linalg.generic {indexing_maps = [affine_map<(n, h, w, c) -> (n, c, h, w)>, #id],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x : tensor<2x3x6x6xf32>) outs(%e0 : tensor<2x6x6x3xi8>) {
  ^bb0(%a: f32, %o: i8):
    %0 = arith.divf %a, %scale : f32
    %1 = math.roundeven %0 : f32
    %2 = arith.addf %1, %three : f32
    %3 = arith.maximumf %2, %low : f32
    %4 = arith.minimumf %3, %high : f32
    %5 = arith.fptosi %4 : f32 to i8
    linalg.yield %5 : i8
  } -> tensor<2x6x6x3xi8>

  %padded = tensor.pad %q low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %border : i8
  } : tensor<2x6x6x3xi8> to tensor<2x8x8x3xi8>
  %e1 = tensor.empty() : tensor<2x6x6x8xi32>
  %start = linalg.broadcast ins(%bias : tensor<8xi32>) outs(%e1 : tensor<2x6x6x8xi32>) dimensions = [0, 1, 2]
  %sums = linalg.conv_2d_nhwc_hwcf_q ins(%padded, %w, %zx, %zw : tensor<2x8x8x3xi8>, tensor<3x3x3x8xi8>, i32, i32)
      outs(%start : tensor<2x6x6x8xi32>) -> tensor<2x6x6x8xi32>

  %e2 = tensor.empty() : tensor<2x6x6x8xi8>
  %y = linalg.generic {indexing_maps = [#id, #channel, #id],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%sums, %factors : tensor<2x6x6x8xi32>, tensor<8xf32>) outs(%e2 : tensor<2x6x6x8xi8>) {
  ^bb0(%a: i32, %factor: f32, %o: i8):
    %0 = arith.sitofp %a : i32 to f32
    %1 = arith.mulf %0, %factor : f32
    %2 = arith.maximumf %1, %none : f32
    %3 = math.roundeven %2 : f32
    %4 = arith.addf %3, %low : f32
    %5 = arith.minimumf %4, %high : f32
    %6 = arith.fptosi %5 : f32 to i8
    linalg.yield %6 : i8
  } -> tensor<2x6x6x8xi8>

  %window = tensor.empty() : tensor<2x2xi8>
  %lowest = arith.constant dense<-128> : tensor<2x3x3x8xi8>
  %pooled = linalg.pooling_nhwc_max {strides = dense<2> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}
      ins(%y, %window : tensor<2x6x6x8xi8>, tensor<2x2xi8>) outs(%lowest : tensor<2x3x3x8xi8>) -> tensor<2x3x3x8xi8>
  %flat = tensor.collapse_shape %pooled [[0], [1, 2, 3]] : tensor<2x3x3x8xi8> into tensor<2x72xi8>
  %zeros = arith.constant dense<0> : tensor<2x5xi32>
  %logits = linalg.quantized_matmul ins(%flat, %dense, %zy, %zw : tensor<2x72xi8>, tensor<72x5xi8>, i32, i32)
      outs(%zeros : tensor<2x5xi32>) -> tensor<2x5xi32>
  return %logits : tensor<2x5xi32>
}
