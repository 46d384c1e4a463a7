//===- Canonicalize.cpp - Rewrites that are always exact ------------------===//

#include "Canonicalize.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "Support/Diagnostics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

LogicalResult qfuse::replaceWith(PatternRewriter &rewriter, Operation *op,
                                 Value value) {
  Type type = op->getResult(0).getType();
  if (!areCompatible(value.getType(), type))
    return failure();
  if (value.use_empty() && value.getDefiningOp<ExtentOpInterface>())
    value.setType(type);
  rewriter.replaceOp(op, createTypeCast(rewriter, op->getLoc(), value, type));
  return success();
}

LogicalResult qfuse::replaceWithConstant(PatternRewriter &rewriter,
                                         Operation *op, ElementsAttr value) {
  if (!value)
    return failure();
  return replaceWith(rewriter, op,
                     createConstant(rewriter, op->getLoc(), value));
}

LogicalResult qfuse::refine(PatternRewriter &rewriter, Operation *op,
                            function_ref<void(Operation *)> change,
                            FaultHandler onFault) {
  OwningOpRef<Operation *> trial = op->clone();
  change(trial.get());
  std::optional<std::string> fault = findFault(trial.get());
  trial = nullptr;
  if (!fault)
    rewriter.modifyOpInPlace(op, [&] { change(op); });
  else if (onFault)
    onFault(op, *fault);
  return success(!fault);
}

namespace {

/// A pattern on `Op`, an op or an interface, that may call `refine`.
template <typename Op, template <typename> class Base = OpRewritePattern>
struct Refinement : Base<Op> {
  using Function = LogicalResult (*)(Op, PatternRewriter &, FaultHandler);

  Refinement(MLIRContext *context, Function function, FaultHandler onFault,
             PatternBenefit benefit)
      : Base<Op>(context, benefit), function(function), onFault(onFault) {}

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    return function(op, rewriter, onFault);
  }

  Function function;
  FaultHandler onFault;
};

using ExtentRefinement =
    Refinement<ExtentOpInterface, OpInterfaceRewritePattern>;

} // namespace

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static LogicalResult composeTransposes(TransposeOp op,
                                       PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return failure();
  return replaceWith(
      rewriter, op,
      rewriter.createOrFold<TransposeOp>(
          op.getLoc(), inner.getInput(),
          applyPermutation(inner.getPermutation(), op.getPermutation())));
}

/// True if the transpose leaves the elements in their order.
static bool movesOnlyUnitAxes(TransposeOp op) {
  return llvm::is_sorted(
      llvm::filter_to_vector(op.getPermutation(), [&](int64_t axis) {
        return op.getInput().getType().getDimSize(axis) != 1;
      }));
}

static LogicalResult composeReshapes(ReshapeOp op, PatternRewriter &rewriter,
                                     FaultHandler onFault) {
  Operation *inner = op.getInput().getDefiningOp();
  auto transpose = dyn_cast_or_null<TransposeOp>(inner);
  if (!isa_and_nonnull<ReshapeOp>(inner) &&
      !(transpose && movesOnlyUnitAxes(transpose)))
    return failure();
  return refine(
      rewriter, op,
      [&](Operation *outer) { outer->setOperand(0, inner->getOperand(0)); },
      onFault);
}

static LogicalResult composeBroadcasts(BroadcastOp op,
                                       PatternRewriter &rewriter,
                                       FaultHandler onFault) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return failure();
  return refine(
      rewriter, op,
      [&](Operation *outer) { outer->setOperand(0, inner.getInput()); },
      onFault);
}

void qfuse::populateViewCompositionPatterns(RewritePatternSet &patterns,
                                            FaultHandler onFault) {
  MLIRContext *context = patterns.getContext();
  patterns.add(composeTransposes, 10);
  patterns.add<Refinement<ReshapeOp>>(context, composeReshapes, onFault, 10);
  patterns.add<Refinement<BroadcastOp>>(context, composeBroadcasts, onFault, 1);
}

/// Removes a reshape or broadcast that is given its input's own extents. Equal
/// types do not show that, since dynamic extents may differ.
template <typename Op>
static LogicalResult removeIfGivenOwnShape(Op op, PatternRewriter &rewriter) {
  Value input = op.getInput();
  if (getRank(input) != getRank(op))
    return failure();
  for (auto [axis, extent] : llvm::enumerate(op.getMixedExtents())) {
    auto value = dyn_cast<Value>(extent);
    auto dim = value ? value.template getDefiningOp<tensor::DimOp>() : nullptr;
    if (dim ? dim.getSource() != input ||
                  dim.getConstantIndex() != static_cast<int64_t>(axis)
            : getTensorType(input).isDynamicDim(axis) ||
                  getConstantIntValue(extent) !=
                      getTensorType(input).getDimSize(axis))
      return failure();
  }
  return replaceWith(rewriter, op, input);
}

