//===- View.cpp - A checked, strided view of a tensor ---------------------===//

#include "Core/View.h"

#include <algorithm>

using namespace qfuse::rt;

namespace {
struct TypeInfo {
  const char *name;
  int64_t size;
};
} // namespace

static TypeInfo typeInfo(qfuse_dtype dtype) {
  static constexpr TypeInfo types[] = {
      {"unknown", 0}, {"f32", 4}, {"f64", 8}, {"f16", 2}, {"bf16", 2},
      {"bool", 1},    {"i8", 1},  {"u8", 1},  {"i16", 2}, {"u16", 2},
      {"i32", 4},     {"u32", 4}, {"i64", 8}, {"u64", 8}};
  return types[dtype >= QFUSE_F32 && dtype <= QFUSE_U64 ? dtype : 0];
}

int64_t qfuse_dtype_size(qfuse_dtype dtype) { return typeInfo(dtype).size; }

const char *qfuse::rt::dtypeName(qfuse_dtype dtype) {
  return typeInfo(dtype).name;
}

void Dims::insert(int index, int64_t value) {
  append(value);
  std::rotate(&values[index], &values[length - 1], values.data() + length);
}

void Dims::erase(int index) {
  std::copy(begin() + index + 1, end(), &values[index]);
  --length;
}

int64_t Dims::product(int first, int last) const {
  int64_t result = 1;
  for (int i = first; i < last; ++i)
    result *= values[i];
  return result;
}

bool Dims::operator==(const Dims &other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

std::string qfuse::rt::toString(const Dims &dims) {
  std::string text = "[";
  for (int i = 0; i < dims.size(); ++i)
    text += (i ? ", " : "") + toString(dims[i]);
  return text + "]";
}

View View::dense(void *data, qfuse_dtype dtype, const Dims &extents) {
  View view{data, dtype, false, extents, extents};
  int64_t stride = 1;
  for (int axis = extents.size() - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride = checkedProduct({stride, std::max<int64_t>(extents[axis], 1)});
  }
  // Leaves room to count bytes, of any type, without overflow.
  checkedProduct({stride, 16});
  return view;
}

View View::of(const qfuse_tensor *tensor, const char *name) {
  require(tensor, "{} is missing", name);
  require(qfuse_dtype_size(tensor->dtype), "{} has an unknown type", name);
  require(tensor->rank >= 0 && tensor->rank <= QFUSE_MAX_RANK,
          "{} has rank {}; the limit is {}", name, tensor->rank,
          QFUSE_MAX_RANK);
  require(tensor->extents || !tensor->rank, "{} has no extents", name);
  Dims extents;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    require(tensor->extents[axis] >= 0, "{} has a negative extent", name);
    extents.append(tensor->extents[axis]);
  }
  View view = dense(tensor->data, tensor->dtype, extents);
  for (int axis = 0; tensor->strides && axis < tensor->rank; ++axis)
    if (extents[axis] > 1)
      view.strides[axis] = tensor->strides[axis];
  view.constant = tensor->flags & QFUSE_TENSOR_CONSTANT;
  view.name = name;
  require(view.data || !view.count(), "{} has no data", name);
  return view;
}

bool View::collapses(int first, int last, int64_t &stride) const {
  int64_t inner = 1;
  stride = extents.product(last, rank());
  for (int axis = last - 1; axis >= first; --axis) {
    if (extents[axis] == 1)
      continue;
    if (inner == 1)
      stride = strides[axis];
    else if (strides[axis] != stride * inner)
      return false;
    inner *= extents[axis];
  }
  return true;
}

bool View::isDense() const {
  int64_t stride;
  return collapses(0, rank(), stride) && stride == 1;
}

int64_t View::offsetOf(int64_t index, int axes) const {
  int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0 && index; --axis) {
    offset += index % extents[axis] * strides[axis];
    index /= extents[axis];
  }
  return offset;
}

View View::broadcastTo(const Dims &target) const {
  const char *mismatch = "{} has extents {}, which do not broadcast to {}";
  int added = target.size() - rank();
  require(added >= 0, mismatch, name, extents, target);
  View view = *this;
  view.extents = target;
  view.strides = Dims(target.size(), 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (extents[axis] == 1)
      continue;
    require(extents[axis] == target[added + axis], mismatch, name, extents,
            target);
    view.strides[added + axis] = strides[axis];
  }
  return view;
}

View View::withoutRepeats() const {
  View view = *this;
  for (int axis = 0; axis < rank(); ++axis)
    if (strides[axis] == 0 && extents[axis] > 1)
      view.extents[axis] = 1;
  return view;
}

View View::permuted(const Dims &order) const {
  View view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    view.extents[axis] = extents[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

View View::withAxis(int axis) const {
  View view = *this;
  view.extents.insert(axis, 1);
  view.strides.insert(axis, 0);
  return view;
}

View View::sliced(int axis, int64_t first, int64_t count) const {
  View view = *this;
  view.data = as<char>() + first * strides[axis] * elementSize();
  view.extents[axis] = count;
  return view;
}

void View::requireType(std::initializer_list<qfuse_dtype> allowed) const {
  if (std::count(allowed.begin(), allowed.end(), dtype))
    return;
  std::string names;
  for (qfuse_dtype type : allowed)
    names += (names.empty() ? "" : " or ") + std::string(dtypeName(type));
  require(false, "{} has type {}, not {}", name, dtypeName(dtype), names);
}

void View::requireRank(int lowest, int highest) const {
  require(rank() >= lowest, "{} has rank {}, below {}", name, rank(), lowest);
  require(rank() <= highest, "{} has rank {}, above {}", name, rank(), highest);
}

void View::requireExtents(const Dims &expected) const {
  require(extents == expected, "{} has extents {}, not {}", name, extents,
          expected);
}
