//===- BlockedOps.td - Ops on weights quantized in blocks --*- tablegen -*-===//

#ifndef QFUSE_BLOCKED_OPS_TD
#define QFUSE_BLOCKED_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_BlockedData : StaticShapeTensorOf<[I8, UI8]>;
def QFuse_BlockedScales : StaticShapeTensorOf<[QFuse_Float]>;
def QFuse_BlockedZeroPoints : StaticShapeTensorOf<[I8, UI8, QFuse_Float]>;

defvar QFuse_BlockedMatrix = (ins QFuse_BlockedData:$data,
    QFuse_BlockedScales:$scales, Optional<QFuse_BlockedZeroPoints>:$zero_points);
defvar QFuse_BlockedLayout = (ins QFuse_AxisAttr:$bits, QFuse_AxisAttr:$block,
    QFuse_AxisAttr:$depth);
defvar QFuse_BlockedFormat = [{
  $data `scales` $scales (`zero` $zero_points^)?
  `bits` $bits `block` $block `depth` $depth
}];
defvar QFuse_BlockedElement = "::mlir::getElementTypeOrSelf(adaptor.getScales())";

def QFuse_BlockedDequantizeOp
    : QFuse_FusedOp<"blocked_dequantize", [], [], QFuse_BlockedElement> {
  let summary = "Dequantization of a matrix that is quantized in blocks";
  let description = [{
    Gives the floats of *blocked weights*, in which language models are stored:
    small integers, packed into bytes, with a scale for each run of them.

    Each row of `data` holds `depth` integers of `bits` bits, which is 2, 4 or
    8. They fill each byte from its low bits up, and spare bytes may follow.
    They are signed if `data` is `i8`. Each `block` adjacent integers share one
    element of `scales` and of `zero_points`, and the last block may be short.

    Element `[n, k]` of the result is `(integer[n, k] - zero_points[n, k /
    block]) * scales[n, k / block]`. A zero point is not packed, and has the
    type of `data` or of `scales`. It defaults to the middle of the range: 8 for
    unsigned integers of 4 bits, and 0 for signed ones.

    ```mlir
    %0 = qfuse.blocked_dequantize %data scales %s bits 4 block 32 depth 64
        : (tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<6x64xf32>
    ```
  }];
  let arguments = !con(QFuse_BlockedMatrix, QFuse_BlockedLayout);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(QFuse_BlockedFormat, QFuse_TypesFormat);
}

def QFuse_BlockedGatherOp
    : QFuse_FusedOp<"blocked_gather", [], [], QFuse_BlockedElement> {
  let summary = "Lookup in a table that is quantized in blocks";
  let description = [{
    Looks up embeddings, and dequantizes only the rows that it needs. It is
    `qfuse.gather` along axis 0 of a `qfuse.blocked_dequantize`.

    ```mlir
    %0 = qfuse.blocked_gather %ids, %data scales %s bits 4 block 32 depth 64
        : (tensor<?xi64>, tensor<100x32xui8>, tensor<100x2xf32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = !con((ins RankedTensorOf<[I32, I64]>:$indices),
                       QFuse_BlockedMatrix, QFuse_BlockedLayout);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$indices `,`", QFuse_BlockedFormat,
      QFuse_TypesFormat);
}

def QFuse_BlockedMatMulOp
    : QFuse_FusedOp<"blocked_matmul", [AttrSizedOperandSegments]> {
  let summary = "Linear layer whose weights are quantized in blocks";
  let description = [{
    Computes `activation(lhs · weightsᵀ + bias + residual)` in one kernel, while
    the weights stay packed.

    The weights are those of `qfuse.blocked_dequantize`, with one row for each
    column of the result. There may be several matrices, whose results lie side
    by side, as those of Q, K and V do. The epilogue is that of
    `qfuse.fused_matmul`, but the residual cannot add columns.

    `gated` takes two matrices of one size and no residual, and gives
    `activation(first) * second` of their products, each with its half of the
    bias.

    `int8` allows the kernel to round `lhs` to 8 bits, with a scale for each 32
    or fewer adjacent elements. The decomposition does not round.

    ```mlir
    %0 = qfuse.blocked_matmul %x, %gate, %up scales %gs, %us
        bits 4 block 32 depth 64 activation <silu> gated int8
        : (tensor<?x64xf32>, tensor<6x32xui8>, tensor<6x32xui8>, tensor<6x2xf32>,
           tensor<6x2xf32>) -> tensor<?x6xf32>
    ```
  }];
  let arguments = !con((ins QFuse_FloatTensor:$lhs,
      Variadic<QFuse_BlockedData>:$data, Variadic<QFuse_BlockedScales>:$scales,
      Variadic<QFuse_BlockedZeroPoints>:$zero_points,
      Optional<QFuse_FloatVector>:$bias, Optional<QFuse_FloatTensor>:$residual),
      QFuse_BlockedLayout, (ins OptionalAttr<QFuse_ActivationAttr>:$activation,
      UnitAttr:$gated, UnitAttr:$int8));
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$lhs `,`", QFuse_BlockedFormat, [{
    (`bias` $bias^)? (`residual` $residual^)? (`activation` $activation^)?
    (`gated` $gated^)? (`int8` $int8^)?
  }], QFuse_TypesFormat);
}

#endif // QFUSE_BLOCKED_OPS_TD
