//===- Graph.cpp - ONNX Runtime's graph, with its edges -------------------===//

#include "Graph.h"

#include <unordered_set>

using namespace qfuse::provider;

qfuse_dtype qfuse::provider::toDtype(ONNXTensorElementDataType type) {
  static constexpr std::pair<ONNXTensorElementDataType, qfuse_dtype> types[] = {
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, QFUSE_F32},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, QFUSE_F64},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, QFUSE_F16},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, QFUSE_BF16},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, QFUSE_BOOL},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, QFUSE_I8},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, QFUSE_U8},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, QFUSE_I16},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, QFUSE_U16},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, QFUSE_I32},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, QFUSE_U32},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, QFUSE_I64},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, QFUSE_U64}};
  for (auto [theirs, ours] : types)
    if (theirs == type)
      return ours;
  return 0;
}

static void describe(Value &value, Ort::ConstValueInfo info) {
  if (info.IsConstantInitializer())
    check(info.GetInitializer(value.constant));
  // Asking for the type of a value that has none is an error.
  const OrtTypeInfo *declared = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(info, &declared)).IsOK())
    return;
  Ort::ConstTypeInfo type(declared);
  if (!declared || type.GetONNXType() != ONNX_TYPE_TENSOR)
    return;
  Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  value.type = tensor.GetElementType();
  if (tensor.HasShape())
    value.shape = tensor.GetShape();
}

Graph::Graph(Ort::ConstGraph handle) : handle(handle) {
  auto find = [&](Ort::ConstValueInfo info) -> Value * {
    if (!info)
      return nullptr;
    auto [entry, isNew] = values.try_emplace(info.GetName());
    if (isNew) {
      entry->second.name = entry->first;
      describe(entry->second, info);
    }
    return &entry->second;
  };
  std::unordered_set<std::string> names;
  for (Ort::ConstNode given : handle.GetNodes()) {
    Node &node = nodes.emplace_back();
    node.index = nodes.size() - 1;
    node.handle = given;
    node.domain = given.GetDomain();
    node.op = given.GetOperatorType();
    node.name = given.GetName();
    while (node.name.empty() || !names.insert(node.name).second)
      node.name = (node.name.empty() ? node.op : node.name) + "_" +
                  std::to_string(node.index);
    auto read = [&](Ort::ConstValueInfo info) {
      Value *value = find(info);
      if (value) {
        value->users.push_back(&node);
        node.reads.push_back(value);
      }
      return value;
    };
    for (Ort::ConstValueInfo input : given.GetInputs())
      node.inputs.push_back(read(input));
    for (Ort::ConstValueInfo input : given.GetImplicitInputs())
      read(input);
    for (Ort::ConstValueInfo output : given.GetOutputs()) {
      Value *value = find(output);
      if (value)
        value->producer = &node;
      node.outputs.push_back(value);
    }
  }
  for (Ort::ConstValueInfo output : handle.GetOutputs())
    find(output)->isGraphOutput = true;
}
