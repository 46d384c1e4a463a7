//===- Emitter.cpp - Builds the linalg form of one op ---------------------===//

#include "Emitter.h"
#include "Scalars.h"

#include "Support/Sites.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::to_linalg;
using arith::CmpIPredicate;

Emitter::Emitter(Operation *op, ExtentAnalysis &analysis)
    : ImplicitLocOpBuilder(op->getLoc(), op), op(op), analysis(analysis) {
  auto shaped = dyn_cast<ExtentOpInterface>(op);
  if (!shaped) {
    for (int64_t extent : getTensorType(op->getResult(0)).getShape())
      resultExtents.push_back(getIndexAttr(extent));
    return;
  }
  for (auto [axis, rule] : llvm::enumerate(shaped.getExtentRules()))
    resultExtents.push_back(buildResultExtent(rule, axis));
}

OpFoldResult Emitter::buildResultExtent(ExtentRule rule, int64_t axis) {
  if (int64_t known = rule.getStaticExtent(); ShapedType::isStatic(known))
    return getIndexAttr(known);

  SmallVector<Axis, 2> distinct;
  for (Axis source : rule.sources)
    if (llvm::none_of(distinct,
                      [&](Axis seen) { return areProvenEqual(seen, source); }))
      distinct.push_back(source);
  rule.sources = distinct;
  Value extent = asValue(rule.materialize(*this, getLoc()));

  int64_t stated = getTensorType(op->getResult(0)).getDimSize(axis);
  if (ShapedType::isStatic(stated)) {
    requireEqual(extent, getIndexAttr(stated),
                 "the result's axis " + Twine(axis) + " is not of extent " +
                     Twine(stated));
    return getIndexAttr(stated);
  }
  if (rule.given && !analysis.isNonNegative(analysis.get(rule.given)))
    require(createOrFold<arith::CmpIOp>(CmpIPredicate::sge, extent, asValue(0)),
            "the extent of axis " + Twine(axis) + " is negative");
  return extent;
}

OpFoldResult Emitter::getExtent(Value tensor, int64_t axis) {
  RankedTensorType type = getTensorType(tensor);
  if (!type.isDynamicDim(axis))
    return getIndexAttr(type.getDimSize(axis));
  return createOrFold<tensor::DimOp>(tensor, axis);
}

Value Emitter::asValue(OpFoldResult extent) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), extent);
}

bool Emitter::areProvenEqual(Axis lhs, Axis rhs) {
  return analysis.same(lhs, rhs);
}

bool Emitter::haveProvenEqualSizes(Value lhs, Value rhs) {
  auto size = [&](Value tensor) {
    Extent product = 1;
    for (const Extent &extent : analysis.getShape(tensor))
      product = product * extent;
    return product;
  };
  return size(lhs) == size(rhs);
}

void Emitter::require(Value condition, const Twine &failure) {
  if (matchPattern(condition, m_One()))
    return;
  cf::AssertOp::create(*this, condition,
                       (op->getName().stripDialect() + " at " +
                        describeSite(getLoc()) + ": " + failure)
                           .str());
}

void Emitter::requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                           const Twine &failure) {
  if (!isEqualConstantIntOrValue(lhs, rhs))
    require(createOrFold<arith::CmpIOp>(CmpIPredicate::eq, asValue(lhs),
                                        asValue(rhs)),
            failure);
}

Access Emitter::broadcast(Value tensor, int64_t first, int64_t count) {
  int64_t rank = getRank(tensor);
  Access access{tensor, getLoops(count, first)};
  SmallVector<OpFoldResult> sizes(rank), strides(rank, getIndexAttr(1));
  bool needsView = false;
  for (int64_t index : llvm::seq(count)) {
    Axis axis{tensor, index};
    OpFoldResult wanted = resultExtents[first + index];
    if (ShapedType::isStatic(axis.getStaticExtent())) {
      if (axis.getStaticExtent() != 1)
        requireEqual(getExtent(tensor, index), wanted,
                     "extents along axis " + Twine(first + index) +
                         " do not broadcast");
      else if (wanted != OpFoldResult(getIndexAttr(1)))
        access.subscripts[index] = getAffineConstantExpr(0);
      continue;
    }
    if (areProvenEqual(axis, {op->getResult(0), first + index}))
      continue;
    Value extent = asValue(getExtent(tensor, index));
    Value same =
        createOrFold<arith::CmpIOp>(CmpIPredicate::eq, extent, asValue(wanted));
    if (matchPattern(same, m_One()))
      continue;
    Value unit =
        createOrFold<arith::CmpIOp>(CmpIPredicate::eq, extent, asValue(1));
    require(createOrFold<arith::OrIOp>(same, unit),
            "extents along axis " + Twine(first + index) + " do not broadcast");
    // Upstream crashes on a constant stride of 0 behind a cast.
    if (matchPattern(same, m_Zero())) {
      access.subscripts[index] = getAffineConstantExpr(0);
      continue;
    }
    sizes[index] = wanted;
    strides[index] =
        createOrFold<arith::SelectOp>(same, asValue(1), asValue(0));
    needsView = true;
  }
  if (!needsView)
    return access;

  for (int64_t index : llvm::seq(rank))
    if (!sizes[index])
      sizes[index] = getExtent(tensor, index);
  SmallVector<OpFoldResult> offsets(rank, getIndexAttr(0));
  access.tensor =
      tensor::ExtractSliceOp::create(*this, tensor, offsets, sizes, strides);
  return access;
}

