// Appends new steps to the earlier ones of two series, and gives the sums so far.
!series = tensor<2x?xf32>
func.func @main(%past: !series, %new: !series) -> (tensor<2x1xf32>, !series) {
  %present = tensor.concat dim(1) %past, %new : (!series, !series) -> !series
  %sums = qfuse.reduce sum %present axes [1] : (!series) -> tensor<2x1xf32>
  return %sums, %present : tensor<2x1xf32>, !series
}
