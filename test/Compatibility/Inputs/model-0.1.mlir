func.func @main(%x: tensor<?x2xf32> {qfuse.name = "x"}) -> tensor<?x2xf32> {
  %scale = arith.constant dense<[2.0, 1.0]> : tensor<2xf32>
  %bias = arith.constant dense<[0.0, 1.0]> : tensor<2xf32>
  %mean = arith.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %variance = arith.constant dense<0.75> : tensor<2xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = qfuse.batch_norm %x, %scale, %bias, %mean, %variance axis 1 epsilon 0.25
      : (tensor<?x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  %1 = qfuse.max %0, %zero : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  return %1 : tensor<?x2xf32>
}
