//===- Windows.cpp - Pads and slices before a convolution or pool ---------===//
//
// Linalg's convolutions have no padding, TOSA's must end with their input, and
// exporters to ONNX often pad explicitly too. Each such pad or slice would be a
// copy of the image.
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "Dialect/QFuse/IR/Ranges.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::ranges;

/// How many ops a search passes through. It keeps matching linear.
static constexpr int kLongestChain = 8;

namespace {
/// A tensor with a border of one value around it.
struct Padded {
  Value inner;
  SmallVector<int64_t> low, high;
  double value;
  /// The ops between the pad and the tensor, in order. `low`, `high` and
  /// `value` describe the border as it is after them.
  SmallVector<Operation *> steps = {};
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

/// Finds a pad behind transposes and the arithmetic of zero points.
static std::optional<Padded> findPad(Value tensor, int left = kLongestChain) {
  Operation *op = tensor.getDefiningOp();
  if (auto pad = dyn_cast_or_null<tensor::PadOp>(op))
    return readPad(pad);
  if (left == 0 ||
      !isa_and_present<TransposeOp, CastOp, SubOp, DequantizeOp>(op))
    return std::nullopt;
  std::optional<Padded> padded = findPad(op->getOperand(0), left - 1);
  if (!padded)
    return std::nullopt;

  Type from = getElementTypeOrSelf(op->getOperand(0));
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
    if (!isElementwise(op) || getRank(zeroPoint) != 0 ||
        !(std::abs(padded->value) < 0x1p53) ||
        getUniformValue(zeroPoint) != padded->value)
      return std::nullopt;
    padded->value = 0;
  }
  padded->steps.push_back(op);
  return padded;
}

/// True if whatever reads `tensor` first raises it to `bound` or more.
static bool isRaisedTo(Value tensor, double bound, int left = kLongestChain) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    if (isa<TransposeOp, ReshapeOp>(user))
      return left > 0 && isRaisedTo(user->getResult(0), bound, left - 1);
    if (auto clamp = dyn_cast<ClampOp>(user))
      return clamp.getLow() >= bound;
    if (auto max = dyn_cast<MaxOp>(user))
      return getUniformValue(max.getRhs()) >= bound;
    return isa<tensor::DimOp>(user);
  });
}

/// Whether the op's own padding acts as a border of `value` does.
static bool padsWith(ConvOp, double value) { return value == 0; }

static bool padsWith(PoolOp op, double value) {
  if (op.getKind() != PoolKind::Max)
    return value == 0 && (op.getKind() == PoolKind::AverageWithPadding ||
                          *llvm::max_element(op.getPadding()) == 0);
  Type type = getElementTypeOrSelf(op);
  if (!type.isFloat())
    return value <= getLowest(type);
  // Upstream pads with the lowest finite float, and starts each maximum from
  // it.
  return value == -HUGE_VAL ||
         (value == getLowest(type) && isRaisedTo(op, value));
}

/// Turns a border on the spatial axes into the op's own padding.
template <typename Op>
static LogicalResult absorbPad(Op op, PatternRewriter &rewriter) {
  std::optional<Padded> padded = findPad(op.getInput());
  if (!padded || !padsWith(op, padded->value))
    return failure();
  SmallVector<int64_t> padding;
  for (ArrayRef<int64_t> side : {padded->low, padded->high}) {
    if (side.front() || side.back() || *llvm::min_element(side) < 0)
      return failure();
    llvm::append_range(padding, side.drop_front().drop_back());
  }
  for (auto [total, own] : llvm::zip_equal(padding, op.getPadding()))
    if (llvm::AddOverflow(total, own, total) || total > INT32_MAX)
      return failure();

  Value input = padded->inner;
  for (Operation *step : padded->steps) {
    SmallVector<Value> operands = step->getOperands();
    operands[0] = input;
    input = rebuild(rewriter, step, operands);
  }
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputMutable().set(input);
    op.setPadding(padding);
    if constexpr (std::is_same_v<Op, PoolOp>)
      if (op.getKind() == PoolKind::Average)
        op.setKind(PoolKind::AverageWithPadding);
  });
  return success();
}

/// TOSA wants the last window to end with the input, so frontends cut off what
/// no window reaches.
template <typename Op>
static LogicalResult absorbSlice(Op op, PatternRewriter &rewriter) {
  auto slice = op.getInput().template getDefiningOp<tensor::ExtractSliceOp>();
  int64_t rank = getRank(op);
  if (!slice || !slice.hasUnitStride() || !slice.hasZeroOffset() ||
      getRank(slice.getSource()) != rank)
    return failure();
  ExtentRules rules = op.getExtentRules();
  ScopedExtents extents;
  for (int64_t axis : llvm::seq(rank)) {
    Axis whole{slice.getSource(), axis};
    if (extents->same(whole, Axis{slice, axis}))
      continue;
    rules[axis].sources = {whole};
    if (axis == 0 || axis == rank - 1 || op.getPadding()[rank - 3 + axis] ||
        ShapedType::isDynamic(whole.getStaticExtent()) ||
        rules[axis].getStaticExtent() != op.getType().getDimSize(axis))
      return failure();
  }
  return refine(rewriter, op, [&](Operation *refined) {
    refined->setOperand(0, slice.getSource());
  });
}

void qfuse::populateWindowPatterns(RewritePatternSet &patterns) {
  patterns.add(absorbPad<ConvOp>);
  patterns.add(absorbPad<PoolOp>);
  patterns.add(absorbSlice<ConvOp>);
  patterns.add(absorbSlice<PoolOp>);
}
