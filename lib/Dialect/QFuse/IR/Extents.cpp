//===- Extents.cpp - Where a result's extents come from -------------------===//

#include "qfuse/Dialect/QFuse/IR/Extents.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The extent that `sources` broadcast to, as far as their types tell.
static int64_t broadcastStatically(ArrayRef<Axis> sources) {
  int64_t result = 1;
  for (const Axis &source : sources) {
    int64_t extent = source.getStaticExtent();
    if (ShapedType::isDynamic(extent))
      result = extent;
    else if (extent != 1)
      return extent;
  }
  return result;
}

int64_t ExtentRule::getStaticExtent() const {
  if (given)
    return isa<Attribute>(given) ? *getConstantIntValue(given)
                                 : ShapedType::kDynamic;
  int64_t extent = broadcastStatically(sources);
  if (ShapedType::isDynamic(extent))
    return extent;
  return std::max<int64_t>((extent + offset) / stride, 0);
}

OpFoldResult ExtentRule::materialize(OpBuilder &builder, Location loc) const {
  if (given)
    return given;
  if (int64_t known = getStaticExtent(); ShapedType::isStatic(known))
    return builder.getIndexAttr(known);
  Value extent;
  for (const Axis &source : sources) {
    if (source.getStaticExtent() == 1)
      continue;
    Value next =
        builder.createOrFold<tensor::DimOp>(loc, source.tensor, source.index);
    extent = extent ? builder.createOrFold<BroadcastExtentOp>(loc, extent, next)
                    : next;
  }
  if (!isWindowed())
    return extent;
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  extent = builder.createOrFold<arith::AddIOp>(loc, extent, index(offset));
  extent = builder.createOrFold<arith::DivSIOp>(loc, extent, index(stride));
  return builder.createOrFold<arith::MaxSIOp>(loc, extent, index(0));
}

void qfuse::broadcastWith(ExtentRules &rules, Value operand) {
  if (!operand)
    return;
  int64_t rank = getRank(operand);
  if (rules.empty())
    rules.resize(rank);
  if (rank != static_cast<int64_t>(rules.size()))
    return;
  for (auto [index, rule] : llvm::enumerate(rules)) {
    // A windowed extent cannot be a source, so it stays the window's.
    if (!rule.isWindowed())
      rule.sources.push_back({operand, static_cast<int64_t>(index)});
  }
}

ExtentRules qfuse::broadcastRules(ValueRange operands) {
  ExtentRules rules;
  for (Value operand : operands)
    broadcastWith(rules, operand);
  return rules;
}

ExtentRules qfuse::matmulRules(Value lhs, Value rhs) {
  ExtentRules rules = broadcastRules(lhs);
  int64_t rhsRank = getRank(rhs);
  for (int64_t axis = 0; axis < std::min(getRank(lhs), rhsRank - 2); ++axis)
    rules[axis].sources.push_back({rhs, axis});
  rules.back().sources = {{rhs, rhsRank - 1}};
  return rules;
}

ExtentRules qfuse::windowRules(Value input, ArrayRef<int64_t> window,
                               ArrayRef<int64_t> strides,
                               ArrayRef<int64_t> dilations,
                               ArrayRef<int64_t> padding) {
  ExtentRules rules = broadcastRules(input);
  size_t spatial = window.size();
  for (size_t i = 0; i < spatial; ++i) {
    int64_t dilatedWindow = (window[i] - 1) * dilations[i] + 1;
    rules[i + 1].offset =
        padding[i] + padding[spatial + i] - dilatedWindow + strides[i];
    rules[i + 1].stride = strides[i];
  }
  return rules;
}

ExtentRules qfuse::convRules(Value input, Value weights,
                             ArrayRef<int64_t> strides,
                             ArrayRef<int64_t> dilations,
                             ArrayRef<int64_t> padding) {
  ExtentRules rules =
      windowRules(input, getTensorType(weights).getShape().drop_front(2),
                  strides, dilations, padding);
  rules.back().sources = {{weights, 0}};
  return rules;
}

