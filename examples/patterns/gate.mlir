// A product, then a sigmoid that is written with tanh.

!t = tensor<2x2xf32>

func.func @gate(%x: !t) -> !t {
  %weights = arith.constant dense<[[1.0, -1.0], [0.5, 0.5]]> : !t
  %zeros = arith.constant dense<0.0> : !t
  %half = arith.constant dense<0.5> : !t
  %0 = linalg.matmul ins(%x, %weights : !t, !t) outs(%zeros : !t) -> !t
  %1 = arith.mulf %0, %half : !t
  %2 = math.tanh %1 : !t
  %3 = arith.mulf %2, %half : !t
  %4 = arith.addf %3, %half : !t
  return %4 : !t
}
