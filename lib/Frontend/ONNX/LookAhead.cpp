//===- LookAhead.cpp - Finding a rank from the users of a value -----------===//

#include "Scope.h"
#include "Utils/Draft.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::qfuse::onnx_import {

/// How many nodes are tried. The bound keeps the import's time linear.
static constexpr int64_t kHorizon = 256;

int64_t Scope::lookAhead(const onnx::NodeProto &node, ArrayRef<Value> results) {
  Scope ahead(state, opset);
  ahead.parent = this;
  ahead.continuesParent = true;
  ahead.call = call;
  ahead.prefix = prefix;
  for (auto [name, result] : llvm::zip(node.output(), results))
    if (!name.empty())
      ahead.define(name, result);
  auto contradicts = [&](const std::string &name) {
    Value value = ahead.values.lookup(name);
    const onnx::TypeProto *type = getDeclaredType(name);
    auto shape = type ? getShape(*type) : std::nullopt;
    return shape && value && isa<TensorType>(value.getType()) &&
           int64_t(shape->size()) != getRank(value);
  };
  if (state.b.hasFailed() || llvm::any_of(node.output(), contradicts))
    return 0;
  if (state.isLookingAhead)
    return 1;

  llvm::SaveAndRestore isLookingAhead(state.isLookingAhead, true);
  llvm::SaveAndRestore nodesLeft(state.nodesLeft, kHorizon);
  // The values whose own ranks are open, and those that depend on them.
  llvm::StringSet<> open;
  auto isOpen = [&](const std::string &name) { return open.contains(name); };
  for (auto [passed, position] : llvm::enumerate(upcoming)) {
    const onnx::NodeProto &next = (*allNodes)[position];
    if (llvm::none_of(next.input(), isOpen))
      ahead.importNode(next, position);
    if (--state.nodesLeft < 0)
      break;
    if (state.b.hasFailed() || llvm::any_of(next.output(), contradicts))
      return 1 + int64_t(passed);
    for (const std::string &name : next.output())
      if (!name.empty() && !ahead.values.contains(name))
        open.insert(name);
  }
  return 1 + kHorizon;
}

SmallVector<size_t>
Node::findVariants(size_t count,
                   function_ref<SmallVector<Value>(size_t)> build) const {
  SmallVector<size_t> best;
  int64_t farthest = 0;
  for (size_t variant = 0; variant < count; ++variant) {
    Draft draft(scope.state.b);
    int64_t reach = scope.lookAhead(proto, build(variant));
    if (reach > farthest)
      best.clear();
    if (reach >= farthest)
      best.push_back(variant);
    farthest = std::max(farthest, reach);
  }
  if (best.size() > 1 && scope.state.isLookingAhead)
    best.clear();
  return best;
}

} // namespace mlir::qfuse::onnx_import
