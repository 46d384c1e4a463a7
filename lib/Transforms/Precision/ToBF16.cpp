//===- ToBF16.cpp - Gives the heavy ops bf16 tensors ----------------------===//

#include "Passes.h"

#include "Dialect/QFuse/Folding/Folding.h"
#include "Support/ExcessPrecision.h"
#include "Support/Memory.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_TOBF16PASS
#include "Transforms/Precision/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

static constexpr double kLowestBF16 = -0x1.fep127;
static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static bool holdsF32(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         getElementTypeOrSelf(value).isF32();
}

/// The bf16 tensor that `value` was widened from, or null.
static Value getNarrowSource(Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  if (cast && getElementTypeOrSelf(cast.getInput()).isBF16())
    return cast.getInput();
  return nullptr;
}

static bool isConverted(Operation *op) {
  if (op->getNumResults() != 1 || !holdsF32(op->getResult(0)))
    return false;
  // A view of a converted op's result keeps its type.
  if (isa<TransposeOp, ReshapeOp, tensor::ExtractSliceOp>(op))
    return getNarrowSource(op->getOperand(0)) != nullptr;
  // Nor does a maximum round anything.
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getKind() == PoolKind::Max && getNarrowSource(pool.getInput());
  // Scores that are rounded to 8 bits need their scale exactly.
  if (auto attention = dyn_cast<AttentionOp>(op))
    return llvm::none_of(attention.getSteps().getAsRange<ScoreStepAttr>(),
                         [](ScoreStepAttr step) {
                           return step.getKind() == ScoreStepKind::Round;
                         });
  return isa<MatMulOp, FusedMatMulOp, ConvOp, FusedConvOp, BNReluOp>(op);
}

/// Whether `value` exists in f32 even once all ops are converted.
static bool isNeededWide(Value value) {
  return !getNarrowSource(value) ||
         llvm::any_of(value.getUsers(), [](Operation *user) {
           return !isa<tensor::DimOp>(user) && !isConverted(user);
         });
}

namespace {

class Narrower {
public:
  void convert(Operation *op);

private:
  Value narrow(Value value);
  Value build(Value value);
  void keepMasksFinite(AttentionOp attention);

  DenseMap<Value, Value> narrowed;
};

} // namespace

Value Narrower::narrow(Value value) {
  if (Value known = narrowed.lookup(value))
    return known;
  Value result = build(value);
  return narrowed[value] = result;
}

Value Narrower::build(Value value) {
  if (Value source = getNarrowSource(value))
    return source;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Location loc = value.getLoc();
  if (auto transpose = value.getDefiningOp<TransposeOp>())
    return TransposeOp::create(builder, loc, narrow(transpose.getInput()),
                               transpose.getPermutation());
  Value cast = createCast(builder, loc, value, builder.getBF16Type());
  if (getConstant(value))
    if (ElementsAttr folded = evaluateElementwise(cast.getDefiningOp()))
      return createConstant(builder, loc, folded);
  return cast;
}

/// A fully masked row is the mean of the values under a finite mask, and NaN
/// under an infinite one.
void Narrower::keepMasksFinite(AttentionOp attention) {
  OpBuilder builder(attention);
  Location loc = attention.getLoc();
  SmallVector<Attribute> steps;
  for (auto [step, operand] :
       llvm::zip_equal(attention.getSteps().getAsRange<ScoreStepAttr>(),
                       attention.getStepOperandsMutable())) {
    double fill = step.getFill();
    steps.push_back(ScoreStepAttr::get(
        builder.getContext(), step.getKind(),
        fill < kLowestBF16 && fill != -kInfinity ? kLowestBF16 : fill));
    if (step.getKind() != ScoreStepKind::Add)
      continue;
    Value mask = operand.get();
    Value infinite = CompareOp::create(
        builder, loc, Predicate::Eq, mask,
        createScalar(builder, loc, builder.getF32Type(), -kInfinity));
    Value finite = ClampOp::create(builder, loc, mask, kLowestBF16, kInfinity);
    operand.set(SelectOp::create(builder, loc, infinite, mask, finite));
  }
  attention.setStepsAttr(builder.getArrayAttr(steps));
}

void Narrower::convert(Operation *op) {
  if (auto attention = dyn_cast<AttentionOp>(op))
    keepMasksFinite(attention);
  OpBuilder builder(op);
  bool isProduct = isa<MatMulOp, FusedMatMulOp, ConvOp, FusedConvOp>(op);
  if (isProduct)
    op->setAttr(kExcessPrecisionAttr, builder.getUnitAttr());
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    if (!holdsF32(value))
      continue;
    // The kernel adds a bias or a residual in f32, and can read it so.
    bool isAdded = isProduct && operand.getOperandNumber() >= 2;
    operand.set(
        isAdded && isNeededWide(value)
            ? createCast(builder, op->getLoc(), value, builder.getBF16Type())
            : narrow(value));
  }
  builder.setInsertionPointAfter(op);
  Value result = op->getResult(0);
  RankedTensorType wide = getTensorType(result);
  result.setType(wide.clone(builder.getBF16Type()));
  auto widened = CastOp::create(builder, op->getLoc(), wide, result);
  result.replaceAllUsesExcept(widened, widened);
}

namespace {

struct ToBF16 : qfuse::impl::ToBF16PassBase<ToBF16> {
  void runOnOperation() override {
    ShortageWatch memory;
    Narrower narrower;
    getOperation()->walk([&](Operation *op) {
      if (isConverted(op))
        narrower.convert(op);
    });
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
    if (memory.ranOut())
      signalPassFailure();
  }
};

} // namespace
