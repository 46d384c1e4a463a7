// A linear classifier: softmax(x · weights).
func.func @main(%x: tensor<?x3xf32> {qfuse.name = "x"}) -> tensor<?x2xf32> {
  %weights = arith.constant dense<[[1.0, 0.0], [0.0, 1.0], [0.5, -0.5]]> : tensor<3x2xf32>
  %scores = qfuse.matmul %x, %weights : (tensor<?x3xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  %classes = qfuse.softmax %scores axis 1 : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %classes : tensor<?x2xf32>
}
