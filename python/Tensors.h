//===- Tensors.h - Between Python's objects and the C API's -----*- C++ -*-===//
//
// Elements cross as unsigned integers of their width beside a qfuse_dtype, so
// that types which DLPack lacks need no case of their own.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_PYTHON_TENSORS_H
#define QFUSE_PYTHON_TENSORS_H

#include "Calls.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstring>
#include <utility>
#include <vector>

namespace qfuse::python {

namespace nb = nanobind;

inline void check(qfuse_status status) {
  if (status != QFUSE_OK)
    throw Error(qfuse_last_error());
}

/// Names come from files, and need not be UTF-8.
inline nb::str decode(const char *text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text, std::strlen(text), "replace"));
}

using Input =
    std::pair<qfuse_dtype, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>;

inline qfuse_tensor view(const Input &input) {
  const auto &[dtype, array] = input;
  if (static_cast<int64_t>(array.itemsize()) != qfuse_dtype_size(dtype))
    throw Error("an array's elements are not as wide as its type");
  return {const_cast<void *>(array.data()),
          dtype,
          0,
          static_cast<int64_t>(array.ndim()),
          array.shape_ptr(),
          nullptr};
}

/// Moves an output into an array that frees it.
inline nb::tuple adopt(qfuse_tensor &output) {
  auto *owned = new qfuse_tensor(std::exchange(output, {}));
  nb::capsule owner(owned, [](void *tensor) noexcept {
    qfuse_output_free(static_cast<qfuse_tensor *>(tensor));
    delete static_cast<qfuse_tensor *>(tensor);
  });
  std::vector<size_t> shape(owned->extents, owned->extents + owned->rank);
  nb::dlpack::dtype bits{
      static_cast<uint8_t>(nb::dlpack::dtype_code::UInt),
      static_cast<uint8_t>(8 * qfuse_dtype_size(owned->dtype)), 1};
  return nb::make_tuple(
      owned->dtype, nb::ndarray<nb::numpy>(owned->data, shape.size(),
                                           shape.data(), owner, nullptr, bits));
}

inline nb::dict describe(const qfuse_profile_event &event) {
  nb::dict described;
  described["op"] = decode(event.kernel->op);
  described["location"] = decode(event.kernel->location);
  described["implementation"] = decode(event.kernel->implementation);
  described["ms"] = event.duration_ns / 1e6;
  described["operations"] = event.operations;
  described["bytes"] = event.bytes;
  return described;
}

} // namespace qfuse::python

#endif // QFUSE_PYTHON_TENSORS_H
