//===- Native.cpp - The C API, for the Python package ---------------------===//
//
// Elements cross as unsigned integers of their width beside a qfuse_dtype, so
// that types which DLPack lacks need no case of their own.
//
//===----------------------------------------------------------------------===//

#include "qfuse-c/Compiler.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>
#include <stdexcept>

namespace nb = nanobind;

namespace {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Calls a function of the C API without the GIL, and throws its failure.
template <typename... Parameters, typename... Arguments>
void call(qfuse_status (*function)(Parameters...), Arguments... arguments) {
  nb::gil_scoped_release released;
  if (function(arguments...) != QFUSE_OK)
    throw Error(qfuse_last_error());
}

/// Names come from files, and need not be UTF-8.
nb::str decode(const char *text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text, std::strlen(text), "replace"));
}

/// Collects what a function of the C API writes.
struct Buffer {
  static void append(void *user, const char *bytes, int64_t size) {
    Buffer &buffer = *static_cast<Buffer *>(user);
    try {
      buffer.contents.append(bytes, size);
    } catch (const std::bad_alloc &) {
      buffer.complete = false;
    }
  }

  nb::bytes take() const {
    if (!complete)
      throw std::bad_alloc();
    return nb::bytes(contents.data(), contents.size());
  }

  std::string contents;
  bool complete = true;
};

struct Options {
  qfuse_compile_options getRecord() const {
    return {sizeof(qfuse_compile_options),
            threads,
            kernels,
            int8,
            precision,
            disable.c_str(),
            require.c_str(),
            patterns.c_str(),
            overridden.c_str(),
            nullptr,
            mapWeights};
  }

  int32_t threads, kernels, int8, precision;
  std::string disable, require, overridden;
  nb::bytes patterns;
  bool mapWeights;
};

using Input =
    std::pair<qfuse_dtype, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>;

