//===- Hoisting.cpp - Moving views out from behind a product --------------===//
//
// Frontends flatten batch axes for a matmul and restore them later, or compute
// scores transposed. Such a view stands between a product and its epilogue or
// its softmax. These patterns move it up to the product's operands, where it
// cancels or costs nothing.
//
//===----------------------------------------------------------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr size_t kLongestChain = 16;

namespace {

/// Elementwise ops and softmaxes that each feed only the next.
struct Chain {
  /// From the last op to the first.
  SmallVector<Operation *> ops;
  /// What the first op reads.
  Value source;
  bool hasSoftmax = false;
};

/// How a reshape splits the leading axes of a tensor.
struct Split {
  ReshapeOp reshape;
  SmallVector<SmallVector<int64_t>> groups;

  /// True if each of the first `count` extents of `operand` is 1, or provably
  /// that of the reshape's input.
  bool fits(Value operand, int64_t count) {
    ScopedExtents extents;
    return llvm::all_of(llvm::seq(count), [&](int64_t axis) {
      return getTensorType(operand).getDimSize(axis) == 1 ||
             extents->same(Axis{operand, axis}, Axis{reshape.getInput(), axis});
    });
  }

  /// Splits the first `count` axes of `operand`, and keeps the others.
  Value apply(PatternRewriter &rewriter, Value operand, int64_t count) {
    SmallVector<OpFoldResult> target = reshape.getMixedExtents(), shape;
    for (auto [axis, known] :
         llvm::enumerate(getTensorType(operand).getShape())) {
      if (static_cast<int64_t>(axis) >= count)
        shape.push_back(
            tensor::getMixedSize(rewriter, reshape.getLoc(), operand, axis));
      else
        for (int64_t part : groups[axis])
          shape.push_back(known == 1 ? rewriter.getIndexAttr(1) : target[part]);
    }
    return rewriter.createOrFold<ReshapeOp>(reshape.getLoc(), operand, shape);
  }
};

} // namespace

/// The operand of an elementwise op that a product flows in by.
static Value getMainOperand(Operation *op) {
  for (Value operand : op->getOperands())
    if (getRank(operand) > 0 &&
        (followsProduct(operand) || findSoftmaxAbove(operand)))
      return operand;
  return nullptr;
}

static Chain getChain(Value end) {
  Chain chain{{}, end};
  while (chain.ops.size() < kLongestChain && hasOneReader(chain.source)) {
    Operation *op = chain.source.getDefiningOp();
    if (!op || !(isElementwise(op) || isa<SoftmaxOp>(op)))
      break;
    Value next = getMainOperand(op);
    if (!next)
      break;
    chain.ops.push_back(op);
    chain.hasSoftmax |= isa<SoftmaxOp>(op);
    chain.source = next;
  }
  return chain;
}

/// Rebuilds `chain` on `source`. `view` converts the other operands, and
/// `mapAxis` a softmax's axis.
static Value rebuildChain(PatternRewriter &rewriter, const Chain &chain,
                          Value source, function_ref<Value(Value)> view,
                          function_ref<int64_t(int64_t)> mapAxis) {
  Value old = chain.source;
  for (Operation *op : llvm::reverse(chain.ops)) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(operand == old          ? source
                         : getRank(operand) == 0 ? operand
                                                 : view(operand));
    source = rebuild(rewriter, op, operands, [&](Operation *copy) {
      if (auto softmax = dyn_cast<SoftmaxOp>(copy))
        softmax.setAxis(mapAxis(softmax.getAxis()));
    });
    old = op->getResult(0);
  }
  return source;
}

static LogicalResult hoistSplit(ReshapeOp op, PatternRewriter &rewriter) {
  int64_t rank = getRank(op.getInput());
  // Two reshapes in a row compose first.
  if (rank < 2 || getRank(op) <= rank ||
      llvm::all_of(op->getUsers(), llvm::IsaPred<ReshapeOp>))
    return failure();
  Chain chain = getChain(op.getInput());
  auto product = chain.source.getDefiningOp<MatMulOp>();
  bool cancels = !chain.ops.empty() && chain.source.getDefiningOp<ReshapeOp>();
  if (!cancels && !(product && hasOneReader(product)))
    return failure();
  // No view moves up through these, so it would stay inside attention.
  Operation *weights = product ? product.getLhs().getDefiningOp() : nullptr;
  if (auto exp = dyn_cast_if_present<ExpOp>(weights);
      isa_and_present<MaskedSoftmaxOp>(weights) ||
      (exp && LogSumExp::match(exp)))
    return failure();
  auto groups = getAxisGroups(op.getInput(), op);
  if (!groups || groups->back().size() != 1)
    return failure();
  Split split{op, *groups};

  for (Operation *link : chain.ops) {
    auto softmax = dyn_cast<SoftmaxOp>(link);
    if (softmax && split.groups[softmax.getAxis()].size() != 1)
      return failure();
    for (Value operand : link->getOperands())
      if (!split.fits(operand, getRank(operand)))
        return failure();
  }
  auto view = [&](Value operand) {
    return split.apply(rewriter, operand, rank);
  };

  Value source;
  if (!product) {
    source = view(chain.source);
  } else {
    Value lhs = product.getLhs(), rhs = product.getRhs();
    bool batched = getRank(rhs) > 2;
    if (!split.fits(lhs, rank - 1) ||
        (batched &&
         (split.groups[rank - 2].size() != 1 || !split.fits(rhs, rank - 2))))
      return failure();
    lhs = split.apply(rewriter, lhs, rank - 1);
    source =
        rebuild(rewriter, product,
                {lhs, batched ? split.apply(rewriter, rhs, rank - 2) : rhs});
  }
  return replaceWith(
      rewriter, op,
      rebuildChain(rewriter, chain, source, view,
                   [&](int64_t axis) { return split.groups[axis].front(); }));
}

