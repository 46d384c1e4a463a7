//===- Order.cpp - Sorting nodes topologically ----------------------------===//

#include "Scope.h"

namespace mlir::qfuse::onnx_import {

void collectReads(const onnx::NodeProto &node,
                  SmallVectorImpl<StringRef> &names) {
  names.append(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (!attribute.has_g())
      continue;
    SmallVector<StringRef> reads;
    DenseSet<StringRef> local;
    for (const onnx::NodeProto &inner : attribute.g().node()) {
      collectReads(inner, reads);
      local.insert(inner.output().begin(), inner.output().end());
    }
    for (const onnx::TensorProto &tensor : attribute.g().initializer())
      local.insert(tensor.name());
    for (const onnx::ValueInfoProto &input : attribute.g().input())
      local.insert(input.name());
    for (const onnx::ValueInfoProto &output : attribute.g().output())
      reads.push_back(output.name());
    llvm::copy_if(reads, std::back_inserter(names),
                  [&](StringRef name) { return !local.contains(name); });
  }
}

std::optional<SmallVector<int>> sortNodes(TensorBuilder &b,
                                          const Nodes &nodes) {
  DenseMap<StringRef, int> producers;
  for (int position = 0; position < nodes.size(); ++position)
    for (const std::string &output : nodes[position].output())
      if (!output.empty())
        producers.try_emplace(output, position);

  // A depth-first search, which keeps the order of nodes that are sorted.
  enum class Mark { New, Open, Done };
  struct Visit {
    int position;
    SmallVector<StringRef> reads;
  };
  std::vector<Mark> marks(nodes.size(), Mark::New);
  std::vector<Visit> stack;
  auto open = [&](int position) {
    marks[position] = Mark::Open;
    stack.push_back({position, {}});
    collectReads(nodes[position], stack.back().reads);
  };

  SmallVector<int> order;
  for (int root = 0; root < nodes.size(); ++root) {
    if (marks[root] == Mark::New)
      open(root);
    while (!stack.empty()) {
      Visit &visit = stack.back();
      if (visit.reads.empty()) {
        marks[visit.position] = Mark::Done;
        order.push_back(visit.position);
        stack.pop_back();
        continue;
      }
      auto producer = producers.find(visit.reads.pop_back_val());
      if (producer == producers.end())
        continue;
      auto [name, position] = *producer;
      if (marks[position] == Mark::Open) {
        b.fail("the graph has a cycle: node '" +
               getNodeName(nodes[position], position) +
               "' depends on its own output '" + name + "'");
        return std::nullopt;
      }
      if (marks[position] == Mark::New)
        open(position);
    }
  }
  return order;
}

} // namespace mlir::qfuse::onnx_import
