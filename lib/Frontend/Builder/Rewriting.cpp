//===- Rewriting.cpp - Replacing another dialect's op with primitives -----===//

#include "Rewriting.h"

#include "Support/Diagnostics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qfuse {

//===----------------------------------------------------------------------===//
// Reading the operands
//===----------------------------------------------------------------------===//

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

Value TensorBuilder::read(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  auto quantized = dyn_cast<quant::QuantizedType>(type.getElementType());
  Type element = getStorage(type.getElementType());
  if (quantized && !quantized.isSigned())
    element = getIntegerType(element.getIntOrFloatBitWidth(), false);

  ElementsAttr value;
  if (matchPattern(tensor, m_Constant(&value)) &&
      isa<DenseElementsAttr, DenseResourceElementsAttr>(value) &&
      !isa<arith::ConstantOp, ConstantOp>(tensor.getDefiningOp()))
    return constant(retype(value, element));

  if (quantized) {
    auto stored = tensor.getDefiningOp<quant::StorageCastOp>();
    return cast(stored ? read(stored.getInput())
                       : make<quant::StorageCastOp>(
                             type.clone(getSignless(element)), tensor),
                element);
  }

  Operation *source = tensor.getDefiningOp();
  if (isa_and_present<linalg::FillOp, tensor::SplatOp>(source) &&
      source->getOperand(0).getType() == element)
    return broadcast(scalar(source->getOperand(0)), extents(tensor));
  return tensor;
}

Value TensorBuilder::scalar(TypedAttr value) {
  if (value.getType().isIndex())
    value = getI64IntegerAttr(llvm::cast<IntegerAttr>(value).getInt());
  return constant(DenseElementsAttr::get(
      RankedTensorType::get({}, value.getType()), Attribute(value)));
}

Value TensorBuilder::scalar(Value value) {
  if (TypedAttr known; matchPattern(value, m_Constant(&known)))
    if (isa<IntegerAttr, FloatAttr>(known))
      return scalar(known);
  if (auto extract = value.getDefiningOp<tensor::ExtractOp>())
    if (extract.getIndices().empty() && !value.getType().isIndex())
      return read(extract.getTensor());
  if (value.getType().isIndex())
    value = createOrFold<arith::IndexCastOp>(getI64Type(), value);
  return make<tensor::FromElementsOp>(
      RankedTensorType::get({}, value.getType()), value);
}

//===----------------------------------------------------------------------===//
// Replacing the results
//===----------------------------------------------------------------------===//

namespace raising {

/// False for tensors that primitives cannot stand for, and for buffers.
static bool isRaisable(Type type) {
  if (!isa<ShapedType>(type))
    return true;
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         isSupportedElement(getStorage(tensor.getElementType()));
}

/// Gives `value` the type of the result that it replaces.
static Value restoreType(TensorBuilder &b, Value value, RankedTensorType type) {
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

LogicalResult
replaceWith(PatternRewriter &rewriter, Operation *op,
            function_ref<SmallVector<Value>(TensorBuilder &)> build) {
  // The extents that an op is given are no data, and may be indices.
  ValueRange data = op->getOperands().drop_back(isa<tensor::ReshapeOp>(op));
  if (op->getNumResults() == 0 ||
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>) ||
      !llvm::all_of(op->getResultTypes(), isRaisable) ||
      !llvm::all_of(data.getTypes(), isRaisable))
    return failure();

  Block scratch;
  TensorBuilder b(op->getLoc(), TensorBuilder::Task::Rewrite);
  b.setInsertionPointToEnd(&scratch);
  SmallVector<Value> values = build(b);
  if (values.empty() || b.hasFailed())
    return failure();
  for (auto [value, result] : llvm::zip_equal(values, op->getResults()))
    if (value && !(value = restoreType(b, value, getTensorType(result))))
      return failure();
  if (llvm::any_of(scratch, [](Operation &built) { return findFault(&built); }))
    return failure();

  // An extent that was read and then not needed would count as a use.
  for (Operation &built : llvm::make_early_inc_range(llvm::reverse(scratch)))
    if (isOpTriviallyDead(&built) &&
        llvm::none_of(built.getResults(), [&](Value result) {
          return llvm::is_contained(values, result);
        }))
      built.erase();

  rewriter.setInsertionPoint(op);
  for (Operation &built : llvm::make_early_inc_range(scratch)) {
    built.remove();
    rewriter.insert(&built);
  }
  rewriter.replaceOp(op, values);
  return success();
}

LogicalResult replaceWithValue(PatternRewriter &rewriter, Operation *op,
                               function_ref<Value(TensorBuilder &)> build) {
  if (op->getNumResults() != 1)
    return failure();
  return replaceWith(rewriter, op, [&](TensorBuilder &b) {
    Value value = build(b);
    return SmallVector<Value>(value ? 1 : 0, value);
  });
}

namespace {
struct FunctionPattern : RewritePattern {
  using Build = std::function<Value(TensorBuilder &, Operation *)>;
  using RewritePattern::MatchAnyOpTypeTag;

  template <typename Root>
  FunctionPattern(Root root, MLIRContext *context, Build build)
      : RewritePattern(root, /*benefit=*/1, context), build(std::move(build)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    return replaceWithValue(rewriter, op,
                            [&](TensorBuilder &b) { return build(b, op); });
  }

  Build build;
};
} // namespace

void addPattern(RewritePatternSet &patterns, StringRef root,
                std::function<Value(TensorBuilder &, Operation *)> build) {
  MLIRContext *context = patterns.getContext();
  if (root.empty())
    patterns.add<FunctionPattern>(FunctionPattern::MatchAnyOpTypeTag(), context,
                                  std::move(build));
  else
    patterns.add<FunctionPattern>(root, context, std::move(build));
}

} // namespace raising
} // namespace mlir::qfuse
