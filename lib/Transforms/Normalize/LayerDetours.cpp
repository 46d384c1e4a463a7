//===- LayerDetours.cpp - Explicit padding, and softmax's variants --------===//

#include "Detours.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace mlir::qfuse::raising {
namespace {
/// A tensor with a border of one value around it.
struct Padded {
  Value inner;
  SmallVector<int64_t> low, high;
  double value;
};
} // namespace

static std::optional<Padded> readPad(tensor::PadOp pad) {
  Value border = pad.getConstantPaddingValue();
  TypedAttr constant;
  if (!border || !matchPattern(border, m_Constant(&constant)) ||
      !isa<FloatAttr, IntegerAttr>(constant))
    return std::nullopt;
  auto low = getConstantIntValues(pad.getMixedLowPad());
  auto high = getConstantIntValues(pad.getMixedHighPad());
  if (!low || !high)
    return std::nullopt;
  auto real = dyn_cast<FloatAttr>(constant);
  return Padded{pad.getSource(), *low, *high,
                real ? real.getValueAsDouble()
                     : cast<IntegerAttr>(constant).getValue().getSExtValue()};
}

/// Moves a pad below the transposes and the zero-point arithmetic that follow
/// it, and rebuilds those.
static std::optional<Padded> findPad(Raiser &b, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto pad = dyn_cast_or_null<tensor::PadOp>(op))
    return readPad(pad);
  if (!isa_and_present<TransposeOp, CastOp, SubOp, DequantizeOp>(op))
    return std::nullopt;
  std::optional<Padded> padded = findPad(b, op->getOperand(0));
  if (!padded)
    return std::nullopt;

  Type from = getElementTypeOrSelf(padded->inner);
  Type to = getElementTypeOrSelf(tensor);
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    applyPermutationToVector(padded->low, transpose.getPermutation());
    applyPermutationToVector(padded->high, transpose.getPermutation());
  } else if (isa<CastOp>(op)) {
    if (!from.isInteger(8) || to.isInteger(1))
      return std::nullopt;
    if (to.isUnsignedInteger(8) && padded->value < 0)
      padded->value += 256;
    if (padded->value < getLowest(to) || padded->value > getHighest(to))
      return std::nullopt;
  } else {
    Value zeroPoint = op->getOperands().back();
    if (getRank(zeroPoint) != 0 || !std::isfinite(padded->value) ||
        getUniformValue(zeroPoint) != padded->value)
      return std::nullopt;
    padded->value = 0;
  }
  SmallVector<Value> operands = op->getOperands();
  operands[0] = padded->inner;
  padded->inner = rebuild(b, op, operands);
  return padded;
}

/// Whether the op's own padding acts as a border of `value` does.
static bool padsWith(ConvOp, double value) { return value == 0; }

static bool padsWith(PoolOp op, double value) {
  if (op.getKind() == PoolKind::Max)
    return value <= getLowest(getElementTypeOrSelf(op));
  return value == 0 && (op.getKind() == PoolKind::AverageWithPadding ||
                        *llvm::max_element(op.getPadding()) == 0);
}

template <typename OpType>
static Value absorbPad(Raiser &b, OpType op, ExtentAnalysis &) {
  std::optional<Padded> padded = findPad(b, op.getInput());
  if (!padded || !padsWith(op, padded->value))
    return {};
  SmallVector<int64_t> padding;
  for (ArrayRef<int64_t> side : {padded->low, padded->high}) {
    if (side.front() || side.back() || *llvm::min_element(side) < 0)
      return {};
    llvm::append_range(padding, side.drop_front().drop_back());
  }
  for (auto [total, own] : llvm::zip_equal(padding, op.getPadding()))
    total += own;
  auto copy = cast<OpType>(b.clone(*op));
  copy.getInputMutable().assign(padded->inner);
  copy.setPadding(padding);
  if constexpr (std::is_same_v<OpType, PoolOp>)
    if (op.getKind() == PoolKind::Average)
      copy.setKind(PoolKind::AverageWithPadding);
  return copy;
}

