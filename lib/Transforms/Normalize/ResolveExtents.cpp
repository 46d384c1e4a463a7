//===- ResolveExtents.cpp - One index value for each extent ---------------===//

#include "Normalize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Walks one block. A copy walks each block that is nested in it.
class Resolver {
public:
  Resolver(RewriterBase &rewriter, ExtentAnalysis &extents)
      : rewriter(rewriter), extents(extents) {}

  void resolveRegions(Operation *op);

private:
  void resolveBlock(Block &block);
  void resolve(Operation *op);
  void noteAxes(Value value);
  Value materialize(const Extent &extent, Operation *replaced);

  RewriterBase &rewriter;
  ExtentAnalysis &extents;
  /// The earliest index value, and the earliest axis, that has each extent.
  std::map<Extent, Value> values;
  std::map<Extent, Axis> axes;
};

} // namespace

void Resolver::resolveRegions(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      (op->hasTrait<OpTrait::IsIsolatedFromAbove>()
           ? Resolver(rewriter, extents)
           : Resolver(*this))
          .resolveBlock(block);
}

void Resolver::resolveBlock(Block &block) {
  for (Value argument : block.getArguments())
    noteAxes(argument);
  for (Operation &op : llvm::make_early_inc_range(block)) {
    resolveRegions(&op);
    for (Value result : op.getResults())
      noteAxes(result);
    if (op.getNumResults() == 1 && op.getResult(0).getType().isIndex() &&
        !op.hasTrait<OpTrait::ConstantLike>() && isPure(&op))
      resolve(&op);
  }
}

void Resolver::noteAxes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  for (int64_t index = 0; type && index < type.getRank(); ++index)
    if (type.isDynamicDim(index))
      axes.try_emplace(extents.get(Axis{value, index}), Axis{value, index});
}

/// The value of `extent`, built before `replaced`; null if that op is the best.
Value Resolver::materialize(const Extent &extent, Operation *replaced) {
  Location loc = replaced->getLoc();
  if (std::optional<int64_t> known = extent.getConstant())
    return arith::ConstantIndexOp::create(rewriter, loc, *known);
  if (auto found = values.find(extent); found != values.end())
    return found->second;
  auto found = axes.find(extent);
  if (found == axes.end())
    return nullptr;
  auto [tensor, index] = found->second;
  if (auto producer = tensor.getDefiningOp<ExtentOpInterface>()) {
    // The `tensor.dim`s that this builds are resolved in their turn.
    Operation *previous = replaced->getPrevNode();
    Value value = getValueOrCreateConstantIndexOp(
        rewriter, loc,
        producer.getExtentRules()[index].materialize(rewriter, loc));
    SmallVector<tensor::DimOp> built;
    for (Operation *op = replaced->getPrevNode(); op != previous;
         op = op->getPrevNode())
      if (auto dim = dyn_cast<tensor::DimOp>(op);
          dim && dim != value.getDefiningOp())
        built.push_back(dim);
    for (tensor::DimOp dim : llvm::reverse(built))
      resolve(dim);
    return value;
  }
  auto dim = dyn_cast<tensor::DimOp>(replaced);
  if (dim && dim.getSource() == tensor && dim.getConstantIndex() == index)
    return nullptr;
  return tensor::DimOp::create(rewriter, loc, tensor, index);
}

void Resolver::resolve(Operation *op) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  Value result = op->getResult(0);
  Extent extent = extents.get(result);
  // Arithmetic that stands for a new extent is as good as a rebuilt copy.
  auto found = axes.find(extent);
  bool isNew = !isa<tensor::DimOp>(op) && !values.count(extent) &&
               found != axes.end() && found->second.tensor.getDefiningOp();
  Value best = isNew ? nullptr : materialize(extent, op);
  values.try_emplace(extent, best ? best : result);
  if (best)
    rewriter.replaceOp(op, best);
}

void qfuse::resolveExtents(Operation *root) {
  ExtentAnalysis &extents = FusionScope::getCurrent()->extents;
  IRRewriter rewriter(root->getContext(), &extents);
  Resolver(rewriter, extents).resolveRegions(root);
}
