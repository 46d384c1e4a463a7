//===- RelativeOps.td - Attention with relative positions --*- tablegen -*-===//

#ifndef QFUSE_RELATIVE_OPS_TD
#define QFUSE_RELATIVE_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_RelativeAttentionOp : QFuse_FusedOp<"relative_attention",
    [AllElementTypesMatch<["query", "key", "value", "relative_key", "relative_value"]>],
    ["getFusionName"]> {
  let summary = "Self-attention with relative positions";
  let description = [{
    Computes attention in which each key and each value has a term that depends
    on its distance from the query, as in the text encoders of voices.

    It is `qfuse.attention` on `N` queries and `N` keys, with two tables of
    `2N - 1` rows. For query `i`, row `j - i + N - 1` of `relative_key` is added
    to key `j`, and that row of `relative_value` to value `j`. The result has
    the query's leading axes, to which all other operands broadcast.

    ```mlir
    %0 = qfuse.relative_attention %q, %k, %v, %rk, %rv [keep %mask else -1.0e+04]
        : (tensor<2x?x8xf32>, tensor<2x?x8xf32>, tensor<2x?x8xf32>, tensor<1x?x8xf32>,
           tensor<1x?x8xf32>, tensor<1x?x?xi1>) -> tensor<2x?x8xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$query, QFuse_FloatTensor:$key,
                            QFuse_FloatTensor:$value, QFuse_FloatTensor:$relative_key,
                            QFuse_FloatTensor:$relative_value), QFuse_StepArguments);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(
      "$query `,` $key `,` $value `,` $relative_key `,` $relative_value",
      QFuse_StepFormat, QFuse_TypesFormat);
}

#endif // QFUSE_RELATIVE_OPS_TD
