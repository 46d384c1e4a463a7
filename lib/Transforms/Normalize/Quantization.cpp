//===- Quantization.cpp - Quantize and dequantize in pieces ---------------===//
//
// Each rewrite is exact. Arithmetic that `qfuse.quantize` does differently,
// such as a product with the scale's reciprocal, stays in front of it.
//
//===----------------------------------------------------------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "Dialect/QFuse/IR/Ranges.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

/// The `x` of `x * factor`.
static Value getScaled(Value tensor, double factor) {
  for (auto [x, other] : eitherOrder<MulOp>(tensor))
    if (getUniformValue(other) == factor)
      return x;
  return {};
}

/// TOSA has no op that rounds: torch-mlir takes the floor if the fraction is
/// under a half, or is a half and the floor is even, and else the ceiling.
static LogicalResult selectAsRoundEven(SelectOp op, PatternRewriter &rewriter) {
  Value floor = op.getOnTrue(), x = getMapped<math::FloorOp>(floor);
  if (!x || getMapped<math::CeilOp>(op.getOnFalse()) != x ||
      !ScopedExtents()->sameShape(x, op))
    return failure();
  auto comparesHalf = [&](Value test, Predicate predicate) {
    auto compare = test.getDefiningOp<CompareOp>();
    auto fraction = compare ? compare.getLhs().getDefiningOp<SubOp>() : nullptr;
    return fraction && fraction.getLhs() == x && fraction.getRhs() == floor &&
           compare.getPredicate() == predicate &&
           getUniformValue(compare.getRhs()) == 0.5;
  };
  auto testsEven = [&](Value test) {
    auto compare = test.getDefiningOp<CompareOp>();
    if (!compare || compare.getPredicate() != Predicate::Eq ||
        compare.getLhs() != floor)
      return false;
    Value pairs = getScaled(compare.getRhs(), 2);
    Value halved = pairs ? getMapped<math::FloorOp>(pairs) : Value();
    return halved && getScaled(halved, 0.5) == floor;
  };
  auto round = [](OpBuilder &builder, Location loc, ValueRange scalars) {
    return Value(math::RoundEvenOp::create(builder, loc, scalars[0]));
  };
  for (auto [below, tie] : eitherOrder<OrOp>(op.getCondition()))
    for (auto [atHalf, even] : eitherOrder<AndOp>(tie))
      if (comparesHalf(below, Predicate::Lt) &&
          comparesHalf(atHalf, Predicate::Eq) && testsEven(even))
        return replaceWith(rewriter, op,
                           MapOp::create(rewriter, op.getLoc(), x,
                                         getElementTypeOrSelf(x), round));
  return failure();
}

static bool isWhole(double value) { return std::floor(value) == value; }

namespace {
/// The scale and the zero point of one quantization, as they are found.
class FoundParameters {
public:
  explicit FoundParameters(Type storage) : storage(storage) {}

  bool takeScale(Value tensor) {
    if (!takeAxis(tensor))
      return false;
    scale = tensor;
    return true;
  }

  /// Takes a tensor whose values are provably ones of the storage type.
  bool takeZeroPoint(Value tensor) {
    Value source = tensor;
    while (Operation *op = source.getDefiningOp()) {
      Type type = getElementTypeOrSelf(source);
      bool keepsValues = isa<CastOp>(op) && type.getIntOrFloatBitWidth() > 8 &&
                         !type.isUnsignedInteger();
      if (!keepsValues && !isa<ReshapeOp>(op))
        break;
      source = op->getOperand(0);
    }
    if (getElementTypeOrSelf(source) != storage && !fitsStorage(source))
      return false;
    if (!getUniformValue(source) && !takeAxis(tensor))
      return false;
    zeroPoint = getUniformValue(source) ? source : tensor;
    return true;
  }

  bool hasZeroPoint() const { return static_cast<bool>(zeroPoint); }

  std::optional<double> getUniformZeroPoint() const {
    return zeroPoint ? getUniformValue(zeroPoint) : 0.0;
  }

