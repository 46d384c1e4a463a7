//===- Serialize.cpp - A group of nodes as an ONNX model ------------------===//

#include "Serialize.h"

// The configuration that the onnx_proto library is built with.
#define ONNX_ML 1
#include <onnx/onnx_pb.h>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <unordered_set>

using namespace qfuse::provider;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedOutputStream;
using onnx::AttributeProto;

/// Fills in all of `proto` but the elements, and gives those.
template <typename Tensor>
static std::string_view describeTensor(const Tensor &tensor,
                                       onnx::TensorProto &proto) {
  Ort::TensorTypeAndShapeInfo type = tensor.GetTensorTypeAndShapeInfo();
  proto.set_data_type(type.GetElementType());
  for (int64_t extent : type.GetShape())
    proto.add_dims(extent);
  // Strings are objects, and the importer refuses their type.
  if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return {};
  return {static_cast<const char *>(tensor.GetTensorRawData()),
          tensor.GetTensorSizeInBytes()};
}

template <typename Element>
static Element readOne(Ort::ConstOpAttr attribute) {
  Element value{};
  check(attribute.GetValue(value));
  return value;
}

template <typename Element, typename Field>
static void readList(Ort::ConstOpAttr attribute, Field *field) {
  std::vector<Element> values;
  check(attribute.GetValueArray(values));
  field->Assign(values.begin(), values.end());
}

/// A kind that is not known here stays undefined, which the importer refuses.
static AttributeProto describeAttribute(Ort::ConstOpAttr attribute) {
  AttributeProto proto;
  proto.set_name(attribute.GetName());
  switch (attribute.GetType()) {
  case ORT_OP_ATTR_INT:
    proto.set_type(AttributeProto::INT);
    proto.set_i(readOne<int64_t>(attribute));
    break;
  case ORT_OP_ATTR_FLOAT:
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(readOne<float>(attribute));
    break;
  case ORT_OP_ATTR_STRING:
    proto.set_type(AttributeProto::STRING);
    proto.set_s(readOne<std::string>(attribute));
    break;
  case ORT_OP_ATTR_INTS:
    proto.set_type(AttributeProto::INTS);
    readList<int64_t>(attribute, proto.mutable_ints());
    break;
  case ORT_OP_ATTR_FLOATS:
    proto.set_type(AttributeProto::FLOATS);
    readList<float>(attribute, proto.mutable_floats());
    break;
  case ORT_OP_ATTR_STRINGS:
    proto.set_type(AttributeProto::STRINGS);
    readList<std::string>(attribute, proto.mutable_strings());
    break;
  case ORT_OP_ATTR_TENSOR: {
    proto.set_type(AttributeProto::TENSOR);
    Ort::Value tensor;
    check(attribute.GetTensorAttributeAsOrtValue(tensor));
    std::string_view elements = describeTensor(tensor, *proto.mutable_t());
    proto.mutable_t()->set_raw_data(std::string(elements));
    break;
  }
  default:
    break;
  }
  return proto;
}

static onnx::NodeProto describeOp(const Node &node) {
  onnx::NodeProto proto;
  proto.set_domain(node.domain);
  proto.set_op_type(node.op);
  // They come in the order of a hash table, and the cache's key is the bytes.
  std::map<std::string, Ort::ConstOpAttr> attributes;
  for (Ort::ConstOpAttr attribute : node.handle.GetAttributes())
    attributes.emplace(attribute.GetName(), attribute);
  for (const auto &[name, attribute] : attributes)
    *proto.add_attribute() = describeAttribute(attribute);
  return proto;
}

/// Axes lose their names. qfuse would require those of one name to be equal,
/// which ONNX Runtime does not, and models rely on that.
static void describeValue(const Value &value, onnx::ValueInfoProto *proto) {
  proto->set_name(value.name);
  if (!value.type)
    return;
  onnx::TypeProto::Tensor *type = proto->mutable_type()->mutable_tensor_type();
  type->set_elem_type(value.type);
  if (!value.shape)
    return;
  onnx::TensorShapeProto *shape = type->mutable_shape();
  for (int64_t extent : *value.shape)
    if (auto *dim = shape->add_dim(); extent >= 0)
      dim->set_dim_value(extent);
}

