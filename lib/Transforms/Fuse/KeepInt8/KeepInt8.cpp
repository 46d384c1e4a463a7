//===- KeepInt8.cpp - Guards and builders of keep_int8 --------------------===//

#include "Transforms/Guards/Quantization.h"

#include "Transforms/Guards/Magnitudes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

/// How many ops a search passes through. It keeps matching linear.
static constexpr int kLongestChain = 8;

//===----------------------------------------------------------------------===//
// Matchers
//===----------------------------------------------------------------------===//

/// True if each element of the result is one of the first operand's.
static bool movesData(Operation *op) {
  if (auto pool = dyn_cast_or_null<PoolOp>(op))
    return pool.getKind() == PoolKind::Max;
  return isa_and_nonnull<TransposeOp, ReshapeOp, BroadcastOp, GatherOp,
                         tensor::ExtractSliceOp>(op);
}

static Operation *skipMoves(Value value) {
  for (int left = kLongestChain; left && movesData(value.getDefiningOp());
       --left)
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp();
}

static bool isDequantized(Value value) {
  auto step = dyn_cast_or_null<DequantizeOp>(skipMoves(value));
  return step && holdsBytes(step.getInput());
}

static bool allDequantized(ValueRange values) {
  return llvm::all_of(values, isDequantized);
}

/// True if `op`'s result is quantized, after an activation or at once.
static bool isRequantized(Operation *op, bool mayActivate = true) {
  return llvm::any_of(op->getUsers(), [&](Operation *user) {
    return isa<QuantizeOp>(user) ||
           (mayActivate && isa<ClampOp, ActivationOp>(user) &&
            isRequantized(user, false));
  });
}

/// True if an op that `value` reaches by moves alone could work on its
/// integers.
static bool feedsIntegers(Value value, int left = kLongestChain) {
  bool isInteger = getElementTypeOrSelf(value).isInteger();
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (movesData(user))
      return left > 0 && user->getOperand(0) == value &&
             feedsIntegers(user->getResult(0), left - 1);
    if (isa<MatMulOp, ConvOp>(user))
      return isInteger || allDequantized(user->getOperands());
    if (isInteger)
      return false;
    if (isa<AddOp, MulOp>(user))
      return allDequantized(user->getOperands()) && isRequantized(user);
    auto source = dyn_cast_or_null<DequantizeOp>(skipMoves(value));
    if (!source || !isa<QuantizeOp>(user) || user->getOperand(0) != value)
      return false;
    // The pair will cancel, or become a table.
    Value scale = Parameters(user->getResult(0)).scale;
    return scale == source.getScale() ||
           (isUniform(scale) && isUniform(source.getScale()));
  });
}

namespace {
/// Columns of a product, and the op that alone reads them and quantizes them.
struct QuantizedSlice {
  tensor::ExtractSliceOp slice;
  Value quantized;
};
} // namespace

/// Nothing unless all that reads `product` are slices of distinct columns, each
/// of which ends in a quantize of one type with constant parameters. With
/// `throughViews` that may lie behind reshapes and transposes.
static SmallVector<QuantizedSlice>
getQuantizedSlices(Value product, bool throughViews = false) {
  int64_t rank = getRank(product);
  if (!product.getDefiningOp<QuantizedMatMulOp>() ||
      !canTake(product, EpilogueStage::Requantize) ||
      getTensorType(product).isDynamicDim(rank - 1))
    return {};
  auto isReader = [](Operation *user) { return !isa<tensor::DimOp>(user); };
  SmallVector<QuantizedSlice> slices;
  llvm::BitVector taken(getTensorType(product).getShape().back());
  for (Operation *user :
       llvm::make_filter_range(product.getUsers(), isReader)) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || slice.getStaticStrides().back() != 1)
      return {};
    int64_t first = slice.getStaticOffsets().back();
    int64_t count = slice.getStaticSizes().back();
    if (first < 0 || count <= 0 || first + count > taken.size() ||
        taken.find_first_in(first, first + count) >= 0)
      return {};
    taken.set(first, first + count);

    do {
      Value result = user->getResult(0);
      auto readers = llvm::make_filter_range(result.getUsers(), isReader);
      user = llvm::hasSingleElement(readers) ? *readers.begin() : nullptr;
    } while (throughViews && isa_and_nonnull<ReshapeOp, TransposeOp>(user));
    auto step = dyn_cast_or_null<QuantizeOp>(user);
    if (!step || !isInt8Step(step).isAccepted() ||
        !isUniform(step.getScale()) || !isUniform(step.getZeroPoint()) ||
        !Parameters(step).isPerTensor() ||
        (!slices.empty() && getElementTypeOrSelf(step) !=
                                getElementTypeOrSelf(slices[0].quantized)))
      return {};
    slices.push_back({slice, step});
  }
  return slices;
}

