//===- Tiling.cpp - Tiles of attention and of the products ----------------===//
//
// The iteration space of each op is its result. Sums stay whole within a tile,
// since an epilogue or a softmax needs all of one.
//
//===----------------------------------------------------------------------===//

#include "Scheduling.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// A run of indices along one axis of an operand; nothing for all of them.
using Part = std::optional<std::pair<OpFoldResult, OpFoldResult>>;

/// One tile of an op's result, and the slices of the operands that make it.
struct Tile {
  bool isWhole(int64_t axis) {
    return isZeroInteger(offsets[axis]) &&
           extents.same(Axis{op->getResult(0), axis}, sizes[axis]);
  }

  Value get(OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
  }

  /// The part of the axis `own` of `operand`, which broadcasts to the result's
  /// `axis`. An extent that turns out to be 1 is read whole.
  Part getPart(Value operand, int64_t own, int64_t axis) {
    if (getTensorType(operand).getDimSize(own) == 1 || isWhole(axis))
      return std::nullopt;
    if (extents.same(Axis{operand, own}, Axis{op->getResult(0), axis}))
      return std::pair(offsets[axis], sizes[axis]);
    Value one = get(b.getIndexAttr(1));
    Value repeats = b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::eq, b.createOrFold<tensor::DimOp>(operand, own),
        one);
    auto choose = [&](Value ifRepeated, OpFoldResult otherwise) {
      return getAsOpFoldResult(
          b.createOrFold<arith::SelectOp>(repeats, ifRepeated, get(otherwise)));
    };
    return std::pair(choose(get(b.getIndexAttr(0)), offsets[axis]),
                     choose(one, sizes[axis]));
  }

  /// The parts of the first `count` axes of `operand`; the others are whole.
  SmallVector<Part> getLeadingParts(Value operand, int64_t count) {
    SmallVector<Part> parts(getRank(operand));
    for (int64_t axis : llvm::seq(std::clamp<int64_t>(count, 0, parts.size())))
      parts[axis] = getPart(operand, axis, axis);
    return parts;
  }

  Value slice(Value operand, ArrayRef<Part> parts) {
    if (llvm::none_of(parts, [](const Part &part) { return part.has_value(); }))
      return operand;
    SmallVector<OpFoldResult> starts, lengths;
    for (auto [axis, part] : llvm::enumerate(parts)) {
      starts.push_back(part ? part->first : b.getIndexAttr(0));
      lengths.push_back(
          part ? part->second
               : tensor::getMixedSize(b, b.getLoc(), operand, axis));
    }
    SmallVector<OpFoldResult> strides(parts.size(), b.getIndexAttr(1));
    slices.push_back(
        tensor::ExtractSliceOp::create(b, operand, starts, lengths, strides));
    return slices.back()->getResult(0);
  }

  Operation *op;
  ImplicitLocOpBuilder b;
  ArrayRef<OpFoldResult> offsets, sizes;
  ExtentAnalysis extents = {};
  SmallVector<Operation *> slices = {};
};

} // namespace

template <typename Op>
static void sliceEpilogue(Tile &tile, Op op) {
  int64_t rank = getRank(op);
  if (Value bias = op.getBias())
    op.getBiasMutable().assign(
        tile.slice(bias, tile.getPart(bias, 0, rank - 1)));
  if (Value residual = op.getResidual())
    op.getResidualMutable().assign(
        tile.slice(residual, tile.getLeadingParts(residual, rank)));
}

// Each `sliceOperands` changes a copy of the op that is tiled.

static LogicalResult sliceMatrices(Tile &tile, Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  int64_t rank = getRank(lhs);
  op->setOperand(0, tile.slice(lhs, tile.getLeadingParts(lhs, rank - 1)));
  SmallVector<Part> parts = tile.getLeadingParts(rhs, getRank(rhs) - 2);
  parts.back() = tile.getPart(rhs, getRank(rhs) - 1, rank - 1);
  op->setOperand(1, tile.slice(rhs, parts));
  return success();
}

static LogicalResult sliceOperands(Tile &tile, MatMulOp op) {
  return sliceMatrices(tile, op);
}

static LogicalResult sliceOperands(Tile &tile, FusedMatMulOp op) {
  sliceEpilogue(tile, op);
  return sliceMatrices(tile, op);
}

template <typename Op>
static LogicalResult sliceWindows(Tile &tile, Op op) {
  Value input = op.getInput(), weights = op.getWeights();
  int64_t last = getRank(op) - 1, spatial = last - 1;
  if (!tile.isWhole(last)) {
    // The weights' extents must be static.
    if (op.getGroups() != 1 || !getConstantIntValue(tile.sizes[last]))
      return failure();
    SmallVector<Part> parts(last + 1);
    parts[0] = std::pair(tile.offsets[last], tile.sizes[last]);
    op.getWeightsMutable().set(tile.slice(weights, parts));
  }

  // Only the tiles at the edge would be padded, so the whole input is.
  ImplicitLocOpBuilder &b = tile.b;
  SmallVector<Part> parts = tile.getLeadingParts(input, 1);
  SmallVector<int64_t> padding(op.getPadding());
  SmallVector<OpFoldResult> low(last + 1, b.getIndexAttr(0)), high = low;
  for (int64_t i : llvm::seq(spatial)) {
    int64_t axis = i + 1, stride = op.getStrides()[i];
    if (tile.isWhole(axis))
      continue;
    low[axis] = b.getIndexAttr(std::exchange(padding[i], 0));
    high[axis] = b.getIndexAttr(std::exchange(padding[spatial + i], 0));
    int64_t span =
        (getTensorType(weights).getDimSize(2 + i) - 1) * op.getDilations()[i] +
        1;
    auto apply = [&](AffineExpr formula, OpFoldResult index) {
      return affine::makeComposedFoldedAffineApply(b, b.getLoc(), formula,
                                                   index);
    };
    AffineExpr index = b.getAffineDimExpr(0);
    parts[axis] =
        std::pair(apply(index * stride, tile.offsets[axis]),
                  apply((index - 1) * stride + span, tile.sizes[axis]));
  }
  if (padding != op.getPadding()) {
    Type element = getElementTypeOrSelf(input);
    if (!element.isSignlessIntOrFloat())
      return failure();
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
    input = tensor::PadOp::create(b, Type(), input, low, high, zero);
    op.setPadding(padding);
  }
  op.getInputMutable().set(tile.slice(input, parts));
  return success();
}