  template <typename OpType>
  Value build(PatternRewriter &rewriter, Location loc, Value input, Type real) {
    auto get = [&](Value tensor, Type type, double absent) {
      std::optional<double> uniform = tensor ? getUniformValue(tensor) : absent;
      if (uniform)
        return createScalar(rewriter, loc, type, *uniform);
      Value vector = getVectorAxis(tensor)
                         ? createVector(rewriter, tensor)
                         : rewriter.createOrFold<ReshapeOp>(
                               loc, tensor, ArrayRef<OpFoldResult>());
      return createCast(rewriter, loc, vector, type);
    };
    Value scales = get(scale, real, 1);
    return OpType::create(rewriter, loc, input, scales,
                          get(zeroPoint, storage, 0), axis.value_or(0));
  }

private:
  bool fitsStorage(Value tensor) const {
    ElementsAttr constant = getConstant(tensor);
    if (!constant)
      return false;
    ConstantData data(constant);
    return llvm::all_of(
        llvm::seq(data.isSplat() ? 1 : data.size()), [&](int64_t i) {
          double value = data.getDouble(i);
          return isWhole(value) && value >= getLowest(storage) &&
                 value <= getHighest(storage);
        });
  }

  /// Takes a tensor that varies along one axis at most, the same for both.
  bool takeAxis(Value tensor) {
    ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
    if (isUniform(tensor) || llvm::count(shape, 1) == getRank(tensor))
      return true;
    std::optional<int64_t> along = getVectorAxis(tensor);
    if (!along || (axis && axis != along))
      return false;
    axis = along;
    return true;
  }

  Type storage;
  Value scale, zeroPoint;
  std::optional<int64_t> axis;
};
} // namespace

/// True if `tensor` is a rounded number, perhaps shifted and clamped since.
static bool isRounded(Value tensor, bool mayBeShifted = true) {
  while (auto clamp = tensor.getDefiningOp<ClampOp>()) {
    if (!isWhole(clamp.getLow()) || !isWhole(clamp.getHigh()))
      return false;
    tensor = clamp.getInput();
  }
  if (mayBeShifted)
    for (auto [x, shift] : eitherOrder<AddOp>(tensor))
      if (isRounded(x, /*mayBeShifted=*/false))
        return true;
  return static_cast<bool>(getMapped<math::RoundEvenOp>(tensor));
}

/// One op, so that a transpose can move past it.
static Value replaceNaN(PatternRewriter &rewriter, Value tensor,
                        double number) {
  Type type = getElementTypeOrSelf(tensor);
  auto replace = [&](OpBuilder &builder, Location loc, ValueRange x) -> Value {
    Value isNaN = arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::UNO,
                                        x[0], x[0]);
    Value other = arith::ConstantOp::create(builder, loc,
                                            builder.getFloatAttr(type, number));
    return arith::SelectOp::create(builder, loc, isNaN, other, x[0]);
  };
  return MapOp::create(rewriter, tensor.getLoc(), tensor, type, replace);
}