/// True if a quantize of `value` can rise until a product takes it in.
static bool comesFromProduct(Value value) {
  for (int left = kLongestChain; left > 0 && hasOneReader(value); --left) {
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<QuantizedAttentionOp>(op))
      return true;
    if (isa_and_nonnull<QuantizedProductOpInterface>(op))
      return canTake(value, EpilogueStage::Requantize);
    if (!movesData(op) || isa<BroadcastOp>(op))
      return false;
    value = op->getOperand(0);
    if (isa<tensor::ExtractSliceOp>(op))
      return !getQuantizedSlices(value, /*throughViews=*/true).empty();
  }
  return false;
}

/// True if no integer times the scale overflows or loses bits to underflow.
static bool hasModerateScale(Value step) {
  return Parameters(step).allScales([](double scale) {
    return std::abs(scale) >= std::numeric_limits<float>::min() &&
           std::abs(scale) * 255 <= std::numeric_limits<float>::max();
  });
}

//===----------------------------------------------------------------------===//
// Guards
//===----------------------------------------------------------------------===//

static Verdict roundTrips(Value step) {
  if (hasModerateScale(step))
    return Verdict::accept();
  return Verdict::refuse("the scale of {0} is not a constant of moderate size, "
                         "so quantizing again may change the integers",
                         describe(step.getDefiningOp()));
}

static Verdict commutes(Value view, Value step) {
  auto pool = view.getDefiningOp<PoolOp>();
  if (!pool)
    return Verdict::accept();
  if (!hasModerateScale(step) ||
      !Parameters(step).allScales([](double scale) { return scale > 0; }))
    return Verdict::refuse(
        "the scale is not a positive constant, so the largest "
        "integer may not be the largest value");
  ArrayRef<int64_t> window = pool.getWindow();
  for (auto [index, pad] : llvm::enumerate(pool.getPadding())) {
    size_t axis = index % window.size();
    if (pad > 0 && (pad >= window[axis] || pool.getDilations()[axis] > 1))
      return Verdict::refuse("a window may lie wholly in the padding, whose "
                             "maximum no integer stands for");
  }
  return Verdict::accept();
}

/// A max pool spreads NaN over its windows. Quantized first, NaN would become
/// the lowest integer and lose to its neighbours.
static Verdict poolsNoNaN(Value view) {
  if (!view.getDefiningOp<PoolOp>())
    return Verdict::accept();
  // With parameters below this bound, no step of an epilogue overflows.
  constexpr double kLargestParameter = 0x1p32;
  auto isModerate = [&](Value part) {
    return !part || getElementTypeOrSelf(part).isInteger() ||
           getMagnitudeBound(part) <= kLargestParameter;
  };
  Operation *source = skipMoves(view);
  if (auto product = dyn_cast_or_null<QuantizedProductOpInterface>(source)) {
    ProductParts parts = product.getParts();
    if (llvm::all_of(ArrayRef<Value>{parts.lhsScale, parts.rhsScale, parts.bias,
                                     parts.residual, parts.residualScale},
                     isModerate))
      return Verdict::accept();
  }
  return Verdict::refuse("{0} may be given NaN, which it would lose among "
                         "8-bit integers",
                         describe(view.getDefiningOp()));
}

