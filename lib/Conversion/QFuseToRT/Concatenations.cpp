//===- Concatenations.cpp - Which concatenations share a buffer -----------===//

#include "Concatenations.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

/// Keeps the plan linear where concatenations nest deeply or repeat themselves.
/// Bufferization takes cubic time in the pieces that are written to one buffer.
static constexpr size_t kMaxPieces = 128;

View ConcatGroup::getPart(ViewBuilder &b, size_t begin, size_t end) {
  Quantity size = b.getConstant(0);
  for (Value piece : ArrayRef(pieces).slice(begin, end - begin))
    size = b.add(size, b.getExtent(piece, axis));
  return b.slice(*whole, axis, bounds[begin], size, b.getConstant(1));
}

View ConcatGroup::claim(ViewBuilder &b, size_t piece, const Quantities &sizes) {
  if (!whole) {
    bounds = {b.getConstant(0)};
    for (Value each : pieces)
      bounds.push_back(b.add(bounds.back(), b.getExtent(each, axis)));
    Quantities shape = sizes;
    shape[axis] = bounds.back();
    whole = b.allocate(getElementTypeOrSelf(pieces[0]), shape);
  }
  written[piece] = true;
  View part = getPart(b, piece, piece + 1);
  for (auto [index, size] : llvm::enumerate(sizes))
    b.requireEqual(size, part.sizes[index],
                   "the pieces of a concatenation disagree on axis " +
                       Twine(index));
  return part;
}

/// Only then is the whole buffer's size known before all pieces are computed.
static bool hasStaticAxis(tensor::ConcatOp concat) {
  return llvm::none_of(concat.getInputs(), [&](Value input) {
    return getTensorType(input).isDynamicDim(concat.getDim());
  });
}

static SmallVector<Value> flatten(tensor::ConcatOp concat) {
  SmallVector<Value> pieces, pending(llvm::reverse(concat.getInputs()));
  for (size_t budget = kMaxPieces; !pending.empty();) {
    Value next = pending.pop_back_val();
    auto inner = next.getDefiningOp<tensor::ConcatOp>();
    if (inner && inner.getDim() == concat.getDim() && hasStaticAxis(inner) &&
        inner->getBlock() == concat->getBlock() &&
        inner->getNumOperands() <= budget) {
      budget -= inner->getNumOperands();
      llvm::append_range(pending, llvm::reverse(inner.getInputs()));
    } else {
      pieces.push_back(next);
    }
  }
  return pieces;
}

void qfuse::splitLongConcatenations(Operation *root) {
  root->walk([](tensor::ConcatOp concat) {
    OpBuilder builder(concat);
    while (concat->getNumOperands() > kMaxPieces) {
      SmallVector<Value> parts;
      for (ValueRange rest = concat.getInputs(); !rest.empty();) {
        ValueRange run = rest.take_front(kMaxPieces / 4);
        parts.push_back(tensor::ConcatOp::create(builder, concat.getLoc(),
                                                 concat.getDim(), run));
        rest = rest.drop_front(run.size());
      }
      concat->setOperands(parts);
    }
  });
}

ConcatPlan::ConcatPlan(Block &block) {
  auto concats = llvm::to_vector(block.getOps<tensor::ConcatOp>());
  for (tensor::ConcatOp concat : llvm::reverse(concats)) {
    int64_t axis = concat.getDim();
    SmallVector<Value> pieces = flatten(concat);
    auto [host, begin, unused] = places.lookup(pieces[0]);
    if (host && host->axis == axis &&
        ArrayRef(host->pieces).drop_front(begin).take_front(pieces.size()) ==
            ArrayRef(pieces)) {
      ranges[concat] = {host, begin, begin + pieces.size()};
      continue;
    }
    ConcatGroup &group = groups.emplace_back(ConcatGroup{axis, pieces});
    group.written.resize(pieces.size());
    ranges[concat] = {&group, 0, pieces.size()};
    if (hasStaticAxis(concat))
      for (auto [index, piece] : llvm::enumerate(pieces))
        places.insert({piece, {&group, index, index + 1}});
  }
}

ConcatRange ConcatPlan::getPlace(Value piece) const {
  if (llvm::all_of(piece.getUsers(),
                   llvm::IsaPred<tensor::ConcatOp, tensor::DimOp>))
    return places.lookup(piece);
  return {};
}
