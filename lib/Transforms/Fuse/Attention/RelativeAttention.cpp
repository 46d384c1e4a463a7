//===- RelativeAttention.cpp - Guards for relative positions --------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Parser/Parser.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "qfuse/Dialect/QFuse/Transforms/Natives.h"

using namespace mlir;
using namespace mlir::qfuse;

//===----------------------------------------------------------------------===//
// Skews
//===----------------------------------------------------------------------===//

namespace {

/// Extents, given that there is at least one query. The bounds in a skew are
/// clamped for the case that there is none, and in that case the block's result
/// has no element that could be wrong.
class NonEmptyExtents {
public:
  explicit NonEmptyExtents(Value query)
      : queries(extents->get(Axis{query, getRank(query) - 2})) {}

  Extent getLength() { return convert(queries); }
  Extent get(Axis axis) { return convert(extents->get(axis)); }
  Extent get(OpFoldResult index, int depth = kMostDepth);

private:
  static constexpr int kMostDepth = 64;

  Extent convert(const Extent &extent);
  std::optional<Extent> compute(Operation *op, int depth);

  ScopedExtents extents;
  ExtentAlgebra algebra;
  Extent queries;
  std::map<Extent, Extent> symbols;
  DenseMap<Value, Extent> indices;
};

/// Goes back through the ops that moved the matrices of a tensor. Each step
/// says what an op does to the last axes, and is true if that is all it does.
class Movement {
public:
  Movement(NonEmptyExtents &extents, Value query, Value last)
      : extents(extents), value(last) {
    for (int64_t axis : llvm::seq(getRank(query) - 2))
      batch.push_back(extents.get(Axis{query, axis}));
  }

  /// Any number of slices. If there is none, the tensor must be the whole.
  bool isSlice(ArrayRef<Extent> starts, ArrayRef<Extent> sizes, bool isWhole);
  bool isReshape(ArrayRef<Extent> sizes);
  /// Pads the last axis with zeros.
  bool isPad(const Extent &low, const Extent &high);

private:
  bool hasSizes(ArrayRef<OpFoldResult> actual, ArrayRef<Extent> sizes);

  NonEmptyExtents &extents;
  SmallVector<Extent> batch;

public:
  Value value;
};

} // namespace

Extent NonEmptyExtents::convert(const Extent &extent) {
  if (extent.getConstant())
    return extent;
  auto [entry, isNew] = symbols.try_emplace(extent);
  if (isNew && extent == queries)
    entry->second = algebra.unknown(/*nonNegative=*/true) + 1;
  else if (isNew)
    entry->second = algebra.unknown(extents->isNonNegative(extent));
  return entry->second;
}

Extent NonEmptyExtents::get(OpFoldResult index, int depth) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return *known;
  auto value = cast<Value>(index);
  if (auto found = indices.find(value); found != indices.end())
    return found->second;
  Extent plain = extents->get(value);
  std::optional<Extent> result;
  // An extent that is known as a whole must not be taken apart.
  if (depth && value.getDefiningOp() && !symbols.count(plain))
    result = compute(value.getDefiningOp(), depth - 1);
  return indices[value] = result ? *result : convert(plain);
}

std::optional<Extent> NonEmptyExtents::compute(Operation *op, int depth) {
  auto operand = [&](unsigned index) {
    return get(op->getOperand(index), depth);
  };
  if (isa<arith::SelectOp>(op))
    return algebra.select(operand(0), operand(1), operand(2));
  if (op->getNumOperands() != 2 || !op->getOperand(0).getType().isIndex())
    return std::nullopt;
  Extent lhs = operand(0), rhs = operand(1);
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    switch (compare.getPredicate()) {
    case arith::CmpIPredicate::eq:
      return algebra.equal(lhs, rhs);
    case arith::CmpIPredicate::slt:
      return algebra.less(lhs, rhs);
    case arith::CmpIPredicate::sgt:
      return algebra.less(rhs, lhs);
    default:
      return std::nullopt;
    }
  }
  if (isa<arith::AddIOp>(op))
    return algebra.add(lhs, rhs);
  if (isa<arith::SubIOp>(op))
    return algebra.subtract(lhs, rhs);
  if (isa<arith::MulIOp>(op))
    return algebra.multiply(lhs, rhs);
  if (isa<arith::MinSIOp>(op))
    return algebra.minimum(lhs, rhs);
  if (isa<arith::MaxSIOp>(op))
    return algebra.maximum(lhs, rhs);
  if (isa<BroadcastExtentOp>(op))
    return algebra.broadcast(lhs, rhs);
  return std::nullopt;
}