/// The axis of `view` that holds what the scales of `step`, its input, lie
/// along.
static std::optional<int64_t> getMovedAxis(Value view, Value step) {
  Parameters parameters(step);
  if (parameters.isPerTensor())
    return 0;
  int64_t axis = parameters.axis;
  Operation *op = view.getDefiningOp();
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return invertPermutationVector(transpose.getPermutation())[axis];
  ScopedExtents extents;
  SmallVector<Extent, 4> from = extents->getShape(step);
  SmallVector<Extent, 4> to = extents->getShape(view);
  if (isa<ReshapeOp>(op)) {
    Extent before = 1, passed = 1;
    for (const Extent &extent : ArrayRef(from).take_front(axis))
      before = before * extent;
    for (auto [index, extent] : llvm::enumerate(to)) {
      if (passed == before && extent == from[axis])
        return index;
      passed = passed * extent;
    }
    return std::nullopt;
  }
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  auto gather = dyn_cast<GatherOp>(op);
  if (from.size() != to.size() || from[axis] != to[axis] ||
      (gather && static_cast<int64_t>(gather.getAxis()) == axis) ||
      (isa<PoolOp>(op) && axis != getRank(view) - 1) ||
      (slice && slice.getStaticStrides()[axis] != 1))
    return std::nullopt;
  return axis;
}

namespace {
/// An axis of a reshape's result that holds the axis of the scales, and others.
struct MergedAxis {
  int64_t axis;
  /// How many adjacent indices share a scale.
  int64_t run;
};
} // namespace

static std::optional<MergedAxis> getMergedAxis(Value view, Value step) {
  Parameters parameters(step);
  RankedTensorType from = getTensorType(step), to = getTensorType(view);
  if (!from.hasStaticShape() || !to.hasStaticShape() ||
      from.getNumElements() == 0 || !getConstant(parameters.scale) ||
      !getConstant(parameters.zero) || getMovedAxis(view, step))
    return std::nullopt;
  int64_t outer = llvm::product_of(from.getShape().take_front(parameters.axis));
  int64_t inner =
      llvm::product_of(from.getShape().drop_front(parameters.axis + 1));
  for (int64_t axis = 0; axis < to.getRank(); ++axis) {
    int64_t before = llvm::product_of(to.getShape().take_front(axis));
    int64_t after = llvm::product_of(to.getShape().drop_front(axis + 1));
    if (before && after && outer % before == 0 && inner % after == 0)
      return MergedAxis{axis, inner / after};
  }
  return std::nullopt;
}

static Verdict keepsAxis(Value view, Value step) {
  if (getMovedAxis(view, step))
    return Verdict::accept();
  return Verdict::refuse(
      "{0} does not keep axis {1}, which the scales lie along",
      describe(view.getDefiningOp()), Parameters(step).axis);
}

