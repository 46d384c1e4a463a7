//===- Views.cpp - Cancelling and composing views -------------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::qfuse;

std::optional<SmallVector<SmallVector<int64_t>>>
qfuse::getAxisGroups(Value coarse, Value fine) {
  ScopedExtents extents;
  SmallVector<Extent, 4> parts = extents->getShape(fine);
  SmallVector<Extent, 4> wholes = extents->getShape(coarse);
  SmallVector<SmallVector<int64_t>> groups(wholes.size());
  // From the back, so that axes of extent 1 join the outer group.
  int64_t next = parts.size();
  for (size_t axis = wholes.size(); axis-- > 0;) {
    Extent product = 1;
    while (next > 0 &&
           (product != wholes[axis] ||
            (groups[axis].empty() && parts[next - 1] == 1) || axis == 0)) {
      product = product * parts[--next];
      groups[axis].insert(groups[axis].begin(), next);
    }
    if (product != wholes[axis])
      return std::nullopt;
  }
  if (next > 0)
    return std::nullopt;
  return groups;
}

std::optional<SmallVector<int64_t>> qfuse::getKeptAxes(ReshapeOp reshape) {
  ScopedExtents extents;
  SmallVector<Extent, 4> from = extents->getShape(reshape.getInput());
  SmallVector<int64_t> axes;
  size_t next = 0;
  auto skipUnits = [&] {
    while (next < from.size() && from[next] == 1)
      ++next;
  };
  for (const Extent &extent : extents->getShape(reshape)) {
    skipUnits();
    if (extent != 1 && (next == from.size() || from[next] != extent))
      return std::nullopt;
    axes.push_back(extent == 1 ? -1 : static_cast<int64_t>(next++));
  }
  skipUnits();
  return next == from.size() ? std::optional(axes) : std::nullopt;
}

template <typename Op>
static LogicalResult removeIfShapeStays(Op op, PatternRewriter &rewriter) {
  if (!ScopedExtents()->sameShape(op.getInput(), op.getResult()))
    return failure();
  return replaceWith(rewriter, op, op.getInput());
}

static LogicalResult removeWholeSlice(tensor::ExtractSliceOp op,
                                      PatternRewriter &rewriter) {
  if (!op.hasZeroOffset() || !op.hasUnitStride() ||
      !ScopedExtents()->sameShape(op.getSource(), op.getResult()))
    return failure();
  return replaceWith(rewriter, op, op.getSource());
}

/// Moves a reshape that merges axes past a transpose, where that lets it, or
/// the transpose, meet another of its kind.
static LogicalResult transposeBeforeMerging(TransposeOp op,
                                            PatternRewriter &rewriter) {
  auto merge = op.getInput().getDefiningOp<ReshapeOp>();
  if (!merge || getRank(merge) >= getRank(merge.getInput()) ||
      !hasOneReader(merge) || isLayoutChange(op))
    return failure();
  if (!merge.getInput().getDefiningOp<TransposeOp>() &&
      !llvm::all_of(op->getUsers(), llvm::IsaPred<ReshapeOp, tensor::DimOp>))
    return failure();
  auto groups = getAxisGroups(merge, merge.getInput());
  if (!groups)
    return failure();
  SmallVector<int64_t> permutation;
  for (int64_t axis : op.getPermutation())
    permutation.append((*groups)[axis]);
  Value moved =
      TransposeOp::create(rewriter, op.getLoc(), merge.getInput(), permutation);
  return replaceWith(rewriter, op,
                     ReshapeOp::create(rewriter, merge.getLoc(), moved,
                                       applyPermutation(merge.getMixedExtents(),
                                                        op.getPermutation())));
}

/// Makes one of two transposes between which only axes of extent 1 are added.
static LogicalResult composeAcrossUnitAxes(TransposeOp op,
                                           PatternRewriter &rewriter) {
  auto reshape = op.getInput().getDefiningOp<ReshapeOp>();
  auto inner =
      reshape ? reshape.getInput().getDefiningOp<TransposeOp>() : nullptr;
  auto kept = inner ? getKeptAxes(reshape) : std::nullopt;
  if (!kept)
    return failure();
  SmallVector<int64_t> moved;
  for (int64_t axis : op.getPermutation())
    if ((*kept)[axis] >= 0)
      moved.push_back(inner.getPermutation()[(*kept)[axis]]);
  // The input's own axes of extent 1 stay where they are.
  auto permutation = llvm::to_vector(llvm::seq(getRank(inner)));
  const int64_t *next = moved.begin();
  for (int64_t &axis : permutation)
    if (llvm::is_contained(moved, axis))
      axis = *next++;
  Value transposed = rewriter.createOrFold<TransposeOp>(
      op.getLoc(), inner.getInput(), permutation);
  return replaceWith(
      rewriter, op,
      ReshapeOp::create(
          rewriter, reshape.getLoc(), transposed,
          applyPermutation(reshape.getMixedExtents(), op.getPermutation())));
}

