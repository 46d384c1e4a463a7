func.func @main(%x: tensor<9x?xf32> {qfuse.name = "x"}) -> tensor<?x4xf32> {
  %weights = arith.constant dense<[[-1.25, -0.5, 0.25, 1.0], [0.5, 1.25, -0.75, 0.0], [-0.5, 0.25, 1.0, -1.0], [1.25, -0.75, 0.0, 0.75], [0.25, 1.0, -1.0, -0.25], [-0.75, 0.0, 0.75, -1.25], [1.0, -1.0, -0.25, 0.5], [0.0, 0.75, -1.25, -0.5], [-1.0, -0.25, 0.5, 1.25]]> : tensor<9x4xf32>
  %bias = arith.constant dense<[0.5, -0.5, 1.0, 0.0]> : tensor<4xf32>
  %half = arith.constant dense<0.5> : tensor<f32>
  %0 = qfuse.transpose %x [1, 0] : (tensor<9x?xf32>) -> tensor<?x9xf32>
  %1 = qfuse.fused_matmul %0, %weights bias %bias activation <relu>
      : (tensor<?x9xf32>, tensor<9x4xf32>, tensor<4xf32>) -> tensor<?x4xf32> loc("dense")
  %2 = qfuse.masked_softmax %1 axis 1 [scale %half]
      : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32> loc("softmax")
  %3 = qfuse.sqrt %2 : (tensor<?x4xf32>) -> tensor<?x4xf32> loc("root")
  return %3 : tensor<?x4xf32>
}
