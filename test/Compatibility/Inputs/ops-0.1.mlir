module {
  func.func @shapes(%arg0: tensor<?x4xf32>, %arg1: index, %arg2: tensor<i64>) {
    %0 = qfuse.constant dense<200> : tensor<ui8>
    %1 = qfuse.broadcast_extent %arg1, %arg1
    %2 = qfuse.reshape %arg0 to [%arg1, 2, 2] : (tensor<?x4xf32>) -> tensor<?x2x2xf32>
    %3 = qfuse.broadcast %arg0 to [3, 4] : (tensor<?x4xf32>) -> tensor<3x4xf32>
    %4 = qfuse.causal_mask %arg2 to [%arg1, 4] : (tensor<i64>) -> tensor<?x4xi1>
    %5 = qfuse.transpose %arg0 [1, 0] : (tensor<?x4xf32>) -> tensor<4x?xf32>
    %6 = qfuse.gather %arg0, %arg2 axis 0 : (tensor<?x4xf32>, tensor<i64>) -> tensor<4xf32>
    return
  }
  func.func @elementwise(%arg0: tensor<?x4xf32>, %arg1: tensor<f32>, %arg2: tensor<?x4xi1>) {
    %0 = qfuse.neg %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %1 = qfuse.exp %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %2 = qfuse.sqrt %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %3 = qfuse.erf %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %4 = qfuse.tanh %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %5 = qfuse.sigmoid %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %6 = qfuse.add %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %7 = qfuse.sub %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %8 = qfuse.mul %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %9 = qfuse.div %arg1, %arg0 : (tensor<f32>, tensor<?x4xf32>) -> tensor<?x4xf32>
    %10 = qfuse.max %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %11 = qfuse.min %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %12 = qfuse.pow %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %13 = qfuse.not %arg2 : (tensor<?x4xi1>) -> tensor<?x4xi1>
    %14 = qfuse.and %arg2, %arg2 : (tensor<?x4xi1>, tensor<?x4xi1>) -> tensor<?x4xi1>
    %15 = qfuse.or %arg2, %arg2 : (tensor<?x4xi1>, tensor<?x4xi1>) -> tensor<?x4xi1>
    %16 = qfuse.is_nan %arg0 : (tensor<?x4xf32>) -> tensor<?x4xi1>
    %17 = qfuse.compare lt %arg0, %arg1 : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xi1>
    %18 = qfuse.select %arg2, %arg0, %arg1 : (tensor<?x4xi1>, tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
    %19 = qfuse.clamp %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %20 = qfuse.clamp %arg0 low -1.000000e+00 high 6.000000e+00 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %21 = qfuse.cast %arg0 : (tensor<?x4xf32>) -> tensor<?x4xui8>
    %22 = qfuse.map %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32> {
    ^bb0(%arg3: f32):
      %23 = math.sin %arg3 : f32
      qfuse.yield %23 : f32
    }
    return
  }
  func.func @layers(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4x4xf32>, %arg3: tensor<?x8x4xf32>, %arg4: tensor<4x2x3xf32>, %arg5: tensor<i8>) {
    %0 = qfuse.reduce mean %arg0 axes [1] : (tensor<?x4xf32>) -> tensor<?x1xf32>
    %1 = qfuse.matmul %arg0, %arg2 : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
    %2 = qfuse.conv %arg3, %arg4 strides [2] dilations [1] padding [1, 0] groups 2 : (tensor<?x8x4xf32>, tensor<4x2x3xf32>) -> tensor<?x4x4xf32>
    %3 = qfuse.pool average %arg3 window [2] strides [1] dilations [3] padding [0, 0] : (tensor<?x8x4xf32>) -> tensor<?x5x4xf32>
    %4 = qfuse.batch_norm %arg0, %arg1, %arg1, %arg1, %arg1 axis 1 epsilon 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
    %5 = qfuse.softmax %arg0 axis 1 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    %6 = qfuse.quantize %arg0, %arg1, %arg5 axis 1 : (tensor<?x4xf32>, tensor<4xf32>, tensor<i8>) -> tensor<?x4xi8>
    %7 = qfuse.dequantize %6, %arg1, %arg5 axis 1 : (tensor<?x4xi8>, tensor<4xf32>, tensor<i8>) -> tensor<?x4xf32>
    return
  }
  func.func @fused(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<f32>, %arg3: tensor<?x4xi1>, %arg4: tensor<?x8x4xf32>, %arg5: tensor<4x2x3xf32>, %arg6: tensor<i8>, %arg7: tensor<i64>) {
    %0 = qfuse.masked_softmax %arg0 axis 1 [keep %arg3 else 0xFFF0000000000000, tanh %arg2] nan_to_zero : (tensor<?x4xf32>, tensor<?x4xi1>, tensor<f32>) -> tensor<?x4xf32>
    %1 = qfuse.attention %arg0, %arg0, %arg0 [scale %arg2, add %arg2, causal %arg7 else -1.000000e+04, round %arg2 from -3.000000e+00] masked_to_zero : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<f32>, tensor<f32>, tensor<i64>, tensor<f32>) -> tensor<?x4xf32>
    %2 = qfuse.bn_relu %arg0, %arg1, %arg1, %arg1, %arg1 axis 1 epsilon 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
    %3 = qfuse.quantize_transpose %arg0, %arg1, %arg6 axis 1 permutation [1, 0] : (tensor<?x4xf32>, tensor<4xf32>, tensor<i8>) -> tensor<4x?xi8>
    %4 = qfuse.transpose_dequantize %3, %arg1, %arg6 permutation [1, 0] : (tensor<4x?xi8>, tensor<4xf32>, tensor<i8>) -> tensor<?x4xf32>
    %5 = qfuse.fused_matmul %arg0, %arg0 residual %arg0 activation <clamp, 0.000000e+00, 6.000000e+00> : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
    %6 = qfuse.fused_conv %arg4, %arg5 bias %arg1 activation <relu> strides [1] dilations [1] padding [1, 1] groups 2 : (tensor<?x8x4xf32>, tensor<4x2x3xf32>, tensor<4xf32>) -> tensor<?x8x4xf32>
    %7 = qfuse.layer_norm rms %arg0 scale %arg1 epsilon 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
    %8 = qfuse.activation <leaky_relu, 2.500000e-01> %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    return
  }
}

