//===- NetworkOps.td - Layers, reductions and quantization -*- tablegen -*-===//

#ifndef QFUSE_NETWORK_OPS_TD
#define QFUSE_NETWORK_OPS_TD

include "qfuse/Dialect/QFuse/IR/Arguments.td"

def QFuse_ReduceOp : QFuse_InferredOp<"reduce"> {
  let summary = "Reduction along axes";
  let description = [{
    Takes the sum, mean, maximum, minimum or product along some axes, which stay
    in the result with extent 1.

    `axes` is strictly increasing. `max` and `min` keep NaN; on booleans they
    are *any* and *all*. Over no elements the result is the operation's
    identity, and the mean of floats is NaN.

    ```mlir
    %0 = qfuse.reduce mean %x axes [1] : (tensor<?x8xf32>) -> tensor<?x1xf32>
    ```
  }];
  let arguments = (ins QFuse_ReduceKind:$kind, QFuse_Tensor:$input,
                       DenseI64ArrayAttr:$axes);
  let results = (outs QFuse_Tensor:$result);
  let assemblyFormat = !strconcat("$kind $input `axes` $axes",
      QFuse_TypesFormat);
}

def QFuse_MatMulOp : QFuse_InferredOp<"matmul", [SameOperandsElementType]> {
  let summary = "Matrix product";
  let description = [{
    Multiplies matrices, or batches of them, as a linear layer does.

    `[..., M, K]` by `[..., K, N]` gives `[..., M, N]`. `rhs` has the rank of
    `lhs`, or rank 2. The leading axes broadcast; K does not.

    ```mlir
    %0 = qfuse.matmul %x, %w
        : (tensor<?x?x8xf32>, tensor<8x4xf32>) -> tensor<?x?x4xf32>
    ```
  }];
  let arguments = (ins QFuse_NumberTensor:$lhs, QFuse_NumberTensor:$rhs);
  let results = (outs QFuse_NumberTensor:$result);
}

def QFuse_ConvOp : QFuse_InferredOp<"conv", [SameOperandsElementType]> {
  let summary = "Channels-last convolution over one to three spatial axes";
  let description = [{
    Computes a convolution layer, which may be strided, dilated, grouped or
    depthwise. It has no bias.

    The input is `[batch, spatial..., channels]` and the weights are
    `[outputs, channels / groups, window...]`, with static extents. `padding`
    lists the low pad of each spatial axis, then the high pads; it adds zeros.

    ```mlir
    %0 = qfuse.conv %x, %w strides [2, 2] dilations [1, 1] padding [1, 1, 1, 1]
        : (tensor<?x8x8x3xf32>, tensor<16x3x3x3xf32>) -> tensor<?x4x4x16xf32>
    ```
  }];
  let arguments = !con((ins QFuse_NumberTensor:$input,
                            QFuse_NumberTensor:$weights), QFuse_ConvArguments);
  let results = (outs QFuse_NumberTensor:$result);
  let assemblyFormat = !strconcat("operands",
      QFuse_ConvFormat, QFuse_TypesFormat);
}

def QFuse_PoolOp : QFuse_InferredOp<"pool"> {
  let summary = "Channels-last pooling over one to three spatial axes";
  let description = [{
    Takes the maximum or the average of each position of a sliding window.

    `max` and `average` leave the padding out. `average_with_padding` counts it
    as zeros. Only `max` takes integers.

    ```mlir
    %0 = qfuse.pool max %x window [2, 2] strides [2, 2] dilations [1, 1]
        padding [0, 0, 0, 0] : (tensor<?x8x8x3xf32>) -> tensor<?x4x4x3xf32>
    ```
  }];
  let arguments = !con((ins QFuse_PoolKind:$kind, QFuse_NumberTensor:$input,
                            DenseI64ArrayAttr:$window), QFuse_WindowArguments);
  let results = (outs QFuse_NumberTensor:$result);
  let assemblyFormat = !strconcat("$kind $input `window` $window",
      QFuse_WindowFormat, QFuse_TypesFormat);
}

def QFuse_BatchNormOp
    : QFuse_InferredOp<"batch_norm", [SameOperandsElementType]> {
  let summary = "Batch normalization for inference";
  let description = [{
    Normalizes each channel by the mean and variance that training recorded.

    `(input - mean) * (scale / sqrt(variance + epsilon)) + bias`, with the
    vectors along `axis`.

    ```mlir
    %0 = qfuse.batch_norm %x, %scale, %bias, %mean, %variance axis 1 epsilon 1.0e-5
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>,
           tensor<3xf32>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = QFuse_BatchNormArguments;
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(QFuse_BatchNormFormat, QFuse_TypesFormat);
  let declarations = [{
    /// Builds the same value from elementwise ops.
    ::mlir::Value expand(::mlir::OpBuilder &builder);
  }];
}

def QFuse_SoftmaxOp : QFuse_InferredOp<"softmax"> {
  let summary = "Softmax along an axis";
  let description = [{
    Turns scores into probabilities that add up to 1 along `axis`.

    `exp(x - max(x)) / sum(exp(x - max(x)))`. A row that is all -inf, or holds
    NaN or +inf, becomes NaN.

    ```mlir
    %0 = qfuse.softmax %x axis 1 : (tensor<?x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, QFuse_AxisAttr:$axis);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input `axis` $axis", QFuse_TypesFormat);
  let declarations = [{
    /// Builds the same value from reductions and elementwise ops.
    ::mlir::Value expand(::mlir::OpBuilder &builder);
  }];
}

def QFuse_QuantizeOp : QFuse_InferredOp<"quantize",
    [AllElementTypesMatch<["input", "scale"]>], QFuse_QuantizedElement> {
  let summary = "Affine quantization of floats to integers";
  let description = [{
    Quantizes per tensor or per axis, as ONNX's QuantizeLinear does:
    `saturate(round_half_even(x / scale) + zero_point)`.

    The result has the zero point's type. NaN becomes the lowest value of that
    type. A parameter of rank 1 lies along `axis`; if its extent is 1 it
    broadcasts.

    ```mlir
    %0 = qfuse.quantize %x, %scale, %zero axis 1
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<ui8>) -> tensor<?x3xui8>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$input), QFuse_QuantizationArguments);
  let results = (outs QFuse_IntegerTensor:$result);
  let assemblyFormat = !strconcat(QFuse_QuantizationFormat, QFuse_TypesFormat);
}

def QFuse_DequantizeOp : QFuse_InferredOp<"dequantize",
    [AllElementTypesMatch<["input", "zero_point"]>], QFuse_DequantizedElement> {
  let summary = "Affine dequantization of integers to floats";
  let description = [{
    Dequantizes per tensor or per axis, as ONNX's DequantizeLinear does: `(x -
    zero_point) * scale`.

    The difference is exact, and the result has the scale's type. The parameters
    lie as those of `qfuse.quantize` do.

    ```mlir
    %0 = qfuse.dequantize %x, %scale, %zero
        : (tensor<?x3xi8>, tensor<f32>, tensor<i8>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = !con((ins QFuse_IntegerTensor:$input), QFuse_QuantizationArguments);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(QFuse_QuantizationFormat, QFuse_TypesFormat);
}

#endif // QFUSE_NETWORK_OPS_TD
