//===- ControlFlow.cpp - Ops with subgraphs -------------------------------===//

#include "Frontend/ONNX/Converter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qfuse::onnx_import {

static const StringRef kBranches[] = {"then_branch", "else_branch"};

static std::optional<SmallVector<Value>> importBranch(TensorBuilder &b, Node &n,
                                                      StringRef name) {
  std::optional<SmallVector<Value>> results = n.importGraph(name);
  if (results && results->size() == n.results.size())
    return results;
  b.fail("each branch must have the node's number of outputs");
  return std::nullopt;
}

/// The type that both branches' results can be cast to, or null.
static Type joinTypes(RankedTensorType lhs, RankedTensorType rhs) {
  if (lhs.getRank() != rhs.getRank() ||
      lhs.getElementType() != rhs.getElementType())
    return nullptr;
  SmallVector<int64_t> shape;
  for (auto [left, right] : llvm::zip(lhs.getShape(), rhs.getShape()))
    shape.push_back(left == right ? left : ShapedType::kDynamic);
  return lhs.clone(shape);
}

static Value convertIf(TensorBuilder &b, Node &n) {
  Index condition = b.element(n[0]);
  if (condition.isConstant()) {
    // The branch that never runs may be invalid.
    n.ignore(kBranches);
    if (auto results = importBranch(b, n, kBranches[condition.is(0)]))
      n.results = *results;
    return n.results[0];
  }

  // The op's types follow from its branches, so those are built in a draft.
  Value flag = b.toBoolean(condition);
  auto draft = scf::IfOp::create(b, TypeRange(), flag, /*addThenBlock=*/true,
                                 /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Value> results[2];
  for (int branch : {0, 1}) {
    b.setInsertionPointToEnd(&draft->getRegion(branch).front());
    auto imported = importBranch(b, n, kBranches[branch]);
    if (!imported)
      return nullptr;
    results[branch] = *imported;
  }
  SmallVector<Type> types;
  for (auto [lhs, rhs] : llvm::zip(results[0], results[1]))
    if (!types.emplace_back(joinTypes(getTensorType(lhs), getTensorType(rhs))))
      return b.fail("the branches' results differ in rank or type, and the "
                    "condition is not constant");

  b.setInsertionPointAfter(draft);
  auto op = scf::IfOp::create(b, types, flag, /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  for (int branch : {0, 1}) {
    op->getRegion(branch).takeBody(draft->getRegion(branch));
    b.setInsertionPointToEnd(&op->getRegion(branch).front());
    for (auto [result, type] : llvm::zip(results[branch], types))
      result = createTypeCast(b, b.getLoc(), result, type);
    scf::YieldOp::create(b, results[branch]);
  }
  draft.erase();
  n.results = op.getResults();
  return n.results[0];
}

ArrayRef<Converter> getControlFlowConverters() {
  static const Converter table[] = {
      {"If", "b", convertIf,
       "the branches' ranks agree, unless the import can decide the condition"},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
