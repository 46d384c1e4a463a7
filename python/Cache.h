//===- Cache.h - qfuse-c/Cache.h, for the Python package --------*- C++ -*-===//

#ifndef QFUSE_PYTHON_CACHE_H
#define QFUSE_PYTHON_CACHE_H

#include "Tensors.h"
#include "qfuse-c/Cache.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace qfuse::python {

class Cache {
public:
  Cache(std::shared_ptr<qfuse_executable> owner, const qfuse_function *function,
        int64_t capacity, int64_t batch)
      : executable(std::move(owner)) {
    qfuse_cache *made;
    check(
        qfuse_cache_create(executable.get(), function, capacity, batch, &made));
    cache.reset(made, qfuse_cache_destroy);
    outputCount = function->output_count;
    for (int64_t tie = 0; qfuse_cache_tensor(made, tie); ++tie)
      --outputCount;
  }

  int64_t getLength() const { return qfuse_cache_length(cache.get()); }
  void expect(int64_t length) { qfuse_cache_expect(cache.get(), length); }
  void truncate(int64_t length) {
    check(qfuse_cache_truncate(cache.get(), length));
  }

  nb::list run(const std::vector<Input> &inputs) {
    return invoke(inputs, nullptr);
  }

  nb::list profile(const std::vector<Input> &inputs) {
    Events events;
    invoke(inputs, &events);
    nb::list described;
    for (const qfuse_profile_event &event : events)
      described.append(describe(event));
    return described;
  }

  /// Views of the cache's own memory, which they keep alive.
  nb::list getTensors() const {
    nb::list tensors;
    for (int64_t tie = 0;
         const qfuse_tensor *tensor = qfuse_cache_tensor(cache.get(), tie);
         ++tie) {
      std::vector<size_t> shape(tensor->extents,
                                tensor->extents + tensor->rank);
      nb::dlpack::dtype bits{
          static_cast<uint8_t>(nb::dlpack::dtype_code::UInt),
          static_cast<uint8_t>(8 * qfuse_dtype_size(tensor->dtype)), 1};
      tensors.append(nb::make_tuple(
          tensor->dtype,
          nb::ndarray<nb::numpy>(tensor->data, shape.size(), shape.data(),
                                 nb::find(this), tensor->strides, bits)));
    }
    return tensors;
  }

private:
  using Events = std::vector<qfuse_profile_event>;

  nb::list invoke(const std::vector<Input> &inputs, Events *events) {
    std::vector<qfuse_tensor> views, outputs(outputCount);
    for (const Input &input : inputs)
      views.push_back(view(input));
    auto record = +[](void *events, const qfuse_profile_event *event) {
      static_cast<Events *>(events)->push_back(*event);
    };
    callHere([&] {
      return qfuse_cache_profile(cache.get(), views.data(), views.size(),
                                 outputs.data(), outputs.size(),
                                 events ? record : nullptr, events);
    });
    nb::list arrays;
    for (qfuse_tensor &output : outputs)
      arrays.append(adopt(output));
    return arrays;
  }

  std::shared_ptr<qfuse_executable> executable;
  std::shared_ptr<qfuse_cache> cache;
  int64_t outputCount;
};

/// A tuple (input, output, axis, grows) for each tie.
inline nb::list describeTies(const qfuse_executable *executable,
                             const qfuse_function *function) {
  const qfuse_tie *ties;
  int64_t count;
  check(qfuse_executable_ties(executable, function, &ties, &count));
  nb::list described;
  for (const qfuse_tie *tie = ties; tie != ties + count; ++tie)
    described.append(
        nb::make_tuple(tie->input, tie->output, tie->axis, tie->grows != 0));
  return described;
}

inline void defineCache(nb::module_ &module) {
  nb::class_<Cache>(module, "Cache")
      .def("length", &Cache::getLength)
      .def("expect", &Cache::expect)
      .def("truncate", &Cache::truncate)
      .def("run", &Cache::run)
      .def("profile", &Cache::profile)
      .def("tensors", &Cache::getTensors);
}

} // namespace qfuse::python

#endif // QFUSE_PYTHON_CACHE_H
