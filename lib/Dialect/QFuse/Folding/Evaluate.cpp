//===- Evaluate.cpp - Elementwise ops on constants ------------------------===//
//
// Floats are computed in double and rounded once. For the basic operations that
// gives the same bits as computing in the narrower type.
//
//===----------------------------------------------------------------------===//

#include "Folding.h"
#include "Loops.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

#include <cmath>
#include <cstring>

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// An operand, and where its current element is as the result is walked.
struct Cursor {
  ConstantData data;
  SmallVector<int64_t> strides;
  int64_t index = 0;

  double real() const { return data.getDouble(index); }
  int64_t integer() const { return data.getInteger(index); }
  uint64_t bits() const { return integer(); }
};

using Cursors = const Cursor *;
using RealFunction = std::function<double(Cursors)>;
using IntegerFunction = std::function<uint64_t(Cursors)>;

} // namespace

template <typename T>
static bool compare(Predicate predicate, T lhs, T rhs) {
  switch (predicate) {
  case Predicate::Eq:
    return lhs == rhs;
  case Predicate::Ne:
    return lhs != rhs;
  case Predicate::Lt:
    return lhs < rhs;
  case Predicate::Le:
    return lhs <= rhs;
  case Predicate::Gt:
    return lhs > rhs;
  case Predicate::Ge:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown predicate");
}

/// The function of an op whose result a double holds before it is stored.
static RealFunction getRealFunction(Operation *op) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  Type last = getElementTypeOrSelf(op->getOperands().back());
  if (isa<CastOp>(op) && (result.isFloat() || last.isFloat()))
    return [](Cursors x) { return x[0].real(); };
  if (isa<QuantizeOp>(op) && getElementTypeOrSelf(op->getOperand(0)).isF32())
    return [](Cursors x) {
      double steps = std::nearbyint(static_cast<float>(x[0].real()) /
                                    static_cast<float>(x[1].real()));
      return std::isnan(steps) ? -HUGE_VAL : steps + x[2].real();
    };
  if (!result.isFloat())
    return nullptr;
  if (isa<DequantizeOp>(op) && result.isF32())
    return [](Cursors x) {
      return static_cast<float>(x[0].real() - x[2].real()) * x[1].real();
    };
  if (auto clamp = dyn_cast<ClampOp>(op))
    return [low = clamp.getLow(), high = clamp.getHigh()](Cursors x) {
      return std::min(std::max(x[0].real(), low), high);
    };
  if (isa<AddOp>(op))
    return [](Cursors x) { return x[0].real() + x[1].real(); };
  if (isa<SubOp>(op))
    return [](Cursors x) { return x[0].real() - x[1].real(); };
  if (isa<MulOp>(op))
    return [](Cursors x) { return x[0].real() * x[1].real(); };
  if (isa<DivOp>(op))
    return [](Cursors x) { return x[0].real() / x[1].real(); };
  if (isa<PowOp>(op))
    return [](Cursors x) { return std::pow(x[0].real(), x[1].real()); };
  if (isa<NegOp>(op))
    return [](Cursors x) { return -x[0].real(); };
  if (isa<SqrtOp>(op))
    return [](Cursors x) { return std::sqrt(x[0].real()); };
  if (isa<ExpOp>(op))
    return [](Cursors x) { return std::exp(x[0].real()); };
  if (isa<SigmoidOp>(op))
    return [](Cursors x) { return 1 / (1 + std::exp(-x[0].real())); };
  if (isa<TanhOp>(op))
    return [](Cursors x) { return std::tanh(x[0].real()); };
  if (isa<ErfOp>(op))
    return [](Cursors x) { return std::erf(x[0].real()); };
  if (isa<SelectOp>(op))
    return [](Cursors x) { return x[x[0].integer() ? 1 : 2].real(); };
  return nullptr;
}

