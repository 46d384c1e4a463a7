//===- Tensor.cpp - Dense tensors in the host's memory --------------------===//

#include "Tensor.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"

#include <cstdlib>
#include <cstring>

using namespace llvm;
using namespace mlir::qfuse;

Tensor::Tensor(qfuse_dtype type, ArrayRef<int64_t> shape,
               std::shared_ptr<void> elements)
    : type(type), shape(shape), strides(shape.size(), 1),
      elements(std::move(elements)) {
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
}

Expected<int64_t> Tensor::countBytes(qfuse_dtype type,
                                     ArrayRef<int64_t> shape) {
  if (shape.size() > kMaxRank)
    return createStringError("rank " + Twine(shape.size()) +
                             " is above the limit of " + Twine(kMaxRank));
  int64_t bytes = qfuse_dtype_size(type);
  for (int64_t extent : shape) {
    if (extent < 0)
      return createStringError("the extent " + Twine(extent) + " is negative");
    // The strides of an empty tensor must not overflow either.
    if (extent && MulOverflow(bytes, extent, bytes))
      return createStringError("the tensor's size overflows");
  }
  return is_contained(shape, 0) ? 0 : bytes;
}

Expected<Tensor> Tensor::allocate(qfuse_dtype type, ArrayRef<int64_t> shape) {
  Expected<int64_t> bytes = countBytes(type, shape);
  if (!bytes)
    return bytes.takeError();
  constexpr size_t kAlignment = 64;
  std::shared_ptr<void> memory(std::calloc(*bytes + kAlignment, 1), std::free);
  if (!memory)
    return createStringError(std::make_error_code(std::errc::not_enough_memory),
                             "out of memory for a tensor of " + Twine(*bytes) +
                                 " bytes");
  char *start = static_cast<char *>(memory.get());
  start += -reinterpret_cast<uintptr_t>(start) % kAlignment;
  return Tensor(type, shape, std::shared_ptr<void>(memory, start));
}

Expected<Tensor> Tensor::copyFrom(const qfuse_tensor &view) {
  Expected<Tensor> copy =
      allocate(view.dtype, ArrayRef(view.extents, view.rank));
  if (!copy || copy->size() == 0)
    return copy;
  const char *source = static_cast<const char *>(view.data);
  if (!view.strides ||
      ArrayRef(view.strides, view.rank).equals(copy->strides)) {
    std::memcpy(copy->data(), source, copy->getBytes().size());
    return copy;
  }
  int64_t width = qfuse_dtype_size(view.dtype), offset = 0;
  SmallVector<int64_t> index(view.rank, 0);
  char *target = copy->data();
  for (int64_t left = copy->size(); left--; target += width) {
    std::memcpy(target, source + offset * width, width);
    for (int64_t axis = view.rank; axis--;) {
      offset += view.strides[axis];
      if (++index[axis] < view.extents[axis])
        break;
      offset -= view.strides[axis] * view.extents[axis];
      index[axis] = 0;
    }
  }
  return copy;
}

int64_t Tensor::size() const {
  return shape.empty() ? 1 : shape[0] * strides[0];
}

bool Tensor::isFloat() const {
  return is_contained({QFUSE_F16, QFUSE_BF16, QFUSE_F32, QFUSE_F64}, type);
}

StringRef Tensor::getBytes() const {
  return StringRef(data(), size() * qfuse_dtype_size(type));
}

static const fltSemantics &getHalfSemantics(qfuse_dtype type) {
  return type == QFUSE_F16 ? APFloat::IEEEhalf() : APFloat::BFloat();
}

double Tensor::getDouble(int64_t index) const {
  switch (type) {
  case QFUSE_F32:
    return getElements<float>()[index];
  case QFUSE_F64:
    return getElements<double>()[index];
  case QFUSE_F16:
  case QFUSE_BF16:
    return APFloat(getHalfSemantics(type),
                   APInt(16, getElements<uint16_t>()[index]))
        .convertToDouble();
  case QFUSE_U64:
    return getElements<uint64_t>()[index];
  default:
    return getInteger(index);
  }
}

void Tensor::setDouble(int64_t index, double value) {
  if (type == QFUSE_F32) {
    getElements<float>()[index] = value;
  } else if (type == QFUSE_F64) {
    getElements<double>()[index] = value;
  } else if (isFloat()) {
    APFloat half(value);
    bool lossy;
    half.convert(getHalfSemantics(type), APFloat::rmNearestTiesToEven, &lossy);
    setInteger(index, half.bitcastToAPInt().getZExtValue());
  } else {
    setInteger(index, value);
  }
}

int64_t Tensor::getInteger(int64_t index) const {
  int64_t width = qfuse_dtype_size(type);
  uint64_t bits = 0;
  std::memcpy(&bits, data() + index * width, width);
  bool isSigned = is_contained({QFUSE_I8, QFUSE_I16, QFUSE_I32}, type);
  return isSigned ? SignExtend64(bits, 8 * width) : bits;
}

void Tensor::setInteger(int64_t index, int64_t value) {
  int64_t width = qfuse_dtype_size(type);
  std::memcpy(data() + index * width, &value, width);
}

Expected<Tensor> Tensor::convertFloats(qfuse_dtype to) const {
  Expected<Tensor> result = allocate(to, shape);
  if (result)
    for (int64_t i = 0, count = size(); i < count; ++i)
      result->setDouble(i, getDouble(i));
  return result;
}

qfuse_tensor Tensor::getView() const {
  return {data(),       type,          0, static_cast<int64_t>(shape.size()),
          shape.data(), strides.data()};
}