SmallVector<AffineExpr> Emitter::getLoops(int64_t count, int64_t first) {
  return llvm::map_to_vector(llvm::seq(first, first + count),
                             [&](int64_t i) { return getAffineDimExpr(i); });
}

Value Emitter::empty(ArrayRef<OpFoldResult> extents, Type elementType) {
  return tensor::EmptyOp::create(*this, extents, elementType);
}

Value Emitter::fill(ArrayRef<OpFoldResult> extents, Type elementType,
                    Value scalar) {
  scalar = withSignedness(scalar, elementType);
  return linalg::FillOp::create(*this, scalar, empty(extents, elementType))
      .getResult(0);
}

Value Emitter::withSignedness(Value scalar, Type type) {
  if (scalar.getType() == type)
    return scalar;
  return UnrealizedConversionCastOp::create(*this, type, scalar).getResult(0);
}

/// The signless scalar that all elements of a constant equal, or null.
static TypedAttr getSplat(Value tensor) {
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return {};
  auto scalar = splat.getSplatValue<TypedAttr>();
  if (auto integer = dyn_cast<IntegerAttr>(scalar))
    return IntegerAttr::get(getSignless(scalar.getType()), integer.getValue());
  return scalar;
}

Value Emitter::generic(ArrayRef<Access> inputs, const Access &output,
                       Body body) {
  auto subscripts = llvm::map_to_vector(
      inputs, [](const Access &in) { return ArrayRef(in.subscripts); });
  subscripts.push_back(output.subscripts);
  SmallVector<AffineMap> allMaps =
      AffineMap::inferFromExprList(subscripts, getContext());
  AffineMap outputMap = allMaps.back();
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(outputMap.getNumDims()))
    iterators.push_back(outputMap.isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);

  // Splats become scalars, unless the loops take their bounds from them.
  bool reduces = !outputMap.isPermutation();
  SmallVector<Value> operands, elements;
  SmallVector<AffineMap> maps;
  for (auto [input, map] : llvm::zip(inputs, allMaps)) {
    if (TypedAttr splat = reduces ? TypedAttr() : getSplat(input.tensor)) {
      elements.push_back(arith::ConstantOp::create(*this, splat));
      continue;
    }
    elements.emplace_back();
    operands.push_back(input.tensor);
    maps.push_back(map);
  }
  elements.emplace_back();
  maps.push_back(outputMap);

  auto buildBody = [&](OpBuilder &inner, Location, ValueRange arguments) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(inner.getInsertionBlock());
    auto argument = arguments.begin();
    for (Value &element : elements) {
      if (element)
        continue;
      element = *argument++;
      element = withSignedness(element, getSignless(element.getType()));
    }
    Value result = body(elements);
    // An unused read would keep the output's old contents alive.
    if (elements.back().use_empty() && elements.back() != result)
      if (Operation *read = elements.back().getDefiningOp())
        read->erase();
    linalg::YieldOp::create(*this,
                            withSignedness(result, arguments.back().getType()));
  };
  return linalg::GenericOp::create(*this, output.tensor.getType(), operands,
                                   output.tensor, maps, iterators, buildBody)
      .getResult(0);
}

Value Emitter::pointwise(ArrayRef<Access> inputs, Body body) {
  return generic(
      inputs, whole(empty(resultExtents, getResultElementType())),
      [&](ValueRange elements) { return body(elements.drop_back()); });
}

Value Emitter::narrow(Value accumulator) {
  Type type = getResultElementType();
  if (getElementTypeOrSelf(accumulator) == type)
    return accumulator;
  return pointwise(whole(accumulator), [&](ValueRange elements) {
    return convertFloat(*this, elements[0], type);
  });
}