/// The function of an op whose result is the low bits of an integer.
static IntegerFunction getIntegerFunction(Operation *op) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  Type last = getElementTypeOrSelf(op->getOperands().back());
  if (result.isFloat())
    return nullptr;
  if (auto comparison = dyn_cast<CompareOp>(op))
    return [last, predicate = comparison.getPredicate()](Cursors x) {
      if (last.isFloat())
        return compare(predicate, x[0].real(), x[1].real());
      return last.isUnsignedInteger()
                 ? compare(predicate, x[0].bits(), x[1].bits())
                 : compare(predicate, x[0].integer(), x[1].integer());
    };
  if (isa<CastOp>(op) && result.isInteger(1))
    return [](Cursors x) { return x[0].bits() != 0; };
  if (isa<CastOp>(op))
    return [](Cursors x) { return x[0].bits(); };
  if (isa<AddOp>(op))
    return [](Cursors x) { return x[0].bits() + x[1].bits(); };
  if (isa<SubOp>(op))
    return [](Cursors x) { return x[0].bits() - x[1].bits(); };
  if (isa<MulOp, AndOp>(op))
    return [](Cursors x) { return x[0].bits() * x[1].bits(); };
  if (isa<OrOp>(op))
    return [](Cursors x) { return x[0].bits() | x[1].bits(); };
  if (isa<NotOp>(op))
    return [](Cursors x) { return x[0].bits() ^ 1; };
  if (isa<NegOp>(op))
    return [](Cursors x) { return -x[0].bits(); };
  if (isa<SelectOp>(op))
    return [](Cursors x) { return x[x[0].integer() ? 1 : 2].bits(); };
  return nullptr;
}

/// Lays `value` over `shape`; a vector of lower rank lies along `axis`.
static std::optional<Cursor> makeCursor(ElementsAttr value,
                                        ArrayRef<int64_t> shape, int64_t axis) {
  SmallVector<int64_t> own(value.getShapedType().getShape());
  if (own.size() != shape.size()) {
    own.assign(shape.size(), 1);
    if (value.size() != 1)
      own[axis] = value.size();
  }
  SmallVector<int64_t> strides = computeSuffixProduct(own);
  for (auto [stride, from, to] : llvm::zip_equal(strides, own, shape)) {
    if (from == 1)
      stride = 0;
    else if (from != to)
      return std::nullopt;
  }
  return Cursor{ConstantData(value), strides};
}

/// Moves `position`, and `cursors` with it, to the next row-major index.
static void advance(ArrayRef<int64_t> shape, MutableArrayRef<int64_t> position,
                    MutableArrayRef<Cursor> cursors) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    bool wraps = ++position[axis] == shape[axis];
    for (Cursor &cursor : cursors)
      cursor.index += cursor.strides[axis] * (wraps ? 1 - shape[axis] : 1);
    if (!wraps)
      break;
    position[axis] = 0;
  }
}

ElementsAttr qfuse::evaluateElementwise(Operation *op) {
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!type.hasStaticShape())
    return {};
  int64_t axis = 0;
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    axis = quantize.getAxis();
  else if (auto dequantize = dyn_cast<DequantizeOp>(op))
    axis = dequantize.getAxis();

  std::vector<Cursor> cursors;
  for (Value operand : op->getOperands()) {
    ElementsAttr value = evaluateConstant(operand);
    std::optional<Cursor> cursor =
        value ? makeCursor(value, type.getShape(), axis) : std::nullopt;
    if (!cursor)
      return {};
    cursors.push_back(std::move(*cursor));
  }

  bool isSplat =
      type.getNumElements() > 0 &&
      llvm::all_of(cursors, [](Cursor &each) { return each.data.isSplat(); });
  // A model in f16 widens whole tables of weights.
  if (isa<CastOp>(op) && !isSplat && type.getElementType().isF32() &&
      getElementTypeOrSelf(op->getOperand(0)).isF16())
    return makeConstant(type, [&](MutableArrayRef<char> bytes) {
      cursors[0].data.copyTo(reinterpret_cast<float *>(bytes.data()));
    });
  // And `--precision bf16` narrows them all.
  if (isa<CastOp>(op) && !isSplat && type.getElementType().isBF16() &&
      getElementTypeOrSelf(op->getOperand(0)).isF32())
    return makeConstant(type, [&](MutableArrayRef<char> bytes) {
      narrowToBF16(bytes.data(), cursors[0].data.getBytes().data(),
                   type.getNumElements());
    });
  SmallVector<int64_t> position(type.getRank(), 0);
  auto next = [&](const auto &function) {
    auto result = function(cursors.data());
    advance(type.getShape(), position, cursors);
    return result;
  };
  if (RealFunction function = getRealFunction(op)) {
    if (isSplat)
      return makeConstant(type, ArrayRef<double>(next(function)));
    return makeConstantOfNumbers(type, [&](int64_t) { return next(function); });
  }
  IntegerFunction function = getIntegerFunction(op);
  if (!function)
    return {};
  if (isSplat)
    return DenseElementsAttr::get(
        type, APInt(64, next(function)).trunc(type.getElementTypeBitWidth()));
  int64_t width = getElementBytes(type.getElementType());
  return makeConstant(type, [&](MutableArrayRef<char> bytes) {
    for (char *to = bytes.begin(); to != bytes.end(); to += width) {
      uint64_t bits = next(function);
      std::memcpy(to, &bits, width);
    }
  });
}
