//===- FusedOps.td - Fused ops on floats -------------------*- tablegen -*-===//

#ifndef QFUSE_FUSED_OPS_TD
#define QFUSE_FUSED_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_MaskedSoftmaxOp : QFuse_FusedOp<"masked_softmax"> {
  let summary = "Softmax of scaled and masked scores";
  let description = [{
    Computes attention probabilities from scores in one pass. It remains where
    the products around it do not fuse into `qfuse.attention`.

    Applies the steps (`#qfuse.score_step`) to the input in order, and takes the
    softmax along `axis`. With `nan_to_zero`, NaN in the result becomes 0. With
    `masked_to_zero`, only a row whose scores are all -inf does. With
    `by_logsumexp`, the softmax is `exp(x - logsumexp(x))`. That rounds at the
    size of a row's largest score, so a row that is all -1e30 becomes all 1.

    ```mlir
    %0 = qfuse.masked_softmax %scores axis 1 [add %mask]
        : (tensor<4x8xf32>, tensor<1x8xf32>) -> tensor<4x8xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$input), QFuse_StepArguments,
                       (ins QFuse_AxisAttr:$axis));
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input `axis` $axis",
      QFuse_StepFormat, QFuse_TypesFormat);
}

def QFuse_AttentionOp : QFuse_FusedOp<"attention",
    [AllElementTypesMatch<["query", "key", "value"]>]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    Computes multi-head or grouped-query attention in one kernel:
    `softmax(steps(query · keyᵀ)) · value`. The *steps* are the scales, masks
    and soft caps that the model applies to the scores.

    `query` is `[..., Q, D]`, `key` is `[..., K, D]` and `value` is
    `[..., K, V]`, all of one rank; the result is `[..., Q, V]`. The steps
    (`#qfuse.score_step`) apply in order to the `[..., Q, K]` scores, and
    broadcast as they would unfused. `nan_to_zero` turns NaN probabilities into
    0, so that a fully masked row gives zeros. `masked_to_zero` does that only
    for rows whose scores are all -inf. `by_logsumexp` is as in
    `qfuse.masked_softmax`.

    The leading axes broadcast. The last of them holds the heads: where the
    query's static head count is a multiple of the key's or the value's, each
    of their heads serves that many adjacent query heads.

    ```mlir
    %0 = qfuse.attention %q, %k, %v [scale %s, keep %mask else -1.0e+04]
        : (tensor<?x8x?x64xf32>, tensor<?x2x?x64xf32>, tensor<?x2x?x32xf32>,
           tensor<f32>, tensor<?x1x1x?xi1>) -> tensor<?x8x?x32xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$query, QFuse_FloatTensor:$key,
                            QFuse_FloatTensor:$value), QFuse_StepArguments);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$query `,` $key `,` $value",
      QFuse_StepFormat, QFuse_TypesFormat);
}

def QFuse_BNReluOp : QFuse_FusedOp<"bn_relu", [SameOperandsElementType]> {
  let summary = "Batch normalization fused with ReLU";
  let description = [{
    Computes `qfuse.batch_norm` and a ReLU in one pass over memory, as DenseNet
    and pre-activation ResNets need. NaN stays NaN.

    ```mlir
    %0 = qfuse.bn_relu %x, %scale, %bias, %mean, %variance axis 1 epsilon 1.0e-5
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
           tensor<3xf32>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = QFuse_BatchNormArguments;
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(QFuse_BatchNormFormat, QFuse_TypesFormat);
}

def QFuse_QuantizeTransposeOp : QFuse_FusedOp<"quantize_transpose",
    [AllElementTypesMatch<["input", "scale"]>], [], QFuse_QuantizedElement> {
  let summary = "Quantization fused with a transpose";
  let description = [{
    Computes `qfuse.quantize` and then `qfuse.transpose` in one pass over
    memory. `axis` is an axis of the input.

    ```mlir
    %0 = qfuse.quantize_transpose %x, %scale, %zero axis 1 permutation [1, 0]
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<i8>) -> tensor<3x?xi8>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$input), QFuse_QuantizationArguments,
                       (ins DenseI64ArrayAttr:$permutation));
  let results = (outs QFuse_IntegerTensor:$result);
  let assemblyFormat = !strconcat(QFuse_QuantizationFormat,
      "`permutation` $permutation", QFuse_TypesFormat);
}

def QFuse_TransposeDequantizeOp : QFuse_FusedOp<"transpose_dequantize",
    [AllElementTypesMatch<["input", "zero_point"]>], [], QFuse_DequantizedElement> {
  let summary = "Transpose fused with dequantization";
  let description = [{
    Computes `qfuse.transpose` and `qfuse.dequantize` in one pass over memory.
    `axis` is an axis of the input.

    ```mlir
    %0 = qfuse.transpose_dequantize %x, %scale, %zero permutation [1, 0]
        : (tensor<?x3xui8>, tensor<f32>, tensor<ui8>) -> tensor<3x?xf32>
    ```
  }];
  let arguments = !con((ins QFuse_IntegerTensor:$input), QFuse_QuantizationArguments,
                       (ins DenseI64ArrayAttr:$permutation));
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(QFuse_QuantizationFormat,
      "`permutation` $permutation", QFuse_TypesFormat);
}

defvar QFuse_EpilogueArguments = (ins Optional<QFuse_FloatVector>:$bias,
    Optional<QFuse_FloatTensor>:$residual,
    OptionalAttr<QFuse_ActivationAttr>:$activation);
defvar QFuse_EpilogueFormat = [{
  (`bias` $bias^)? (`residual` $residual^)? (`activation` $activation^)?
}];

def QFuse_FusedMatMulOp : QFuse_FusedOp<"fused_matmul",
    [AttrSizedOperandSegments, SameOperandsElementType], ["getFusionName"]> {
  let summary = "Matrix product with bias, residual and activation";
  let description = [{
    Computes a linear layer in one kernel: `activation(lhs · rhs + bias +
    residual)`. The steps after the product are its *epilogue*, and each is
    optional.

    The product is that of `qfuse.matmul`. `bias` has one element for each
    column. `residual` has the product's rank and broadcasts with it.

    ```mlir
    %0 = qfuse.fused_matmul %x, %w bias %b activation <gelu>
        : (tensor<?x8xf32>, tensor<8x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$lhs, QFuse_FloatTensor:$rhs),
                       QFuse_EpilogueArguments);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$lhs `,` $rhs",
      QFuse_EpilogueFormat, QFuse_TypesFormat);
}

def QFuse_FusedConvOp : QFuse_FusedOp<"fused_conv",
    [AttrSizedOperandSegments, SameOperandsElementType], ["getFusionName"]> {
  let summary = "Convolution with bias, residual and activation";
  let description = [{
    Computes a convolution layer in one kernel: `activation(conv(input, weights)
    + bias + residual)`.

    The convolution is that of `qfuse.conv`, and the epilogue that of
    `qfuse.fused_matmul`.

    ```mlir
    %0 = qfuse.fused_conv %x, %w bias %b activation <relu>
        strides [1] dilations [1] padding [0, 0]
        : (tensor<?x8x3xf32>, tensor<4x3x1xf32>, tensor<4xf32>) -> tensor<?x8x4xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$input, QFuse_FloatTensor:$weights),
                       QFuse_EpilogueArguments, QFuse_ConvArguments);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input `,` $weights",
      QFuse_EpilogueFormat, QFuse_ConvFormat, QFuse_TypesFormat);
}

def QFuse_LayerNormOp : QFuse_FusedOp<"layer_norm",
    [AttrSizedOperandSegments, SameOperandsElementType]> {
  let summary = "Layer or RMS normalization along the last axis";
  let description = [{
    Normalizes each row by its own statistics, as a transformer's layers do.

    With `d = input - mean(input)`, or `d = input` under `rms`, the result is
    `d / sqrt(mean(d * d) + epsilon) * scale + bias`.

    ```mlir
    %0 = qfuse.layer_norm %x scale %g bias %b epsilon 1.0e-5
        : (tensor<?x8xf32>, tensor<8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, Optional<QFuse_FloatVector>:$scale,
      Optional<QFuse_FloatVector>:$bias, QFuse_DoubleAttr:$epsilon, UnitAttr:$rms);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    (`rms` $rms^)? $input (`scale` $scale^)? (`bias` $bias^)? `epsilon` $epsilon
  }], QFuse_TypesFormat);
}

def QFuse_ActivationOp
    : QFuse_FusedOp<"activation", [QFuse_Pointwise], ["getFusionName"]> {
  let summary = "An activation function, such as GELU";
  let description = [{
    Applies an activation function (`#qfuse.activation`) to each element, in
    place of the several elementwise ops that spell it.

    ```mlir
    %0 = qfuse.activation <gelu> %x : (tensor<?x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, QFuse_ActivationAttr:$function);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$function $input", QFuse_TypesFormat);
  let hasVerifier = 0;
}

#endif // QFUSE_FUSED_OPS_TD
