//===- MomentOps.td - A norm by its two moments ------------*- tablegen -*-===//

#ifndef QFUSE_MOMENT_OPS_TD
#define QFUSE_MOMENT_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_MomentNormOp : QFuse_FusedOp<"moment_norm",
    [AttrSizedOperandSegments, SameOperandsElementType], ["getFusionName"]> {
  let summary = "Layer normalization whose variance is E[x²] - E[x]²";
  let description = [{
    Normalizes each row as Flax's layer norm does. It is not a
    `qfuse.layer_norm`, because its variance cancels where the mean is large,
    and the model's answer then depends on that.

    With `m = mean(input)` and `v = mean(input * input) - m * m` along the last
    axis, the result is `(input - m) / sqrt(v + epsilon) * scale + bias`. Under
    `clamped`, a negative `v` counts as 0.

    ```mlir
    %0 = qfuse.moment_norm clamped %x scale %g epsilon 1.0e-6
        : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, Optional<QFuse_FloatVector>:$scale,
      Optional<QFuse_FloatVector>:$bias, QFuse_DoubleAttr:$epsilon,
      UnitAttr:$clamped);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    (`clamped` $clamped^)? $input (`scale` $scale^)? (`bias` $bias^)?
    `epsilon` $epsilon
  }], QFuse_TypesFormat);
}

#endif // QFUSE_MOMENT_OPS_TD
