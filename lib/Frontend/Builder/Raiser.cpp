//===- Raiser.cpp - Builds the primitives that stand for one op -----------===//

#include "Raiser.h"

#include "Support/Diagnostics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace mlir::qfuse::raising {

bool isSupportedElement(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return type.isSignlessInteger(1) ||
           (!integer.isSigned() &&
            llvm::is_contained({8u, 16u, 32u, 64u}, integer.getWidth()));
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

double getHighest(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  bool isSigned = !type.isUnsignedInteger() && !type.isInteger(1);
  return std::ldexp(1.0, type.getIntOrFloatBitWidth() - isSigned) - 1;
}

double getLowest(Type type) {
  if (type.isUnsignedInteger() || type.isInteger(1))
    return 0;
  return -getHighest(type) - type.isInteger();
}

static Type getStorage(Type element) {
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  return quantized ? quantized.getStorageType() : element;
}

/// The constant with its elements read as `element`, which has their width.
static ElementsAttr retype(ElementsAttr value, Type element) {
  if (value.getElementType() == element)
    return value;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(value.getShapedType().clone(element),
                                          resource.getRawHandle());
  return cast<DenseElementsAttr>(value).bitcast(element);
}

Value Raiser::read(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  auto quantized = dyn_cast<quant::QuantizedType>(type.getElementType());
  Type element = getStorage(type.getElementType());
  if (quantized && !quantized.isSigned())
    element = getIntegerType(element.getIntOrFloatBitWidth(), false);

  ElementsAttr constant;
  if (matchPattern(tensor, m_Constant(&constant)) &&
      isa<DenseElementsAttr, DenseResourceElementsAttr>(constant) &&
      !isa<arith::ConstantOp, ConstantOp>(tensor.getDefiningOp()))
    return createConstant(*this, getLoc(), retype(constant, element));

  if (quantized) {
    auto stored = tensor.getDefiningOp<quant::StorageCastOp>();
    return convert(stored ? read(stored.getInput())
                          : make<quant::StorageCastOp>(
                                type.clone(getSignless(element)), tensor),
                   element);
  }

  Operation *source = tensor.getDefiningOp();
  if (isa_and_present<linalg::FillOp, tensor::SplatOp>(source) &&
      source->getOperand(0).getType() == element)
    return broadcast(scalar(source->getOperand(0)), getExtents(tensor));
  return tensor;
}

Value Raiser::scalar(Type type, double value) {
  return createScalar(*this, getLoc(), type, value);
}

Value Raiser::scalar(TypedAttr value) {
  if (value.getType().isIndex())
    value = getI64IntegerAttr(cast<IntegerAttr>(value).getInt());
  return createConstant(
      *this, getLoc(),
      DenseElementsAttr::get(RankedTensorType::get({}, value.getType()),
                             Attribute(value)));
}

Value Raiser::scalar(Value value) {
  if (TypedAttr constant; matchPattern(value, m_Constant(&constant)))
    if (isa<IntegerAttr, FloatAttr>(constant))
      return scalar(constant);
  if (auto extract = value.getDefiningOp<tensor::ExtractOp>())
    if (extract.getIndices().empty() && !value.getType().isIndex())
      return read(extract.getTensor());
  if (value.getType().isIndex())
    value = createOrFold<arith::IndexCastOp>(getI64Type(), value);
  return make<tensor::FromElementsOp>(
      RankedTensorType::get({}, value.getType()), value);
}

Value Raiser::convert(Value tensor, Type elementType) {
  // A change of signedness alone can be undone.
  if (auto inner = tensor.getDefiningOp<CastOp>())
    if (getElementTypeOrSelf(inner.getInput()) == elementType &&
        getSignless(getElementTypeOrSelf(tensor)) == getSignless(elementType))
      return inner.getInput();
  return createCast(*this, getLoc(), tensor, elementType);
}

Value Raiser::asUnsigned(Value tensor) {
  unsigned width = getTensorType(tensor).getElementTypeBitWidth();
  return width == 1 ? tensor : convert(tensor, getIntegerType(width, false));
}

Value Raiser::asSignless(Value tensor) {
  return convert(tensor, getSignless(getElementTypeOrSelf(tensor)));
}

Value Raiser::clamp(Value tensor, double low, double high) {
  Type type = getElementTypeOrSelf(tensor);
  if (isa<FloatType>(type))
    return make<ClampOp>(tensor, low, high);
  if (low > getLowest(type))
    tensor = make<MaxOp>(tensor, scalar(type, low));
  if (high < getHighest(type))
    tensor = make<MinOp>(tensor, scalar(type, high));
  return tensor;
}

Value Raiser::reciprocal(Value tensor) {
  return make<DivOp>(scalarLike(tensor, 1), tensor);
}

OpFoldResult Raiser::getExtent(Value tensor, int64_t axis) {
  if (!getTensorType(tensor).isDynamicDim(axis))
    return getIndexAttr(getTensorType(tensor).getDimSize(axis));
  Operation *source = tensor.getDefiningOp();
  if (auto fill = dyn_cast_or_null<linalg::FillOp>(source))
    return getExtent(fill.getOutputs()[0], axis);
  if (auto empty = dyn_cast_or_null<tensor::EmptyOp>(source))
    return empty.getDynamicSize(axis);
  // An extent that is read from a result would count as a use of it.
  if (auto shaped = dyn_cast_or_null<ExtentOpInterface>(source)) {
    ExtentRule rule = shaped.getExtentRules()[axis];
    llvm::erase_if(rule.sources,
                   [](Axis from) { return from.getStaticExtent() == 1; });
    if (rule.given)
      return rule.given;
    if (rule.sources.size() == 1 && !rule.isWindowed() &&
        isa<TransposeOp, CastOp, ReduceOp>(source))
      return getExtent(rule.sources[0].tensor, rule.sources[0].index);
  }
  return createOrFold<tensor::DimOp>(tensor, axis);
}

SmallVector<OpFoldResult> Raiser::getExtents(Value tensor) {
  SmallVector<OpFoldResult> extents;
  for (int64_t axis : llvm::seq(getRank(tensor)))
    extents.push_back(getExtent(tensor, axis));
  return extents;
}

Value Raiser::asValue(OpFoldResult extent) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), extent);
}