/// Multiplies probabilities under the batch axes that their scores had. The
/// reshape that restores those is then hoisted until it cancels.
static LogicalResult sinkMerge(MatMulOp op, PatternRewriter &rewriter) {
  Value lhs = op.getLhs();
  auto merge = getChain(lhs).source.getDefiningOp<ReshapeOp>();
  int64_t rank = getRank(op);
  if (!merge || getRank(merge.getInput()) <= rank ||
      getRank(op.getRhs()) != rank || !findSoftmaxAbove(lhs) ||
      !ScopedExtents()->sameShape(lhs, merge))
    return failure();
  Value fine = merge.getInput(), rhs = op.getRhs();
  auto groups = getAxisGroups(merge, fine);
  ScopedExtents extents;
  if (!groups || (*groups)[rank - 1].size() != 1 ||
      (*groups)[rank - 2].size() != 1 ||
      !llvm::all_of(llvm::seq(rank - 2), [&](int64_t axis) {
        return extents->same(Axis{rhs, axis}, Axis{merge, axis});
      }))
    return failure();

  Location loc = op.getLoc();
  SmallVector<OpFoldResult> shape = tensor::getMixedSizes(rewriter, loc, fine);
  SmallVector<OpFoldResult> merged = merge.getMixedExtents();
  lhs = ReshapeOp::create(rewriter, loc, lhs, shape);
  shape.end()[-2] = tensor::getMixedSize(rewriter, loc, rhs, rank - 2);
  shape.back() = merged.back() =
      tensor::getMixedSize(rewriter, loc, rhs, rank - 1);
  Value product = rebuild(rewriter, op,
                          {lhs, ReshapeOp::create(rewriter, loc, rhs, shape)});
  return replaceWith(rewriter, op,
                     ReshapeOp::create(rewriter, loc, product, merged));
}

static LogicalResult hoistTranspose(TransposeOp op, PatternRewriter &rewriter) {
  Chain chain = getChain(op.getInput());
  if ((!chain.hasSoftmax && !precedesSoftmax(op)) || isLayoutChange(op))
    return failure();
  ArrayRef<int64_t> permutation = op.getPermutation();
  int64_t rank = permutation.size();
  auto view = [&](Value operand) -> Value {
    return TransposeOp::create(rewriter, op.getLoc(), operand, permutation);
  };

  Value source;
  auto product = chain.source.getDefiningOp<MatMulOp>();
  if (!chain.ops.empty() && chain.source.getDefiningOp<TransposeOp>()) {
    source = view(chain.source);
  } else if (product && hasOneReader(product) &&
             getRank(product.getRhs()) == rank &&
             !getConstant(product.getRhs()) &&
             !findSoftmaxAbove(product.getLhs()) &&
             llvm::all_of(permutation.take_back(2),
                          [&](int64_t axis) { return axis >= rank - 2; })) {
    SmallVector<Value> operands = {view(product.getLhs()),
                                   view(product.getRhs())};
    if (permutation.back() != rank - 1)
      std::swap(operands[0], operands[1]);
    source = rebuild(rewriter, product, operands);
  } else {
    return failure();
  }
  SmallVector<int64_t> inverse = invertPermutationVector(permutation);
  return replaceWith(rewriter, op,
                     rebuildChain(rewriter, chain, source, view,
                                  [&](int64_t axis) { return inverse[axis]; }));
}

/// Turns valuesᵀ · probabilitiesᵀ into (probabilities · values)ᵀ.
static LogicalResult putProbabilitiesFirst(MatMulOp op,
                                           PatternRewriter &rewriter) {
  int64_t rank = getRank(op);
  Value rhs = op.getRhs();
  if (getRank(rhs) != rank || findSoftmaxAbove(op.getLhs()))
    return failure();
  auto transpose = rhs.getDefiningOp<TransposeOp>();
  Chain chain = getChain(transpose ? transpose.getInput() : rhs);
  auto found = llvm::find_if(chain.ops, llvm::IsaPred<SoftmaxOp>);
  if (found == chain.ops.end() ||
      cast<SoftmaxOp>(*found).getAxis() !=
          (transpose ? transpose.getPermutation()[rank - 2] : rank - 2))
    return failure();
  auto swapped = [&](Value operand) -> Value {
    return TransposeOp::create(rewriter, op.getLoc(), operand,
                               swapLastAxes(rank));
  };
  return replaceWith(
      rewriter, op,
      swapped(rebuild(rewriter, op, {swapped(rhs), swapped(op.getLhs())})));
}

void qfuse::populateHoistingPatterns(RewritePatternSet &patterns) {
  patterns.add(hoistSplit);
  patterns.add(sinkMerge);
  patterns.add(hoistTranspose);
  patterns.add(putProbabilitiesFirst);
}
