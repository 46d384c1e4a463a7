//===- QuantizedAttention.cpp - Guards and builders of 8-bit attention ----===//

#include "Transforms/Guards/Quantization.h"

#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"

using namespace mlir;
using namespace mlir::qfuse;

static Verdict isRounding(QuantizeOp quantize, DequantizeOp dequantize) {
  if (Verdict verdict = isInt8Step(quantize); !verdict.isAccepted())
    return verdict;
  Parameters parameters(quantize);
  if (parameters == Parameters(dequantize) && parameters.isPerTensor() &&
      isUniform(parameters.zero))
    return Verdict::accept();
  return Verdict::refuse("{0} and {1} do not share one scale and one constant "
                         "zero point",
                         describe(quantize), describe(dequantize));
}

static Verdict isBareProduct(QuantizedMatMulOp product) {
  ProductParts parts = product.getParts();
  if (!canTake(product, EpilogueStage::Bias))
    return Verdict::refuse("{0} has an epilogue, or no scales",
                           describe(product));
  for (Value parameter :
       {parts.lhsScale, parts.lhsZeroPoint, parts.rhsScale, parts.rhsZeroPoint})
    if (getRank(parameter) != 0)
      return Verdict::refuse("an operand of {0} is quantized along an axis; "
                             "quantize it per tensor to fuse",
                             describe(product));
  return Verdict::accept();
}

/// The op has one scale for making the probabilities' integers and for reading
/// them.
static Verdict readsItsOwnIntegers(QuantizedMatMulOp product,
                                   QuantizeOp quantize) {
  Parameters made(quantize), read = made;
  read.scale = product.getLhsScale();
  read.zero = product.getLhsZeroPoint();
  if (read.scale && made.isPerTensor() && made == read)
    return Verdict::accept();
  return Verdict::refuse("{0} reads the probabilities with other parameters "
                         "than {1} gave them",
                         describe(product), describe(quantize));
}

static Attribute roundStep(PatternRewriter &rewriter, Value zero) {
  double lowest = getElementTypeOrSelf(zero).isUnsignedInteger() ? 0 : -128;
  return ScoreStepAttr::get(rewriter.getContext(), ScoreStepKind::Round,
                            lowest - *getUniformValue(zero));
}

static Operation *buildAttention(PatternRewriter &rewriter,
                                 QuantizedMatMulOp scores,
                                 MaskedSoftmaxOp softmax,
                                 QuantizedMatMulOp root) {
  Location loc =
      rewriter.getFusedLoc({softmax.getLoc(), scores.getLoc(), root.getLoc()});
  ProductParts first = scores.getParts(), second = root.getParts();
  int64_t rank = getRank(first.lhs);
  Value key = TransposeOp::create(rewriter, loc,
                                  raiseRank(rewriter, loc, first.rhs, rank),
                                  swapLastAxes(rank));
  return QuantizedAttentionOp::create(
      rewriter, loc, root.getType(), first.lhs, first.lhsScale,
      first.lhsZeroPoint, key, first.rhsScale, first.rhsZeroPoint,
      raiseRank(rewriter, loc, second.rhs, rank), second.rhsScale,
      second.rhsZeroPoint, softmax.getStepOperands(), softmax.getStepsAttr(),
      softmax.getNanToZeroAttr(), softmax.getMaskedToZeroAttr(),
      softmax.getByLogsumexpAttr(), ValueRange(), rewriter.getArrayAttr({}),
      second.lhsScale, second.lhsZeroPoint, Value(), Value(), UnitAttr());
}

static void scaleByRow(PatternRewriter &, QuantizedAttentionOp attention,
                       Operation *root) {
  attention.setByRow(true);
  typedLike(attention, root->getResult(0));
}

static void roundProbabilities(PatternRewriter &rewriter,
                               QuantizedAttentionOp attention, Value scale,
                               Value zero) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(attention);
  attention.getRoundingOperandsMutable().assign(asScalar(rewriter, scale));
  attention.setRoundingsAttr(rewriter.getArrayAttr(roundStep(rewriter, zero)));
}

static void addNatives(Natives &natives) {
  natives.constraint("IsRounding", isRounding);
  natives.constraint("IsBareProduct", isBareProduct);
  natives.constraint("ReadsItsOwnIntegers", readsItsOwnIntegers);
  natives.builder("AsScalar", asScalar);
  natives.builder("ScaleByRow", scaleByRow);
  natives.builder("RoundStep", roundStep);
  natives.builder("QuantizedAttention", buildAttention);
  natives.builder("RoundProbabilities", roundProbabilities);
}

namespace rounded_scores {
#include "Transforms/Fuse/Attention/QuantizedScores.pdll.inc"
} // namespace rounded_scores
namespace quantized_attention {
#include "Transforms/Fuse/Attention/QuantizedAttention.pdll.inc"
} // namespace quantized_attention

namespace mlir::qfuse {
void addQuantizedAttention(std::vector<Fusion> &fusions) {
  fusions.push_back({"attention", Phase::Scores,
                     rounded_scores::populateGeneratedPDLLPatterns<>,
                     /*isCountedByUse=*/false, addNatives});
  fusions.push_back({"attention", Phase::Attention,
                     quantized_attention::populateGeneratedPDLLPatterns<>});
}
} // namespace mlir::qfuse
