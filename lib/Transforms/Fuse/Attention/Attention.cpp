//===- Attention.cpp - Guards and builders of the attention patterns ------===//

#include "Dialect/QFuse/IR/Ranges.h"
#include "Transforms/Normalize/Matchers.h"
#include "Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

//===----------------------------------------------------------------------===//
// Matchers
//===----------------------------------------------------------------------===//

static bool isScalar(Value value) { return getRank(value) == 0; }

static bool swapsLastAxes(TransposeOp transpose) {
  return transpose.getPermutation().equals(swapLastAxes(getRank(transpose)));
}

static bool hasNoSteps(MaskedSoftmaxOp softmax) {
  return softmax.getSteps().empty();
}

static bool isComparison(CompareOp compare, StringRef predicate) {
  return symbolizePredicate(predicate) == compare.getPredicate();
}

static bool reducesRows(ReduceOp reduce, StringRef kind,
                        MaskedSoftmaxOp softmax) {
  return symbolizeReduceKind(kind) == reduce.getKind() &&
         reduce.getAxes().equals(softmax.getAxis());
}

/// In 16 bits each of its ops would round, which no kernel does.
static bool isLogSumExpOfRows(ExpOp exp) {
  std::optional<LogSumExp> found = LogSumExp::match(exp);
  return found && found->axis == getRank(exp) - 1 &&
         getElementTypeOrSelf(exp).isF32();
}

/// True if the mask has a row for each query and a column for each key.
static bool coversScores(Value mask, Value scores, MaskedSoftmaxOp softmax) {
  int64_t rank = getRank(mask);
  ScopedExtents extents;
  return rank >= 2 && haveSameRank(mask, scores) &&
         haveSameRank(mask, softmax) &&
         fitsInto(mask, scores, "").isAccepted() &&
         llvm::all_of(llvm::seq(rank - 2, rank), [&](int64_t axis) {
           return extents->same(Axis{mask, axis}, Axis{scores, axis}) &&
                  extents->same(Axis{mask, axis}, Axis{softmax, axis});
         });
}

/// Roughly the value of a scalar that is computed from constants and extents.
static std::optional<double> estimate(Value value, int depth = 8) {
  constexpr double kTypicalExtent = 64;
  if (std::optional<double> number = getUniformValue(value))
    return number;
  if (getElementTypeOrSelf(value).isInteger())
    return kTypicalExtent;
  Operation *op = value.getDefiningOp();
  if (depth == 0 ||
      !isa_and_nonnull<CastOp, ReshapeOp, SqrtOp, MulOp, DivOp>(op))
    return std::nullopt;
  std::optional<double> lhs = estimate(op->getOperand(0), depth - 1);
  if (!lhs || isa<CastOp, ReshapeOp>(op))
    return lhs;
  if (isa<SqrtOp>(op))
    return std::sqrt(*lhs);
  std::optional<double> rhs = estimate(op->getOperand(1), depth - 1);
  if (!rhs)
    return std::nullopt;
  return isa<MulOp>(op) ? *lhs * *rhs : *lhs / *rhs;
}

/// True for a factor of the size that attention has. It and its reciprocal are
/// normal numbers in every float type.
static bool isModerate(Value factor) {
  double size = std::abs(estimate(factor).value_or(0));
  return size >= 0x1p-12 && size <= 0x1p12;
}

/// True if the reciprocal of each element is as accurate as a division by it.
static bool hasSafeReciprocal(Value divisor) {
  ElementsAttr constant = getConstant(divisor);
  if (!constant)
    return divisor.getDefiningOp<SqrtOp>() || isModerate(divisor);
  ConstantData data(constant);
  return llvm::all_of(llvm::seq(data.size()), [&](int64_t index) {
    double number = data.getDouble(index);
    return number == 0 || isNormal(1 / number, constant.getElementType());
  });
}

//===----------------------------------------------------------------------===//
// Guards
//===----------------------------------------------------------------------===//

static Verdict hasConstantFill(Value fill) {
  if (isScalar(fill) && isUniform(fill))
    return Verdict::accept();
  return Verdict::refuse("masked scores are filled from {0}, which is not one "
                         "constant; make it one to fuse",
                         fill.getType());
}

/// A huge or tiny factor may be what keeps the product of queries and keys in
/// range, so it must stay before that product.
static Verdict canMoveToScores(Value factor) {
  if (isModerate(factor))
    return Verdict::accept();
  return Verdict::refuse("the block is fused, but a factor on its queries or "
                         "keys stays apart: it is not a constant between "
                         "1/4096 and 4096");
}

