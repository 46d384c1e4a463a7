//===- Scope.cpp - Importing the nodes of a graph or function -------------===//

#include "Scope.h"

#include "FourBits.h"
#include "Rounding.h"
#include "Support/Diagnostics.h"
#include "Support/Memory.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

#include <google/protobuf/unknown_field_set.h>

namespace mlir::qfuse::onnx_import {

//===----------------------------------------------------------------------===//
// Names and functions
//===----------------------------------------------------------------------===//

// Fields that are newer than the oldest onnx.proto that this builds with.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

/// The occurrences of a field that holds text or a message, read by number, so
/// that it does not matter whether the generated class knows the field.
static SmallVector<std::string>
readField(const google::protobuf::Message &message, int number) {
  using google::protobuf::UnknownField;
  const google::protobuf::Reflection *reflection = message.GetReflection();
  SmallVector<std::string> result;
  if (const auto *field = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated())
      return {reflection->GetString(message, field)};
    for (int index = 0; index < reflection->FieldSize(message, field); ++index)
      result.push_back(reflection->GetRepeatedMessage(message, field, index)
                           .SerializeAsString());
  }
  const auto &unknown = reflection->GetUnknownFields(message);
  for (int index = 0; index < unknown.field_count(); ++index)
    if (const UnknownField &field = unknown.field(index);
        field.number() == number &&
        field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      result.emplace_back(field.length_delimited());
  return result;
}

static bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

static std::string qualify(const std::string &domain, const std::string &name) {
  return isDefaultDomain(domain) ? name : domain + "." + name;
}

std::string getOpName(const onnx::NodeProto &node) {
  return qualify(node.domain(), node.op_type());
}

std::string getNodeName(const onnx::NodeProto &node, int position) {
  if (!node.name().empty())
    return node.name();
  return node.op_type() + "_" + std::to_string(position);
}

int64_t getDefaultOpset(const Opsets &opsets) {
  for (const onnx::OperatorSetIdProto &opset : opsets)
    if (isDefaultDomain(opset.domain()))
      return opset.version();
  return 0;
}

std::optional<SmallVector<int64_t>> getShape(const onnx::TypeProto &type) {
  if (!type.tensor_type().has_shape())
    return std::nullopt;
  SmallVector<int64_t> shape;
  for (const auto &dim : type.tensor_type().shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? dim.dim_value()
                        : ShapedType::kDynamic);
  return shape;
}

ModelState::ModelState(ModelFile &file, Location loc)
    : file(file), b(loc, TensorBuilder::Task::Import) {
  for (const onnx::FunctionProto &function : file.model.functions())
    functions[qualify(function.domain(), function.name()) + ":" +
              llvm::join(readField(function, kFunctionOverloadField), "")] =
        &function;
}

const onnx::FunctionProto *
ModelState::findFunction(const onnx::NodeProto &node) const {
  if (functions.empty())
    return nullptr;
  return functions.lookup(getOpName(node) + ":" +
                          llvm::join(readField(node, kNodeOverloadField), ""));
}

//===----------------------------------------------------------------------===//
// Scope
//===----------------------------------------------------------------------===//

void Scope::define(StringRef name, Value value) {
  if (!values.try_emplace(name, value).second)
    state.b.fail("the value '" + name + "' is defined twice");
}

Value Scope::lookup(StringRef name) const {
  for (const Scope *scope = this; scope; scope = scope->parent)
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  return state.b.fail("no input, initializer or node defines the value '" +
                      name + "'");
}

const onnx::AttributeProto *
Scope::resolve(const onnx::AttributeProto &attr) const {
  if (attr.ref_attr_name().empty())
    return &attr;
  if (call)
    return call->attributes.lookup(attr.ref_attr_name());
  state.b.fail("the attribute '" + attr.name() +
               "' refers to one of a function, but is outside any");
  return nullptr;
}

/// Null after a failure.
static Value importInitializer(ModelState &state,
                               const onnx::TensorProto &tensor) {
  TensorBuilder &b = state.b;
  Type fourBits = getFourBitType(b.getContext(), tensor.data_type());
  ElementsAttr value =
      state.take(fourBits ? state.file.readPacked(getByteType(fourBits), tensor)
                          : state.file.readTensor(b.getContext(), tensor));
  if (!value || !fourBits)
    return value ? b.constant(value) : nullptr;
  SmallVector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  return fromPackedBytes(b, value, RankedTensorType::get(shape, fourBits));
}

std::optional<SmallVector<Value>>
Scope::importGraph(const onnx::GraphProto &graph) {
  TensorBuilder &b = state.b;
  llvm::SaveAndRestore subject(b.subject);
  Location loc = b.getLoc();
  if (graph.sparse_initializer_size())
    b.fail("sparse initializers are not supported");
  for (const auto *list : {&graph.value_info(), &graph.output()})
    for (const onnx::ValueInfoProto &info : *list)
      declaredTypes[info.name()] = &info.type();

  llvm::StringSet<> initialized;
  for (const onnx::TensorProto &tensor : graph.initializer()) {
    if (initialized.insert(tensor.name()).second &&
        values.contains(tensor.name()))
      continue;
    b.subject = "initializer '" + tensor.name() + "'";
    b.setLoc(NameLoc::get(b.getStringAttr(tensor.name())));
    Value value = importInitializer(state, tensor);
    if (!value)
      return std::nullopt;
    define(tensor.name(), value);
  }
  b.subject = subject.get();
  b.setLoc(loc);
  importNodes(graph.node());

  SmallVector<Value> results;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    b.subject = "output '" + output.name() + "'";
    results.push_back(lookup(output.name()));
    if (!parent && results.back() && !isa<TensorType>(results.back().getType()))
      b.fail("only tensors are supported as outputs of a graph");
    if (parent && holdsFourBits(results.back()))
      b.fail("a subgraph cannot give int4 or uint4");
  }
  return b.hasFailed() ? std::nullopt : std::optional(results);
}

