//===- QuantizedProducts.cpp - Guards and builders of 8-bit products ------===//

#include "Transforms/Guards/Quantization.h"

#include "qfuse/Dialect/QFuse/IR/Constants.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool isConv(Value product) {
  return isa<ConvOp, QuantizedConvOp>(product.getDefiningOp());
}

/// The axis of the right operand that becomes the result's last.
static int64_t getColumnAxis(Value root) {
  return isConv(root) ? 0 : getRank(root.getDefiningOp()->getOperand(1)) - 1;
}

//===----------------------------------------------------------------------===//
// Guards
//===----------------------------------------------------------------------===//

static Verdict hasRowParameters(Value step, Value root) {
  Parameters parameters(step);
  if (parameters.isPerTensor() ||
      (!isConv(root) && parameters.axis != getRank(step) - 1))
    return Verdict::accept();
  return Verdict::refuse(
      "the input's scale or zero point varies within a sum, so it cannot be "
      "applied afterwards; quantize the input per tensor to fuse");
}

static Verdict hasColumnParameters(Value step, Value root) {
  Parameters parameters(step);
  if (parameters.isPerTensorOrAlong(getColumnAxis(root)))
    return Verdict::accept();
  return Verdict::refuse(
      "the weights' scale or zero point lies along axis {0}, "
      "the outputs are axis {1}; quantize along that axis or "
      "per tensor to fuse",
      parameters.axis, getColumnAxis(root));
}

/// A float sum would not wrap. The kernel checks a dynamic depth.
static Verdict cannotOverflow(Value root) {
  ArrayRef<int64_t> shape =
      getTensorType(root.getDefiningOp()->getOperand(1)).getShape();
  int64_t depth =
      isConv(root) ? llvm::product_of(shape.drop_front()) : shape.end()[-2];
  if (depth <= kLongestExactDepth)
    return Verdict::accept();
  return Verdict::refuse(
      "a sum of {0} products could overflow i32, which holds "
      "{1} at most",
      depth, kLongestExactDepth);
}

/// The 8-bit value that a zero point was widened from, if any.
static Value getNarrowSource(Value zero) {
  while (auto reshape = zero.getDefiningOp<ReshapeOp>())
    zero = reshape.getInput();
  auto widened = zero.getDefiningOp<CastOp>();
  return widened ? Value(widened.getInput()) : Value();
}

static Verdict isZeroPointOf(Value zero, Value integers) {
  Type element = getElementTypeOrSelf(integers);
  Value source = getNarrowSource(zero);
  bool fits = source && getElementTypeOrSelf(source) == element;
  if (ElementsAttr constant = getConstant(zero)) {
    ConstantData data(constant);
    int64_t lowest = element.isUnsignedInteger() ? 0 : -128;
    fits = llvm::all_of(llvm::seq(data.size()), [&](int64_t index) {
      return data.getInteger(index) >= lowest &&
             data.getInteger(index) < lowest + 256;
    });
  }
  if (!fits)
    return Verdict::refuse("a zero point is not known to fit {0}", element);
  return fitsInto(zero, integers, "a zero point");
}

static Verdict isRowZeroPoint(Value zero, Value integers, Value root) {
  if (!Parameters::hasOneElement(zero) &&
      (isConv(root) || getTensorType(zero).getShape().back() != 1))
    return Verdict::refuse("the input's zero point varies within a sum");
  return isZeroPointOf(zero, integers);
}

static Verdict isColumnZeroPoint(Value zero, Value integers, Value root) {
  if (!Parameters::hasOneElement(zero) &&
      getVectorAxis(zero) != getColumnAxis(root))
    return Verdict::refuse("the weights' zero point varies along another axis "
                           "than {0}, the outputs",
                           getColumnAxis(root));
  return isZeroPointOf(zero, integers);
}

/// The least of 0 and the elements of an i32 constant, if all lie within 255
/// of it.
static std::optional<int64_t> getByteBase(Value constant) {
  ElementsAttr value = getConstant(constant);
  if (!value)
    return std::nullopt;
  ConstantData data(value);
  int64_t low = 0, high = 0, count = data.isSplat() ? 1 : data.size();
  for (int64_t index = 0; index < count && high - low <= 255; ++index) {
    low = std::min(low, data.getInteger(index));
    high = std::max(high, data.getInteger(index));
  }
  return high - low <= 255 ? std::optional(low) : std::nullopt;
}

static bool fitsEightBits(Value constant) {
  return getByteBase(constant).has_value();
}

static bool isUnscaled(Value product) {
  ProductParts parts = getParts(product);
  return isNumber(parts.lhsScale, 1) && isNumber(parts.rhsScale, 1);
}

