//===- ImportFuzzer.cpp - libFuzzer target for the ONNX importer ----------===//
//
// Any input must give either valid IR or an error.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "qfuse/Import/ONNX.h"

#define ONNX_ML 1
#include <onnx/onnx_pb.h>

#include <random>

using namespace mlir;

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {

/// Changes a model but keeps it well-formed protobuf, which changes to its
/// bytes seldom do.
class Mutator {
public:
  Mutator(onnx::GraphProto &graph, unsigned seed)
      : graph(graph), random(seed) {}

  void mutate() {
    if (!graph.node_size() || !graph.input_size())
      return;
    onnx::NodeProto &node = *graph.mutable_node(below(graph.node_size()));
    onnx::ValueInfoProto &input =
        *graph.mutable_input(below(graph.input_size()));
    onnx::TypeProto::Tensor &type =
        *input.mutable_type()->mutable_tensor_type();
    switch (below(10)) {
    case 0:
      return mutateInputs(node);
    case 1:
      return type.set_elem_type(below(17));
    case 2:
      return makeConstant(input);
    case 3:
      if (below(2))
        return exposeOnly(node);
      return node.add_output("extra" + std::to_string(below(4)));
    case 4:
    case 5:
      return mutateShape(*type.mutable_shape());
    case 6:
      return mutateInitializer();
    case 7:
      return node.mutable_attribute()->Clear();
    default:
      return mutateAttribute(node);
    }
  }

private:
  int below(int limit) { return random() % limit; }

  int64_t integer() {
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX,
                                    1 << 20,   1LL << 39, -100,      65};
    return below(5) ? below(8) - 2 : edges[below(std::size(edges))];
  }

  float number() {
    return below(8) ? integer() / 2.0f : below(2) ? NAN : INFINITY;
  }

  void exposeOnly(const onnx::NodeProto &node) {
    graph.clear_output();
    for (const std::string &name : node.output())
      graph.add_output()->set_name(name);
  }

  void mutateInputs(onnx::NodeProto &node) {
    std::string name =
        below(4) ? graph.input(below(graph.input_size())).name() : "";
    if (int index = below(node.input_size() + 1); index < node.input_size())
      node.set_input(index, name);
    else
      node.add_input(name);
  }

  void mutateShape(onnx::TensorShapeProto &shape) {
    if (shape.dim_size() && !below(4))
      return shape.mutable_dim()->RemoveLast();
    int index = below(shape.dim_size() + 1);
    auto *dim =
        index < shape.dim_size() ? shape.mutable_dim(index) : shape.add_dim();
    if (below(2))
      dim->set_dim_value(integer());
    else
      dim->set_dim_param(std::string(1, 'a' + below(3)));
  }

  void mutateAttribute(onnx::NodeProto &node) {
    if (!node.attribute_size())
      return;
    auto &attribute = *node.mutable_attribute(below(node.attribute_size()));
    attribute.set_i(integer());
    attribute.set_f(number());
    if (int index = below(attribute.ints_size() + 1);
        index < attribute.ints_size())
      attribute.set_ints(index, integer());
    else if (attribute.type() == onnx::AttributeProto::INTS)
      attribute.add_ints(integer());
  }

  void mutateInitializer() {
    if (!graph.initializer_size())
      return;
    auto &tensor = *graph.mutable_initializer(below(graph.initializer_size()));
    if (tensor.int64_data_size() && below(4))
      tensor.set_int64_data(below(tensor.int64_data_size()), integer());
    else if (tensor.float_data_size() && below(4))
      tensor.set_float_data(below(tensor.float_data_size()), number());
    else
      tensor.add_dims(below(2) ? 1 : integer());
  }

  /// Gives a small input an initializer, so that the importer computes with it.
  void makeConstant(const onnx::ValueInfoProto &input) {
    onnx::TensorProto tensor;
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    int64_t count = 1;
    for (const auto &dim : input.type().tensor_type().shape().dim()) {
      if (dim.dim_value() < 0 || dim.dim_value() > 64 ||
          (count *= dim.dim_value()) > 64)
        return;
      tensor.add_dims(dim.dim_value());
    }
    while (count--) {
      if (tensor.data_type() == onnx::TensorProto::FLOAT)
        tensor.add_float_data(number());
      else if (tensor.data_type() == onnx::TensorProto::INT64)
        tensor.add_int64_data(integer());
      else
        tensor.add_int32_data(integer());
    }
    for (onnx::TensorProto &existing : *graph.mutable_initializer())
      if (existing.name() == input.name())
        return existing.Swap(&tensor);
    graph.add_initializer()->Swap(&tensor);
  }

  onnx::GraphProto &graph;
  std::mt19937 random;
};

} // namespace