module {
  func.func @matmul(%arg0: tensor<?x4xui8>, %arg1: tensor<ui8>, %arg2: tensor<4x4xi8>, %arg3: tensor<4xi8>, %arg4: tensor<f32>, %arg5: tensor<4xf32>) -> tensor<?x4xui8> {
    %0 = qfuse.quantized_matmul %arg0 zero %arg1, %arg2 zero %arg3 scales %arg4, %arg5 bias %arg5 residual %arg0 scale %arg4 zero %arg1 activation <relu> quantize %arg4 zero %arg1 : (tensor<?x4xui8>, tensor<ui8>, tensor<4x4xi8>, tensor<4xi8>, tensor<f32>, tensor<4xf32>, tensor<4xf32>, tensor<?x4xui8>, tensor<f32>, tensor<ui8>, tensor<f32>, tensor<ui8>) -> tensor<?x4xui8>
    return %0 : tensor<?x4xui8>
  }
  func.func @conv(%arg0: tensor<?x8x3xui8>, %arg1: tensor<ui8>, %arg2: tensor<4x3x3xi8>, %arg3: tensor<4xi8>, %arg4: tensor<4xi32>) -> tensor<?x8x4xi32> {
    %0 = qfuse.quantized_conv %arg0 zero %arg1, %arg2 zero %arg3 bias %arg4 strides [1] dilations [1] padding [1, 1] : (tensor<?x8x3xui8>, tensor<ui8>, tensor<4x3x3xi8>, tensor<4xi8>, tensor<4xi32>) -> tensor<?x8x4xi32>
    return %0 : tensor<?x8x4xi32>
  }
  func.func @binary(%arg0: tensor<?x4xi8>, %arg1: tensor<f32>, %arg2: tensor<4xf32>, %arg3: tensor<i8>) -> tensor<?x4xi8> {
    %0 = qfuse.quantized_add %arg0 scale %arg1 zero %arg3, %arg0 scale %arg2 zero %arg3 axis 1 activation <relu> quantize %arg1 zero %arg3 : (tensor<?x4xi8>, tensor<f32>, tensor<i8>, tensor<?x4xi8>, tensor<4xf32>, tensor<i8>, tensor<f32>, tensor<i8>) -> tensor<?x4xi8>
    %1 = qfuse.quantized_mul %0 scale %arg1 zero %arg3, %arg0 scale %arg1 zero %arg3 quantize %arg1 zero %arg3 : (tensor<?x4xi8>, tensor<f32>, tensor<i8>, tensor<?x4xi8>, tensor<f32>, tensor<i8>, tensor<f32>, tensor<i8>) -> tensor<?x4xi8>
    return %1 : tensor<?x4xi8>
  }
  func.func @attention(%arg0: tensor<2x?x4xi8>, %arg1: tensor<f32>, %arg2: tensor<i8>) -> tensor<2x?x4xf32> {
    %0 = qfuse.quantized_attention %arg0 scale %arg1 zero %arg2, %arg0 scale %arg1 zero %arg2, %arg0 scale %arg1 zero %arg2 [scale %arg1] nan_to_zero then [round %arg1 from 0.000000e+00] probabilities %arg1 zero %arg2 : (tensor<2x?x4xi8>, tensor<f32>, tensor<i8>, tensor<2x?x4xi8>, tensor<f32>, tensor<i8>, tensor<2x?x4xi8>, tensor<f32>, tensor<i8>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<i8>) -> tensor<2x?x4xf32>
    return %0 : tensor<2x?x4xf32>
  }
}

module {
  func.func @views(%arg0: tensor<?x12xf32>, %arg1: index) -> (tensor<4x?xf32>, tensor<?x3x4xf32>) {
    %0 = qfuse_rt.view %arg0 offset [4] sizes [4, %arg1] strides [1, 12] : tensor<?x12xf32> to tensor<4x?xf32>
    %1 = qfuse_rt.view %arg0 offset [0] sizes [%arg1, 3, 4] dense : tensor<?x12xf32> to tensor<?x3x4xf32>
    return %0, %1 : tensor<4x?xf32>, tensor<?x3x4xf32>
  }
  func.func @invoke(%arg0: tensor<2x4xf32>, %arg1: tensor<2x6xf32>, %arg2: memref<4xf32>, %arg3: memref<4xf32>) -> tensor<2x6xf32> {
    %0 = qfuse_rt.plan "at=here" : !qfuse_rt.plan<"copy">
    %1 = qfuse_rt.invoke %0 : !qfuse_rt.plan<"copy"> arity [1] ins(%arg0 : tensor<2x4xf32>) outs(%arg1 : tensor<2x6xf32>) offset [2] sizes [2, 4] strides [6, 1] -> tensor<2x6xf32>
    qfuse_rt.invoke %0 : !qfuse_rt.plan<"copy"> arity [1] ins(%arg2 : memref<4xf32>) outs(%arg3 : memref<4xf32>)
    return %1 : tensor<2x6xf32>
  }
}