template <bool NaNBecomesZero>
static LogicalResult castAsQuantize(CastOp op, PatternRewriter &rewriter) {
  Type storage = getElementTypeOrSelf(op);
  Value x = op.getInput();
  // A scalar is a zero point, which the dynamic int8 patterns match as it is.
  if (!storage.isInteger(8) || (NaNBecomesZero && getRank(x) == 0) ||
      !isRounded(x))
    return failure();

  FoundParameters parameters(storage);
  double low = getLowest(storage), high = getHighest(storage);
  bool rounds = false;
  // Each round takes off one clamp, rounding or shift.
  while (!parameters.hasZeroPoint() && isRounded(x)) {
    if (auto clamp = x.getDefiningOp<ClampOp>()) {
      low = std::max(low, clamp.getLow());
      high = std::min(high, clamp.getHigh());
      x = clamp.getInput();
    } else if (Value unrounded = getMapped<math::RoundEvenOp>(x)) {
      rounds = true;
      x = unrounded;
    } else {
      auto sum = x.getDefiningOp<AddOp>();
      bool first = isRounded(sum.getLhs(), /*mayBeShifted=*/false);
      if (!parameters.takeZeroPoint(first ? sum.getRhs() : sum.getLhs()))
        break;
      x = first ? sum.getLhs() : sum.getRhs();
      rounds = true;
      if (Value unrounded = getMapped<math::RoundEvenOp>(x))
        x = unrounded;
    }
  }
  ScopedExtents extents;
  if (!rounds || low > high || !extents->sameShape(x, op))
    return failure();
  if (NaNBecomesZero && (low > 0 || high < 0))
    return failure();
  if (NaNBecomesZero && getLowest(storage) != 0) {
    std::optional<double> zeroPoint = parameters.getUniformZeroPoint();
    if (!zeroPoint)
      return failure();
    x = replaceNaN(rewriter, x, -*zeroPoint);
  }
  // A quantize divides 16-bit floats in f32, without rounding the quotient.
  if (auto ratio = x.getDefiningOp<DivOp>())
    if (ratio.getType().getElementTypeBitWidth() >= 32 &&
        extents->sameShape(ratio.getLhs(), op) &&
        parameters.takeScale(ratio.getRhs()))
      x = ratio.getLhs();

  Location loc = op.getLoc();
  x = parameters.build<QuantizeOp>(rewriter, loc, x, getElementTypeOrSelf(x));
  if (low > getLowest(storage))
    x = MaxOp::create(rewriter, loc, x,
                      createScalar(rewriter, loc, storage, low));
  if (high < getHighest(storage))
    x = MinOp::create(rewriter, loc, x,
                      createScalar(rewriter, loc, storage, high));
  return replaceWith(rewriter, op, x);
}

/// Brings a transpose next to the quantize that it can fuse with, past the
/// arithmetic with constants that keeps another form's rounding.
static LogicalResult pullTranspose(QuantizeOp op, PatternRewriter &rewriter) {
  if (getUniformValue(op.getScale()) != 1)
    return failure();
  SmallVector<Operation *> steps;
  Value x = op.getInput();
  while (x.hasOneUse() && isa_and_present<MulOp, DivOp, AddOp, CastOp, MapOp>(
                              x.getDefiningOp())) {
    steps.push_back(x.getDefiningOp());
    auto data = llvm::filter_to_vector(
        SmallVector<Value>(steps.back()->getOperands()),
        [](Value operand) { return !getConstant(operand); });
    if (data.size() != 1)
      return failure();
    x = data.front();
  }
  auto transpose = x.getDefiningOp<TransposeOp>();
  if (steps.empty() || !transpose || !x.hasOneUse())
    return failure();

  ArrayRef<int64_t> permutation = transpose.getPermutation();
  x = transpose.getInput();
  for (Operation *step : llvm::reverse(steps)) {
    SmallVector<Value> operands = step->getOperands();
    for (Value &operand : operands) {
      if (!getConstant(operand))
        operand = x;
      else if (getRank(operand) > 0)
        operand = TransposeOp::create(rewriter, op.getLoc(), operand,
                                      invertPermutationVector(permutation));
    }
    x = rebuild(rewriter, step, operands);
  }
  x = TransposeOp::create(rewriter, op.getLoc(), x, permutation);
  rewriter.modifyOpInPlace(op, [&] { op.getInputMutable().set(x); });
  return success();
}

