//===- QuantizedOps.td - Fused ops on 8-bit integers -------*- tablegen -*-===//

#ifndef QFUSE_QUANTIZED_OPS_TD
#define QFUSE_QUANTIZED_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"
include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedInterfaces.td"

def QFuse_Int8Tensor : RankedTensorOf<[I8, UI8]>;
def QFuse_Int8Scalar : 0DTensorOf<[I8, UI8]>;
def QFuse_Int8Parameter : TensorRankOf<[I8, UI8], [0, 1]>;
def QFuse_F32Tensor : RankedTensorOf<[F32]>;
def QFuse_F32Scalar : 0DTensorOf<[F32]>;
def QFuse_F32Parameter : TensorRankOf<[F32], [0, 1]>;

defvar QFuse_ProductArguments = (ins
    QFuse_Int8Tensor:$lhs, QFuse_Int8Tensor:$lhs_zero_point,
    QFuse_Int8Tensor:$rhs, QFuse_Int8Parameter:$rhs_zero_point,
    Optional<QFuse_F32Tensor>:$lhs_scale, Optional<QFuse_F32Parameter>:$rhs_scale,
    Optional<1DTensorOf<[I32, F32]>>:$bias,
    Optional<RankedTensorOf<[F32, I8, UI8]>>:$residual,
    Optional<QFuse_F32Scalar>:$residual_scale,
    Optional<QFuse_Int8Scalar>:$residual_zero_point,
    Optional<QFuse_F32Parameter>:$result_scale,
    Optional<QFuse_Int8Parameter>:$result_zero_point,
    OptionalAttr<QFuse_ActivationAttr>:$activation);
defvar QFuse_RequantizeFormat =
    "(`quantize` $result_scale^ `zero` $result_zero_point)?";
defvar QFuse_ProductFormat = !strconcat([{
  $lhs `zero` $lhs_zero_point `,` $rhs `zero` $rhs_zero_point
  (`scales` $lhs_scale^ `,` $rhs_scale)? (`bias` $bias^)?
  (`residual` $residual^)? (`scale` $residual_scale^ `zero` $residual_zero_point)?
  (`activation` $activation^)?
}], QFuse_RequantizeFormat);

class QFuse_QuantizedProductOp<string mnemonic> : QFuse_FusedOp<mnemonic, [
    AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<QFuse_QuantizedProductOpInterface>], [],
    "::mlir::qfuse::ProductParts::of(adaptor).getResultElement()"> {
  let results = (outs RankedTensorOf<[I32, F32, I8, UI8]>:$result);
}

def QFuse_QuantizedMatMulOp : QFuse_QuantizedProductOp<"quantized_matmul"> {
  let summary = "Int8 matrix product with bias, residual and activation";
  let description = [{
    Computes a quantized linear layer in one kernel, with exact integer sums.

    Each step whose operands are there applies in this order:

    1. `(lhs - lhs_zero_point) · (rhs - rhs_zero_point)` in `i32`, shaped as
       `qfuse.matmul`. An `i32` bias is added here.
    2. The sum becomes `f32`, and is multiplied by `lhs_scale * rhs_scale`.
       Without scales the result is the sum, and no later step is allowed.
    3. An `f32` bias is added, then the residual, which has the product's rank
       and broadcasts with it. An 8-bit residual is dequantized first.
    4. The activation.
    5. `qfuse.quantize` by the result's scale and zero point.

    A parameter of `lhs` has rank 0, or is `[..., M, 1]` with one value for each
    row. A vector has one value for each column, or one for all.

    ```mlir
    %0 = qfuse.quantized_matmul %x zero %xz, %w zero %wz scales %xs, %ws
        bias %b activation <relu> quantize %s zero %z
        : (tensor<?x8xui8>, tensor<ui8>, tensor<8x4xi8>, tensor<i8>, tensor<f32>,
           tensor<4xf32>, tensor<4xf32>, tensor<f32>, tensor<ui8>) -> tensor<?x4xui8>
    ```
  }];
  let arguments = QFuse_ProductArguments;
  let assemblyFormat = !strconcat(QFuse_ProductFormat, QFuse_TypesFormat);
}

def QFuse_QuantizedConvOp : QFuse_QuantizedProductOp<"quantized_conv"> {
  let summary = "Int8 convolution with bias, residual and activation";
  let description = [{
    Computes a quantized convolution layer in one kernel, with exact integer
    sums.

    `lhs` is the input and `rhs` the weights of a `qfuse.conv`. The steps are
    those of `qfuse.quantized_matmul`, with output channels for columns. The
    input's parameters have rank 0, and its padding holds its zero point.

    ```mlir
    %0 = qfuse.quantized_conv %x zero %xz, %w zero %wz
        strides [1] dilations [1] padding [1, 1]
        : (tensor<?x8x3xui8>, tensor<ui8>, tensor<4x3x3xi8>, tensor<4xi8>)
        -> tensor<?x8x4xi32>
    ```
  }];
  let arguments = !con(QFuse_ProductArguments, QFuse_ConvArguments);
  let assemblyFormat = !strconcat(QFuse_ProductFormat, QFuse_ConvFormat,
      QFuse_TypesFormat);
}