/// Appends `tail`, with one of its inputs taken from an output of `graph`. Most
/// seeds have one node, and this lets a converter meet what another has folded.
static void chain(onnx::GraphProto &graph, onnx::GraphProto &tail,
                  unsigned seed) {
  std::string joint = tail.input(seed % tail.input_size()).name();
  std::string source = graph.output(seed / 16 % graph.output_size()).name();
  auto rename = [&](std::string *name) {
    if (!name->empty())
      *name = *name == joint ? source : *name + std::to_string(seed % 97);
  };
  for (onnx::NodeProto &node : *tail.mutable_node()) {
    for (auto *names : {node.mutable_input(), node.mutable_output()})
      for (std::string &name : *names)
        rename(&name);
    graph.add_node()->Swap(&node);
  }
  auto append = [&](auto *from, auto *to) {
    for (auto &value : *from) {
      if (value.name() == joint)
        continue;
      rename(value.mutable_name());
      to->Add()->Swap(&value);
    }
  };
  append(tail.mutable_input(), graph.mutable_input());
  append(tail.mutable_initializer(), graph.mutable_initializer());
  graph.clear_output();
  append(tail.mutable_output(), graph.mutable_output());
  for (onnx::ValueInfoProto &output : *graph.mutable_output())
    output.clear_type();
}

/// The model's size, or 0 if it does not fit.
static size_t store(const onnx::ModelProto &model, uint8_t *data,
                    size_t maxSize) {
  size_t size = model.ByteSizeLong();
  return size <= maxSize && model.SerializeToArray(data, maxSize) ? size : 0;
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *first,
                                            size_t firstSize,
                                            const uint8_t *second,
                                            size_t secondSize, uint8_t *data,
                                            size_t maxSize, unsigned seed) {
  onnx::ModelProto model, tail;
  if (!model.ParseFromArray(first, firstSize) ||
      !tail.ParseFromArray(second, secondSize) ||
      !model.graph().output_size() || !tail.graph().input_size())
    return 0;
  chain(*model.mutable_graph(), *tail.mutable_graph(), seed);
  return store(model, data, maxSize);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 4 && model.ParseFromArray(data, size)) {
    Mutator mutator(*model.mutable_graph(), seed);
    for (unsigned count = seed % 4; count > 0; --count)
      mutator.mutate();
    if (model.opset_import_size() && seed % 7 == 0)
      model.mutable_opset_import(0)->set_version(seed / 28 % 28);
    if (size_t stored = store(model, data, maxSize))
      return stored;
  }
  return LLVMFuzzerMutate(data, size, maxSize);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Loading dialects costs more than an import, but a context only grows.
  static std::unique_ptr<MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % 1000 == 0)
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);

  std::string errors;
  ScopedDiagnosticHandler handler(context.get(), [&](Diagnostic &diagnostic) {
    errors += diagnostic.str();
  });
  OwningOpRef<ModuleOp> module = qfuse::importONNXBytes(
      StringRef(reinterpret_cast<const char *>(data), size), "input",
      context.get());
  if (module ? failed(verify(*module)) || !errors.empty() : errors.empty()) {
    llvm::errs() << "neither valid IR nor an error: " << errors << "\n";
    abort();
  }
  return 0;
}
