//===- DecoderOps.td - Fused ops of transformer decoders ---*- tablegen -*-===//

#ifndef QFUSE_DECODER_OPS_TD
#define QFUSE_DECODER_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_Positions : TensorRankOf<[I64], [1]>;
def QFuse_Heads : TensorRankOf<[QFuse_Float], [4]>;

def QFuse_AppendOp : QFuse_FusedOp<"append",
    [AllElementTypesMatch<["past", "update"]>]> {
  let summary = "Writes new positions into a cache";
  let description = [{
    Adds a decoder's new keys or values to its earlier ones, where each sequence
    of the batch may have a length of its own. If `past` is an argument of a
    function that returns the result, a caller can have the two share a buffer.

    The result is `past`, cut or padded with zeros to `length` along `axis` if
    that is given. Then, for each index `b` of the first axis, `update` replaces
    the positions from `starts[b]` on. One start may serve the whole batch. An
    update that does not fit makes the program fail with a status.

    With `truncates`, the positions after the update are no part of the
    sequence. They are 0, except in a shared buffer, where they stay as they are.

    ```mlir
    %0 = qfuse.append %past, %new at %starts axis 2 length %total truncates
        : (tensor<?x2x?x64xf32>, tensor<?x2x?x64xf32>, tensor<?xi64>, index)
        -> tensor<?x2x?x64xf32>
    ```
  }];
  let arguments = (ins QFuse_Tensor:$past, QFuse_Tensor:$update,
      QFuse_Positions:$starts, Optional<Index>:$length, QFuse_AxisAttr:$axis,
      UnitAttr:$truncates);
  let results = (outs QFuse_Tensor:$result);
  let assemblyFormat = !strconcat([{
    $past `,` $update `at` $starts `axis` $axis (`length` $length^)?
    (`truncates` $truncates^)?
  }], QFuse_TypesFormat);
}

def QFuse_CachedAttentionOp : QFuse_FusedOp<"cached_attention",
    [AttrSizedOperandSegments, AllElementTypesMatch<["query", "key", "value"]>],
    ["getFusionName"]> {
  let summary = "Attention to the used part of a cache";
  let description = [{
    Computes a decoder's attention from lengths instead of masks, so that its
    work follows the keys that are in use, and not the size of their buffer.

    `query` is `[B, H, Q, D]`, `key` is `[B, G, K, D]` and `value` is
    `[B, G, K, V]`; the result is `[B, H, Q, V]`. `G` is static and divides the
    static `H`, and each of its heads serves adjacent ones of the query.

    In sequence `b`, query `q` has the position `p = offsets[b] + q`. It sees
    key `k` if `k < lengths[b]`, and `k <= p` unless the op is `bidirectional`,
    and `k > p - window` if there is a window. Keys and values that no query
    sees are not read. A query that sees nothing gives zeros.

    The scores are `scale * query · keyᵀ`. With a `softcap` of `c` they become
    `c * tanh(scores / c)`. Then `bias`, which broadcasts to them, is added.
    `sinks` has one more score for each head, whose value is 0.

    ```mlir
    %0 = qfuse.cached_attention %q, %k, %v offsets %p lengths %n scale 0.125 window 512
        : (tensor<?x8x?x64xf32>, tensor<?x2x?x64xf32>, tensor<?x2x?x64xf32>,
           tensor<?xi64>, tensor<?xi64>) -> tensor<?x8x?x64xf32>
    ```
  }];
  let arguments = (ins QFuse_Heads:$query, QFuse_Heads:$key, QFuse_Heads:$value,
      QFuse_Positions:$offsets, QFuse_Positions:$lengths,
      Optional<QFuse_Heads>:$bias, Optional<QFuse_FloatVector>:$sinks,
      QFuse_DoubleAttr:$scale, OptionalAttr<QFuse_DoubleAttr>:$softcap,
      OptionalAttr<QFuse_AxisAttr>:$window, UnitAttr:$bidirectional);
  let results = (outs QFuse_Heads:$result);
  let assemblyFormat = !strconcat([{
    $query `,` $key `,` $value `offsets` $offsets `lengths` $lengths
    (`bias` $bias^)? (`sinks` $sinks^)? `scale` $scale (`softcap` $softcap^)?
    (`window` $window^)? (`bidirectional` $bidirectional^)?
  }], QFuse_TypesFormat);
}

def QFuse_RotaryOp : QFuse_FusedOp<"rotary", [SameOperandsElementType]> {
  let summary = "Rotary position embedding";
  let description = [{
    Rotates pairs of elements of each query or key by angles that depend on its
    position, in one pass.

    The first `R` elements of the last axis form pairs `(a, b)`: element `i`
    and element `i + R / 2`, or neighbours if `interleaved`. A pair becomes
    `(a * cos - b * sin, b * cos + a * sin)`, and the other elements stay. The
    tables have `R` columns, one for each element, or with `per_pair` `R / 2`.
    The last extents are static, and the other axes broadcast.

    ```mlir
    %0 = qfuse.rotary %x, %cos, %sin per_pair
        : (tensor<?x8x?x64xf32>, tensor<?x1x?x32xf32>, tensor<?x1x?x32xf32>)
        -> tensor<?x8x?x64xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, QFuse_FloatTensor:$cosine,
      QFuse_FloatTensor:$sine, UnitAttr:$interleaved, UnitAttr:$per_pair);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    $input `,` $cosine `,` $sine (`interleaved` $interleaved^)?
    (`per_pair` $per_pair^)?
  }], QFuse_TypesFormat);
  let declarations = [{
    /// The number of elements that are rotated.
    int64_t getRotated() {
      return getCosine().getType().getShape().back() * (getPerPair() ? 2 : 1);
    }
  }];
}

def QFuse_GatedOp : QFuse_FusedOp<"gated", [SameOperandsElementType],
    ["getFusionName"]> {
  let summary = "The gate of a feed-forward layer";
  let description = [{
    Computes `activation(gate) * up` in one pass, as in SwiGLU and GeGLU. Both
    operands have the result's shape, and are usually the halves of one product.

    ```mlir
    %0 = qfuse.gated %gate, %up activation <silu>
        : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$gate, QFuse_FloatTensor:$up,
                       QFuse_ActivationAttr:$activation);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$gate `,` $up `activation` $activation",
                                  QFuse_TypesFormat);
}

def QFuse_ResidualNormOp
    : QFuse_FusedOp<"residual_norm", [SameOperandsElementType]> {
  let summary = "A residual add, and the RMS norm of the sum";
  let description = [{
    Adds a layer's result to the residual stream, and normalizes the sum for the
    next layer, in one pass. It serves where no product takes the add into its
    epilogue.

    `input` and `residual` have one shape. The result has a new first axis of
    extent 2, along which lie their sum and its `qfuse.layer_norm rms`.

    ```mlir
    %0 = qfuse.residual_norm %x, %r scale %g epsilon 1.0e-6
        : (tensor<?x8xf32>, tensor<?x8xf32>, tensor<8xf32>) -> tensor<2x?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, QFuse_FloatTensor:$residual,
      Optional<QFuse_FloatVector>:$scale, QFuse_DoubleAttr:$epsilon);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat(
      "$input `,` $residual (`scale` $scale^)? `epsilon` $epsilon",
      QFuse_TypesFormat);
}

#endif // QFUSE_DECODER_OPS_TD