class QFuse_QuantizedBinaryOp<string mnemonic> : QFuse_FusedOp<mnemonic, [
    AllElementTypesMatch<["lhs", "lhs_zero_point"]>,
    AllElementTypesMatch<["rhs", "rhs_zero_point"]>], [], QFuse_QuantizedElement> {
  let arguments = (ins
      QFuse_Int8Tensor:$lhs, QFuse_F32Parameter:$lhs_scale,
      QFuse_Int8Parameter:$lhs_zero_point,
      QFuse_Int8Tensor:$rhs, QFuse_F32Parameter:$rhs_scale,
      QFuse_Int8Parameter:$rhs_zero_point,
      QFuse_F32Parameter:$scale, QFuse_Int8Parameter:$zero_point,
      DefaultValuedAttr<QFuse_AxisAttr, "0">:$lhs_axis,
      DefaultValuedAttr<QFuse_AxisAttr, "0">:$rhs_axis,
      DefaultValuedAttr<QFuse_AxisAttr, "0">:$axis,
      OptionalAttr<QFuse_ActivationAttr>:$activation);
  let results = (outs QFuse_Int8Tensor:$result);
  let assemblyFormat = !strconcat([{
    $lhs `scale` $lhs_scale `zero` $lhs_zero_point (`axis` $lhs_axis^)? `,`
    $rhs `scale` $rhs_scale `zero` $rhs_zero_point (`axis` $rhs_axis^)?
    (`activation` $activation^)?
    `quantize` $scale `zero` $zero_point (`axis` $axis^)?
  }], QFuse_TypesFormat);
}

def QFuse_QuantizedAddOp : QFuse_QuantizedBinaryOp<"quantized_add"> {
  let summary = "Sum of quantized tensors";
  let description = [{
    Adds two 8-bit tensors, as a residual connection does, with no float tensor
    in memory: `quantize(activation(dequantize(lhs) + dequantize(rhs)))`.

    `lhs` and `rhs` broadcast. Each group of parameters lies as that of
    `qfuse.quantize` does.

    ```mlir
    %0 = qfuse.quantized_add %a scale %as zero %az, %b scale %bs zero %bz
        activation <relu> quantize %s zero %z
        : (tensor<?x8xui8>, tensor<f32>, tensor<ui8>, tensor<1x8xi8>, tensor<f32>,
           tensor<i8>, tensor<f32>, tensor<ui8>) -> tensor<?x8xui8>
    ```
  }];
}

def QFuse_QuantizedMulOp : QFuse_QuantizedBinaryOp<"quantized_mul"> {
  let summary = "Elementwise product of quantized tensors";
  let description = [{
    Multiplies two 8-bit tensors, as a gate does, with no float tensor in
    memory: `quantize(activation(dequantize(lhs) * dequantize(rhs)))`.

    The operands are those of `qfuse.quantized_add`.
  }];
}

def QFuse_QuantizedAttentionOp : QFuse_FusedOp<"quantized_attention", [
    AttrSizedOperandSegments,
    AllElementTypesMatch<["query", "query_zero_point"]>,
    AllElementTypesMatch<["key", "key_zero_point"]>,
    AllElementTypesMatch<["value", "value_zero_point"]>], ["getFusionName"],
    "adaptor.getResultZeroPoint() "
    "? ::mlir::getElementTypeOrSelf(adaptor.getResultZeroPoint()) "
    ": ::mlir::Float32Type::get(context)"> {
  let summary = "Int8 attention";
  let description = [{
    Computes `qfuse.attention` in one kernel, with both products on 8-bit
    integers.

    The scores are the exact product of `query` and `key`, scaled to `f32`. The
    steps, the softmax and `nan_to_zero` are those of `qfuse.attention`, as are
    the shapes. The probabilities pass through the `round` steps after `then`,
    are quantized, and multiply `value` exactly. The result is `f32` unless it
    is quantized. It counts as an `attention` fusion.

    With `by_row`, each row of probabilities is divided by its largest before it
    is quantized, and its row of the product is multiplied by that.

    ```mlir
    %0 = qfuse.quantized_attention %q scale %qs zero %z, %k scale %ks zero %z,
        %v scale %vs zero %z [scale %t] then [] probabilities %ps zero %pz
        : (tensor<?x4x?x8xi8>, tensor<f32>, tensor<i8>,
           tensor<?x4x?x8xi8>, tensor<f32>, tensor<i8>,
           tensor<?x4x?x8xi8>, tensor<f32>, tensor<i8>,
           tensor<f32>, tensor<f32>, tensor<ui8>) -> tensor<?x4x?x8xf32>
    ```
  }];
  let arguments = !con((ins
      QFuse_Int8Tensor:$query, QFuse_F32Scalar:$query_scale,
      QFuse_Int8Scalar:$query_zero_point,
      QFuse_Int8Tensor:$key, QFuse_F32Scalar:$key_scale,
      QFuse_Int8Scalar:$key_zero_point,
      QFuse_Int8Tensor:$value, QFuse_F32Scalar:$value_scale,
      QFuse_Int8Scalar:$value_zero_point), QFuse_StepArguments, (ins
      Variadic<QFuse_F32Scalar>:$rounding_operands, QFuse_ScoreStepsAttr:$roundings,
      QFuse_F32Scalar:$probability_scale, QFuse_Int8Scalar:$probability_zero_point,
      Optional<QFuse_F32Scalar>:$result_scale,
      Optional<QFuse_Int8Scalar>:$result_zero_point, UnitAttr:$by_row));
  let results = (outs RankedTensorOf<[F32, I8, UI8]>:$result);
  let assemblyFormat = !strconcat([{
    $query `scale` $query_scale `zero` $query_zero_point `,`
    $key `scale` $key_scale `zero` $key_zero_point `,`
    $value `scale` $value_scale `zero` $value_zero_point
  }], QFuse_StepFormat, [{
    `then` custom<ScoreSteps>($rounding_operands, $roundings)
    `probabilities` $probability_scale `zero` $probability_zero_point
    (`by_row` $by_row^)?
  }], QFuse_RequantizeFormat, QFuse_TypesFormat);
}

#endif // QFUSE_QUANTIZED_OPS_TD