ExtentRules qfuse::transposeRules(Value input, ArrayRef<int64_t> permutation) {
  return llvm::map_to_vector<4>(
      permutation, [&](int64_t axis) { return ExtentRule{{{input, axis}}}; });
}

int64_t qfuse::getHeadGroupSize(Value query, Value keyOrValue) {
  int64_t axis = getRank(query) - 3;
  if (axis < 0)
    return 1;
  int64_t heads = Axis{query, axis}.getStaticExtent();
  int64_t shared = Axis{keyOrValue, axis}.getStaticExtent();
  return shared > 1 && heads > shared && heads % shared == 0 ? heads / shared
                                                             : 1;
}

ExtentRules qfuse::attentionRules(Value query, Value key, Value value,
                                  ValueRange stepOperands) {
  ExtentRules rules = broadcastRules(query);
  int64_t rank = rules.size();
  for (Value operand : {key, value}) {
    int64_t end = rank - (getHeadGroupSize(query, operand) > 1 ? 3 : 2);
    for (int64_t axis = 0; axis < end; ++axis)
      rules[axis].sources.push_back({operand, axis});
  }
  for (Value operand : stepOperands)
    broadcastWith(rules, operand);
  rules.back().sources = {{value, rank - 1}};
  return rules;
}

RankedTensorType qfuse::inferType(const ExtentRules &rules, Type elementType) {
  return RankedTensorType::get(
      llvm::map_to_vector(
          rules, [](const ExtentRule &rule) { return rule.getStaticExtent(); }),
      elementType);
}

bool qfuse::areCompatible(Type lhs, Type rhs) {
  return getElementTypeOrSelf(lhs) == getElementTypeOrSelf(rhs) &&
         succeeded(verifyCompatibleShape(lhs, rhs));
}

std::pair<SmallVector<int64_t>, SmallVector<Value>>
qfuse::splitExtents(ArrayRef<OpFoldResult> extents) {
  SmallVector<OpFoldResult> folded(extents);
  (void)foldDynamicIndexList(folded, /*onlyNonNegative=*/true);
  return decomposeMixedValues(folded);
}

LogicalResult qfuse::verifyExtents(Operation *op) {
  ExtentRules rules = cast<ExtentOpInterface>(op).getExtentRules();
  for (auto [index, rule] : llvm::enumerate(rules)) {
    int64_t expected = broadcastStatically(rule.sources);
    for (const Axis &source : rule.sources) {
      int64_t extent = source.getStaticExtent();
      if (ShapedType::isStatic(extent) && extent != 1 && extent != expected)
        return op->emitOpError() << "cannot broadcast extents " << expected
                                 << " and " << extent << " on axis " << index;
    }
  }
  Type type = op->getResult(0).getType();
  Type implied = inferType(rules, getElementTypeOrSelf(type));
  if (!areCompatible(type, implied))
    return op->emitOpError() << "has result type " << type
                             << ", but its operands imply " << implied;
  return success();
}

LogicalResult qfuse::reifyExtents(OpBuilder &builder, Operation *op,
                                  ReifiedRankedShapedTypeDims &shapes) {
  ExtentRules rules = cast<ExtentOpInterface>(op).getExtentRules();
  SmallVector<OpFoldResult> &extents = shapes.emplace_back();
  for (auto [stated, rule] :
       llvm::zip_equal(getTensorType(op->getResult(0)).getShape(), rules)) {
    // The interface wants an attribute exactly where the type is static.
    if (ShapedType::isStatic(stated))
      extents.push_back(builder.getIndexAttr(stated));
    else
      extents.push_back(getValueOrCreateConstantIndexOp(
          builder, op->getLoc(), rule.materialize(builder, op->getLoc())));
  }
  return success();
}
