//===- QuantizationDetours.cpp - Quantize and dequantize in pieces --------===//
//
// Each rewrite is exact. Arithmetic that `qfuse.quantize` does differently,
// such as a product with the scale's reciprocal, stays in front of it.
//
//===----------------------------------------------------------------------===//

#include "Detours.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

namespace mlir::qfuse::raising {

/// The input of a `qfuse.map` whose body is one `OpType`.
template <typename OpType>
static Value getMapped(Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map || map.getInputs().size() != 1)
    return {};
  Value result = map.getBody()->getTerminator()->getOperand(0);
  auto op = result.getDefiningOp<OpType>();
  if (!op || op.getOperand() != map.getBody()->getArgument(0))
    return {};
  return map.getInputs()[0];
}

/// The `x` of `x * factor`.
static Value getScaled(Value tensor, double factor) {
  for (auto [x, other] : eitherOrder<MulOp>(tensor))
    if (getUniformValue(other) == factor)
      return x;
  return {};
}

/// TOSA has no op that rounds: torch-mlir takes the floor if the fraction is
/// under a half, or is a half and the floor is even, and else the ceiling.
static Value selectAsRoundEven(Raiser &b, SelectOp op,
                               ExtentAnalysis &analysis) {
  Value floor = op.getOnTrue(), x = getMapped<math::FloorOp>(floor);
  if (!x || getMapped<math::CeilOp>(op.getOnFalse()) != x ||
      !analysis.sameShape(x, op))
    return {};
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
  for (auto [below, tie] : eitherOrder<OrOp>(op.getCondition()))
    for (auto [atHalf, even] : eitherOrder<AndOp>(tie))
      if (comparesHalf(below, Predicate::Lt) &&
          comparesHalf(atHalf, Predicate::Eq) && testsEven(even))
        return b.map<math::RoundEvenOp>(x);
  return {};
}

static bool isWhole(double value) { return std::floor(value) == value; }

namespace {
/// The scale and the zero point of one quantization, as they are found.
class Parameters {
public:
  Parameters(Raiser &b, Type storage) : b(b), storage(storage) {}

  bool takeScale(Value tensor) {
    scale = asVector(tensor);
    return static_cast<bool>(scale);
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
    if (std::optional<double> uniform = getUniformValue(source))
      zeroPoint = b.scalar(storage, *uniform);
    else if (Value vector = asVector(tensor))
      zeroPoint = b.convert(vector, storage);
    return static_cast<bool>(zeroPoint);
  }

  bool hasZeroPoint() const { return static_cast<bool>(zeroPoint); }

  template <typename OpType>
  Value build(Value input, Type real) {
    Value one = scale ? scale : b.scalar(real, 1);
    return b.make<OpType>(input, one,
                          zeroPoint ? zeroPoint : b.scalar(storage, 0),
                          axis.value_or(0));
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

  /// Drops the axes of extent 1; at most one may be left.
  Value asVector(Value tensor) {
    if (std::optional<double> uniform = getUniformValue(tensor))
      return b.scalarLike(tensor, *uniform);
    SmallVector<OpFoldResult> extents;
    std::optional<int64_t> along = axis;
    for (auto [i, extent] : llvm::enumerate(getTensorType(tensor).getShape())) {
      if (extent == 1)
        continue;
      if (along && along != static_cast<int64_t>(i))
        return {};
      along = i;
      extents.push_back(b.getExtent(tensor, i));
    }
    axis = along;
    return b.reshape(tensor, extents);
  }

  Raiser &b;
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

static Value castAsQuantize(Raiser &b, CastOp op, ExtentAnalysis &analysis) {
  Type storage = getElementTypeOrSelf(op);
  Value x = op.getInput();
  if (!storage.isInteger(8) || !isRounded(x))
    return {};

  Parameters parameters(b, storage);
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
  if (!rounds || low > high || !analysis.sameShape(x, op))
    return {};
  if (auto ratio = x.getDefiningOp<DivOp>())
    if (analysis.sameShape(ratio.getLhs(), op) &&
        parameters.takeScale(ratio.getRhs()))
      x = ratio.getLhs();
  return b.clamp(parameters.build<QuantizeOp>(x, getElementTypeOrSelf(x)), low,
                 high);
}

/// Rebuilds `tensor` without the transpose that its arithmetic with constants
/// starts from, and sets `permutation` to that one's.
static Value untranspose(Raiser &b, Value tensor,
                         ArrayRef<int64_t> &permutation) {
  Operation *op = tensor.getDefiningOp();
  if (!op || !op->hasOneUse())
    return {};
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    permutation = transpose.getPermutation();
    return transpose.getInput();
  }
  SmallVector<Value> operands = op->getOperands();
  auto *data =
      llvm::find_if_not(operands, [](Value x) { return getConstant(x); });
  if (!isa<MulOp, DivOp, AddOp, CastOp>(op) || data == operands.end() ||
      !(*data = untranspose(b, *data, permutation)))
    return {};
  for (Value &operand : operands) {
    if (&operand == data || getRank(operand) == 0)
      continue;
    if (!getConstant(operand))
      return {};
    operand = b.transpose(operand, invertPermutationVector(permutation));
  }
  return rebuild(b, op, operands);
}

/// Brings a transpose next to the quantize that it can fuse with, past the
/// arithmetic that keeps another form's rounding.
static Value pullTranspose(Raiser &b, QuantizeOp op, ExtentAnalysis &) {
  if (op.getInput().getDefiningOp<TransposeOp>() ||
      getUniformValue(op.getScale()) != 1)
    return {};
  ArrayRef<int64_t> permutation;
  Value x = untranspose(b, op.getInput(), permutation);
  if (!x)
    return {};
  return rebuild(
      b, op, {b.transpose(x, permutation), op.getScale(), op.getZeroPoint()});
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

static Value productAsDequantize(Raiser &b, MulOp op,
                                 ExtentAnalysis &analysis) {
  Type real = getElementTypeOrSelf(op);
  if (!isa<FloatType>(real))
    return {};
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
    if (!bytes || !analysis.sameShape(bytes, op))
      continue;
    Parameters parameters(b, getElementTypeOrSelf(bytes));
    if (parameters.takeScale(scale) &&
        (!zeroPoint || parameters.takeZeroPoint(zeroPoint)))
      return parameters.build<DequantizeOp>(bytes, real);
  }
  return {};
}

void populateQuantizationDetours(RewritePatternSet &patterns,
                                 ExtentAnalysis &analysis) {
  addDetour(patterns, analysis, selectAsRoundEven);
  addDetour(patterns, analysis, castAsQuantize);
  addDetour(patterns, analysis, pullTranspose);
  addDetour(patterns, analysis, productAsDequantize);
}

} // namespace mlir::qfuse::raising
