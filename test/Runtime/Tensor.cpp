//===- Tensor.cpp - Tensors for the runtime's tests -----------------------===//

#include "Harness.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace test;

static constexpr char untouched = 0x7F;

Shape test::operator+(Shape shape, const Shape &more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

std::string test::join(const Shape &values) {
  std::string text;
  for (int64_t value : values)
    text += (text.empty() ? "" : ",") + std::to_string(value);
  return text;
}

Shape test::withSomeOnes(Shape shape) {
  for (int64_t &extent : shape)
    extent = oneIn(3) ? 1 : extent;
  return shape;
}

void test::forEachIndex(const Shape &shape,
                        const std::function<void(Index)> &body) {
  if (std::count(shape.begin(), shape.end(), 0))
    return;
  Shape index(shape.size());
  for (size_t axis = 1; axis;) {
    body(index);
    for (axis = shape.size(); axis && ++index[axis - 1] == shape[axis - 1];
         --axis)
      index[axis - 1] = 0;
  }
}

void Tensor::allocate(int64_t elements) {
  storage = std::make_shared<std::vector<char>>(
      elements * qfuse_dtype_size(dtype), untouched);
  fill([&](Index) -> double {
    if (dtype == QFUSE_F32 || dtype == QFUSE_BF16)
      return randomInt(-100000, 100000) / 100000.0;
    if (dtype == QFUSE_BOOL)
      return randomInt(0, 1);
    return dtype == QFUSE_U8 ? randomInt(0, 255) : randomInt(-128, 127);
  });
}

Tensor::Tensor(const Shape &shape, qfuse_dtype dtype)
    : shape(shape), dtype(dtype), strides(shape.size()) {
  int64_t span = 1;
  for (size_t axis = shape.size(); axis--; span *= shape[axis])
    strides[axis] = span;
  allocate(span);
}

Tensor Tensor::strided(const Shape &shape, qfuse_dtype dtype) {
  if (oneIn(3))
    return Tensor(shape, dtype);
  Tensor tensor;
  tensor.shape = tensor.strides = shape;
  tensor.dtype = dtype;
  Shape order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t i = randomInt(0, 1); i + 1 < order.size(); ++i)
    if (oneIn(2))
      std::swap(order[i], order[randomInt(i, order.size() - 1)]);
  int64_t span = oneIn(8) ? 2 : 1;
  for (int64_t axis : order) {
    bool reversed = oneIn(12) && shape[axis];
    tensor.strides[axis] = reversed ? -span : span;
    tensor.origin += reversed ? span * (shape[axis] - 1) : 0;
    span = span * std::max<int64_t>(shape[axis], 1) +
           (oneIn(3) ? randomInt(1, 5) : 0);
  }
  tensor.allocate(span);
  return tensor;
}

Tensor Tensor::of(const Shape &shape, const std::vector<double> &values,
                  qfuse_dtype dtype) {
  size_t next = 0;
  return Tensor(shape, dtype).fill([&](Index) { return values.at(next++); });
}

char *Tensor::address(Index index) const {
  int64_t offset = origin;
  const int64_t *own = index.data() + (index.size() - shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset += shape[axis] == 1 ? 0 : own[axis] * strides[axis];
  return storage->data() + offset * qfuse_dtype_size(dtype);
}

/// Calls `body` with a pointer to an element of any type but bf16.
template <typename Body>
static double withElement(qfuse_dtype dtype, void *element, Body body) {
  switch (dtype) {
  case QFUSE_F32:
    return body(static_cast<float *>(element));
  case QFUSE_I8:
    return body(static_cast<int8_t *>(element));
  case QFUSE_I16:
    return body(static_cast<int16_t *>(element));
  case QFUSE_I32:
    return body(static_cast<int32_t *>(element));
  case QFUSE_I64:
    return body(static_cast<int64_t *>(element));
  default:
    return body(static_cast<uint8_t *>(element));
  }
}

double Tensor::operator[](Index index) const {
  if (!storage)
    return 0;
  if (dtype != QFUSE_BF16)
    return withElement(dtype, address(index),
                       [](auto *at) { return double(*at); });
  float value = 0;
  std::memcpy(reinterpret_cast<char *>(&value) + 2, address(index), 2);
  return value;
}

void Tensor::set(Index index, double value) const {
  float single = value;
  if (dtype == QFUSE_BF16)
    std::memcpy(address(index), reinterpret_cast<char *>(&single) + 2, 2);
  else
    withElement(dtype, address(index),
                [=](auto *at) { return double(*at = value); });
}

const Tensor &Tensor::fill(const std::function<double(Index)> &value) const {
  forEachIndex(shape, [&](Index index) { set(index, value(index)); });
  return *this;
}

Tensor Tensor::permuted(const Shape &order) const {
  Tensor view = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    view.shape[axis] = shape[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

Tensor Tensor::constant(bool is) const {
  Tensor view = *this;
  view.flags = is ? QFUSE_TENSOR_CONSTANT : 0;
  return view;
}

Tensor::operator const qfuse_tensor *() const {
  if (!storage)
    return nullptr;
  record = {address(Shape(shape.size())), dtype,        flags,
            int64_t(shape.size()),        shape.data(), strides.data()};
  return &record;
}

bool Tensor::gapsAreIntact() const {
  std::vector<char> bytes = *storage;
  forEachIndex(shape, [&](Index index) {
    std::fill_n(bytes.begin() + (address(index) - storage->data()),
                qfuse_dtype_size(dtype), untouched);
  });
  return bytes == std::vector<char>(bytes.size(), untouched);
}