bool Movement::hasSizes(ArrayRef<OpFoldResult> actual, ArrayRef<Extent> sizes) {
  SmallVector<Extent> wanted = batch;
  llvm::append_range(wanted, sizes);
  return llvm::equal(actual, wanted, [&](OpFoldResult size, const Extent &e) {
    return extents.get(size) == e;
  });
}

bool Movement::isSlice(ArrayRef<Extent> starts, ArrayRef<Extent> sizes,
                       bool isWhole) {
  auto slice = value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice)
    return isWhole;
  if (!hasSizes(slice.getMixedSizes(), sizes))
    return false;
  SmallVector<Extent> left(batch.size());
  llvm::append_range(left, starts);
  for (; slice; slice = value.getDefiningOp<tensor::ExtractSliceOp>()) {
    value = slice.getSource();
    if (!slice.hasUnitStride() || getRank(value) != int64_t(left.size()) ||
        getRank(slice) != getRank(value))
      return false;
    for (auto [rest, offset] : llvm::zip(left, slice.getMixedOffsets()))
      rest = rest - extents.get(offset);
  }
  return llvm::all_of(left, [](const Extent &rest) { return rest == 0; });
}

bool Movement::isReshape(ArrayRef<Extent> sizes) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  if (!reshape)
    return false;
  value = reshape.getInput();
  return hasSizes(reshape.getMixedExtents(), sizes);
}

bool Movement::isPad(const Extent &low, const Extent &high) {
  auto pad = value.getDefiningOp<tensor::PadOp>();
  Value fill = pad ? pad.getConstantPaddingValue() : nullptr;
  if (!fill || !matchPattern(fill, m_AnyZeroFloat()))
    return false;
  value = pad.getSource();
  auto isOnLastAxis = [&](ArrayRef<OpFoldResult> amounts, const Extent &last) {
    return llvm::all_of(amounts.drop_back(), isZeroInteger) &&
           extents.get(amounts.back()) == last;
  };
  return getRank(value) && isOnLastAxis(pad.getMixedLowPad(), low) &&
         isOnLastAxis(pad.getMixedHighPad(), high);
}

