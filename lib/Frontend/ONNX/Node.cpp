//===- Node.cpp - Reading a node's attributes -----------------------------===//

#include "Scope.h"
#include "Utils/Axes.h"

#include "llvm/Support/SaveAndRestore.h"

using onnx::AttributeProto;

namespace mlir::qfuse::onnx_import {

Node::Node(Scope &scope, const onnx::NodeProto &proto, int64_t opset)
    : opset(opset), results(proto.output_size()), scope(scope), proto(proto) {
  for (const AttributeProto &attribute : proto.attribute())
    if (const AttributeProto *resolved = scope.resolve(attribute))
      if (!attributes.try_emplace(attribute.name(), resolved).second)
        scope.state.b.fail("the attribute '" + attribute.name() +
                           "' is given twice");
}

void Node::requireAllRead() const {
  TensorBuilder &b = scope.state.b;
  for (const AttributeProto &attribute : proto.attribute()) {
    StringRef name = attribute.name();
    // ONNX leaves names with two underscores to tools, and its first opsets
    // have a hint for reusing memory.
    bool isHint =
        name.starts_with("__") || (name == "consumed_inputs" && opset < 6);
    if (has(name) && !isHint && !readAttributes.contains(name))
      b.fail("the attribute '" + name + "' is not supported");
  }
  for (auto [index, input] : llvm::enumerate(inputs))
    if (input && !readInputs.contains(index))
      b.fail("input " + Twine(index) + " is not supported");
}

bool Node::wants(size_t index) const {
  return index < results.size() && !proto.output(index).empty();
}

const AttributeProto *Node::find(StringRef name, int kind,
                                 bool isRequired) const {
  readAttributes.insert(name);
  const AttributeProto *attribute = attributes.lookup(name);
  if (!attribute && isRequired)
    scope.state.b.fail("the attribute '" + name + "' is missing");
  if (!attribute || attribute->type() == kind)
    return attribute;
  scope.state.b.fail(
      "the attribute '" + name + "' must be of type " +
      AttributeProto::AttributeType_Name(AttributeProto::AttributeType(kind)));
  return nullptr;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) const {
  const AttributeProto *attribute = find(name, AttributeProto::INT, !fallback);
  return attribute ? attribute->i() : fallback.value_or(0);
}

int64_t Node::count(StringRef name, std::optional<int64_t> fallback) const {
  int64_t value = integer(name, fallback);
  if (value >= 1 && value <= kMaxWindow)
    return value;
  scope.state.b.fail("the attribute '" + name + "' is " + Twine(value) +
                     ", but must lie between 1 and " + Twine(kMaxWindow));
  return 1;
}

double Node::number(StringRef name, float fallback) const {
  const AttributeProto *attribute = find(name, AttributeProto::FLOAT);
  return attribute ? attribute->f() : fallback;
}

StringRef Node::text(StringRef name, StringRef fallback) const {
  const AttributeProto *attribute = find(name, AttributeProto::STRING);
  return attribute ? StringRef(attribute->s()) : fallback;
}

SmallVector<int64_t> Node::integers(StringRef name,
                                    ArrayRef<int64_t> fallback) const {
  if (const AttributeProto *attribute = find(name, AttributeProto::INTS))
    return {attribute->ints().begin(), attribute->ints().end()};
  return llvm::to_vector(fallback);
}

SmallVector<double> Node::numbers(StringRef name) const {
  if (const AttributeProto *attribute = find(name, AttributeProto::FLOATS))
    return {attribute->floats().begin(), attribute->floats().end()};
  return {};
}

SmallVector<StringRef> Node::texts(StringRef name) const {
  if (const AttributeProto *attribute = find(name, AttributeProto::STRINGS))
    return {attribute->strings().begin(), attribute->strings().end()};
  return {};
}

ElementsAttr Node::tensor(StringRef name) const {
  const AttributeProto *attribute = find(name, AttributeProto::TENSOR, true);
  if (!attribute)
    return nullptr;
  ModelState &state = scope.state;
  return state.take(
      state.file.readTensor(state.b.getContext(), attribute->t()));
}

Type Node::elementType(StringRef name, Type fallback) const {
  if (fallback && !integer(name, 0))
    return fallback;
  ModelState &state = scope.state;
  return state.take(getElementType(state.b.getContext(), integer(name)));
}

std::optional<int64_t> Node::axis(StringRef name,
                                  std::optional<int64_t> fallback,
                                  int64_t rank) const {
  std::optional<Indices> axes =
      checkAxes(scope.state.b, Index(integer(name, fallback)), rank);
  return axes ? std::optional(axes->front().getConstant()) : std::nullopt;
}

std::optional<Indices> Node::list(StringRef name, size_t input) const {
  if (Value tensor = (*this)[input])
    return scope.state.b.elements(tensor);
  if (has(name))
    return llvm::to_vector_of<Index>(integers(name));
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> Node::declaredShape() const {
  const onnx::TypeProto *type = scope.getDeclaredType(proto.output(0));
  return type ? getShape(*type) : std::nullopt;
}

const onnx::GraphProto *Node::graph(StringRef name) const {
  const AttributeProto *attribute = find(name, AttributeProto::GRAPH, true);
  // The survey counts a graph where it stands, not where it is passed to.
  if (!attribute ||
      !scope.state.b.require(
          llvm::any_of(proto.attribute(),
                       [&](auto &own) { return &own == attribute; }),
          "a graph that is a function's attribute is not supported"))
    return nullptr;
  return &attribute->g();
}

std::optional<SmallVector<Value>>
Node::importGraph(StringRef name, ArrayRef<Value> arguments) const {
  TensorBuilder &b = scope.state.b;
  const onnx::GraphProto *body = graph(name);
  if (!body || !b.require(body->input_size() == int(arguments.size()),
                          "its " + name + " must have " +
                              Twine(arguments.size()) + " inputs"))
    return std::nullopt;
  // The graph's nodes see to their own rounding.
  llvm::SaveAndRestore rounded(b.hasRoundedNumber);
  return scope.importSubgraph(*body, arguments);
}

} // namespace mlir::qfuse::onnx_import
