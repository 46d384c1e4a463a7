// Attention as a linalg frontend writes it: four heads of 16 on 8 tokens.

!heads = tensor<4x8x16xf32>
!keys = tensor<4x16x8xf32>
!scores = tensor<4x8x8xf32>

func.func @attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %no_scores = arith.constant dense<0.0> : !scores
  %no_heads = arith.constant dense<0.0> : !heads
  %scale = arith.constant dense<0.25> : !scores
  %keys = tensor.empty() : !keys
  %scores = tensor.empty() : !scores

  %0 = linalg.transpose ins(%k : !heads) outs(%keys : !keys) permutation = [0, 2, 1]
  %1 = linalg.batch_matmul ins(%q, %0 : !heads, !keys) outs(%no_scores : !scores) -> !scores
  %2 = linalg.mul ins(%1, %scale : !scores, !scores) outs(%scores : !scores) -> !scores
  %3 = linalg.softmax dimension(2) ins(%2 : !scores) outs(%scores : !scores) -> !scores
  %4 = linalg.batch_matmul ins(%3, %v : !scores, !heads) outs(%no_heads : !heads) -> !heads
  return %4 : !heads
}
