//===- Grids.cpp - Which tensors are held as integers ---------------------===//

#include "Grids.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

/// The softmax picks out the largest queries and keys, so clipping one that
/// calibration did not see costs far more than slightly coarser steps.
static constexpr double kAttentionHeadroom = 1.25;

/// Sharing a grid may cost a tensor two of its bits, and no more.
static constexpr double kWidestSharing = 4;

/// A channel that was all but dead in calibration keeps this much of the range.
static constexpr double kLeastFactor = 1.0 / 16;

/// Factors cost the weights some precision, so they must shrink the input's
/// rounding error at least to this share.
static constexpr double kLeastGain = 0.7;

/// True if each element of the user's result is one of `use`'s.
static bool isMove(OpOperand &use) {
  Operation *op = use.getOwner();
  auto pool = dyn_cast<PoolOp>(op);
  return use.getOperandNumber() == 0 &&
         ((pool && pool.getKind() == PoolKind::Max) ||
          isa<TransposeOp, ReshapeOp, BroadcastOp, GatherOp, tensor::CastOp,
              tensor::ExtractSliceOp>(op));
}

static bool isResidual(OpOperand &use) {
  auto conv = dyn_cast<FusedConvOp>(use.getOwner());
  return conv && use.getOperandNumber() > 1 && use.get() == conv.getResidual();
}

static bool isImage(Operation *op, const DenseSet<Value> &images) {
  if (isa<ConvOp, FusedConvOp, PoolOp>(op))
    return true;
  bool passesOn = op->hasTrait<Pointwise>() || isa<tensor::ConcatOp>(op);
  return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
    return images.contains(use.get()) && (passesOn || isMove(use));
  });
}

Grids::Grids(ArrayRef<Layer> layers, const Ranges &ranges) {
  if (layers.empty())
    return;
  Operation *root = layers.front().op;
  while (root->getParentOp())
    root = root->getParentOp();
  root->walk([&](Operation *op) {
    ops.push_back(op);
    if (op->getNumResults() == 1 && isImage(op, images))
      images.insert(op->getResult(0));
  });

  for (const Layer &layer : layers) {
    layersByOp[layer.op] = &layer;
    if (!layer.isQuantized())
      continue;
    double room = layer.isAttention() ? kAttentionHeadroom : 1;
    for (auto [index, name] : llvm::enumerate(layer.getRangeNames())) {
      auto [low, high] = ranges.byName.at(name);
      Tensor &input =
          hold(layer.op->getOperand(index), {low * room, high * room});
      input.isCovered = true;
      input.feedsAttention |= layer.isAttention();
    }
  }
  for (Operation *op : llvm::reverse(ops))
    if (op->getNumResults() == 1 &&
        getElementTypeOrSelf(op->getResult(0)).isF32())
      visit(op, ranges);

  DenseMap<void *, std::pair<ValueInterval, int>> shared;
  auto groupOf = [&](Value value) -> std::pair<ValueInterval, int> & {
    return shared[groups.getLeaderValue(value.getAsOpaquePointer())];
  };
  for (auto &[value, tensor] : tensors) {
    groupOf(value).first.include(tensor.grid.range);
    ++groupOf(value).second;
  }
  for (auto &[value, tensor] : tensors)
    tensor.grid.range = groupOf(value).first;

  for (const Layer &layer : layers) {
    if (!layer.isQuantized() || !layer.isConv())
      continue;
    for (const auto &[value, name] :
         {std::pair(layer.op->getOperand(0), layer.getRangeNames()[0]),
          std::pair(Value(layer.op->getResult(0)), layer.getOutputName())})
      if (auto found = ranges.channels.find(name);
          found != ranges.channels.end() && find(value) &&
          groupOf(value).second == 1 && find(value)->grid.factors.empty())
        equalize(value, found->second);
  }
}

const Grids::Tensor *Grids::find(Value tensor) const {
  auto found = tensors.find(tensor);
  return found == tensors.end() ? nullptr : &found->second;
}

const Layer *Grids::findQuantized(Operation *op) const {
  const Layer *layer = layersByOp.lookup(op);
  return layer && layer->isQuantized() ? layer : nullptr;
}

SmallVector<Value> Grids::getTensors() const {
  SmallVector<Value> ordered;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (find(result))
        ordered.push_back(result);
  return ordered;
}

bool Grids::isArithmetic(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (auto reduce = dyn_cast<ReduceOp>(user))
    return reduce.getKind() == ReduceKind::Mean;
  return isa<AddOp, MulOp>(user) && find(user->getResult(0));
}

Grids::Tensor &Grids::hold(Value tensor, ValueInterval range) {
  groups.insert(tensor.getAsOpaquePointer());
  Tensor &held = tensors[tensor];
  held.grid.range.include(range);
  return held;
}