static LogicalResult sliceOperands(Tile &tile, ConvOp op) {
  return sliceWindows(tile, op);
}

static LogicalResult sliceOperands(Tile &tile, FusedConvOp op) {
  sliceEpilogue(tile, op);
  return sliceWindows(tile, op);
}

/// The keys or the values that the tile's queries read.
static Value sliceShared(Tile &tile, Value query, Value shared, bool isValue) {
  ImplicitLocOpBuilder &b = tile.b;
  int64_t rank = getRank(shared), heads = rank - 3;
  int64_t group = getHeadGroupSize(query, shared);
  bool isGrouped =
      group > 1 && (tile.isWhole(heads) || isOneInteger(tile.sizes[heads]));
  // A tile of several heads may start in the middle of a group.
  if (!isGrouped)
    shared = repeatHeads(b, b.getLoc(), query, shared);
  SmallVector<Part> parts =
      tile.getLeadingParts(shared, isGrouped ? heads : rank - 2);
  if (isGrouped && !tile.isWhole(heads))
    parts[heads] =
        std::pair(affine::makeComposedFoldedAffineApply(
                      b, b.getLoc(), b.getAffineDimExpr(0).floorDiv(group),
                      tile.offsets[heads]),
                  tile.sizes[heads]);
  if (isValue)
    parts.back() = tile.getPart(shared, rank - 1, rank - 1);
  return tile.slice(shared, parts);
}

static LogicalResult sliceOperands(Tile &tile, AttentionOp op) {
  ImplicitLocOpBuilder &b = tile.b;
  Value query = op.getQuery();
  int64_t rows = getRank(query) - 2;
  op.getKeyMutable().set(sliceShared(tile, query, op.getKey(), false));
  op.getValueMutable().set(sliceShared(tile, query, op.getValue(), true));

  // A causal mask counts the rows that the scores have when it applies.
  Value firstRow;
  auto sliceRows = [&](OpOperand &operand) {
    SmallVector<Part> parts = tile.getLeadingParts(operand.get(), rows + 1);
    if (!parts.empty() && parts[rows]) {
      Value start = tile.get(parts[rows]->first);
      firstRow =
          firstRow ? b.createOrFold<arith::MaxUIOp>(firstRow, start) : start;
    }
    operand.set(tile.slice(operand.get(), parts));
  };
  sliceRows(op.getQueryMutable());
  for (auto [step, operand] :
       llvm::zip_equal(op.getSteps().getAsRange<ScoreStepAttr>(),
                       op.getStepOperandsMutable())) {
    sliceRows(operand);
    if (step.getKind() != ScoreStepKind::Causal || !firstRow)
      continue;
    Value shift = tensor::FromElementsOp::create(
        b, operand.get().getType(),
        Value(arith::IndexCastOp::create(b, b.getI64Type(), firstRow)));
    operand.set(AddOp::create(b, operand.get(), shift));
  }
  return success();
}

namespace {

template <typename Op>
struct TilingModel : TilingInterface::ExternalModel<TilingModel<Op>, Op> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(getRank(op->getResult(0)),
                                            utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    ReifiedRankedShapedTypeDims shapes;
    (void)reifyExtents(b, op, shapes);
    return llvm::map_to_vector(shapes[0], [&](OpFoldResult extent) {
      return Range{b.getIndexAttr(0), extent, b.getIndexAttr(1)};
    });
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    Tile tile{op, ImplicitLocOpBuilder(op->getLoc(), b), offsets, sizes};
    OwningOpRef<Op> copy = cast<Op>(op).clone();
    if (failed(sliceOperands(tile, copy.get())))
      return failure();
    Value result = copy->getResult();
    result.setType(
        getTensorType(result).clone(decomposeMixedValues(sizes).first));
    return TilingResult{{b.insert(copy.release())}, {result}, tile.slices};
  }

  LogicalResult getResultTilePosition(
      Operation *, OpBuilder &, unsigned, ArrayRef<OpFoldResult> offsets,
      ArrayRef<OpFoldResult> sizes, SmallVector<OpFoldResult> &resultOffsets,
      SmallVector<OpFoldResult> &resultSizes) const {
    resultOffsets.assign(offsets.begin(), offsets.end());
    resultSizes.assign(sizes.begin(), sizes.end());
    return success();
  }

  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &b, unsigned,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    return getTiledImplementation(op, b, offsets, sizes);
  }
};

} // namespace

template <typename... Ops>
static void attachModels(MLIRContext &context) {
  (Ops::template attachInterface<TilingModel<Ops>>(context), ...);
}

void qfuse::registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, QFuseDialect *) {
    context->loadDialect<affine::AffineDialect>();
    attachModels<AttentionOp, ConvOp, FusedConvOp, FusedMatMulOp, MatMulOp>(
        *context);
  });
}