std::optional<SmallVector<Value>>
Scope::importSubgraph(const onnx::GraphProto &graph,
                      ArrayRef<Value> arguments) {
  Scope inner(state, opset);
  inner.parent = this;
  inner.call = call;
  inner.prefix = prefix;
  for (auto [input, argument] : llvm::zip(graph.input(), arguments))
    inner.define(input.name(), argument);
  return inner.importGraph(graph);
}

void Scope::importNodes(const Nodes &nodes) {
  TensorBuilder &b = state.b;
  if (b.hasFailed())
    return;
  std::optional<SmallVector<int>> order = sortNodes(b, nodes);
  if (!order)
    return;
  llvm::SaveAndRestore subject(b.subject);
  Location loc = b.getLoc();
  allNodes = &nodes;
  for (upcoming = *order; !upcoming.empty();) {
    int position = upcoming.consume_front();
    importNode(nodes[position], position);
    b.require(--state.nodesLeft >= 0,
              "loops and branches are nested too deeply to find their shapes");
    if (b.hasFailed())
      return;
  }
  b.setLoc(loc);
}

void Scope::importNode(const onnx::NodeProto &proto, int position) {
  TensorBuilder &b = state.b;
  std::string name = prefix + getNodeName(proto, position);
  b.subject = "node '" + name + "' (" + getOpName(proto) + ")";
  b.setLoc(NameLoc::get(b.getStringAttr(name)));

  Node node(*this, proto, opset);
  for (const std::string &input : proto.input())
    node.inputs.push_back(input.empty() ? nullptr : lookup(input));
  while (!node.inputs.empty() && !node.inputs.back())
    node.inputs.pop_back();
  // A branch may be invalid for the shapes at hand, but not read a name that
  // nothing defines.
  SmallVector<StringRef> reads;
  collectReads(proto, reads);
  for (StringRef read : llvm::drop_begin(reads, proto.input_size()))
    if (!read.empty())
      lookup(read);
  if (llvm::Error error = checkMemory(0))
    b.fail(toString(std::move(error)));
  if (node.results.empty())
    b.fail("it has no output");
  if (b.hasFailed())
    return;

  // The survey has refused unsupported ops.
  if (const onnx::FunctionProto *function = state.findFunction(proto))
    expand(*function, node, name);
  else
    convert(*findConverter(getOpName(proto)), node);

  for (auto [index, result] : llvm::enumerate(node.results)) {
    if (b.hasFailed() || !node.wants(index) ||
        (!result && state.isLookingAhead))
      continue;
    if (!result)
      b.fail("output " + Twine(index) + " is not supported");
    else if (b.require(!isa<TensorType>(result.getType()) ||
                           getRank(result) <= kMaxRank,
                       "the result's rank is above the limit of " +
                           Twine(kMaxRank)))
      define(proto.output(index), result);
  }
}