/// Keeps a rounding and its cast to 8 bits together.
static LogicalResult castBeforeTransposing(CastOp op,
                                           PatternRewriter &rewriter) {
  Type storage = getElementTypeOrSelf(op);
  if (!storage.isInteger(8))
    return failure();
  SmallVector<Operation *> steps;
  Value x = op.getInput();
  while (hasOneReader(x) &&
         isa_and_present<AddOp, ClampOp>(x.getDefiningOp())) {
    steps.push_back(x.getDefiningOp());
    if (isa<AddOp>(steps.back()) && getRank(steps.back()->getOperand(1)) != 0)
      return failure();
    x = steps.back()->getOperand(0);
  }
  auto transpose = x.getDefiningOp<TransposeOp>();
  if (!transpose || !hasOneReader(transpose) ||
      !isRounded(transpose.getInput()))
    return failure();
  x = transpose.getInput();
  for (Operation *step : llvm::reverse(steps)) {
    SmallVector<Value> operands = step->getOperands();
    operands[0] = x;
    x = rebuild(rewriter, step, operands);
  }
  Value stored = createCast(rewriter, op.getLoc(), x, storage);
  return replaceWith(rewriter, op,
                     TransposeOp::create(rewriter, transpose.getLoc(), stored,
                                         transpose.getPermutation()));
}

/// Brings a transpose next to a quantize whose range is narrowed after it, as
/// to [-127, 127].
static LogicalResult boundAfterTransposing(TransposeOp op,
                                           PatternRewriter &rewriter) {
  auto isBound = [](Value tensor) {
    Operation *bound = tensor.getDefiningOp();
    return isa_and_present<MaxOp, MinOp>(bound) && hasOneReader(tensor) &&
           getRank(bound->getOperand(1)) == 0;
  };
  if (!isBound(op.getInput()) || isLayoutChange(op))
    return failure();
  Operation *bound = op.getInput().getDefiningOp();
  Value input = bound->getOperand(0);
  Value first = isBound(input) ? input.getDefiningOp()->getOperand(0) : input;
  if (!first.getDefiningOp<QuantizeOp>() || !hasOneReader(first))
    return failure();
  return replaceWith(
      rewriter, op,
      rebuild(rewriter, bound,
              {rebuild(rewriter, op, input), bound->getOperand(1)}));
}

/// The 8-bit tensor that a cast widens.
static Value getBytes(Value tensor) {
  auto widen = tensor.getDefiningOp<CastOp>();
  if (!widen || !getElementTypeOrSelf(widen.getInput()).isInteger(8) ||
      widen.getType().getElementTypeBitWidth() <= 8)
    return {};
  if (!getElementTypeOrSelf(widen).isUnsignedInteger())
    return widen.getInput();
  return {};
}

static LogicalResult productAsDequantize(MulOp op, PatternRewriter &rewriter) {
  Type real = getElementTypeOrSelf(op);
  if (!isa<FloatType>(real))
    return failure();
  for (auto [steps, scale] : eitherOrder<MulOp>(op)) {
    // The zero point is subtracted before or after the cast to a float.
    Value zeroPoint, bytes = getBytes(steps);
    if (auto toFloat = steps.getDefiningOp<CastOp>(); toFloat && !bytes) {
      steps = toFloat.getInput();
      bytes = getBytes(steps);
    }
    if (auto difference = steps.getDefiningOp<SubOp>()) {
      bytes = getBytes(difference.getLhs());
      zeroPoint = difference.getRhs();
    }
    if (!bytes || !ScopedExtents()->sameShape(bytes, op))
      continue;
    FoundParameters parameters(getElementTypeOrSelf(bytes));
    if (parameters.takeScale(scale) &&
        (!zeroPoint || parameters.takeZeroPoint(zeroPoint)))
      return replaceWith(
          rewriter, op,
          parameters.build<DequantizeOp>(rewriter, op.getLoc(), bytes, real));
  }
  return failure();
}

void qfuse::populateDequantizePatterns(RewritePatternSet &patterns) {
  patterns.add(productAsDequantize);
}

void qfuse::populateExactQuantizePatterns(RewritePatternSet &patterns) {
  patterns.add(castAsQuantize</*NaNBecomesZero=*/true>);
  patterns.add(pullTranspose);
  patterns.add(castBeforeTransposing);
  patterns.add(boundAfterTransposing);
}

void qfuse::populateQuantizePatterns(RewritePatternSet &patterns) {
  patterns.add(selectAsRoundEven);
  patterns.add(castAsQuantize</*NaNBecomesZero=*/false>);
  patterns.add(pullTranspose);
}