/// TOSA wants the last window to end with the input, so frontends cut off what
/// no window reaches.
template <typename OpType>
static Value absorbSlice(Raiser &b, OpType op, ExtentAnalysis &analysis) {
  auto slice = op.getInput().template getDefiningOp<tensor::ExtractSliceOp>();
  int64_t rank = getRank(op);
  if (!slice || !slice.hasUnitStride() || !slice.hasZeroOffset() ||
      getRank(slice.getSource()) != rank)
    return {};
  ExtentRules rules = op.getExtentRules();
  for (int64_t axis : llvm::seq(rank)) {
    Axis whole{slice.getSource(), axis};
    if (analysis.same(whole, Axis{slice, axis}))
      continue;
    rules[axis].sources = {whole};
    if (axis == 0 || axis == rank - 1 || op.getPadding()[rank - 3 + axis] ||
        ShapedType::isDynamic(whole.getStaticExtent()) ||
        rules[axis].getStaticExtent() != op.getType().getDimSize(axis))
      return {};
  }
  SmallVector<Value> operands = op->getOperands();
  operands[0] = slice.getSource();
  return rebuild(b, op, operands);
}

/// The operand of a reduction of `kind` along `axis` alone.
static Value getReduced(Value tensor, ReduceKind kind, int64_t axis) {
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != kind || reduce.getAxes() != ArrayRef(axis))
    return {};
  return reduce.getInput();
}

/// True if `shift` is the maximum of `x` in every row that has a softmax. The
/// others, which hold NaN or only -inf, give NaN under each of these shifts.
static bool isRowMaximum(Value shift, Value x, int64_t axis) {
  auto isNaNTest = [&](Value test) {
    auto op = test ? test.getDefiningOp<IsNaNOp>() : nullptr;
    return op && op.getInput() == x;
  };
  if (auto select = shift.getDefiningOp<SelectOp>())
    if (isNaNTest(getReduced(select.getCondition(), ReduceKind::Min, axis)))
      shift = select.getOnFalse();
  if (auto clamp = shift.getDefiningOp<ClampOp>())
    if (clamp.getLow() <= getLowest(getElementTypeOrSelf(x)) &&
        clamp.getHigh() == HUGE_VAL)
      shift = clamp.getInput();
  Value row = getReduced(shift, ReduceKind::Max, axis);
  if (auto select = row ? row.getDefiningOp<SelectOp>() : nullptr)
    if (isNaNTest(select.getCondition()))
      return select.getOnFalse() == x;
  return row == x;
}

static Value asSoftmax(Raiser &b, Value powers, Value total) {
  auto exp = powers.getDefiningOp<ExpOp>();
  auto sum = total.getDefiningOp<ReduceOp>();
  if (!exp || !sum || sum.getAxes().size() != 1)
    return {};
  int64_t axis = sum.getAxes()[0];
  auto shifted = exp.getInput().getDefiningOp<SubOp>();
  if (getReduced(total, ReduceKind::Sum, axis) != powers || !shifted ||
      !isRowMaximum(shifted.getRhs(), shifted.getLhs(), axis))
    return {};
  return b.make<SoftmaxOp>(shifted.getLhs(), axis);
}

static Value quotientAsSoftmax(Raiser &b, DivOp op, ExtentAnalysis &) {
  return asSoftmax(b, op.getLhs(), op.getRhs());
}

static Value productAsSoftmax(Raiser &b, MulOp op, ExtentAnalysis &analysis) {
  for (auto [powers, other] : eitherOrder<MulOp>(op))
    if (auto inverse = other.getDefiningOp<DivOp>())
      if (getUniformValue(inverse.getLhs()) == 1 &&
          analysis.sameShape(powers, op))
        return asSoftmax(b, powers, inverse.getRhs());
  return {};
}

void populateLayerDetours(RewritePatternSet &patterns,
                          ExtentAnalysis &analysis) {
  addDetour(patterns, analysis, absorbPad<ConvOp>);
  addDetour(patterns, analysis, absorbPad<PoolOp>);
  addDetour(patterns, analysis, absorbSlice<ConvOp>);
  addDetour(patterns, analysis, absorbSlice<PoolOp>);
  addDetour(patterns, analysis, quotientAsSoftmax);
  addDetour(patterns, analysis, productAsSoftmax);
}

} // namespace mlir::qfuse::raising
