//===- ModelFile.cpp - A parsed model and the data of its tensors ---------===//

#include "ModelFile.h"

#include "Limits.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

using llvm::createStringError;
using llvm::Expected;
using onnx::TensorProto;

namespace mlir::qfuse::onnx_import {

/// Smaller tensors are copied. Touching one maps its neighbours too, so this is
/// low enough to leave the scales between blocked weights alone.
constexpr size_t kSmallestMapped = 32 << 10;

Expected<Type> getElementType(MLIRContext *context, int64_t dataType) {
  Builder builder(context);
  switch (dataType) {
  case TensorProto::FLOAT:
    return builder.getF32Type();
  case TensorProto::DOUBLE:
    return builder.getF64Type();
  case TensorProto::FLOAT16:
    return builder.getF16Type();
  case TensorProto::BFLOAT16:
    return builder.getBF16Type();
  case TensorProto::BOOL:
    return builder.getI1Type();
  case TensorProto::INT8:
    return builder.getIntegerType(8);
  case TensorProto::INT16:
    return builder.getIntegerType(16);
  case TensorProto::INT32:
    return builder.getIntegerType(32);
  case TensorProto::INT64:
    return builder.getIntegerType(64);
  case TensorProto::UINT8:
    return builder.getIntegerType(8, /*isSigned=*/false);
  case TensorProto::UINT16:
    return builder.getIntegerType(16, /*isSigned=*/false);
  case TensorProto::UINT32:
    return builder.getIntegerType(32, /*isSigned=*/false);
  case TensorProto::UINT64:
    return builder.getIntegerType(64, /*isSigned=*/false);
  }
  static const std::map<int64_t, const char *> names = {{8, "string"},
                                                        {14, "complex64"},
                                                        {15, "complex128"},
                                                        {17, "float8e4m3fn"},
                                                        {18, "float8e4m3fnuz"},
                                                        {19, "float8e5m2"},
                                                        {20, "float8e5m2fnuz"},
                                                        {21, "uint4"},
                                                        {22, "int4"},
                                                        {23, "float4e2m1"},
                                                        {24, "float8e8m0"},
                                                        {25, "uint2"},
                                                        {26, "int2"}};
  auto name = names.find(dataType);
  return createStringError(
      "the element type " +
      (name == names.end() ? std::to_string(dataType) : name->second) +
      " is not supported");
}

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

/// Merges `bytes` into `message`, but for the field numbered `field`, whose
/// occurrences go to `divert` uncopied.
static bool mergeExcept(StringRef bytes, google::protobuf::MessageLite &message,
                        int field, function_ref<bool(StringRef)> divert) {
  using google::protobuf::internal::WireFormatLite;
  using google::protobuf::io::CodedInputStream;
  size_t pending = 0;
  auto mergeUpTo = [&](size_t end) {
    CodedInputStream part(bytes.bytes_begin() + pending, end - pending);
    return message.MergeFromCodedStream(&part) && part.ConsumedEntireMessage();
  };

  CodedInputStream stream(bytes.bytes_begin(), bytes.size());
  for (size_t start = 0; start < bytes.size();
       start = stream.CurrentPosition()) {
    uint32_t tag = stream.ReadTag();
    if (tag != WireFormatLite::MakeTag(
                   field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      if (!WireFormatLite::SkipField(&stream, tag))
        return false;
      continue;
    }
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size) ||
        !mergeUpTo(start))
      return false;
    pending = stream.CurrentPosition();
    if (!divert(bytes.substr(pending - size, size)))
      return false;
  }
  return mergeUpTo(bytes.size());
}