/// The folder cannot remove an op whose result is more static than its input.
static LogicalResult removeIdentityTranspose(TransposeOp op,
                                             PatternRewriter &rewriter) {
  if (!isIdentityPermutation(op.getPermutation()))
    return failure();
  return replaceWith(rewriter, op, op.getInput());
}

//===----------------------------------------------------------------------===//
// Static extents
//===----------------------------------------------------------------------===//

LogicalResult qfuse::refineResultShape(PatternRewriter &rewriter, Operation *op,
                                       ArrayRef<int64_t> shape,
                                       FaultHandler onFault) {
  Value result = op->getResult(0);
  RankedTensorType type = getTensorType(result);
  auto change = [&](Operation *refined) {
    refined->getResult(0).setType(type.clone(shape));
  };
  if (type.getShape() == shape || failed(refine(rewriter, op, change, onFault)))
    return failure();
  rewriter.setInsertionPointAfter(op);
  auto cast = tensor::CastOp::create(rewriter, op->getLoc(), type, result);
  rewriter.replaceAllUsesExcept(result, cast, cast);
  return success();
}

/// Puts the extents that the operands' types imply into the result's type.
static LogicalResult inferResultShape(ExtentOpInterface op,
                                      PatternRewriter &rewriter,
                                      FaultHandler onFault) {
  if (!isa<QFuseDialect>(op->getDialect()))
    return failure();
  SmallVector<int64_t> shape(getTensorType(op->getResult(0)).getShape());
  for (auto [extent, rule] : llvm::zip_equal(shape, op.getExtentRules()))
    if (ShapedType::isDynamic(extent))
      extent = rule.getStaticExtent();
  return refineResultShape(rewriter, op, shape, onFault);
}

/// Reads past casts that only forget static extents.
static LogicalResult skipOperandCasts(ExtentOpInterface op,
                                      PatternRewriter &rewriter,
                                      FaultHandler onFault) {
  if (!isa<QFuseDialect>(op->getDialect()))
    return failure();
  SmallVector<Value> sources = op->getOperands();
  for (Value &source : sources)
    if (auto cast = source.getDefiningOp<tensor::CastOp>();
        tensor::canFoldIntoConsumerOp(cast))
      source = cast.getSource();
  if (llvm::equal(sources, op->getOperands()))
    return failure();
  return refine(
      rewriter, op, [&](Operation *refined) { refined->setOperands(sources); },
      onFault);
}

template <typename Op>
static LogicalResult foldGivenExtents(Op op, PatternRewriter &rewriter,
                                      FaultHandler onFault) {
  auto extents = splitExtents(op.getMixedExtents());
  if (extents.second.size() == op.getExtents().size())
    return failure();
  return refine(
      rewriter, op,
      [&](Operation *refined) {
        cast<Op>(refined).setStaticExtents(extents.first);
        cast<Op>(refined).getExtentsMutable().assign(extents.second);
      },
      onFault);
}

void qfuse::populateStaticExtentPatterns(RewritePatternSet &patterns,
                                         FaultHandler onFault) {
  MLIRContext *context = patterns.getContext();
  PatternBenefit benefit = 100;
  patterns.add<ExtentRefinement>(context, skipOperandCasts, onFault, benefit);
  patterns.add<Refinement<ReshapeOp>>(context, foldGivenExtents<ReshapeOp>,
                                      onFault, benefit);
  patterns.add<Refinement<BroadcastOp>>(context, foldGivenExtents<BroadcastOp>,
                                        onFault, benefit);
  patterns.add<Refinement<CausalMaskOp>>(
      context, foldGivenExtents<CausalMaskOp>, onFault, benefit);
}

//===----------------------------------------------------------------------===//
// Elementwise identities
//===----------------------------------------------------------------------===//

/// The right operand's value if it has rank 0, and so cannot enlarge the left.
static std::optional<double> getScalarRhs(Operation *op) {
  Value rhs = op->getOperand(1);
  return getRank(rhs) == 0 ? getUniformValue(rhs) : std::nullopt;
}

template <typename Op>
static LogicalResult removeOne(Op op, PatternRewriter &rewriter) {
  if (getScalarRhs(op) != 1)
    return failure();
  return replaceWith(rewriter, op, op.getLhs());
}

/// Adding +0.0, or subtracting -0.0, turns -0.0 into +0.0, so those stay.
template <typename Op>
static LogicalResult removeNeutralZero(Op op, PatternRewriter &rewriter) {
  std::optional<double> rhs = getScalarRhs(op);
  if (rhs != 0 || (getElementTypeOrSelf(op).isFloat() &&
                   std::signbit(*rhs) != std::is_same_v<Op, AddOp>))
    return failure();
  return replaceWith(rewriter, op, op.getLhs());
}