/// Puts each of `scales` in a place of `parts` that holds none or 1: a scale
/// for each row on the left, one for each column on the right, a scalar in
/// either.
static bool placeScales(Value product, ProductParts &parts,
                        ArrayRef<Value> scales) {
  auto place = [](Value &slot, Value scale) {
    if (slot && !isNumber(slot, 1))
      return false;
    slot = scale;
    return true;
  };
  SmallVector<Value> ordered(scales);
  llvm::sort(ordered, [](Value lhs, Value rhs) {
    return Parameters::hasOneElement(lhs) < Parameters::hasOneElement(rhs);
  });
  return llvm::all_of(ordered, [&](Value scale) {
    if (Parameters::hasOneElement(scale))
      return place(parts.lhsScale, scale) || place(parts.rhsScale, scale);
    if (getRank(scale) == 1 || isVectorAlong(scale, product, -1))
      return place(parts.rhsScale, scale);
    return !isConv(product) && getTensorType(scale).getShape().back() == 1 &&
           fitsInto(scale, product, "").isAccepted() &&
           place(parts.lhsScale, scale);
  });
}

static bool takesScales(Value product, ArrayRef<Value> scales) {
  ProductParts parts = getParts(product);
  return placeScales(product, parts, scales);
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

/// A parameter of `step` at rank 0, or at its rank.
static Value asRows(PatternRewriter &rewriter, Value parameter, Value step) {
  if (Parameters::hasOneElement(parameter))
    return asScalar(rewriter, parameter);
  return alongAxis(rewriter, step.getLoc(), parameter, Parameters(step).axis,
                   getRank(step));
}

/// An i32 zero point in the type of `integers`.
static Value narrow(PatternRewriter &rewriter, Value zero, Value integers) {
  if (getConstant(zero))
    return createCast(rewriter, zero.getLoc(), zero,
                      getElementTypeOrSelf(integers));
  Value source = getNarrowSource(zero);
  if (auto reshape = zero.getDefiningOp<ReshapeOp>())
    return ReshapeOp::create(rewriter, zero.getLoc(), source,
                             reshape.getMixedExtents());
  return source;
}

static Value narrowRows(PatternRewriter &rewriter, Value zero, Value integers) {
  zero = narrow(rewriter, zero, integers);
  return Parameters::hasOneElement(zero) ? asScalar(rewriter, zero) : zero;
}

static Value getConstantZero(PatternRewriter &rewriter, Value constant) {
  return createScalar(rewriter, constant.getLoc(),
                      rewriter.getIntegerType(8, false),
                      -*getByteBase(constant));
}

static Value getConstantIntegers(PatternRewriter &rewriter, Value constant) {
  ConstantData data(getConstant(constant));
  int64_t base = *getByteBase(constant);
  auto fill = [&](MutableArrayRef<char> bytes) {
    for (auto [index, byte] : llvm::enumerate(bytes))
      byte = static_cast<char>(data.getInteger(index) - base);
  };
  return createConstant(
      rewriter, constant.getLoc(),
      makeConstant(data.getType().clone(rewriter.getIntegerType(8, false)),
                   fill));
}

static Value buildProduct(PatternRewriter &rewriter, Value root,
                          const ProductParts &parts) {
  Location loc = root.getLoc();
  if (auto conv = root.getDefiningOp<ConvOp>())
    return typedLike(parts.create<QuantizedConvOp>(
                         rewriter, loc, conv.getStrides(), conv.getDilations(),
                         conv.getPadding(), conv.getGroups()),
                     root);
  return typedLike(parts.create<QuantizedMatMulOp>(rewriter, loc), root);
}

static Value withIntegerBias(PatternRewriter &rewriter, Value product,
                             Value root, Value bias) {
  ProductParts parts = getParts(product);
  parts.bias = createVector(rewriter, bias);
  return grow(rewriter, product, root, parts);
}

static Value withScales(PatternRewriter &rewriter, Value product, Value root,
                        ArrayRef<Value> scales) {
  ProductParts parts = getParts(product);
  placeScales(product, parts, scales);
  for (Value *scale : {&parts.lhsScale, &parts.rhsScale})
    if (!*scale)
      *scale = createScalar(rewriter, root.getLoc(), rewriter.getF32Type(), 1);
  if (Parameters::hasOneElement(parts.lhsScale))
    parts.lhsScale = asScalar(rewriter, parts.lhsScale);
  parts.rhsScale = asColumns(rewriter, parts.rhsScale);
  return grow(rewriter, product, root, parts);
}

namespace {
namespace conv {
#include "Transforms/Fuse/QuantizedProduct/ConvProduct.inc"
} // namespace conv
namespace matmul {
#include "Transforms/Fuse/QuantizedProduct/MatMulProduct.inc"
} // namespace matmul
} // namespace

namespace mlir::qfuse {
void addQuantizedProducts(std::vector<Fusion> &fusions) {
  fusions.push_back({"quantized_conv", Phase::QuantizedProducts,
                     conv::populateWithGenerated});
  fusions.push_back({"quantized_matmul", Phase::QuantizedProducts,
                     matmul::populateWithGenerated});
}
} // namespace mlir::qfuse
