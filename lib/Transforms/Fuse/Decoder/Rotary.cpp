//===- Rotary.cpp - Guards and builders of rotary embedding ---------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Some evenly spaced elements of each row of a tensor.
struct Columns {
  /// The rows that `value` is made of, if it is a slice of them.
  static std::optional<Columns> of(Value value);

  Value source;
  int64_t first, count, step;
};

struct Rotation {
  /// Its first `2 * pairs` elements are rotated.
  Value input;
  Value cosine, sine;
  int64_t pairs;
  bool interleaved, perPair;
};

} // namespace

static int64_t getWidth(Value tensor) {
  return getRank(tensor) ? getTensorType(tensor).getShape().back()
                         : ShapedType::kDynamic;
}

/// True if the first `count` axes of two tensors are provably equal.
static bool agree(Value lhs, Value rhs, int64_t count) {
  ScopedExtents extents;
  return getRank(lhs) >= count && getRank(rhs) >= count &&
         llvm::all_of(llvm::seq(count), [&](int64_t axis) {
           return extents->same(Axis{lhs, axis}, Axis{rhs, axis});
         });
}

/// True if `longer` has the shape of `tensor`, and then an axis of extent 1.
static bool addsUnitAxis(Value tensor, Value longer) {
  return getRank(longer) == getRank(tensor) + 1 && getWidth(longer) == 1 &&
         agree(tensor, longer, getRank(tensor));
}

/// True if `paired` is `tensor` with its last axis split into pairs.
static bool splitsIntoPairs(Value tensor, Value paired) {
  int64_t rank = getRank(tensor);
  return rank > 0 && getRank(paired) == rank + 1 && getWidth(paired) == 2 &&
         getWidth(tensor) > 0 && agree(tensor, paired, rank - 1) &&
         getTensorType(paired).getDimSize(rank - 1) * uint64_t(2) ==
             uint64_t(getWidth(tensor));
}

/// Looks through reshapes that add or drop a last axis of extent 1.
static Value skipUnitAxis(Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  if (reshape && (addsUnitAxis(reshape.getInput(), value) ||
                  addsUnitAxis(value, reshape.getInput())))
    return reshape.getInput();
  return value;
}

std::optional<Columns> Columns::of(Value value) {
  Columns found;
  if (!getRank(value))
    return std::nullopt;
  if (auto slice = value.getDefiningOp<tensor::ExtractSliceOp>()) {
    found = {slice.getSource(), slice.getStaticOffsets().back(),
             slice.getStaticSizes().back(), slice.getStaticStrides().back()};
    int64_t last = getRank(found.source) - 1;
    if (getRank(value) != last + 1 || !agree(value, found.source, last) ||
        !llvm::all_of(slice.getStaticOffsets().drop_back(),
                      [](int64_t offset) { return offset == 0; }) ||
        !llvm::all_of(slice.getStaticStrides().drop_back(),
                      [](int64_t stride) { return stride == 1; }))
      return std::nullopt;
  } else if (auto gather = value.getDefiningOp<GatherOp>()) {
    std::optional<double> index = getUniformValue(gather.getIndices());
    if (!index || std::abs(*index) > 1 || getRank(gather.getIndices()) != 0 ||
        gather.getAxis() != getRank(value))
      return std::nullopt;
    found = {gather.getInput(), int64_t(*index), 1, 1};
  } else {
    return std::nullopt;
  }
  if (found.first < 0 || found.count < 1 || getWidth(found.source) < 1)
    return std::nullopt;
  return found;
}

/// As Columns::of, and also for one element of each pair after a split.
static std::optional<Columns> findElements(Value value) {
  value = skipUnitAxis(value);
  std::optional<Columns> found = Columns::of(value);
  auto split = found ? found->source.getDefiningOp<ReshapeOp>() : nullptr;
  if (!split || found->count != 1 || !splitsIntoPairs(split.getInput(), split))
    return value.getDefiningOp<GatherOp>() ? std::nullopt : found;
  return Columns{split.getInput(), found->first, getWidth(split.getInput()) / 2,
                 2};
}

/// The rotation, without its tables, whose pairs are `a` and `b`.
static std::optional<Rotation> findPairs(Value a, Value b, bool interleaved) {
  std::optional<Columns> first = findElements(a), second = findElements(b);
  if (!first || !second || !getElementTypeOrSelf(a).isFloat() ||
      first->source != second->source || first->count != second->count ||
      first->first != 0 || second->first != (interleaved ? 1 : first->count))
    return std::nullopt;
  for (const Columns &each : {*first, *second})
    if (each.count > 1 && each.step != (interleaved ? 2 : 1))
      return std::nullopt;
  return Rotation{first->source, {}, {}, first->count, interleaved, false};
}

/// The factor of `product` beside `factor`; null if that is none of the two.
static Value getCofactor(Value product, Value factor) {
  auto mul = product.getDefiningOp<MulOp>();
  if (mul.getLhs() == factor)
    return mul.getRhs();
  return mul.getRhs() == factor ? mul.getLhs() : nullptr;
}

static std::optional<Rotation> matchElements(Value straight, Value a, Value b,
                                             Value sine, bool interleaved) {
  std::optional<Rotation> found = findPairs(a, b, interleaved);
  if (!found || !haveSameRank(straight, found->input) ||
      !haveSameRank(b, found->input) ||
      getRank(a) != getRank(b) + (interleaved ? 1 : 0) ||
      getWidth(found->input) != 2 * found->pairs)
    return std::nullopt;
  found->cosine = getCofactor(straight, found->input);
  found->sine = sine;
  return found->cosine ? found : std::nullopt;
}

