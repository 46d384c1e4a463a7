//===- Npy.cpp - Reading and writing .npy files ---------------------------===//

#include "Npy.h"

#include "Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

#include <algorithm>

using namespace llvm;
using namespace mlir::qfuse;

namespace {

constexpr StringLiteral kMagic = "\x93NUMPY";

constexpr std::pair<StringLiteral, qfuse_dtype> kTypeCodes[] = {
    {"f2", QFUSE_F16}, {"f4", QFUSE_F32},  {"f8", QFUSE_F64},
    {"i1", QFUSE_I8},  {"i2", QFUSE_I16},  {"i4", QFUSE_I32},
    {"i8", QFUSE_I64}, {"u1", QFUSE_U8},   {"u2", QFUSE_U16},
    {"u4", QFUSE_U32}, {"u8", QFUSE_U64},  {"b1", QFUSE_BOOL},
    {"?", QFUSE_BOOL}, {"V2", QFUSE_BF16},
};

struct Header {
  std::optional<StringRef> typeCode;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

/// Parses the Python dictionary that opens a .npy file.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  Expected<Header> parse() {
    Header header;
    if (!take("{"))
      return damaged();
    while (!take("}")) {
      std::optional<StringRef> key = takeString();
      if (!key || !take(":"))
        return damaged();
      if (*key == "descr" && take("["))
        return createStringError("structured arrays are not supported");
      if (*key == "descr")
        header.typeCode = takeString();
      else if (*key == "fortran_order")
        header.fortranOrder = takeBoolean();
      else if (*key == "shape")
        header.shape = takeShape();
      else
        return damaged();
      take(",");
    }
    if (!header.typeCode || !header.fortranOrder || !header.shape)
      return damaged();
    return header;
  }

private:
  static Error damaged() {
    return createStringError("the .npy header is damaged");
  }

  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  std::optional<StringRef> takeString() {
    for (StringRef quote : {"'", "\""}) {
      if (!take(quote))
        continue;
      auto [text, after] = rest.split(quote);
      rest = after;
      return text;
    }
    return std::nullopt;
  }

  std::optional<bool> takeBoolean() {
    if (take("True"))
      return true;
    if (take("False"))
      return false;
    return std::nullopt;
  }

  std::optional<SmallVector<int64_t>> takeShape() {
    SmallVector<int64_t> shape;
    if (!take("("))
      return std::nullopt;
    while (!take(")")) {
      if (rest.consumeInteger(10, shape.emplace_back()))
        return std::nullopt;
      take("L"); // Python 2's long integers.
      take(",");
    }
    return shape;
  }

  StringRef rest;
};

/// The strides of elements that are stored with the first axis varying fastest.
SmallVector<int64_t> getFortranStrides(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis)
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

/// Takes the header's text off the front of `bytes`.
Expected<StringRef> takeHeader(StringRef &bytes) {
  if (!bytes.consume_front(kMagic))
    return createStringError("not a .npy or .npz file");
  if (bytes.size() < 6)
    return createStringError("the file is cut short in its header");
  unsigned version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3)
    return createStringError("unknown .npy format version " + Twine(version));
  size_t length = version == 1 ? support::endian::read16le(bytes.data() + 2)
                               : support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (bytes.size() < length)
    return createStringError("the file is cut short in its header");
  StringRef text = bytes.take_front(length);
  bytes = bytes.drop_front(length);
  return text;
}

} // namespace

Expected<Tensor> mlir::qfuse::parseNpy(StringRef bytes) {
  Expected<StringRef> text = takeHeader(bytes);
  if (!text)
    return text.takeError();
  Expected<Header> header = HeaderParser(*text).parse();
  if (!header)
    return header.takeError();

  StringRef code = header->typeCode->ltrim("<>|=");
  const auto *known =
      find_if(kTypeCodes, [&](auto &entry) { return entry.first == code; });
  if (known == std::end(kTypeCodes))
    return createStringError("elements of NumPy type '" + *header->typeCode +
                             "' are not supported");
  qfuse_dtype type = known->second;

  Expected<int64_t> size = Tensor::countBytes(type, *header->shape);
  if (!size)
    return size.takeError();
  if (bytes.size() != static_cast<size_t>(*size))
    return createStringError("the shape needs " + Twine(*size) +
                             " bytes of data, but the file holds " +
                             Twine(bytes.size()));
  SmallVector<int64_t> strides = getFortranStrides(*header->shape);
  Expected<Tensor> tensor = Tensor::copyFrom(
      {const_cast<char *>(bytes.data()), type, 0,
       static_cast<int64_t>(strides.size()), header->shape->data(),
       *header->fortranOrder ? strides.data() : nullptr});
  if (!tensor)
    return tensor;

  int64_t width = qfuse_dtype_size(type);
  if (header->typeCode->starts_with(">"))
    for (int64_t at = 0; at < *size; at += width)
      std::reverse(tensor->data() + at, tensor->data() + at + width);
  // Generated code relies on a boolean being 0 or 1.
  if (type == QFUSE_BOOL)
    for (uint8_t &element : tensor->getElements<uint8_t>())
      element = element != 0;
  return tensor;
}

static Expected<NamedTensors> parseTensors(StringRef bytes) {
  if (bytes.starts_with("PK"))
    return parseNpz(bytes);
  Expected<Tensor> tensor = parseNpy(bytes);
  if (!tensor)
    return tensor.takeError();
  return NamedTensors{{"", *tensor}};
}

Expected<NamedTensors> mlir::qfuse::readTensors(StringRef path) {
  Expected<std::unique_ptr<MemoryBuffer>> file = readFile(path, FileUse::Once);
  if (!file)
    return file.takeError();
  Expected<NamedTensors> tensors = parseTensors((*file)->getBuffer());
  if (!tensors)
    return withContext((*file)->getBufferIdentifier(), tensors.takeError());
  return tensors;
}

Error mlir::qfuse::writeNpy(raw_ostream &os, const Tensor &tensor) {
  if (tensor.getType() == QFUSE_BF16) {
    Expected<Tensor> wide = tensor.convertFloats(QFUSE_F32);
    return wide ? writeNpy(os, *wide) : wide.takeError();
  }
  StringRef code = find_if(kTypeCodes, [&](auto &entry) {
                     return entry.second == tensor.getType();
                   })->first;
  std::string header = ("{'descr': '" + Twine(code[1] == '1' ? "|" : "<") +
                        code + "', 'fortran_order': False, 'shape': (")
                           .str();
  for (int64_t extent : tensor.getShape())
    header += std::to_string(extent) + ", ";
  header += "), }";
  // The data starts at a multiple of 64, after a newline.
  size_t prefix = kMagic.size() + 4;
  header.resize(alignTo(prefix + header.size() + 1, 64) - prefix - 1, ' ');
  header += '\n';
  os << kMagic << '\1' << '\0' << static_cast<char>(header.size() & 0xff)
     << static_cast<char>(header.size() >> 8) << header << tensor.getBytes();
  return Error::success();
}