void Scope::expand(const onnx::FunctionProto &function, Node &call,
                   StringRef name) {
  TensorBuilder &b = state.b;
  int64_t ownOpset = getDefaultOpset(function.opset_import());
  Scope body(state, ownOpset ? ownOpset : opset);
  body.call = &call;
  body.prefix = (name + "/").str();
  if (!b.require(int(call.inputs.size()) <= function.input_size() &&
                     int(call.results.size()) <= function.output_size(),
                 "it has more inputs or outputs than its function"))
    return;

  SmallVector<std::string> encoded =
      readField(function, kFunctionDefaultsField);
  std::vector<onnx::AttributeProto> defaults(encoded.size());
  for (auto [attribute, bytes] : llvm::zip(defaults, encoded))
    if (b.require(attribute.ParseFromString(bytes),
                  "a default attribute of its function is damaged"))
      call.attributes.try_emplace(attribute.name(), &attribute);

  for (auto [index, input] : llvm::enumerate(function.input()))
    body.define(input, call[index]);
  body.importNodes(function.node());
  for (auto [result, output] : llvm::zip(call.results, function.output()))
    result = body.lookup(output);
}

/// Makes the builder fail if `op` is invalid.
static void verifyOp(TensorBuilder &b, Operation *op) {
  for (Type type : op->getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      if (!b.require(isWithinLimits(tensor.getShape()),
                     "the result has more than 2^40 elements"))
        return;
  if (std::optional<std::string> fault = findFault(op))
    b.fail(*fault);
}

/// The ops that `build` appends to the current block, verified.
static SmallVector<Operation *> collectOps(TensorBuilder &b,
                                           function_ref<void()> build) {
  Block *block = b.getBlock();
  Operation *previous = block->empty() ? nullptr : &block->back();
  build();
  SmallVector<Operation *> built;
  for (Operation &op : llvm::make_range(
           previous ? std::next(previous->getIterator()) : block->begin(),
           block->end()))
    built.push_back(&op);
  for (Operation *op : built)
    if (!b.hasFailed())
      verifyOp(b, op);
  return built;
}

static bool holdsHalves(Value value) {
  return value && isHalf(getElementTypeOrSelf(value));
}

void Scope::convertWidened(const Converter &converter, Node &node,
                           ArrayRef<Operation *> firstAttempt) {
  TensorBuilder &b = state.b;
  // Inputs of one type must stay so, whether that is f16 or bf16.
  Type wide = b.getF32Type();
  for (Value input : llvm::make_filter_range(node.inputs, holdsHalves))
    wide = getWider(wide,
                    getWorkingType(getElementTypeOrSelf(input), firstAttempt));
  for (Value &input : node.inputs)
    if (holdsHalves(input))
      input = b.cast(input, wide);

  SmallVector<Value> drafts = node.results;
  node.results[0] = converter.convert(b, node);
  for (auto [result, draft] : llvm::zip(node.results, drafts))
    if (result && draft)
      result = b.round(result, getElementTypeOrSelf(draft));
}

void Scope::convert(const Converter &converter, Node &node) {
  TensorBuilder &b = state.b;
  if (!StringRef(converter.name).contains('.'))
    b.require(converter.since <= opset && opset <= kMaxOpset,
              "it is supported in opsets " + Twine(converter.since) + " to " +
                  Twine(kMaxOpset) + ", but the model " +
                  (opset ? "has opset " + Twine(opset)
                         : "states none, and may be cut short"));
  checkInputs(b, converter, node.inputs);
  checkFourBitInputs(b, converter.name, node.inputs);
  if (b.hasFailed())
    return;

  b.hasRoundedNumber = false;
  SmallVector<Operation *> built =
      collectOps(b, [&] { node.results[0] = converter.convert(b, node); });
  node.requireAllRead();
  if (!b.hasFailed() && llvm::any_of(node.inputs, holdsHalves) &&
      (b.hasRoundedNumber || roundsOnTheWay(built))) {
    SmallVector<Operation *> firstAttempt = std::move(built);
    built =
        collectOps(b, [&] { convertWidened(converter, node, firstAttempt); });
    for (Operation *op : firstAttempt)
      if (isa<cf::AssertOp>(op))
        op->erase();
  }
  if (b.hasFailed())
    return;

  b.foldShapeTensors(built, node.results);
  // Tracing extents node by node keeps its recursion shallow.
  for (Value result : node.results)
    if (result && isa<TensorType>(result.getType()))
      b.extents(result);
}

} // namespace mlir::qfuse::onnx_import
