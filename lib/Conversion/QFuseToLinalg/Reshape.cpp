//===- Reshape.cpp - Lowers qfuse.reshape ---------------------------------===//
//
// A collapse and an expansion keep strided views and take part in fusion, so
// `tensor.reshape` is the last resort.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse::to_linalg {
namespace {

/// Adjacent axes of the input and of the result that hold equally many
/// elements.
struct Group {
  ReassociationIndices from, to;
};

/// The axes of one side that are in no group yet.
struct Side {
  Side(Value tensor, ArrayRef<int64_t> shape)
      : tensor(tensor), shape(shape), end(shape.size()) {}

  int64_t size() const { return end - begin; }
  Axis peek(bool back) const { return {tensor, back ? end - 1 : begin}; }

  /// The extent `skipped` axes from one end; dynamic if there is none.
  int64_t getExtent(int64_t skipped, bool back) const {
    if (skipped >= size())
      return ShapedType::kDynamic;
    return shape[back ? end - 1 - skipped : begin + skipped];
  }

  ReassociationIndices take(int64_t count, bool back) {
    int64_t first = back ? end -= count : (begin += count) - count;
    return llvm::to_vector<2>(llvm::seq(first, first + count));
  }

  Value tensor;
  ArrayRef<int64_t> shape;
  int64_t begin = 0, end;
};

} // namespace

/// Splits the smallest group off one end.
static std::optional<Group> takeGroup(Emitter &b, Side &from, Side &to,
                                      bool back) {
  auto take = [&](int64_t inputs, int64_t results) {
    return Group{from.take(inputs, back), to.take(results, back)};
  };
  bool inputIsUnit = from.getExtent(0, back) == 1;
  bool resultIsUnit = to.getExtent(0, back) == 1;
  if (inputIsUnit || resultIsUnit)
    return take(inputIsUnit, resultIsUnit);
  if (!from.size() || !to.size())
    return std::nullopt;
  if (b.areProvenEqual(from.peek(back), to.peek(back)))
    return take(1, 1);

  int64_t counts[2] = {0, 0}, products[2] = {1, 1};
  do {
    bool second = products[1] < products[0];
    int64_t extent = (second ? to : from).getExtent(counts[second]++, back);
    if (ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(products[second], extent, products[second]))
      return std::nullopt;
  } while (products[0] != products[1]);
  return take(counts[0], counts[1]);
}

static SmallVector<Group> findGroups(Emitter &b, Side from, Side to) {
  SmallVector<Group> found, tail;
  while (std::optional<Group> group = takeGroup(b, from, to, false))
    found.push_back(*group);
  while (std::optional<Group> group = takeGroup(b, from, to, true))
    tail.push_back(*group);
  found.push_back({from.take(from.size(), false), to.take(to.size(), false)});
  found.append(tail.rbegin(), tail.rend());

  // A group that is empty on one side joins a neighbour.
  auto isComplete = [](const Group &group) {
    return !group.from.empty() && !group.to.empty();
  };
  SmallVector<Group> groups(1);
  for (const Group &group : found) {
    if (isComplete(group) && isComplete(groups.back()))
      groups.emplace_back();
    groups.back().from.append(group.from);
    groups.back().to.append(group.to);
  }
  if (!isComplete(groups.back()))
    groups.clear();
  return groups;
}

static void requireEqualSizes(Emitter &b, Value input) {
  Value have = b.asValue(1), want = have;
  for (int64_t axis : llvm::seq(getRank(input)))
    have = b.createOrFold<arith::MulIOp>(have,
                                         b.asValue(b.getExtent(input, axis)));
  // The new extents are arbitrary numbers, so their product may overflow.
  Value overflow = b.asValue(0);
  for (OpFoldResult extent : b.getResultExtents()) {
    SmallVector<Value, 2> halves;
    b.createOrFold<arith::MulUIExtendedOp>(halves, want, b.asValue(extent));
    want = halves[0];
    overflow = b.createOrFold<arith::OrIOp>(overflow, halves[1]);
  }
  Value different = b.createOrFold<arith::XOrIOp>(have, want);
  b.requireEqual(b.createOrFold<arith::OrIOp>(different, overflow),
                 b.getIndexAttr(0), "the number of elements would change");
}

Value lower(Emitter &b, ReshapeOp op) {
  Value result = op.getInput();
  ArrayRef<OpFoldResult> extents = b.getResultExtents();
  SmallVector<int64_t> shape = decomposeMixedValues(extents).first;
  ArrayRef<int64_t> inputShape = getTensorType(result).getShape();
  auto type = RankedTensorType::get(shape, b.getResultElementType());
  if (!b.haveProvenEqualSizes(result, op))
    requireEqualSizes(b, result);
  if (llvm::is_contained(shape, 0) || llvm::is_contained(inputShape, 0))
    return b.empty(extents, type.getElementType());

  SmallVector<ReassociationIndices> collapse, expand;
  SmallVector<int64_t> between;
  // Upstream's lowering of an expansion divides to find a dynamic extent, so it
  // can find only one in a group.
  bool canExpand = true;
  for (const Group &group : findGroups(b, {result, inputShape}, {op, shape})) {
    collapse.push_back(group.from);
    expand.push_back(group.to);
    auto part = ArrayRef(shape).slice(group.to.front(), group.to.size());
    int64_t dynamic = llvm::count_if(part, ShapedType::isDynamic);
    canExpand &= dynamic <= 1;
    between.push_back(dynamic ? ShapedType::kDynamic : llvm::product_of(part));
  }
  if (between.empty()) {
    // One side has rank 0, so all extents of the other are 1.
    SmallVector<int64_t> ones(inputShape.size(), 1);
    result = createTypeCast(b, b.getLoc(), result, type.clone(ones));
    if (!ones.empty())
      result = tensor::CollapseShapeOp::create(b, result, collapse);
    ones.assign(shape.size(), 1);
    return ones.empty() ? result
                        : tensor::ExpandShapeOp::create(b, type.clone(ones),
                                                        result, expand);
  }

  if (canExpand) {
    Value collapsed = result;
    if (between.size() < inputShape.size())
      collapsed = tensor::CollapseShapeOp::create(b, result, collapse);
    if (areCompatible(collapsed.getType(), type.clone(between))) {
      result = createTypeCast(b, b.getLoc(), collapsed, type.clone(between));
      if (between.size() == shape.size())
        return result;
      return tensor::ExpandShapeOp::create(b, type, result, expand, extents);
    }
  }
  auto values = llvm::map_to_vector(
      extents, [&](OpFoldResult e) { return b.asValue(e); });
  return tensor::ReshapeOp::create(b, type, result,
                                   tensor::FromElementsOp::create(b, values));
}

} // namespace mlir::qfuse::to_linalg