OpFoldResult Raiser::multiply(OpFoldResult lhs, OpFoldResult rhs) {
  Value first = asValue(lhs);
  return getAsOpFoldResult(createOrFold<arith::MulIOp>(first, asValue(rhs)));
}

static bool hasStaticExtents(Value tensor, ArrayRef<OpFoldResult> extents) {
  return getTensorType(tensor).hasStaticShape() &&
         getTensorType(tensor).getShape() ==
             ArrayRef(splitExtents(extents).first);
}

Value Raiser::reshape(Value tensor, ArrayRef<OpFoldResult> extents) {
  if (auto inner = tensor.getDefiningOp<ReshapeOp>())
    tensor = inner.getInput();
  if (hasStaticExtents(tensor, extents))
    return tensor;
  return make<ReshapeOp>(tensor, extents);
}

Value Raiser::broadcast(Value tensor, ArrayRef<OpFoldResult> extents) {
  if (hasStaticExtents(tensor, extents))
    return tensor;
  return make<BroadcastOp>(tensor, extents);
}

Value Raiser::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  return make<TransposeOp>(tensor, permutation);
}

Value Raiser::moveAxis(Value tensor, int64_t from, int64_t to) {
  auto permutation = llvm::to_vector(llvm::seq(getRank(tensor)));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(tensor, permutation);
}

Value Raiser::mergeAxes(Value tensor, int64_t first, int64_t count) {
  if (count == 1)
    return tensor;
  SmallVector<OpFoldResult> extents = getExtents(tensor);
  OpFoldResult merged = getIndexAttr(1);
  for (OpFoldResult extent : ArrayRef(extents).slice(first, count))
    merged = multiply(merged, extent);
  auto *begin = extents.begin() + first;
  extents.insert(extents.erase(begin, begin + count), merged);
  return reshape(tensor, extents);
}