static bool changesOnlySign(CastOp cast) {
  return getSignless(getElementTypeOrSelf(cast)) ==
         getSignless(getElementTypeOrSelf(cast.getInput()));
}

/// Linalg moves unsigned integers as signless ones, between two casts.
static LogicalResult keepSignThroughViews(CastOp op,
                                          PatternRewriter &rewriter) {
  if (!changesOnlySign(op))
    return failure();
  SmallVector<Operation *> views;
  Value tensor = op.getInput();
  for (; isa_and_present<ReshapeOp, TransposeOp>(tensor.getDefiningOp()) &&
         hasOneReader(tensor);
       tensor = views.back()->getOperand(0))
    views.push_back(tensor.getDefiningOp());
  auto inner = tensor.getDefiningOp<CastOp>();
  Type type = getElementTypeOrSelf(op);
  if (views.empty() || !inner || getElementTypeOrSelf(inner.getInput()) != type)
    return failure();
  tensor = inner.getInput();
  for (Operation *view : llvm::reverse(views)) {
    Operation *copy = view->clone();
    copy->setOperand(0, tensor);
    tensor = copy->getResult(0);
    tensor.setType(getTensorType(tensor).clone(type));
    rewriter.insert(copy);
  }
  return replaceWith(rewriter, op, tensor);
}

bool qfuse::isStatistic(Value tensor) {
  constexpr int kLongestChain = 16;
  Operation *op = tensor.getDefiningOp();
  for (int left = kLongestChain; left && op && op->hasTrait<Pointwise>();
       --left) {
    auto largest = llvm::find_if(op->getOperands(), [&](Value operand) {
      return getTensorType(operand).getShape() ==
             getTensorType(tensor).getShape();
    });
    op = largest == op->operand_end() ? nullptr : (*largest).getDefiningOp();
  }
  return isa_and_present<ReduceOp>(op);
}

/// True if `reshape` hides a broadcast, or drops the axes that a reduction
/// left.
static bool isWorthSinking(ReshapeOp reshape) {
  Value input = reshape.getInput();
  int64_t dropped = getRank(input) - getRank(reshape);
  int64_t droppedUnits = llvm::count(getTensorType(input).getShape(), 1) -
                         llvm::count(reshape.getType().getShape(), 1);
  return input.getDefiningOp<BroadcastOp>() ||
         (dropped > 0 && dropped == droppedUnits && isStatistic(input));
}

namespace {
/// Moves an elementwise op above the reshapes of its operands. It then works on
/// a broadcast's small input, or on statistics that have kept their axes, which
/// is how the norms' patterns expect them.
struct SinkReshapes : OpTraitRewritePattern<Pointwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    SmallVector<ReshapeOp> reshapes;
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : operands) {
      auto reshape = operand.getDefiningOp<ReshapeOp>();
      if (!reshape && getRank(operand) == 0)
        continue;
      // Two reshapes in a row compose first. An int8 product must find the cast
      // of its operand next to it.
      if (!reshape || reshape.getInput().getDefiningOp<ReshapeOp>() ||
          getElementTypeOrSelf(operand).isInteger(8))
        return failure();
      reshapes.push_back(reshape);
      operand = reshape.getInput();
    }
    if (llvm::none_of(reshapes, isWorthSinking))
      return failure();
    ScopedExtents extents;
    for (ReshapeOp reshape : reshapes)
      if (!extents->sameShape(reshape, op->getResult(0)) ||
          !extents->sameShape(reshape.getInput(), reshapes[0].getInput()))
        return failure();
    return replaceWith(rewriter, op,
                       ReshapeOp::create(rewriter, op->getLoc(),
                                         rebuild(rewriter, op, operands),
                                         reshapes[0].getMixedExtents()));
  }
};
} // namespace

/// Looks rows up in the small table, and dequantizes only those.
static LogicalResult gatherBeforeDequantizing(GatherOp op,
                                              PatternRewriter &rewriter) {
  auto dequantize = op.getInput().getDefiningOp<DequantizeOp>();
  if (!dequantize || !isElementwise(dequantize))
    return failure();
  Value rows = GatherOp::create(rewriter, op.getLoc(), dequantize.getInput(),
                                op.getIndices(), op.getAxis());
  return replaceWith(
      rewriter, op,
      rebuild(rewriter, dequantize,
              {rows, dequantize.getScale(), dequantize.getZeroPoint()}));
}

void qfuse::populateViewPatterns(RewritePatternSet &patterns) {
  populateViewCompositionPatterns(patterns, noteContradiction);
  patterns.add(removeIfShapeStays<ReshapeOp>, 11);
  patterns.add(removeIfShapeStays<BroadcastOp>, 11);
  patterns.add(removeWholeSlice);
  patterns.add(transposeBeforeMerging, 2);
  patterns.add(composeAcrossUnitAxes);
  patterns.add(keepSignThroughViews);
  patterns.add<SinkReshapes>(patterns.getContext());
  patterns.add(gatherBeforeDequantizing);
}