llvm::Error ModelFile::parse() {
  StringRef bytes = contents->getBuffer();
  if (bytes.size() > INT32_MAX)
    return createStringError("the file is larger than protobuf's 2 GiB; save "
                             "the model with external data");

  auto parseTensor = [&](StringRef part) {
    TensorProto *tensor = model.mutable_graph()->add_initializer();
    return mergeExcept(part, *tensor, TensorProto::kRawDataFieldNumber,
                       [&](StringRef data) {
                         rawData[tensor] = data;
                         return true;
                       });
  };
  auto parseGraph = [&](StringRef part) {
    return mergeExcept(part, *model.mutable_graph(),
                       onnx::GraphProto::kInitializerFieldNumber, parseTensor);
  };
  bool parsed = false;
  if (!catchBadAlloc([&] {
        parsed = mergeExcept(bytes, model, onnx::ModelProto::kGraphFieldNumber,
                             parseGraph);
      })) {
    onnx::ModelProto().Swap(&model);
    return outOfMemory(bytes.size());
  }
  if (llvm::Error error = checkMemory(0))
    return error;
  if (!parsed)
    return createStringError("the file is cut short or damaged, is nested too "
                             "deeply, or is not an ONNX model");
  if (!model.has_graph())
    return createStringError(
        "the file has no graph; it is cut short, or is not an ONNX model");
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// External data
//===----------------------------------------------------------------------===//

static bool isInside(StringRef realPath, StringRef folder) {
  SmallString<128> realFolder;
  return !llvm::sys::fs::real_path(folder, realFolder) &&
         realPath.consume_front(realFolder.str().rtrim('/')) &&
         realPath.starts_with("/");
}

Expected<ModelFile::File> ModelFile::openExternal(StringRef location) {
  namespace fs = llvm::sys::fs;
  namespace path = llvm::sys::path;
  if (File known = externalFiles.lookup(location))
    return known;
  auto refuse = [&](const Twine &reason) {
    return createStringError("its external data '" + location + "' " + reason);
  };
  if (folders.empty())
    return refuse("has no folder, since the model was not read from a file");

  SmallString<128> relative(location), joined(folders.front()), real;
  path::remove_dots(relative, /*remove_dot_dot=*/true);
  if (location.contains('\0') || path::is_absolute(relative) ||
      (!relative.empty() && *path::begin(relative) == ".."))
    return refuse("lies outside the model's folder");
  path::append(joined, relative);
  if (std::error_code error = fs::real_path(joined, real))
    return refuse("cannot be read: " + error.message());
  if (!fs::is_regular_file(real))
    return refuse("is not a regular file");
  if (llvm::none_of(folders,
                    [&](StringRef folder) { return isInside(real, folder); }))
    return refuse("links to a file outside the model's folder");

  auto buffer = FileCopy::read(real, FileUse::Weights, location);
  if (!buffer)
    return withContext("its external data '" + location + "' cannot be read",
                       buffer.takeError());
  if (llvm::Error error = checkFetched((*buffer)->getBuffer(),
                                       "its external data '" + location + "'"))
    return error;
  return externalFiles[location] = std::move(*buffer);
}

Expected<ModelFile::Data> ModelFile::findExternal(const TensorProto &tensor,
                                                  uint64_t size) {
  StringRef location;
  uint64_t offset = 0;
  for (const auto &entry : tensor.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if ((key == "offset" && value.getAsInteger(10, offset)) ||
             (key == "length" && value.getAsInteger(10, size)))
      return createStringError("its external data has the " + key + " '" +
                               value + "', which is not a number of bytes");
  }
  Expected<File> file = openExternal(location);
  if (!file)
    return file.takeError();
  if (llvm::Error error = checkMemory(0))
    return error;
  StringRef bytes = (*file)->getBuffer();
  if (offset > bytes.size() || size > bytes.size() - offset)
    return createStringError("its external data '" + location +
                             "' is too short: it has " + Twine(bytes.size()) +
                             " bytes, and " + Twine(size) +
                             " are needed from offset " + Twine(offset));
  return Data{bytes.substr(offset, size), *file};
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

ElementsAttr ModelFile::fromBytes(RankedTensorType type, const Data &data) {
  ArrayRef<char> bytes(data.bytes.data(), data.bytes.size());
  bool isBoolean = type.getElementType().isInteger(1);
  if (options.mapWeights && !isBoolean && bytes.size() >= kSmallestMapped &&
      data.file &&
      data.file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap) {
    // The deleter keeps the mapping for as long as the blob lives.
    AsmResourceBlob blob(
        bytes, /*dataAlignment=*/1,
        [file = data.file](void *, size_t, size_t) {},
        /*dataIsMutable=*/false);
    return DenseResourceElementsAttr::get(
        type, "mapped" + std::to_string(numMapped++), std::move(blob));
  }
  return makeConstant(type, [&](MutableArrayRef<char> target) {
    if (isBoolean)
      llvm::transform(bytes, target.begin(), [](char byte) { return !!byte; });
    else
      llvm::copy(bytes, target.begin());
  });
}

/// Reads a field that holds one number for each element, in its low bytes.
template <typename Field>
static Expected<ElementsAttr> fromField(RankedTensorType type,
                                        const Field &field) {
  if (field.size() != type.getNumElements())
    return createStringError("it holds " + Twine(field.size()) +
                             " values, but its shape needs " +
                             Twine(type.getNumElements()));
  int64_t width = getElementBytes(type.getElementType());
  bool isBoolean = type.getElementType().isInteger(1);
  return makeConstant(type, [&](MutableArrayRef<char> target) {
    for (int index = 0; index < field.size(); ++index) {
      if (isBoolean)
        target[index] = field[index] != 0;
      else
        std::memcpy(&target[index * width], &field[index], width);
    }
  });
}

static Expected<RankedTensorType> getType(const TensorProto &tensor,
                                          Type elementType) {
  SmallVector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  if (shape.size() > kMaxRank)
    return createStringError("its rank is above the limit of " +
                             Twine(kMaxRank));
  if (ShapedType::isDynamicShape(shape) || !isWithinLimits(shape))
    return createStringError(
        "an extent is negative, or it has more than 2^40 elements");
  return RankedTensorType::get(shape, elementType);
}

Expected<ElementsAttr> ModelFile::readTensor(MLIRContext *context,
                                             const TensorProto &tensor) {
  Expected<Type> elementType = getElementType(context, tensor.data_type());
  if (!elementType)
    return elementType.takeError();
  Expected<RankedTensorType> type = getType(tensor, *elementType);
  if (!type)
    return type.takeError();
  return readAs(*type, tensor);
}

Expected<ElementsAttr> ModelFile::readPacked(Type byteType,
                                             const TensorProto &tensor) {
  Expected<RankedTensorType> type = getType(tensor, byteType);
  if (!type)
    return type.takeError();
  return readAs(type->clone((type->getNumElements() + 1) / 2), tensor);
}

Expected<ElementsAttr> ModelFile::readAs(RankedTensorType type,
                                         const TensorProto &tensor) {
  uint64_t size =
      type.getNumElements() * getElementBytes(type.getElementType());
  if (llvm::Error error = checkMemory(0))
    return error;

  Data data;
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    if (llvm::Error error = findExternal(tensor, size).moveInto(data))
      return error;
  } else if (auto raw = rawData.find(&tensor); raw != rawData.end()) {
    data = {raw->second, contents};
  } else if (tensor.has_raw_data()) {
    data.bytes = tensor.raw_data();
  } else {
    switch (tensor.data_type()) {
    case TensorProto::FLOAT:
      return fromField(type, tensor.float_data());
    case TensorProto::DOUBLE:
      return fromField(type, tensor.double_data());
    case TensorProto::INT64:
      return fromField(type, tensor.int64_data());
    case TensorProto::UINT32:
    case TensorProto::UINT64:
      return fromField(type, tensor.uint64_data());
    default:
      return fromField(type, tensor.int32_data());
    }
  }
  if (data.bytes.size() != size)
    return createStringError("it holds " + Twine(data.bytes.size()) +
                             " bytes, but its shape needs " + Twine(size));
  return fromBytes(type, data);
}

} // namespace mlir::qfuse::onnx_import