/// `first` is a * cos - b * sin, and `second` is a * sin + b * cos, with the
/// factors and the terms of the sum in any order.
static std::optional<Rotation> matchPairs(Value first, Value second,
                                          bool interleaved) {
  ValueRange minus = first.getDefiningOp()->getOperands();
  ValueRange plus = second.getDefiningOp()->getOperands();
  for (Value a : minus[0].getDefiningOp()->getOperands()) {
    for (Value b : minus[1].getDefiningOp()->getOperands()) {
      std::optional<Rotation> found = findPairs(a, b, interleaved);
      if (!found || !haveSameRank(a, found->input) ||
          !haveSameRank(b, found->input))
        continue;
      found->cosine = getCofactor(minus[0], a);
      found->sine = getCofactor(minus[1], b);
      found->perPair = true;
      for (int order : {0, 1})
        if (getCofactor(plus[order], a) == found->sine &&
            getCofactor(plus[1 - order], b) == found->cosine)
          return found;
    }
  }
  return std::nullopt;
}

static bool joinsLastAxis(Value join) {
  return int64_t(join.getDefiningOp<tensor::ConcatOp>().getDim()) ==
         getRank(join) - 1;
}

static bool stacks(Value join) {
  return joinsLastAxis(join) &&
         llvm::all_of(join.getDefiningOp()->getOperands(), [](Value part) {
           auto reshape = part.getDefiningOp<ReshapeOp>();
           return reshape ? addsUnitAxis(reshape.getInput(), part)
                          : getWidth(part) == 1;
         });
}

static bool interleaves(Value join) {
  Value stacked = join.getDefiningOp<ReshapeOp>().getInput();
  return stacks(stacked) && splitsIntoPairs(join, stacked);
}

static Verdict hasFittingTables(const Rotation &rotation) {
  int64_t columns = rotation.pairs * (rotation.perPair ? 1 : 2);
  for (Value table : {rotation.cosine, rotation.sine})
    if (getWidth(table) != columns)
      return Verdict::refuse("a table of the rotation is a {0}, whose last "
                             "extent is not known to be {1}",
                             table.getType(), columns);
  return Verdict::accept();
}

/// `root` may still have an axis for the two elements of each pair.
static Value createRotary(PatternRewriter &rewriter, Value root,
                          const Rotation &rotation) {
  Location loc = root.getLoc();
  Value input = rotation.input;
  if (getWidth(input) != 2 * rotation.pairs) {
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(rewriter, loc, input);
    SmallVector<OpFoldResult> offsets(sizes.size(), rewriter.getIndexAttr(0));
    SmallVector<OpFoldResult> steps(sizes.size(), rewriter.getIndexAttr(1));
    sizes.back() = rewriter.getIndexAttr(2 * rotation.pairs);
    input = tensor::ExtractSliceOp::create(rewriter, loc, input, offsets, sizes,
                                           steps);
  }
  Value result =
      RotaryOp::create(rewriter, loc, input, rotation.cosine, rotation.sine,
                       rotation.interleaved, rotation.perPair);
  if (!haveSameRank(result, root)) {
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(rewriter, loc, result);
    sizes.back() = rewriter.getIndexAttr(rotation.pairs);
    sizes.push_back(rewriter.getIndexAttr(2));
    result = ReshapeOp::create(rewriter, loc, result, sizes);
  }
  return typedLike(result, root);
}

static bool isRestOf(Value rest, Value result) {
  auto rotary = result.getDefiningOp<RotaryOp>();
  std::optional<Columns> head = Columns::of(rotary.getInput());
  std::optional<Columns> tail = Columns::of(rest);
  return head && tail && haveSameRank(result, head->source) &&
         haveSameRank(rest, tail->source) && head->source == tail->source &&
         head->first == 0 && head->step == 1 && tail->step == 1 &&
         tail->first == head->count &&
         tail->count == getWidth(tail->source) - tail->first;
}

static Value overWholeRows(PatternRewriter &rewriter, Value root,
                           Value result) {
  auto rotary = result.getDefiningOp<RotaryOp>();
  return typedLike(RotaryOp::create(rewriter, rotary.getLoc(),
                                    Columns::of(rotary.getInput())->source,
                                    rotary.getCosine(), rotary.getSine(),
                                    rotary.getInterleaved(),
                                    rotary.getPerPair()),
                   root);
}

static Value joinApart(PatternRewriter &rewriter, Value root) {
  auto concat = root.getDefiningOp<tensor::ConcatOp>();
  ValueRange parts = concat.getInputs();
  Value halves = tensor::ConcatOp::create(rewriter, root.getLoc(),
                                          concat.getDim(), parts.take_front(2));
  return tensor::ConcatOp::create(rewriter, root.getLoc(), root.getType(),
                                  concat.getDim(),
                                  ValueRange{halves, parts[2]});
}

namespace {
#include "Transforms/Fuse/Decoder/Rotary.inc"
} // namespace

namespace mlir::qfuse {
void addRotary(std::vector<Fusion> &fusions) {
  fusions.push_back({"rotary", Phase::Pieces, populateWithGenerated});
}
} // namespace mlir::qfuse