Value Raiser::splitAxis(Value tensor, int64_t axis,
                        ArrayRef<OpFoldResult> parts) {
  if (parts.size() == 1)
    return tensor;
  SmallVector<OpFoldResult> extents = getExtents(tensor);
  extents.insert(extents.erase(extents.begin() + axis), parts.begin(),
                 parts.end());
  return reshape(tensor, extents);
}

Value Raiser::slice(Value tensor, int64_t axis, int64_t offset,
                    OpFoldResult size) {
  SmallVector<OpFoldResult> sizes = getExtents(tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), getIndexAttr(1));
  offsets[axis] = getIndexAttr(offset);
  sizes[axis] = size;
  return make<tensor::ExtractSliceOp>(tensor, offsets, sizes, strides);
}

/// False for tensors that primitives cannot stand for, and for buffers.
static bool isRaisable(Type type) {
  if (!isa<ShapedType>(type))
    return true;
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         isSupportedElement(getStorage(tensor.getElementType()));
}

/// Gives `value` the type of the result that it replaces.
static Value restoreType(Raiser &b, Value value, RankedTensorType type) {
  Type storage = getStorage(type.getElementType());
  if (storage != type.getElementType())
    value = b.asSignless(value);
  if (!areCompatible(value.getType(), type.clone(storage)))
    return {};
  value = createTypeCast(b, b.getLoc(), value, type.clone(storage));
  if (storage == type.getElementType())
    return value;
  return b.make<quant::StorageCastOp>(type, value);
}

LogicalResult replaceWith(PatternRewriter &rewriter, Operation *op,
                          function_ref<SmallVector<Value>(Raiser &)> build) {
  // The extents that an op is given are no data, and may be indices.
  ValueRange data = op->getOperands().drop_back(isa<tensor::ReshapeOp>(op));
  if (op->getNumResults() == 0 ||
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>) ||
      !llvm::all_of(op->getResultTypes(), isRaisable) ||
      !llvm::all_of(data.getTypes(), isRaisable))
    return failure();

  Block scratch;
  Raiser b(op->getLoc(), op->getContext());
  b.setInsertionPointToEnd(&scratch);
  SmallVector<Value> values = build(b);
  if (values.empty())
    return failure();
  for (auto [value, result] : llvm::zip_equal(values, op->getResults()))
    if (value && !(value = restoreType(b, value, getTensorType(result))))
      return failure();
  if (llvm::any_of(scratch, [](Operation &built) { return findFault(&built); }))
    return failure();

  rewriter.setInsertionPoint(op);
  for (Operation &built : llvm::make_early_inc_range(scratch)) {
    built.remove();
    rewriter.insert(&built);
  }
  rewriter.replaceOp(op, values);
  return success();
}

LogicalResult replaceWithValue(PatternRewriter &rewriter, Operation *op,
                               function_ref<Value(Raiser &)> build) {
  if (op->getNumResults() != 1)
    return failure();
  return replaceWith(rewriter, op, [&](Raiser &b) {
    Value value = build(b);
    return SmallVector<Value>(value ? 1 : 0, value);
  });
}

namespace {
struct FunctionPattern : RewritePattern {
  using Build = std::function<Value(Raiser &, Operation *)>;
  using RewritePattern::MatchAnyOpTypeTag;

  template <typename Root>
  FunctionPattern(Root root, MLIRContext *context, Build build)
      : RewritePattern(root, /*benefit=*/1, context), build(std::move(build)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    return replaceWithValue(rewriter, op,
                            [&](Raiser &b) { return build(b, op); });
  }

  Build build;
};
} // namespace

void addPattern(RewritePatternSet &patterns, StringRef root,
                std::function<Value(Raiser &, Operation *)> build) {
  MLIRContext *context = patterns.getContext();
  if (root.empty())
    patterns.add<FunctionPattern>(FunctionPattern::MatchAnyOpTypeTag(), context,
                                  std::move(build));
  else
    patterns.add<FunctionPattern>(root, context, std::move(build));
}

} // namespace mlir::qfuse::raising
