//===- LayerOps.td - Group norms, recurrences and spectra --*- tablegen -*-===//

#ifndef QFUSE_LAYER_OPS_TD
#define QFUSE_LAYER_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"
include "qfuse/Dialect/QFuse/IR/Layers/LayerEnums.td"

class QFuse_FloatsOfRank<int rank> : TensorRankOf<[QFuse_Float], [rank]>;

def QFuse_GroupNormOp : QFuse_FusedOp<"group_norm",
    [AttrSizedOperandSegments, SameOperandsElementType]> {
  let summary = "Group or instance normalization, in any layout";
  let description = [{
    Normalizes each group of channels of each sample by its own statistics, as
    diffusion models and vocoders do.

    Axis 0 holds the samples and `axis` the channels, which `groups` divides
    into equal runs. Without `groups` each channel is a group, which is an
    instance norm. With `d = input - mean(input)` over a group's channels and
    all their positions, the result is
    `activation(d / sqrt(mean(d * d) + epsilon) * scale + bias)`.

    `scale` and `bias` are `[samples, channels]`, and an extent of 1 repeats.

    ```mlir
    %0 = qfuse.group_norm %x scale %g activation <silu> axis 2 groups 4 epsilon 1.0e-5
        : (tensor<?x?x8xf32>, tensor<1x8xf32>) -> tensor<?x?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input,
      Optional<QFuse_FloatsOfRank<2>>:$scale, Optional<QFuse_FloatsOfRank<2>>:$bias,
      OptionalAttr<QFuse_ActivationAttr>:$activation, QFuse_AxisAttr:$axis,
      DefaultValuedAttr<QFuse_AxisAttr, "0">:$groups, QFuse_DoubleAttr:$epsilon);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    $input (`scale` $scale^)? (`bias` $bias^)? (`activation` $activation^)?
    `axis` $axis (`groups` $groups^)? `epsilon` $epsilon
  }], QFuse_TypesFormat);
}

def QFuse_LogSoftmaxOp : QFuse_FusedOp<"log_softmax"> {
  let summary = "Logarithm of the softmax along an axis";
  let description = [{
    Turns scores into log probabilities: `d - log(sum(exp(d)))`, where
    `d = input - max(input)`. The result for the maximum keeps its digits even
    where it is near 0.

    ```mlir
    %0 = qfuse.log_softmax %x axis 1 : (tensor<?x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input, QFuse_AxisAttr:$axis);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input `axis` $axis", QFuse_TypesFormat);
}

def QFuse_RecurrentOp : QFuse_FusedOp<"recurrent", [AttrSizedOperandSegments]> {
  let summary = "The time steps of an LSTM, a GRU or a plain RNN";
  let description = [{
    Runs the sequential part of a recurrent layer. The product of the layer's
    input and its weights does not depend on the state, so it is an ordinary
    matmul before this op.

    With `T` steps, `B` sequences, `D` directions, `G` gates and `H` hidden
    units, `input` is that product with its bias, `[T, B, D·G·H]`, and `weights`
    is `[D, G·H, H]`. Below, `x` and `R` are a gate's part of the two, and `f`,
    `g` and `k` are the `functions`.

    | cell | gates | step |
    |---|---|---|
    | `rnn` | one | h = f(x + h·Rᵀ) |
    | `gru` | z, r, n | z, r = f(x + h·Rᵀ); n = g(x + (r ⊙ h)·Rᵀ); h = (1 - z) ⊙ n + z ⊙ h |
    | `gru_reset_after` | z, r, n | the same, with n = g(x + r ⊙ (h·Rᵀ + `bias`)), where `bias` is `[D, H]` |
    | `lstm` | i, o, e, n | i, o, e = f(x + h·Rᵀ); n = g(x + h·Rᵀ); c = e ⊙ c + i ⊙ n; h = o ⊙ k(c) |

    `hidden` and `memory` are the first h and c, `[D, B, H]`, and are 0 if absent.
    At a step that is not below its length in `lengths`, a sequence keeps its
    state and gives zeros.

    The result is `[T + S, B, D, H]`: the h of each step, then the last h, and
    for an LSTM the last c.

    ```mlir
    %0 = qfuse.recurrent rnn forward %x, %r functions [#qfuse.activation<tanh>]
        : (tensor<5x1x8xf32>, tensor<1x8x8xf32>) -> tensor<6x1x1x8xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatsOfRank<3>:$input, QFuse_FloatsOfRank<3>:$weights,
      Optional<QFuse_FloatsOfRank<2>>:$bias, Optional<QFuse_FloatsOfRank<3>>:$hidden,
      Optional<QFuse_FloatsOfRank<3>>:$memory, Optional<1DTensorOf<[I64]>>:$lengths,
      QFuse_CellKind:$cell, QFuse_TimeOrder:$order,
      TypedArrayAttrBase<QFuse_ActivationAttr, "activations">:$functions);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    $cell $order $input `,` $weights (`bias` $bias^)? (`hidden` $hidden^)?
    (`memory` $memory^)? (`lengths` $lengths^)? `functions` $functions
  }], QFuse_TypesFormat);
  let declarations = [{
    int64_t countGates() {
      return getCell() == CellKind::Rnn ? 1 : getCell() == CellKind::Lstm ? 4 : 3;
    }
    int64_t countDirections() {
      return getOrder() == TimeOrder::Bidirectional ? 2 : 1;
    }
  }];
}

def QFuse_DFTOp : QFuse_InferredOp<"dft"> {
  let summary = "Discrete Fourier transform";
  let description = [{
    Takes the spectra of signals, or the signals of spectra, in f64.

    The input is `[outer, n, inner, parts]`. Its last axis holds the real and
    the imaginary part, or only the first. The result is
    `[outer, extent, inner, 2]`, and holds the first `extent` of the `n` bins.
    `inverse` turns the other way round, and divides by the length.

    With `real`, the transform has the length `extent`, and the result one
    part. The input is the lower half of a sequence whose upper half is its
    conjugate. Elements that it lacks are 0.

    ```mlir
    %0 = qfuse.dft %x to %bins : (tensor<?x400x1x1xf32>) -> tensor<?x?x1x2xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatsOfRank<4>:$input, Index:$extent,
                       UnitAttr:$inverse, UnitAttr:$real);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = [{
    $input `to` $extent (`inverse` $inverse^)? (`real` $real^)? attr-dict `:`
    functional-type($input, $result)
  }];
}

#endif // QFUSE_LAYER_OPS_TD