std::string qfuse::provider::getSignature(const Node &node) {
  std::string signature = describeOp(node).SerializeAsString();
  for (const auto *values : {&node.inputs, &node.outputs})
    for (const Value *value : *values) {
      onnx::ValueInfoProto type;
      if (value)
        describeValue(*value, &type);
      type.set_name(value && value->constant ? "constant" : "");
      signature += type.SerializeAsString();
    }
  return signature;
}

/// What precedes `size` bytes that are the field numbered `field`.
static std::string openField(int field, size_t size) {
  std::string header;
  google::protobuf::io::StringOutputStream stream(&header);
  CodedOutputStream coded(&stream);
  WireFormatLite::WriteTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                           &coded);
  coded.WriteVarint64(size);
  coded.Trim();
  return header;
}

/// Messages that follow each other are merged. So each constant goes after the
/// model, which saves a copy of it inside protobuf's objects.
static void appendConstants(std::string &model,
                            const std::vector<std::string> &names,
                            const std::vector<Ort::ConstValue> &values) {
  std::vector<std::pair<std::string, std::string_view>> pieces;
  size_t total = model.size();
  for (size_t i = 0; i < names.size(); ++i) {
    onnx::TensorProto tensor;
    tensor.set_name(names[i]);
    std::string_view elements = describeTensor(values[i], tensor);
    std::string head =
        tensor.SerializeAsString() +
        openField(onnx::TensorProto::kRawDataFieldNumber, elements.size());
    for (int field : {int{onnx::GraphProto::kInitializerFieldNumber},
                      int{onnx::ModelProto::kGraphFieldNumber}})
      head.insert(0, openField(field, head.size() + elements.size()));
    total += head.size() + elements.size();
    pieces.emplace_back(std::move(head), elements);
  }
  model.reserve(total);
  for (const auto &[head, elements] : pieces)
    model.append(head).append(elements);
}

std::string
Blueprint::serialize(const std::vector<Ort::ConstValue> &values) const {
  onnx::ModelProto model;
  for (const Input &input : inputs) {
    Value value;
    value.name = input.name;
    value.type = input.type;
    value.shape = input.shape;
    describeValue(value, model.mutable_graph()->add_input());
  }
  std::string bytes = body + model.SerializeAsString();
  appendConstants(bytes, constants, values);
  return bytes;
}

bool Blueprint::hasGuesses() const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const Input &input) { return input.isGuess; });
}

Blueprint::Blueprint(const Graph &graph, const Group &group) {
  onnx::ModelProto model;
  model.set_ir_version(graph.handle.GetOnnxIRVersion());
  std::map<std::string, int64_t> opsets;
  for (const Ort::OperatorSet &opset : graph.handle.GetOperatorSets())
    opsets[opset.domain] = opset.version;
  for (const auto &[domain, version] : opsets) {
    onnx::OperatorSetIdProto *opset = model.add_opset_import();
    opset->set_domain(domain);
    opset->set_version(version);
  }

  onnx::GraphProto &nodes = *model.mutable_graph();
  std::unordered_set<const Node *> members(group.begin(), group.end());
  std::unordered_set<const Value *> known;
  for (const Node *node : group) {
    onnx::NodeProto &proto = *nodes.add_node() = describeOp(*node);
    proto.set_name(node->name);
    for (const Value *input : node->inputs) {
      proto.add_input(input ? input->name : "");
      if (!input || !known.insert(input).second)
        continue;
      if (input->constant)
        constants.push_back(input->name);
      else
        inputs.push_back(
            {input->name, input->type, input->shape.value_or(Shape())});
    }
    for (const Value *output : node->outputs) {
      proto.add_output(output ? output->name : "");
      if (!output)
        continue;
      known.insert(output);
      bool leaves =
          output->isGraphOutput ||
          std::any_of(output->users.begin(), output->users.end(),
                      [&](const Node *user) { return !members.count(user); });
      if (leaves)
        outputs.push_back(output->name);
      describeValue(*output,
                    leaves ? nodes.add_output() : nodes.add_value_info());
    }
  }
  body = model.SerializeAsString();
}