/// Multiplying by the reciprocal must not overflow where dividing would not. A
/// divisor that arrives at run time is brought into range then.
static Verdict isSafeDivisor(Value divisor) {
  std::optional<double> number = getUniformValue(divisor);
  if (!number || hasSafeReciprocal(divisor))
    return Verdict::accept();
  return Verdict::refuse(
      "the scores are divided by {0:e}, whose reciprocal {1} cannot hold",
      *number, getElementTypeOrSelf(divisor));
}

static Verdict isOnlyUsedByBoth(Value value, Operation *first,
                                Operation *second, StringRef what) {
  return isOnlyUsedBy(value, {first->getResult(0), second->getResult(0)}, what);
}

static Verdict isOverKeys(MaskedSoftmaxOp softmax) {
  int64_t keys = getRank(softmax) - 1;
  if (softmax.getAxis() == keys)
    return Verdict::accept();
  return Verdict::refuse("softmax is over axis {0}, the keys are axis {1}; set "
                         "the axis of {2} to {1} or -1 if attention was meant",
                         softmax.getAxis(), keys, describe(softmax));
}

static Verdict isBetweenProducts(MaskedSoftmaxOp softmax) {
  Operation *before = softmax.getInput().getDefiningOp();
  if (before && !isProduct(before))
    return Verdict::refuse(
        "the scores pass through {0}, which is not a scale or a mask",
        describe(before));
  Operation *other = nullptr;
  for (Operation *user : softmax->getUsers()) {
    if (isProduct(user) && user->getOperand(0) == softmax.getResult())
      return Verdict::accept();
    other = user;
  }
  if (!other)
    return Verdict::accept();
  return Verdict::refuse(
      isProduct(other)
          ? "the probabilities are the right operand of {0}, not its left"
          : "the probabilities pass through {0} before they weigh the values",
      describe(other));
}

