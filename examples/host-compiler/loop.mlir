// Three rounds of attention, the host's own op, and a dense layer with a ReLU.

!t = tensor<2x2xf32>

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @rounds(%start: !t) -> !t {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %count = arith.constant 3 : index
  %weights = arith.constant dense<[[0.5, -0.25], [0.25, 0.5]]> : !t
  %bias = arith.constant dense<[0.125, -0.5]> : tensor<2xf32>
  %zeros = arith.constant dense<0.0> : !t
  %empty = tensor.empty() : !t

  %result = scf.for %round = %first to %count step %step iter_args(%x = %start) -> !t {
    %0 = linalg.transpose ins(%x : !t) outs(%empty : !t) permutation = [1, 0]
    %1 = linalg.matmul ins(%x, %0 : !t, !t) outs(%zeros : !t) -> !t
    %2 = linalg.softmax dimension(1) ins(%1 : !t) outs(%empty : !t) -> !t
    %3 = linalg.matmul ins(%2, %x : !t, !t) outs(%zeros : !t) -> !t

    %4 = host.double %3 : !t

    %5 = linalg.broadcast ins(%bias : tensor<2xf32>) outs(%empty : !t) dimensions = [0]
    %6 = linalg.matmul ins(%4, %weights : !t, !t) outs(%5 : !t) -> !t
    %7 = linalg.max ins(%6, %zeros : !t, !t) outs(%empty : !t) -> !t
    scf.yield %7 : !t
  }
  return %result : !t
}

func.func @main() {
  %start = arith.constant dense<[[1.0, 0.0], [-1.0, 4.0]]> : !t
  %result = call @rounds(%start) : (!t) -> !t
  %any = tensor.cast %result : !t to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}