/// Decides about the result of `op`, whose readers have been visited.
void Grids::visit(Operation *op, const Ranges &ranges) {
  Value value = op->getResult(0);
  SmallVector<Value> moves;
  bool hasArithmetic = false, needsFloats = false;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    const Layer *layer = findQuantized(user);
    const Tensor *result =
        user->getNumResults() == 1 ? find(user->getResult(0)) : nullptr;
    if (isa<tensor::DimOp>(user) ||
        (layer && use.getOperandNumber() < layer->getActivationCount()))
      continue;
    if (result && result->isMoved && isa<tensor::ConcatOp>(user)) {
      needsFloats |= !result->needsNoFloats;
    } else if (result && isMove(use) && !result->feedsAttention) {
      needsFloats |= !result->needsNoFloats;
      moves.push_back(user->getResult(0));
    } else if ((layer && isResidual(use)) || isArithmetic(use)) {
      hasArithmetic = true;
    } else {
      needsFloats = true;
    }
  }

  const Layer *producer = findQuantized(op);
  if (producer && producer->isGated() && !needsFloats)
    if (auto range = ranges.byName.find(producer->getOutputName());
        range != ranges.byName.end())
      hold(value, range->second).isCovered = true;

  ValueInterval all;
  double narrowest = HUGE_VAL;
  for (Value sharer :
       llvm::concat<const Value>(ArrayRef(moves), ArrayRef(value))) {
    if (const Tensor *held = find(sharer)) {
      all.include(held->grid.range);
      narrowest = std::min(narrowest, held->grid.range.getWidth());
    }
  }
  // A transformer's stream has outliers, and stays in float.
  bool isEligible = images.contains(value);
  if (!moves.empty() && isEligible &&
      all.getWidth() <= kWidestSharing * narrowest &&
      (find(value) || (!needsFloats && !hasArithmetic))) {
    Tensor &source = hold(value, all);
    for (Value moved : moves) {
      Tensor &target = tensors.find(moved)->second;
      target.isMoved = true;
      source.isCovered |=
          target.isCovered &&
          isa<TransposeOp, ReshapeOp, tensor::CastOp>(moved.getDefiningOp());
      groups.unionSets(value.getAsOpaquePointer(), moved.getAsOpaquePointer());
    }
  } else {
    needsFloats |= !moves.empty();
  }
  if (!find(value))
    return;

  Tensor &held = tensors[value];
  bool isFromFloatLayer = layersByOp.contains(op) && !producer;
  held.needsNoFloats = isEligible && !needsFloats && !isFromFloatLayer &&
                       (held.isCovered || !hasArithmetic);
  if (!isa<tensor::ConcatOp>(op))
    return;
  held.isMoved = true;
  Tensor whole = held;
  for (Value piece : op->getOperands()) {
    hold(piece, whole.grid.range).isCovered |= whole.isCovered;
    groups.unionSets(value.getAsOpaquePointer(), piece.getAsOpaquePointer());
  }
}

/// Where channels differ much in range, one grid leaves the narrow ones few
/// steps. So each is stretched by the root of what it lacks, and the weights
/// that read it shrink by as much. The root splits the difficulty between the
/// two, and leaves room for values that calibration did not see.
void Grids::equalize(Value tensor, const ChannelStatistics &channels) {
  Tensor &held = tensors[tensor];
  for (OpOperand &use : tensor.getUses()) {
    const Layer *layer = findQuantized(use.getOwner());
    if (!layer)
      continue;
    // The kernels take one scale for a residual.
    if (isResidual(use)
            ? held.needsNoFloats
            : !layer->isConv() || !getConstant(layer->op->getOperand(1)))
      return;
  }

  ValueInterval whole = held.grid.range;
  SmallVector<ValueInterval> ranges;
  double widest = 0;
  for (auto [low, high] : llvm::zip_equal(channels.low, channels.high)) {
    ranges.push_back({std::max(low, whole.low), std::min(high, whole.high)});
    widest = std::max(widest, ranges.back().getWidth());
  }
  if (!std::isnormal(static_cast<float>(widest * kLeastFactor / 255)))
    return;
  Grid grid;
  double squares = 0;
  for (ValueInterval range : ranges) {
    auto factor = static_cast<float>(
        std::max(std::sqrt(range.getWidth() / widest), kLeastFactor));
    grid.factors.push_back(factor);
    grid.range.include({range.low / factor, range.high / factor});
    squares += factor * factor;
  }
  double step = grid.range.getWidth() *
                std::sqrt(squares / static_cast<double>(ranges.size()));
  if (step < kLeastGain * whole.getWidth())
    held.grid = std::move(grid);
}
