//===- Inputs.cpp - Checking a call against a signature -------------------===//

#include "Inputs.h"

#include "Failure.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>
#include <unordered_map>

using namespace qfuse::executable;
using std::to_string;

const char *qfuse_dtype_name(qfuse_dtype dtype) {
  static const char *const names[] = {"?",   "f32",  "f64", "f16", "bf16",
                                      "i1",  "i8",   "ui8", "i16", "ui16",
                                      "i32", "ui32", "i64", "ui64"};
  return names[dtype >= QFUSE_F32 && dtype <= QFUSE_U64 ? dtype : 0];
}

static std::string describeInput(const qfuse_function &function,
                                 int64_t index) {
  std::string name = function.inputs[index].name;
  return "input " + (name.empty() ? to_string(index) : "'" + name + "'");
}

static std::string describeShape(int64_t rank, const int64_t *extents,
                                 const char *const *dims = nullptr) {
  std::string text = "[";
  for (int64_t axis = 0; axis < rank; ++axis) {
    text += axis ? ", " : "";
    if (!dims || extents[axis] >= 0)
      text += to_string(extents[axis]);
    else
      text += *dims[axis] ? dims[axis] : "?";
  }
  return text + "]";
}

/// What is wrong with where the elements lie, or null.
static const char *findLayoutFault(const qfuse_tensor &tensor) {
  int64_t width = qfuse_dtype_size(tensor.dtype), bytes = width;
  bool empty = false, dense = true;
  for (int64_t axis = tensor.rank; axis--;) {
    int64_t extent = tensor.extents[axis];
    if (extent < 0)
      return "has a negative extent";
    if (tensor.strides && extent > 1 && tensor.strides[axis] != bytes / width)
      dense = false;
    if (extent == 0)
      empty = true;
    else if (__builtin_mul_overflow(bytes, extent, &bytes))
      return "has a size that overflows";
  }
  if (empty)
    return nullptr;
  if (!tensor.data)
    return "has no data";
  return dense ? nullptr : "is not dense and row-major";
}

static void checkInput(const qfuse_function &function, int64_t index,
                       const qfuse_tensor &given) {
  const qfuse_value &wanted = function.inputs[index];
  auto fail = [&](const std::string &fault) {
    throw Failure{describeInput(function, index) + " " + fault};
  };
  if (given.dtype != wanted.dtype)
    fail(std::string("has type ") + qfuse_dtype_name(given.dtype) +
         ", but the model takes " + qfuse_dtype_name(wanted.dtype));
  auto describeWanted = [&] {
    return describeShape(wanted.rank, wanted.extents, wanted.dims);
  };
  if (given.rank != wanted.rank)
    fail("has rank " + to_string(given.rank) + ", but the model takes rank " +
         to_string(wanted.rank) + ": " + describeWanted());
  if (given.rank && !given.extents)
    fail("has no extents");
  for (int64_t axis = 0; axis < given.rank; ++axis)
    if (wanted.extents[axis] >= 0 &&
        wanted.extents[axis] != given.extents[axis])
      fail("has shape " + describeShape(given.rank, given.extents) +
           ", but the model takes " + describeWanted());
  if (const char *fault = findLayoutFault(given))
    fail(fault);
}

void qfuse::executable::checkInputs(const qfuse_function &function,
                                    const qfuse_tensor *inputs, int64_t count) {
  if (count != function.input_count)
    throw Failure{"the model takes " + to_string(function.input_count) +
                  " inputs, but got " + to_string(count)};
  if (count)
    requireArgument(inputs, "inputs");

  struct FirstUse {
    int64_t input, extent;
  };
  std::unordered_map<std::string_view, FirstUse> named;
  for (int64_t index = 0; index < count; ++index) {
    checkInput(function, index, inputs[index]);
    for (int64_t axis = 0; axis < inputs[index].rank; ++axis) {
      const char *dim = function.inputs[index].dims[axis];
      if (!*dim)
        continue;
      int64_t extent = inputs[index].extents[axis];
      FirstUse first = named.insert({dim, {index, extent}}).first->second;
      if (first.extent != extent)
        throw Failure{describeInput(function, index) + " has " + dim + " = " +
                      to_string(extent) + ", but " +
                      describeInput(function, first.input) + " has " + dim +
                      " = " + to_string(first.extent)};
    }
  }
}

template <typename T>
static T *allocate(qfuse_context *context, int64_t count) {
  void *block = qfuse_alloc(context, count * sizeof(T));
  if (!block)
    throw Failure{qfuse_context_message(context),
                  qfuse_context_status(context)};
  return static_cast<T *>(block);
}

const qfuse_tensor *qfuse::executable::normalizeBooleans(
    qfuse_context *context, const qfuse_tensor *inputs, int64_t count) {
  qfuse_tensor *copies = nullptr;
  for (int64_t index = 0; index < count; ++index) {
    const qfuse_tensor &input = inputs[index];
    if (input.dtype != QFUSE_BOOL)
      continue;
    const auto *bytes = static_cast<const uint8_t *>(input.data);
    int64_t size = std::accumulate(input.extents, input.extents + input.rank,
                                   int64_t(1), std::multiplies());
    if (std::accumulate(bytes, bytes + size, uint8_t(0), std::bit_or()) <= 1)
      continue;
    if (!copies) {
      copies = allocate<qfuse_tensor>(context, count);
      std::copy_n(inputs, count, copies);
    }
    bool *values = allocate<bool>(context, size);
    std::copy_n(bytes, size, values);
    copies[index].data = values;
  }
  return copies ? copies : inputs;
}
