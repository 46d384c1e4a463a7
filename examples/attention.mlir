!rows = tensor<?x2xf32>
!keys = tensor<2x?xf32>
!scores = tensor<?x?xf32>

func.func @main(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %scale = arith.constant dense<0.5> : tensor<f32>
  %0 = qfuse.transpose %k [1, 0] : (!rows) -> !keys
  %1 = qfuse.matmul %q, %0 : (!rows, !keys) -> !scores
  %2 = qfuse.mul %1, %scale : (!scores, tensor<f32>) -> !scores
  %3 = qfuse.softmax %2 axis 1 : (!scores) -> !scores
  %4 = qfuse.matmul %3, %v : (!scores, !rows) -> !rows
  return %4 : !rows
}