/// The first op on the way from `value` back through pads, slices and reshapes.
static Value getUnmoved(Value value) {
  while (isa_and_nonnull<tensor::PadOp, tensor::ExtractSliceOp, ReshapeOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

//===----------------------------------------------------------------------===//
// Matchers and guards
//===----------------------------------------------------------------------===//

static bool isMovedFrom(Value moved, MaskedSoftmaxOp softmax) {
  return moved != softmax.getResult() &&
         getUnmoved(moved) == softmax.getResult();
}

/// The product whose moved result the first step adds to the scores, or null.
static MatMulOp getAddedProduct(MaskedSoftmaxOp softmax) {
  auto steps = softmax.getSteps().getAsRange<ScoreStepAttr>();
  if (steps.empty() || (*steps.begin()).getKind() != ScoreStepKind::Add)
    return nullptr;
  return getUnmoved(softmax.getStepOperands()[0]).getDefiningOp<MatMulOp>();
}

static bool addsProductWith(MaskedSoftmaxOp softmax, Value query) {
  MatMulOp product = getAddedProduct(softmax);
  return product && product.getLhs() == query;
}

/// With `n` queries, column `c` of row `i` stands for the key `i + c - (n -
/// 1)`.
static Verdict skewsBothWays(MaskedSoftmaxOp softmax, Value byDistance,
                             Value query) {
  MatMulOp product = getAddedProduct(softmax);
  if (!product)
    return Verdict::accept();
  NonEmptyExtents extents(query);
  Extent n = extents.getLength(), distances = n * 2 - 1;
  Movement toKeys(extents, query, softmax.getStepOperands()[0]);
  Movement toDistances(extents, query, byDistance);
  if (toKeys.isSlice({0, n - 1}, {n, n}, /*isWhole=*/false) &&
      toKeys.isReshape({n + 1, distances}) &&
      toKeys.isSlice({0}, {(n + 1) * distances}, /*isWhole=*/true) &&
      toKeys.isPad(0, n - 1) && toKeys.isReshape({n * n * 2}) &&
      toKeys.isPad(0, 1) && toKeys.value == product.getResult() &&
      toDistances.isSlice({0, 1}, {n, distances}, /*isWhole=*/false) &&
      toDistances.isReshape({n, n * 2}) && toDistances.isPad(n, 0) &&
      toDistances.isReshape({n * distances}) &&
      toDistances.isSlice({0, 0}, {n, distances}, /*isWhole=*/true) &&
      toDistances.isPad(0, n - 1) && toDistances.value == softmax.getResult())
    return Verdict::accept();
  return Verdict::refuse("the pads, reshapes and slices around {0} are not "
                         "those between relative positions and keys",
                         describe(softmax));
}

/// Accepts if there are as many keys as queries, and the queries have all the
/// leading axes.
static Verdict isSelfAttention(MaskedSoftmaxOp softmax, MatMulOp scores,
                               MatMulOp weighed, MatMulOp relative) {
  MatMulOp product = getAddedProduct(softmax);
  if (!product)
    return Verdict::accept();
  Value query = scores.getLhs();
  int64_t rank = getRank(query);
  ScopedExtents extents;
  auto hasNoOtherAxes = [&](Value matrices) {
    int64_t missing = rank - getRank(matrices);
    return missing >= 0 &&
           llvm::all_of(llvm::seq(getRank(matrices) - 2), [&](int64_t axis) {
             Extent extent = extents->get(Axis{matrices, axis});
             return extent == 1 ||
                    extent == extents->get(Axis{query, missing + axis});
           });
  };
  Value others[] = {scores.getRhs(), weighed.getRhs(), product.getRhs(),
                    relative.getRhs()};
  if (getRank(softmax) != rank || !llvm::all_of(others, hasNoOtherAxes) ||
      !extents->same(Axis{scores, rank - 2}, Axis{scores, rank - 1}) ||
      !extents->same(Axis{weighed, rank - 1}, Axis{relative, rank - 1}))
    return Verdict::refuse("with relative positions, the keys and values must "
                           "have the length of the queries and no further "
                           "axes, and both kinds of values one width");
  for (Value operand : softmax.getStepOperands().drop_front())
    if (Verdict verdict = fitsInto(operand, scores, "a mask or a scale");
        !verdict.isAccepted())
      return verdict;
  return Verdict::accept();
}

static Verdict isOnlyUsedByProducts(MaskedSoftmaxOp softmax, MatMulOp weighed,
                                    Value byDistance) {
  if (!isMovedFrom(byDistance, softmax))
    return Verdict::accept();
  Value first = byDistance;
  while (hasOneReader(first) &&
         first.getDefiningOp()->getOperand(0) != softmax.getResult())
    first = first.getDefiningOp()->getOperand(0);
  if (!hasOneReader(first) || !hasOneReader(weighed))
    return Verdict::refuse("a result on the way from {0} to the block's end "
                           "has another use; remove that to fuse",
                           describe(softmax));
  return isOnlyUsedBy(softmax, {weighed.getResult(), first},
                      "the softmax's result");
}

//===----------------------------------------------------------------------===//
// The builder
//===----------------------------------------------------------------------===//

static Value relativeAttention(PatternRewriter &rewriter,
                               MaskedSoftmaxOp softmax, MatMulOp scores,
                               MatMulOp weighed, MatMulOp relative,
                               AddOp root) {
  Location loc = rewriter.getFusedLoc(
      {softmax.getLoc(), scores.getLoc(), weighed.getLoc()});
  int64_t rank = getRank(softmax);
  auto raised = [&](Value value) {
    return raiseRank(rewriter, loc, value, rank);
  };
  auto transposed = [&](Value value) -> Value {
    return TransposeOp::create(rewriter, loc, raised(value),
                               swapLastAxes(rank));
  };
  Value key = transposed(scores.getRhs()), value = raised(weighed.getRhs());
  Value relativeKey = transposed(getAddedProduct(softmax).getRhs());
  Value relativeValue = raised(relative.getRhs());
  Value result = RelativeAttentionOp::create(
      rewriter, loc, scores.getLhs(), key, value, relativeKey, relativeValue,
      softmax.getStepOperands().drop_front(),
      rewriter.getArrayAttr(softmax.getSteps().getValue().drop_front()),
      softmax.getNanToZero(), softmax.getMaskedToZero(),
      softmax.getByLogsumexp());
  return typedLike(result, root);
}

static void addNatives(Natives &natives) {
  natives.constraint("IsMovedFrom", isMovedFrom);
  natives.constraint("AddsProductWith", addsProductWith);
  natives.constraint("SkewsBothWays", skewsBothWays);
  natives.constraint("IsSelfAttention", isSelfAttention);
  natives.constraint("IsOnlyUsedByProducts", isOnlyUsedByProducts);
  natives.builder("RelativeAttention", relativeAttention);
}

namespace relative {
#include "Transforms/Fuse/Attention/RelativeAttention.pdll.inc"
} // namespace relative

namespace mlir::qfuse {
void addRelativeAttention(std::vector<Fusion> &fusions) {
  fusions.push_back({"attention", Phase::Attention,
                     relative::populateGeneratedPDLLPatterns<>,
                     /*isCountedByUse=*/false, addNatives});
}
} // namespace mlir::qfuse