qfuse_tensor view(const Input &input) {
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
nb::tuple adopt(qfuse_tensor &output) {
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

nb::list describe(const qfuse_value *values, int64_t count) {
  nb::list described;
  for (const qfuse_value *value = values; value != values + count; ++value) {
    nb::list shape;
    for (int64_t axis = 0; axis < value->rank; ++axis) {
      if (value->extents[axis] >= 0)
        shape.append(value->extents[axis]);
      else
        shape.append(decode(value->dims[axis]));
    }
    described.append(nb::make_tuple(decode(value->name), value->dtype, shape));
  }
  return described;
}

nb::dict describe(const qfuse_profile_event &event) {
  nb::dict described;
  described["op"] = decode(event.kernel->op);
  described["location"] = decode(event.kernel->location);
  described["implementation"] = decode(event.kernel->implementation);
  described["ms"] = event.duration_ns / 1e6;
  described["operations"] = event.operations;
  described["bytes"] = event.bytes;
  return described;
}

class Executable {
public:
  using Entry = std::optional<std::string>;

  explicit Executable(qfuse_executable *executable)
      : executable(executable, qfuse_executable_destroy) {}

  nb::tuple getSignature(const Entry &entry) const {
    const qfuse_function *function = find(entry);
    return nb::make_tuple(describe(function->inputs, function->input_count),
                          describe(function->outputs, function->output_count));
  }

  nb::list run(const Entry &entry, const std::vector<Input> &inputs) const {
    return invoke(entry, inputs, nullptr);
  }

  nb::list profile(const Entry &entry, const std::vector<Input> &inputs) const {
    Events events;
    invoke(entry, inputs, &events);
    nb::list described;
    for (const qfuse_profile_event &event : events)
      described.append(describe(event));
    return described;
  }

  nb::bytes getReport() const {
    Buffer buffer;
    call(qfuse_executable_report, executable.get(), Buffer::append, &buffer);
    return buffer.take();
  }

private:
  using Events = std::vector<qfuse_profile_event>;

  const qfuse_function *find(const Entry &entry) const {
    const qfuse_function *function;
    if (qfuse_executable_find(executable.get(),
                              entry ? entry->c_str() : nullptr,
                              &function) != QFUSE_OK)
      throw Error(qfuse_last_error());
    return function;
  }

  nb::list invoke(const Entry &entry, const std::vector<Input> &inputs,
                  Events *events) const {
    const qfuse_function *function = find(entry);
    std::vector<qfuse_tensor> views, outputs(function->output_count);
    for (const Input &input : inputs)
      views.push_back(view(input));
    auto record = +[](void *events, const qfuse_profile_event *event) {
      static_cast<Events *>(events)->push_back(*event);
    };
    call(qfuse_executable_profile, executable.get(), function, views.data(),
         views.size(), outputs.data(), outputs.size(),
         events ? record : nullptr, events);
    nb::list arrays;
    for (qfuse_tensor &output : outputs)
      arrays.append(adopt(output));
    return arrays;
  }

  std::unique_ptr<qfuse_executable, void (*)(qfuse_executable *)> executable;
};

struct QuantizeOptions {
  int32_t mode, method, threads;
  double percentile;
  std::string exclude, entry;
  nb::bytes loadRanges, saveRanges;
};

using Batch = std::vector<std::pair<std::string, Input>>;

/// What the quantizer's callbacks share.
struct QuantizeListener : Buffer {
  static void notify(void *user, const char *stage, int64_t done,
                     int64_t total) {
    nb::gil_scoped_acquire held;
    auto &listener =
        *static_cast<QuantizeListener *>(static_cast<Buffer *>(user));
    // No exception may pass through the compiler, so it waits for the end.
    try {
      if (!listener.thrown)
        listener.progress(stage, done, total);
    } catch (...) {
      listener.thrown = std::current_exception();
    }
  }

  nb::handle progress;
  std::exception_ptr thrown;
};

class Source {
public:
  static Source open(const nb::bytes &path, const Options &options) {
    qfuse_compile_options record = options.getRecord();
    qfuse_source *source;
    call(qfuse_source_open, path.c_str(), &record, &source);
    return Source(source);
  }

  static Source parse(const nb::bytes &contents, const nb::bytes &name,
                      const nb::bytes &dataFolder, const Options &options) {
    qfuse_compile_options record = options.getRecord();
    qfuse_source *source;
    call(qfuse_source_parse, contents.data(), contents.size(), name.c_str(),
         dataFolder.c_str(), &record, &source);
    return Source(source);
  }

  void lower(int32_t stage, const Options &options) {
    qfuse_compile_options record = options.getRecord();
    call(qfuse_source_lower, source.get(), stage, &record);
  }

  nb::bytes write(int32_t format) {
    Buffer buffer;
    call(qfuse_source_write, source.get(), format, Buffer::append, &buffer);
    return buffer.take();
  }

  nb::bytes quantize(const std::vector<Batch> &batches,
                     const QuantizeOptions &options, nb::callable progress) {
    std::vector<std::vector<const char *>> names(batches.size());
    std::vector<std::vector<qfuse_tensor>> tensors(batches.size());
    std::vector<qfuse_batch> records;
    for (size_t i = 0; i < batches.size(); ++i) {
      for (const auto &[name, input] : batches[i]) {
        names[i].push_back(name.c_str());
        tensors[i].push_back(view(input));
      }
      records.push_back({static_cast<int64_t>(names[i].size()), names[i].data(),
                         tensors[i].data()});
    }
    qfuse_quantize_options record = {sizeof(record),
                                     options.mode,
                                     options.method,
                                     options.threads,
                                     options.percentile,
                                     options.exclude.c_str(),
                                     options.entry.c_str(),
                                     options.loadRanges.c_str(),
                                     options.saveRanges.c_str(),
                                     QuantizeListener::notify};
    QuantizeListener listener;
    listener.progress = progress;
    call(qfuse_source_quantize, source.get(), records.data(), records.size(),
         &record, Buffer::append, static_cast<Buffer *>(&listener));
    if (listener.thrown)
      std::rethrow_exception(listener.thrown);
    return listener.take();
  }

  Executable compile(const Options &options) {
    qfuse_compile_options record = options.getRecord();
    qfuse_executable *executable;
    call(qfuse_source_compile, source.get(), &record, &executable);
    return Executable(executable);
  }

private:
  explicit Source(qfuse_source *source)
      : source(source, qfuse_source_destroy) {}

  std::unique_ptr<qfuse_source, void (*)(qfuse_source *)> source;
};

Executable compile(const nb::bytes &path, const Options &options) {
  qfuse_compile_options record = options.getRecord();
  qfuse_executable *executable;
  call(qfuse_compile, path.c_str(), &record, &executable);
  return Executable(executable);
}

} // namespace

NB_MODULE(_native, module) {
  // Models that are alive at exit are no fault.
  nb::set_leak_warnings(false);
  PyObject *errorType = PyErr_NewExceptionWithDoc(
      "qfuse.Error", "A model, an input or an option that qfuse cannot take.",
      PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::borrow(errorType);
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error &error) {
          PyErr_SetObject(static_cast<PyObject *>(type),
                          decode(error.what()).ptr());
        }
      },
      errorType);

  nb::class_<Options>(module, "Options")
      .def(nb::init<int32_t, int32_t, int32_t, int32_t, std::string,
                    std::string, std::string, nb::bytes, bool>());
  nb::class_<QuantizeOptions>(module, "QuantizeOptions")
      .def(nb::init<int32_t, int32_t, int32_t, double, std::string, std::string,
                    nb::bytes, nb::bytes>());
  nb::class_<Executable>(module, "Executable")
      .def("signature", &Executable::getSignature, nb::arg("entry").none())
      .def("run", &Executable::run, nb::arg("entry").none(), nb::arg("inputs"))
      .def("profile", &Executable::profile, nb::arg("entry").none(),
           nb::arg("inputs"))
      .def("report", &Executable::getReport);
  nb::class_<Source>(module, "Source")
      .def_static("open", &Source::open)
      .def_static("parse", &Source::parse)
      .def("lower", &Source::lower)
      .def("write", &Source::write)
      .def("quantize", &Source::quantize)
      .def("compile", &Source::compile);
  module.def("compile", compile);
  module.def("measure_peak", qfuse_measure_peak);
  module.attr("version") = QFUSE_VERSION;
}
