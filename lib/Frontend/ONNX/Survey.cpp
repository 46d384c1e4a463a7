//===- Survey.cpp - Refusing a model before its import begins -------------===//

#include "Scope.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::qfuse::onnx_import {
namespace {

/// Visits each body that the graph can reach once, however often it is called.
class Survey {
public:
  explicit Survey(ModelState &state) : state(state) {}

  /// A body with its functions and subgraphs expanded.
  struct Size {
    int64_t nodes = 0, nesting = 0;
  };
  Size measure(const Nodes &body, int64_t depth);

  struct Uses {
    std::string first;
    int64_t count = 0;
  };
  std::map<std::string, Uses> unsupported;

private:
  ModelState &state;
  DenseMap<const Nodes *, Size> sizes;
};

} // namespace

Survey::Size Survey::measure(const Nodes &body, int64_t depth) {
  // A body that is met again before it has been measured is recursive.
  const Size tooDeep = {0, kMaxNesting + 1};
  if (depth > kMaxNesting)
    return tooDeep;
  if (auto [known, isNew] = sizes.try_emplace(&body, tooDeep); !isNew)
    return known->second;

  Size size = {body.size(), 0};
  auto include = [&](const Nodes &inner) {
    Size part = measure(inner, depth + 1);
    size.nodes = std::min(size.nodes + part.nodes, kMaxNodes + 1);
    size.nesting = std::max(size.nesting, part.nesting + 1);
  };
  for (auto [position, node] : llvm::enumerate(body)) {
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_g())
        include(attribute.g().node());
    if (const onnx::FunctionProto *function = state.findFunction(node))
      include(function->node());
    else if (!findConverter(getOpName(node)))
      if (Uses &uses = unsupported[getOpName(node)]; !uses.count++)
        uses.first = getNodeName(node, position);
  }
  return sizes[&body] = size;
}

int64_t surveyModel(ModelState &state) {
  TensorBuilder &b = state.b;
  Survey survey(state);
  Survey::Size size = survey.measure(state.file.model.graph().node(), 0);
  b.require(size.nesting <= kMaxNesting,
            "functions and subgraphs are recursive, or nested more than " +
                Twine(kMaxNesting) + " deep");
  b.require(size.nodes <= kMaxNodes,
            "the model has more than " + Twine(kMaxNodes) + " nodes");

  SmallVector<std::string> parts;
  for (auto &[op, uses] : survey.unsupported)
    parts.push_back(op + " (node '" + uses.first + "'" +
                    (uses.count > 1
                         ? " and " + std::to_string(uses.count - 1) + " more)"
                         : ")"));
  b.require(parts.empty(), "unsupported ops: " + llvm::join(parts, ", "));
  return size.nodes;
}

} // namespace mlir::qfuse::onnx_import
