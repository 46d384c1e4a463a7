//===- ResolveExtents.cpp - One index value for each extent ---------------===//

#include "Normalize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Walks one block. Another walks each block that is nested in it.
class Resolver {
public:
  Resolver(RewriterBase &rewriter, ExtentAnalysis &extents,
           const Resolver *outer = nullptr)
      : rewriter(rewriter), extents(extents), outer(outer) {}

  void resolveRegions(Operation *op);

private:
  void resolveBlock(Block &block);
  void resolve(Operation *op);
  void noteAxes(Value value);
  Value materialize(const Extent &extent, Operation *replaced);

  /// Looks in the `table` of this block and of those around it.
  template <typename T>
  const T *find(std::map<Extent, T> Resolver::*table,
                const Extent &extent) const {
    auto found = (this->*table).find(extent);
    if (found != (this->*table).end())
      return &found->second;
    return outer ? outer->find(table, extent) : nullptr;
  }

  RewriterBase &rewriter;
  ExtentAnalysis &extents;
  const Resolver *outer;
  /// The earliest index value, and the earliest axis, that has each extent.
  std::map<Extent, Value> values;
  std::map<Extent, Axis> axes;
};

} // namespace

void Resolver::resolveRegions(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      Resolver(rewriter, extents,
               op->hasTrait<OpTrait::IsIsolatedFromAbove>() ? nullptr : this)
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
      if (Extent extent = extents.get(Axis{value, index});
          !find(&Resolver::axes, extent))
        axes.emplace(std::move(extent), Axis{value, index});
}

/// The value of `extent`, built before `replaced`; null if that op is the best.
Value Resolver::materialize(const Extent &extent, Operation *replaced) {
  Location loc = replaced->getLoc();
  if (std::optional<int64_t> known = extent.getConstant())
    return arith::ConstantIndexOp::create(rewriter, loc, *known);
  if (const Value *value = find(&Resolver::values, extent))
    return *value;
  const Axis *axis = find(&Resolver::axes, extent);
  if (!axis)
    return nullptr;
  auto [tensor, index] = *axis;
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
  const Axis *axis = find(&Resolver::axes, extent);
  bool isNew = !isa<tensor::DimOp>(op) && !find(&Resolver::values, extent) &&
               axis && axis->tensor.getDefiningOp();
  Value best = isNew ? nullptr : materialize(extent, op);
  if (!find(&Resolver::values, extent))
    values.emplace(extent, best ? best : result);
  if (best)
    rewriter.replaceOp(op, best);
}

void qfuse::resolveExtents(Operation *root) {
  ExtentAnalysis &extents = FusionScope::getCurrent()->extents;
  IRRewriter rewriter(root->getContext(), &extents);
  Resolver(rewriter, extents).resolveRegions(root);
}
