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

/// How the message of a failed check for a variant ends.
static constexpr llvm::StringLiteral kOtherRanks =
    ", which gives other ranks than the model was compiled for";

static constexpr StringLiteral kOtherShape =
    ", which gives another shape than the model was compiled for";

Value Node::buildVariant(Index needed, ArrayRef<std::string> cases,
                         function_ref<SmallVector<Value>(size_t)> build) {
  ModelState &state = scope.state;
  TensorBuilder &b = state.b;
  // Names of nodes may repeat, so the message names the output too.
  auto describe = [&](size_t variant) {
    return ("for '" + proto.output(0) + "', this call " + cases[variant] +
            kOtherRanks)
        .str();
  };
  auto isAskedFor = [&](size_t variant) {
    return llvm::any_of(state.file.options.rankFailures, [&](StringRef text) {
      return text.contains(b.subject + ": " + describe(variant));
    });
  };
  auto possible =
      llvm::filter_to_vector(llvm::seq(cases.size()), [&](size_t v) {
        return !equal(needed, int64_t(v)).is(0);
      });

  auto best = llvm::filter_to_vector(possible, isAskedFor);
  // Many nodes may depend on one extent, and need not each cost a compile.
  if (!best.empty())
    state.askedVariants[needed.getExtent()] = best.front();
  else if (auto asked = state.askedVariants.find(needed.getExtent());
           asked != state.askedVariants.end() &&
           llvm::is_contained(possible, asked->second))
    best.push_back(asked->second);
  if (best.empty()) {
    int64_t farthest = 0, highest = 0;
    for (size_t variant : possible) {
      Draft draft(b);
      SmallVector<Value> tried = build(variant);
      int64_t reach = scope.lookAhead(proto, tried), ranks = 0;
      for (Value result : tried)
        ranks += result ? getRank(result) : 0;
      if (reach < farthest)
        continue;
      if (reach > farthest)
        best.clear();
      // Most extents are not 1, so of equals the highest rank is the likeliest.
      bool isFirst = best.empty() || ranks > highest;
      best.insert(isFirst ? best.begin() : best.end(), variant);
      highest = isFirst ? ranks : highest;
      farthest = reach;
    }
    if (best.size() > 1 && state.isLookingAhead)
      return nullptr;
  }

  for (size_t variant : possible)
    if (variant != best.front())
      b.require(1 - equal(needed, int64_t(variant)), describe(variant));
  for (auto [index, result] : llvm::enumerate(build(best.front())))
    set(index, result);
  return results[0];
}

bool Node::isExactAboutZeros(Index matters) {
  TensorBuilder &b = scope.state.b;
  auto describe = [&](StringRef does) {
    return ("for '" + proto.output(0) + "', this call " + does + kOtherShape)
        .str();
  };
  std::string failure = describe("has an extent of 0");
  ArrayRef<std::string> earlier = scope.state.file.options.rankFailures;
  bool isExact = false;
  for (StringRef text : earlier) {
    isExact |= text.ends_with(kOtherShape);
    // Ordinary calls go back to the faster code.
    if (text.contains(b.subject + ": " + failure))
      b.require(matters, describe("has no extent of 0"));
  }
  if (isExact || matters.is(1))
    return true;
  b.require(1 - matters, failure);
  return false;
}

} // namespace mlir::qfuse::onnx_import

bool mlir::qfuse::needsOtherRanks(StringRef failure) {
  return failure.ends_with(onnx_import::kOtherRanks) ||
         failure.ends_with(onnx_import::kOtherShape);
}
