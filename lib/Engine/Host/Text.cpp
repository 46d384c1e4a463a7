//===- Text.cpp - Tensors as nested lists ---------------------------------===//

#include "Tensor.h"
#include "qfuse-c/Executable.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace llvm;
using namespace mlir::qfuse;

static void printElement(raw_ostream &os, const Tensor &tensor, int64_t index) {
  if (tensor.getType() == QFUSE_U64)
    os << static_cast<uint64_t>(tensor.getInteger(index));
  else if (!tensor.isFloat())
    os << tensor.getInteger(index);
  else if (std::isnan(tensor.getDouble(index)))
    os << "nan"; // Without the sign, which differs between CPUs.
  else
    os << format("%g", tensor.getDouble(index));
}

static void printAxis(raw_ostream &os, const Tensor &tensor, size_t axis,
                      int64_t offset) {
  constexpr int64_t kMostInFull = 1000, kKeptAtEachEnd = 3;
  if (axis == tensor.getShape().size())
    return printElement(os, tensor, offset);
  int64_t extent = tensor.getShape()[axis];
  os << '[';
  for (int64_t i = 0; i < extent; ++i) {
    os << (i ? ", " : "");
    if (tensor.size() > kMostInFull && i == kKeptAtEachEnd &&
        extent > 2 * kKeptAtEachEnd) {
      os << "..., ";
      i = extent - kKeptAtEachEnd;
    }
    printAxis(os, tensor, axis + 1, offset * extent + i);
  }
  os << ']';
}

raw_ostream &mlir::qfuse::operator<<(raw_ostream &os, const Tensor &tensor) {
  for (int64_t extent : tensor.getShape())
    os << extent << 'x';
  os << qfuse_dtype_name(tensor.getType()) << ' ';
  if (tensor.size() == 0)
    return os << "[]";
  printAxis(os, tensor, 0, 0);
  return os;
}

namespace {

/// Splits nested lists into their shape and the texts of their elements.
struct ListParser {
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parse(size_t depth) {
    if (!take("[")) {
      elements.push_back(rest.take_front(rest.find_first_of(",[] \t")));
      rest = rest.drop_front(elements.back().size());
      return depth == shape.size();
    }
    if (depth == shape.size()) {
      if (!elements.empty() || depth == Tensor::kMaxRank)
        return false;
      shape.push_back(-1);
    }
    int64_t count = 0;
    for (; !take("]"); ++count)
      if ((count && !take(",")) || !parse(depth + 1))
        return false;
    if (shape[depth] < 0)
      shape[depth] = count;
    return shape[depth] == count;
  }

  StringRef rest;
  SmallVector<int64_t> shape = {};
  SmallVector<StringRef> elements = {};
};

} // namespace

static bool parseElement(StringRef text, Tensor &tensor, int64_t index) {
  if (tensor.isFloat()) {
    double value;
    if (text.getAsDouble(value))
      return false;
    tensor.setDouble(index, value);
    return true;
  }
  if (tensor.getType() == QFUSE_BOOL) {
    tensor.setInteger(index, text == "1" || text == "true");
    return tensor.getInteger(index) || text == "0" || text == "false";
  }
  if (tensor.getType() == QFUSE_U64)
    return !text.getAsInteger(10, tensor.getElements<uint64_t>()[index]);
  int64_t value;
  if (text.getAsInteger(10, value))
    return false;
  tensor.setInteger(index, value);
  return tensor.getInteger(index) == value;
}

Expected<Tensor> mlir::qfuse::parseTensor(StringRef text, qfuse_dtype type) {
  ListParser parser{text};
  if (!parser.parse(0) || !parser.rest.trim().empty())
    return createStringError("'" + text + "' is not a rectangular list");
  Expected<Tensor> tensor = Tensor::allocate(type, parser.shape);
  if (!tensor)
    return tensor;
  for (auto [index, element] : enumerate(parser.elements))
    if (!parseElement(element, *tensor, index))
      return createStringError("'" + element + "' is not a value of type " +
                               qfuse_dtype_name(type));
  return tensor;
}