template <typename Op>
static LogicalResult removeInvolution(Op op, PatternRewriter &rewriter) {
  auto inner = op.getInput().template getDefiningOp<Op>();
  return inner ? replaceWith(rewriter, op, inner.getInput()) : failure();
}

/// True if `to` holds every value of `from`, and tells 0 from the rest.
static bool holdsAll(Type to, Type from) {
  if (from.isInteger(1))
    return true;
  unsigned toWidth = to.getIntOrFloatBitWidth();
  unsigned fromWidth = from.getIntOrFloatBitWidth();
  if (from.isFloat())
    return to.isFloat() && toWidth > fromWidth;
  return to.isInteger() && toWidth > fromWidth &&
         (from.isUnsignedInteger() || !to.isUnsignedInteger());
}

static LogicalResult removeRoundTrip(CastOp op, PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<CastOp>();
  if (!inner)
    return failure();
  Type from = getElementTypeOrSelf(inner.getInput());
  Type via = getElementTypeOrSelf(inner), to = getElementTypeOrSelf(op);
  if (from != to ||
      !(holdsAll(via, from) || getSignless(via) == getSignless(to)))
    return failure();
  return replaceWith(rewriter, op, inner.getInput());
}

/// A cast depends only on its input's value and on whether that is a float, and
/// a widening cast keeps both.
static LogicalResult skipWideningCast(CastOp op, PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<CastOp>();
  if (!inner || !holdsAll(getElementTypeOrSelf(inner),
                          getElementTypeOrSelf(inner.getInput())))
    return failure();
  return replaceWith(rewriter, op,
                     createCast(rewriter, op.getLoc(), inner.getInput(),
                                getElementTypeOrSelf(op)));
}

void qfuse::populateElementwiseIdentityPatterns(RewritePatternSet &patterns,
                                                PatternBenefit benefit) {
  patterns.add(removeOne<MulOp>, benefit);
  patterns.add(removeOne<DivOp>, benefit);
  patterns.add(removeOne<PowOp>, benefit);
  patterns.add(removeInvolution<NotOp>, benefit);
  patterns.add(removeRoundTrip, benefit);
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

/// What `evaluateConstant` reads to get `value`; null if it cannot.
static ElementsAttr getStoredConstant(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  return getConstant(transpose ? transpose.getInput() : value);
}

namespace {

struct FoldElementwise : OpInterfaceRewritePattern<ExtentOpInterface> {
  FoldElementwise(MLIRContext *context, FoldingScope scope)
      : OpInterfaceRewritePattern(context, /*benefit=*/50), scope(scope) {}

  LogicalResult matchAndRewrite(ExtentOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (!op->hasTrait<Pointwise>() && !isa<QuantizeOp, DequantizeOp>(*op))
      return failure();
    RankedTensorType type = getTensorType(op->getResult(0));
    if (!type.hasStaticShape() || !countBytes(type) ||
        !llvm::all_of(op->getOperands(), getStoredConstant))
      return failure();
    if (!scope.quantized &&
        getElementTypeOrSelf(op->getOperand(0)).isInteger(8))
      return failure();
    int64_t limit = kSmallConstant;
    for (Value operand : op->getOperands())
      if (scope.weights && getTensorType(operand).hasStaticShape())
        limit = std::max(limit, getTensorType(operand).getNumElements());
    if (type.getNumElements() > limit)
      return failure();
    return replaceWithConstant(rewriter, op, evaluateElementwise(op));
  }

  FoldingScope scope;
};

} // namespace

void qfuse::populateElementwiseFoldingPatterns(RewritePatternSet &patterns,
                                               FoldingScope scope) {
  patterns.add<FoldElementwise>(patterns.getContext(), scope);
}

static LogicalResult foldSmallTranspose(TransposeOp op,
                                        PatternRewriter &rewriter) {
  ElementsAttr input = getConstant(op.getInput());
  if (!input || input.size() > kSmallConstant)
    return failure();
  return replaceWithConstant(rewriter, op,
                             transposeConstant(input, op.getPermutation()));
}

void QFuseDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  populateViewCompositionPatterns(patterns, /*onFault=*/nullptr);
  populateStaticExtentPatterns(patterns, /*onFault=*/nullptr);
  populateElementwiseIdentityPatterns(patterns, /*benefit=*/15);
  populateElementwiseFoldingPatterns(patterns, FoldingScope());
  patterns.add<ExtentRefinement>(getContext(), inferResultShape,
                                 /*onFault=*/nullptr, /*benefit=*/100);
  patterns.add(removeIfGivenOwnShape<ReshapeOp>);
  patterns.add(removeIfGivenOwnShape<BroadcastOp>);
  patterns.add(removeIdentityTranspose);
  patterns.add(removeNeutralZero<AddOp>);
  patterns.add(removeNeutralZero<SubOp>);
  patterns.add(removeInvolution<NegOp>);
  patterns.add(skipWideningCast);
  patterns.add(foldSmallTranspose);
}
