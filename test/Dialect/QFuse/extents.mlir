// RUN: qfuse-opt %s --qfuse-print-extents --verify-diagnostics -o /dev/null

func.func @f(%x: tensor<?x?x8xf32> {qfuse.dims = ["batch", "length", ""]},
             %y: tensor<?x?x8xf32> {qfuse.dims = ["batch", "past", ""]},
             %table: tensor<1x512x8xf32>, %filter: tensor<8x8x3xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c512 = arith.constant 512 : index
  // expected-remark @+1 {{[batch, broadcast(length, past), 8]}}
  %sum = qfuse.add %x, %y : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  // expected-remark @+1 {{[batch, broadcast(length, past), 8]}}
  %again = qfuse.add %y, %sum : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  // expected-remark @+1 {{[batch, length + past, 8]}}
  %joined = tensor.concat dim(1) %x, %y : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>

  %batch = tensor.dim %joined, %c0 : tensor<?x?x8xf32>
  %total = tensor.dim %joined, %c1 : tensor<?x?x8xf32>
  %rows = arith.muli %batch, %total : index
  %count = affine.apply affine_map<()[s0] -> (s0 * 8)>()[%rows]
  %known = arith.muli %total, %c4 : index
  %rest = arith.divsi %count, %known : index
  // expected-remark @+1 {{[batch*2, length + past, 4]}}
  %split = qfuse.reshape %joined to [%rest, %total, 4] : (tensor<?x?x8xf32>) -> tensor<?x?x4xf32>

  %length = tensor.dim %x, %c1 : tensor<?x?x8xf32>
  %capped = arith.minsi %length, %c512 : index
  // expected-remark @+1 {{[1, min(512, length), 8]}}
  %positions = tensor.extract_slice %table[0, 0, 0] [1, %capped, 8] [1, 1, 1] : tensor<1x512x8xf32> to tensor<1x?x8xf32>
  // expected-remark @+1 {{[batch, length, 8]}}
  %placed = qfuse.add %x, %positions : (tensor<?x?x8xf32>, tensor<1x?x8xf32>) -> tensor<?x?x8xf32>
  // expected-remark @+1 {{[batch, div(1 + length, 2), 8]}}
  %halved = qfuse.conv %x, %filter strides [2] dilations [1] padding [1, 1]
      : (tensor<?x?x8xf32>, tensor<8x8x3xf32>) -> tensor<?x?x8xf32>
  return
}

// A product with a huge factor may wrap, so it has no sign and no exact quotient.
func.func @wrapping(%x: tensor<?xf32> {qfuse.dims = ["n"]}) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %huge = arith.constant 4611686018427387904 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %small = arith.muli %n, %c4 : index
  %hash = arith.muli %n, %huge : index
  %0 = arith.maxsi %small, %c0 : index
  %1 = arith.divsi %small, %c4 : index
  %2 = arith.maxsi %hash, %c0 : index
  %3 = arith.divsi %hash, %c4 : index
  // expected-remark @+1 {{[n*4, n, max(0, n*4611686018427387904), div(n*4611686018427387904, 4)]}}
  %all = tensor.empty(%0, %1, %2, %3) : tensor<?x?x?x?xf32>
  return
}
