//===- ResidualNorm.td - A residual add before an RMS norm -*- tablegen -*-===//
//
// This comes after the epilogues, which take an add that follows a product at
// no cost at all.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.td"
include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def IsPlainRms : Matcher<"isPlainRms($0)", "is an RMS norm without a bias">;
def IsResidualAdd : Matcher<"isResidualAdd($0)", "adds tensors of one shape">;
def IsReadyAtSum : Guard<"isReadyAtSum($0, $1)", "can be computed with the sum">;
def NormOfSum : NativeCodeCall<"createResidualNorm($_builder, $0, $1)">;

def : Pat<
    (QFuse_LayerNormOp:$norm (QFuse_AddOp:$sum $_, $_), $_, $_, $_, $_),
    (NormOfSum $norm, $sum),
    [(IsPlainRms $norm), (IsResidualAdd $sum), (IsReadyAtSum $norm, $sum),
     (HasKernel $sum)]>;