static Verdict averagesOneScale(Value mean, Value step) {
  Parameters parameters(step);
  if (parameters.isPerTensor() ||
      !llvm::is_contained(mean.getDefiningOp<ReduceOp>().getAxes(),
                          parameters.axis))
    return Verdict::accept();
  return Verdict::refuse(
      "{0} averages over axis {1}, which the scales lie along",
      describe(mean.getDefiningOp()), parameters.axis);
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

/// The op of `view` on another input.
static Value viewOf(PatternRewriter &rewriter, Value view, Value input) {
  if (auto transpose = view.getDefiningOp<TransposeOp>())
    return TransposeOp::create(rewriter, view.getLoc(), input,
                               transpose.getPermutation());
  Operation *copy = view.getDefiningOp()->clone();
  copy->setOperand(0, input);
  copy->getResult(0).setType(
      getTensorType(view).clone(getElementTypeOrSelf(input)));
  return rewriter.insert(copy)->getResult(0);
}

/// `parameter` of `step`, repeated along the axis of `view` that takes it in.
static Value repeatAlong(PatternRewriter &rewriter, Value view, Value step,
                         Value parameter) {
  MergedAxis merged = *getMergedAxis(view, step);
  ConstantData values(getConstant(parameter));
  auto type = values.getType().clone(
      ArrayRef(getTensorType(view).getDimSize(merged.axis)));
  return createConstant(rewriter, parameter.getLoc(),
                        makeConstantOfNumbers(type, [&](int64_t index) {
                          return values.getDouble(index / merged.run %
                                                  values.size());
                        }));
}

/// `integers` in place of the quantize `root`, which need not run now.
static Value keep(PatternRewriter &rewriter, Value integers, Value root) {
  countApplication("keep_int8");
  return createTypeCast(rewriter, root.getLoc(), integers, root.getType());
}

static Value quantizeLike(PatternRewriter &rewriter, Value step, Value input) {
  Parameters parameters(step);
  Value scale = asScalar(rewriter, parameters.scale);
  return QuantizeOp::create(rewriter, step.getLoc(), input, scale,
                            asScalar(rewriter, parameters.zero));
}

static Value quantizePieces(PatternRewriter &rewriter, Value whole,
                            Value root) {
  auto concat = whole.getDefiningOp<tensor::ConcatOp>();
  auto pieces = llvm::map_to_vector(concat.getInputs(), [&](Value piece) {
    return quantizeLike(rewriter, root, piece);
  });
  return keep(rewriter,
              tensor::ConcatOp::create(rewriter, whole.getLoc(),
                                       concat.getDim(), pieces),
              root);
}

/// Replaces the quantizes of all slices but `root`, and gives that one's
/// integers.
static Value quantizeSlices(PatternRewriter &rewriter, Value product,
                            Value root) {
  SmallVector<QuantizedSlice> slices = getQuantizedSlices(product);
  int64_t columns = getTensorType(product).getShape().back();
  std::vector<double> scales(columns, 1), zeros(columns, 0);
  for (auto [slice, quantized] : slices) {
    Parameters parameters(quantized);
    int64_t first = slice.getStaticOffsets().back();
    int64_t count = slice.getStaticSizes().back();
    std::fill_n(&scales[first], count, *getUniformValue(parameters.scale));
    std::fill_n(&zeros[first], count, *getUniformValue(parameters.zero));
  }
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointAfterValue(product);
  auto vector = [&](Type element, ArrayRef<double> values) {
    return createConstant(
        rewriter, root.getLoc(),
        makeConstant(RankedTensorType::get(columns, element), values));
  };
  Value scale = vector(rewriter.getF32Type(), scales);
  Value integers = QuantizeOp::create(rewriter, root.getLoc(), product, scale,
                                      vector(getElementTypeOrSelf(root), zeros),
                                      getRank(product) - 1);
  Value result;
  for (auto [slice, quantized] : slices) {
    rewriter.setInsertionPoint(slice);
    Value piece = keep(rewriter, viewOf(rewriter, slice, integers), quantized);
    if (quantized == root)
      result = piece;
    else
      rewriter.replaceOp(quantized.getDefiningOp(), piece);
  }
  return result;
}

static Value averageIntegers(PatternRewriter &rewriter, Value mean,
                             Value step) {
  Parameters parameters(step);
  Location loc = mean.getLoc();
  auto toFloat = [&](Value tensor) {
    return createCast(rewriter, loc, tensor, rewriter.getF32Type());
  };
  auto spread = [&](Value parameter) {
    return alongAxis(rewriter, loc, asColumns(rewriter, parameter),
                     parameters.axis, getRank(step));
  };
  Value steps =
      SubOp::create(rewriter, loc, toFloat(step.getDefiningOp()->getOperand(0)),
                    spread(toFloat(parameters.zero)));
  Value average = ReduceOp::create(rewriter, loc, ReduceKind::Mean, steps,
                                   mean.getDefiningOp<ReduceOp>().getAxes());
  return keep(rewriter,
              MulOp::create(rewriter, loc, average, spread(parameters.scale)),
              mean);
}

static Value requantizeAttention(PatternRewriter &rewriter, Value attention,
                                 Value root) {
  Parameters parameters(root);
  auto copy = attention.getDefiningOp<QuantizedAttentionOp>().clone();
  copy.getResultScaleMutable().assign(asScalar(rewriter, parameters.scale));
  copy.getResultZeroPointMutable().assign(asScalar(rewriter, parameters.zero));
  typedLike(copy, root);
  return rewriter.insert(copy)->getResult(0);
}

namespace {
namespace sinking {
#include "Transforms/Fuse/KeepInt8/Sinking.inc"
} // namespace sinking
namespace hoisting {
#include "Transforms/Fuse/KeepInt8/Hoisting.inc"
} // namespace hoisting
} // namespace

namespace mlir::qfuse {
void addKeepInt8(std::vector<Fusion> &fusions) {
  fusions.push_back({"keep_int8", Phase::QuantizedProducts,
                     sinking::populateWithGenerated, /*isCountedByUse=*/true});
  fusions.push_back({"keep_int8", Phase::QuantizedEpilogues,
                     hoisting::populateWithGenerated});
}
} // namespace mlir::qfuse