static Verdict repeatsAdjacentHeads(Value query, BroadcastOp repeat,
                                    ReshapeOp merge) {
  int64_t rank = getRank(merge), heads = rank - 3;
  ScopedExtents extents;
  if (heads >= 0 && getRank(query) == rank &&
      getRank(repeat.getInput()) == rank + 1) {
    // [..., shared, 1, K, D] becomes [..., shared, group, K, D], then
    // [..., shared * group, K, D].
    SmallVector<Extent, 4> shape = extents->getShape(repeat.getInput());
    Extent group = extents->get(Axis{repeat, heads + 1});
    bool fits = shape[heads].getConstant() && group.getConstant() &&
                std::exchange(shape[heads + 1], group) == 1 &&
                shape == extents->getShape(repeat);
    shape[heads] = shape[heads] * group;
    shape.erase(shape.begin() + heads + 1);
    if (fits && shape == extents->getShape(merge) &&
        shape[heads] == extents->get(Axis{query, heads}))
      return Verdict::accept();
  }
  return Verdict::refuse("the block is fused, but {0} copies its heads: only "
                         "repeats in the order 0,0,1,1 are read in place",
                         describe(repeat));
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

static Attribute step(PatternRewriter &rewriter, StringRef kind) {
  return ScoreStepAttr::get(rewriter.getContext(),
                            *symbolizeScoreStepKind(kind));
}

static Attribute fillStep(PatternRewriter &rewriter, StringRef kind,
                          Value fill) {
  return ScoreStepAttr::get(rewriter.getContext(),
                            *symbolizeScoreStepKind(kind),
                            *getUniformValue(fill));
}

/// Puts a step before the others of `op`; two moderate scalar scales become
/// one.
template <typename Op>
static void prependStep(PatternRewriter &rewriter, Op op, ScoreStepAttr step,
                        Value operand) {
  SmallVector<Attribute> steps(op.getSteps().getValue());
  SmallVector<Value> operands = op.getStepOperands();
  if (step.getKind() == ScoreStepKind::Scale && !steps.empty() &&
      steps[0] == step && isScalar(operand) && isScalar(operands[0]) &&
      getElementTypeOrSelf(operand).isF32() && isModerate(operand) &&
      isModerate(operands[0])) {
    operands[0] = MulOp::create(rewriter, op.getLoc(), operand, operands[0]);
  } else {
    steps.insert(steps.begin(), step);
    operands.insert(operands.begin(), operand);
  }
  op.setStepsAttr(rewriter.getArrayAttr(steps));
  op.getStepOperandsMutable().assign(operands);
}

static Operation *prepend(PatternRewriter &rewriter, MaskedSoftmaxOp softmax,
                          Value scores, ScoreStepAttr step, Value operand) {
  MaskedSoftmaxOp copy = softmax.clone();
  copy.getInputMutable().set(scores);
  prependStep(rewriter, copy, step, operand);
  return rewriter.insert(copy);
}

static Value reciprocal(PatternRewriter &rewriter, Value value) {
  Location loc = value.getLoc();
  return DivOp::create(
      rewriter, loc,
      createScalar(rewriter, loc, getElementTypeOrSelf(value), 1), value);
}

/// Divides the scores by way of scales. A divisor whose reciprocal may not be a
/// normal number takes two: x / d = x · (1 / (d · k)) · k, for a power of two
/// k.
static Operation *prependDivision(PatternRewriter &rewriter,
                                  MaskedSoftmaxOp softmax, Value scores,
                                  Value divisor) {
  auto scale = ScoreStepAttr::get(rewriter.getContext(), ScoreStepKind::Scale);
  MaskedSoftmaxOp copy = softmax.clone();
  copy.getInputMutable().set(scores);
  if (!hasSafeReciprocal(divisor)) {
    Location loc = divisor.getLoc();
    Type type = getElementTypeOrSelf(divisor);
    auto number = [&](double value) {
      return createScalar(rewriter, loc, type, value);
    };
    Value size = MaxOp::create(rewriter, loc, divisor,
                               NegOp::create(rewriter, loc, divisor));
    Value isSmall =
        CompareOp::create(rewriter, loc, Predicate::Lt, size, number(1));
    Value up = number(1 / getRoundingError(type));
    Value power = SelectOp::create(rewriter, loc, isSmall, up, number(0.25));
    prependStep(rewriter, copy, scale, power);
    divisor = MulOp::create(rewriter, loc, divisor, power);
  }
  prependStep(rewriter, copy, scale, reciprocal(rewriter, divisor));
  return rewriter.insert(copy);
}

static Operation *withFlag(PatternRewriter &rewriter, MaskedSoftmaxOp softmax,
                           StringRef flag, Operation *replaced) {
  Operation *copy = softmax->clone();
  copy->setAttr(flag, rewriter.getUnitAttr());
  typedLike(copy->getResult(0), replaced->getResult(0));
  return rewriter.insert(copy);
}

static Attribute lastAxis(PatternRewriter &rewriter, Value value) {
  return rewriter.getI64IntegerAttr(getRank(value) - 1);
}

static Value atRankOf(PatternRewriter &rewriter, Value value, Value like) {
  return raiseRank(rewriter, value.getLoc(), value, getRank(like));
}

static Value transposed(PatternRewriter &rewriter, Value value) {
  return TransposeOp::create(rewriter, value.getLoc(), value,
                             swapLastAxes(getRank(value)));
}

/// Gives `attention` the flags and the places of what it replaces.
static void takeOver(PatternRewriter &rewriter, AttentionOp attention,
                     MaskedSoftmaxOp softmax, Operation *scores,
                     Operation *root) {
  attention.setNanToZero(softmax.getNanToZero());
  attention.setMaskedToZero(softmax.getMaskedToZero());
  attention.setByLogsumexp(softmax.getByLogsumexp());
  attention->setLoc(rewriter.getFusedLoc(
      {softmax.getLoc(), scores->getLoc(), root->getLoc()}));
}

static Operation *withOperand(PatternRewriter &rewriter, AttentionOp attention,
                              int64_t index, Value operand) {
  Operation *copy = attention->clone();
  copy->setOperand(index, operand);
  return rewriter.insert(copy);
}

static Operation *withScaled(PatternRewriter &rewriter, AttentionOp attention,
                             int64_t index, Value operand, Value scale) {
  AttentionOp copy = attention.clone();
  copy->setOperand(index, operand);
  prependStep(rewriter, copy,
              ScoreStepAttr::get(rewriter.getContext(), ScoreStepKind::Scale),
              scale);
  return rewriter.insert(copy);
}

static Value oneCopyOfEachHead(PatternRewriter &rewriter, BroadcastOp repeat,
                               ReshapeOp merge) {
  int64_t heads = getRank(merge) - 3;
  SmallVector<OpFoldResult> shape = merge.getMixedExtents();
  shape[heads] = rewriter.getIndexAttr(
      *ScopedExtents()->get(Axis{repeat, heads}).getConstant());
  return ReshapeOp::create(rewriter, merge.getLoc(), repeat.getInput(), shape);
}

//===----------------------------------------------------------------------===//
// Patterns whose ops PDLL cannot state
//===----------------------------------------------------------------------===//

/// Takes in a scale on the query or the key that lies before any number of
/// reshapes and transposes.
static LogicalResult absorbScaleBeforeViews(AttentionOp attention,
                                            PatternRewriter &rewriter) {
  for (int64_t index : {0, 1}) {
    SmallVector<Operation *> views;
    Value value = attention->getOperand(index);
    while (hasOneReader(value) &&
           isa_and_nonnull<ReshapeOp, TransposeOp>(value.getDefiningOp())) {
      views.push_back(value.getDefiningOp());
      value = views.back()->getOperand(0);
    }
    Operation *scaling = value.getDefiningOp();
    if (views.empty() || !hasOneReader(value) ||
        !isa_and_nonnull<MulOp, DivOp>(scaling))
      continue;
    Value factor = scaling->getOperand(1);
    if (!isScalar(factor) || !passes(canMoveToScores(factor)))
      continue;

    value = scaling->getOperand(0);
    for (Operation *view : llvm::reverse(views)) {
      SmallVector<Value> operands = view->getOperands();
      operands[0] = value;
      value = rebuild(rewriter, view, operands);
    }
    if (isa<DivOp>(scaling))
      factor = reciprocal(rewriter, factor);
    rewriter.replaceOp(attention,
                       withScaled(rewriter, attention, index, value, factor));
    return success();
  }
  return failure();
}

namespace {
/// Says why a masked softmax is not between two products. It never rewrites.
struct MissAttention : OpRewritePattern<MaskedSoftmaxOp> {
  using OpRewritePattern::OpRewritePattern;

  void initialize() { setDebugName("MissAttention"); }

  LogicalResult matchAndRewrite(MaskedSoftmaxOp softmax,
                                PatternRewriter &) const override {
    passes(isBetweenProducts(softmax));
    return failure();
  }
};
} // namespace

static void addNatives(Natives &natives) {
  natives.constraint("FollowsProduct", followsProduct);
  natives.constraint("PrecedesProduct", precedesProduct);
  natives.constraint("IsScalar", isScalar);
  natives.constraint("SwapsLastAxes", swapsLastAxes);
  natives.constraint("HasNoSteps", hasNoSteps);
  natives.constraint("IsComparison", isComparison);
  natives.constraint("ReducesRows", reducesRows);
  natives.constraint("IsLogSumExpOfRows", isLogSumExpOfRows);
  natives.constraint("CoversScores", coversScores);
  natives.constraint("CanMoveToScores", canMoveToScores);
  natives.constraint("HasConstantFill", hasConstantFill);
  natives.constraint("IsSafeDivisor", isSafeDivisor);
  natives.constraint("IsOnlyUsedByBoth", isOnlyUsedByBoth);
  natives.constraint("IsOverKeys", isOverKeys);
  natives.constraint("RepeatsAdjacentHeads", repeatsAdjacentHeads);
  natives.builder("Step", step);
  natives.builder("FillStep", fillStep);
  natives.builder("Prepend", prepend);
  natives.builder("WithFlag", withFlag);
  natives.builder("LastAxis", lastAxis);
  natives.builder("AtRankOf", atRankOf);
  natives.builder("Transposed", transposed);
  natives.builder("TakeOver", takeOver);
  natives.builder("WithOperand", withOperand);
  natives.builder("WithScaled", withScaled);
  natives.builder("OneCopyOfEachHead", oneCopyOfEachHead);
  natives.builder("Reciprocal", reciprocal);
  natives.builder("PrependDivision", prependDivision);
}

namespace scores {
#include "Transforms/Fuse/Attention/Scores.pdll.inc"
} // namespace scores
namespace attention {
#include "Transforms/Fuse/Attention/Attention.pdll.inc"
} // namespace attention

namespace mlir::qfuse {
void addAttention(std::vector<Fusion> &fusions) {
  fusions.push_back({"attention", Phase::Scores,
                     scores::populateGeneratedPDLLPatterns<>,
                     /*isCountedByUse=*/false, addNatives});
  fusions.push_back(
      {"attention", Phase::Attention, [](RewritePatternSet &patterns) {
         attention::populateGeneratedPDLLPatterns(patterns);
         patterns.add(absorbScaleBeforeViews);
         patterns.add<MissAttention>(patterns.getContext());
       }});
  // This entry only makes the name known: a masked softmax is what remains
  // where the rest of attention does not match.
  fusions.push_back(
      {"masked_softmax", Phase::Scores, [](RewritePatternSet &) {}});
}
} // namespace mlir::qfuse
