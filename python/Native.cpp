//===- Native.cpp - The C API, for the Python package ---------------------===//

#include "Cache.h"
#include "Tensors.h"
#include "qfuse-c/Compiler.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <dlfcn.h>
#include <mutex>

namespace nb = nanobind;
using namespace qfuse::python;

namespace {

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

/// A path, which Python gives as bytes.
struct Path {
  Path(const nb::bytes &bytes) : text(bytes.c_str()) {}
  const char *c_str() const { return text.c_str(); }

  std::string text;
};

/// Strings as a list that ends in NULL. Its copies share them.
class TextList {
public:
  TextList(std::vector<std::string> given)
      : texts(std::make_shared<std::vector<std::string>>(std::move(given))) {
    for (const std::string &text : *texts)
      pointers.push_back(text.c_str());
    pointers.push_back(nullptr);
  }
  const char *const *data() const { return pointers.data(); }

private:
  std::shared_ptr<std::vector<std::string>> texts;
  std::vector<const char *> pointers;
};

struct Options {
  qfuse_compile_options getRecord() const {
    qfuse_compile_options record = {};
    record.size = sizeof(record);
    record.threads = threads;
    record.kernels = kernels;
    record.int8 = int8;
    record.precision = precision;
    record.disable = disable.c_str();
    record.require = require.c_str();
    record.overridden = overridden.c_str();
    record.patterns = patterns.c_str();
    record.cache_dir = cacheDir.c_str();
    record.cache_limit = cacheLimit;
    record.outputs = outputs.c_str();
    record.entry = entry.c_str();
    record.last_position = lastPosition;
    record.rank_failures = rankFailures.data();
    return record;
  }

  int32_t threads, kernels, int8, precision;
  std::string disable, require, overridden;
  Path patterns, cacheDir;
  int64_t cacheLimit;
  std::string outputs, entry;
  bool lastPosition;
  TextList rankFailures;
};

/// Collects the digests of the files that a model was read from.
struct Digests {
  static void add(void *user, const char *location, uint64_t digest) {
    static_cast<Digests *>(user)->files.emplace_back(location, digest);
  }

  nb::dict take() const {
    nb::dict digests;
    for (const auto &[location, digest] : files)
      digests[nb::bytes(location.c_str())] = digest;
    return digests;
  }

  std::vector<std::pair<std::string, uint64_t>> files;
};

nb::list describeValues(const qfuse_value *values, int64_t count) {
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

class Executable {
public:
  using Entry = std::optional<std::string>;

  /// Compiles or loads with `make`.
  template <typename Make>
  Executable(const Options &options, Make make,
             std::shared_ptr<void> borrowed = nullptr) {
    auto made = std::make_shared<decltype(executable)>();
    auto work = [=, digests = digests] {
      qfuse_compile_options record = options.getRecord();
      record.visit_file = Digests::add;
      record.user = digests.get();
      qfuse_executable *executable = nullptr;
      qfuse_status status = make(&record, &executable);
      made->reset(executable, qfuse_executable_destroy);
      return status;
    };
    callAside(std::move(work), std::move(borrowed));
    executable = *made;
  }

  nb::dict getDigests() const { return digests->take(); }

  nb::tuple getSignature(const Entry &entry) const {
    const qfuse_function *function = find(entry);
    return nb::make_tuple(
        describeValues(function->inputs, function->input_count),
        describeValues(function->outputs, function->output_count));
  }

  nb::list getTies(const Entry &entry) const {
    return describeTies(executable.get(), find(entry));
  }

  Cache makeCache(const Entry &entry, int64_t capacity, int64_t batch) const {
    return Cache(executable, find(entry), capacity, batch);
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
    callHere([&] {
      return qfuse_executable_report(executable.get(), Buffer::append, &buffer);
    });
    return buffer.take();
  }

  /// The name that a library was loaded by.
  nb::bytes getLibraryPath() const {
    Dl_info library;
    if (!dladdr(qfuse_executable_program(executable.get()), &library))
      throw Error("the model is not a library");
    return nb::bytes(library.dli_fname);
  }

private:
  using Events = std::vector<qfuse_profile_event>;

  const qfuse_function *find(const Entry &entry) const {
    const qfuse_function *function;
    check(qfuse_executable_find(executable.get(),
                                entry ? entry->c_str() : nullptr, &function));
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
    callHere([&] {
      return qfuse_executable_profile(
          executable.get(), function, views.data(), views.size(),
          outputs.data(), outputs.size(), events ? record : nullptr, events);
    });
    nb::list arrays;
    for (qfuse_tensor &output : outputs)
      arrays.append(adopt(output));
    return arrays;
  }

  std::shared_ptr<qfuse_executable> executable;
  std::shared_ptr<Digests> digests = std::make_shared<Digests>();
};

struct QuantizeOptions {
  int32_t mode, method, threads;
  double percentile;
  std::string exclude, entry;
  Path loadRanges, saveRanges;
  double maxError;
  int32_t tuneFor, bits, block, int8Activations;
};

using Batch = std::vector<std::pair<std::string, Input>>;

/// Calibration batches as the C API takes them.
struct Batches {
  explicit Batches(std::vector<Batch> given)
      : batches(std::move(given)), names(batches.size()),
        tensors(batches.size()) {
    for (size_t i = 0; i < batches.size(); ++i) {
      for (const auto &[name, input] : batches[i]) {
        names[i].push_back(name.c_str());
        tensors[i].push_back(view(input));
      }
      records.push_back({static_cast<int64_t>(names[i].size()), names[i].data(),
                         tensors[i].data()});
    }
  }

  std::vector<Batch> batches;
  std::vector<std::vector<const char *>> names;
  std::vector<std::vector<qfuse_tensor>> tensors;
  std::vector<qfuse_batch> records;
};

/// Takes the quantizer's progress from its thread to the caller's.
struct QuantizeListener : Buffer {
  using Steps = std::vector<std::tuple<std::string, int64_t, int64_t>>;

  static void notify(void *user, const char *stage, int64_t done,
                     int64_t total) {
    auto &listener =
        *static_cast<QuantizeListener *>(static_cast<Buffer *>(user));
    std::lock_guard guard(listener.mutex);
    listener.steps.emplace_back(stage, done, total);
  }

  Steps takeSteps() {
    std::lock_guard guard(mutex);
    return std::exchange(steps, {});
  }

  std::mutex mutex;
  Steps steps;
};

/// After an interruption the compiler may still be at work on a source, so the
/// package uses none again after any exception.
class Source {
public:
  static Source open(const nb::bytes &path, const Options &options) {
    return Source(options, [path = Path(path)](auto record, auto source) {
      return qfuse_source_open(path.c_str(), record, source);
    });
  }

  static Source parse(const nb::bytes &contents, const nb::bytes &name,
                      const nb::bytes &dataFolder, const Options &options) {
    auto read = [data = contents.data(), size = contents.size(),
                 name = Path(name),
                 folder = Path(dataFolder)](auto record, auto source) {
      return qfuse_source_parse(data, size, name.c_str(), folder.c_str(),
                                record, source);
    };
    return Source(options, read, std::make_shared<nb::bytes>(contents));
  }

  nb::dict getDigests() const {
    Digests digests;
    check(qfuse_source_visit_files(source.get(), Digests::add, &digests));
    return digests.take();
  }

  using Bytes = nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>;

  void define(const std::vector<std::pair<std::string, Bytes>> &given) {
    std::vector<qfuse_resource> resources;
    resources.reserve(given.size());
    for (const auto &[key, bytes] : given)
      resources.push_back(
          {key.c_str(), bytes.data(), static_cast<int64_t>(bytes.size())});
    callHere([&] {
      return qfuse_source_define_resources(source.get(), resources.data(),
                                           resources.size());
    });
  }

  void lower(int32_t stage, const Options &options) {
    callAside([=, source = source] {
      qfuse_compile_options record = options.getRecord();
      return qfuse_source_lower(source.get(), stage, &record);
    });
  }

  nb::bytes write(int32_t format) {
    auto buffer = std::make_shared<Buffer>();
    callAside([=, source = source] {
      return qfuse_source_write(source.get(), format, Buffer::append,
                                buffer.get());
    });
    return buffer->take();
  }

  nb::bytes quantize(std::vector<Batch> given, const QuantizeOptions &options,
                     const nb::callable &progress) {
    auto batches = std::make_shared<Batches>(std::move(given));
    auto listener = std::make_shared<QuantizeListener>();
    auto work = [options, listener, source = source,
                 records = batches->records] {
      qfuse_quantize_options record = {sizeof(record),
                                       options.mode,
                                       options.method,
                                       options.threads,
                                       options.percentile,
                                       options.exclude.c_str(),
                                       options.entry.c_str(),
                                       options.loadRanges.c_str(),
                                       options.saveRanges.c_str(),
                                       QuantizeListener::notify,
                                       options.maxError,
                                       options.tuneFor,
                                       options.bits,
                                       options.block,
                                       options.int8Activations};
      return qfuse_source_quantize(source.get(), records.data(), records.size(),
                                   &record, Buffer::append,
                                   static_cast<Buffer *>(listener.get()));
    };
    callAside(std::move(work), batches, [&] {
      for (const auto &[stage, done, total] : listener->takeSteps())
        progress(stage, done, total);
    });
    return listener->take();
  }

  void compileLibrary(const nb::bytes &path, const std::string &cpu,
                      const Options &options) {
    callAside([options, cpu, path = Path(path), source = source] {
      qfuse_compile_options record = options.getRecord();
      record.cpu = cpu.c_str();
      return qfuse_source_compile_library(source.get(), &record, path.c_str());
    });
  }

private:
  template <typename Read>
  Source(const Options &options, Read read,
         std::shared_ptr<void> borrowed = nullptr) {
    auto made = std::make_shared<decltype(source)>();
    auto work = [=] {
      qfuse_compile_options record = options.getRecord();
      qfuse_source *source = nullptr;
      qfuse_status status = read(&record, &source);
      made->reset(source, qfuse_source_destroy);
      return status;
    };
    callAside(std::move(work), std::move(borrowed));
    source = *made;
  }

  std::shared_ptr<qfuse_source> source;
};

Executable compile(const nb::bytes &path, const Options &options) {
  return Executable(options, [path = Path(path)](auto record, auto executable) {
    return qfuse_compile(path.c_str(), record, executable);
  });
}

Executable compileBytes(const nb::bytes &contents, const nb::bytes &name,
                        const nb::bytes &dataFolder, const Options &options) {
  auto make = [data = contents.data(), size = contents.size(),
               name = Path(name),
               folder = Path(dataFolder)](auto record, auto executable) {
    return qfuse_compile_bytes(data, size, name.c_str(), folder.c_str(), record,
                               executable);
  };
  return Executable(options, make, std::make_shared<nb::bytes>(contents));
}

/// Gives DLPack's code for the type of an array of any library, and a view of
/// its elements. NumPy's own import lacks bfloat16.
nb::object viewDLPack(nb::handle given) {
  using Array = nb::ndarray<nb::ro, nb::device::cpu>;
  Array array;
  if (!nb::try_cast(given, array, /*convert=*/false) ||
      array.dtype().lanes != 1 || array.dtype().bits % 8 ||
      array.dtype().bits > 64)
    return nb::none();
  nb::capsule owner(new Array(array), [](void *array) noexcept {
    delete static_cast<Array *>(array);
  });
  std::vector<size_t> shape(array.shape_ptr(),
                            array.shape_ptr() + array.ndim());
  nb::dlpack::dtype bits{static_cast<uint8_t>(nb::dlpack::dtype_code::UInt),
                         array.dtype().bits, 1};
  return nb::make_tuple(
      array.dtype().code,
      nb::ndarray<nb::numpy, nb::ro>(array.data(), shape.size(), shape.data(),
                                     owner, array.stride_ptr(), bits));
}

int32_t chooseFormat(const nb::bytes &path) {
  int32_t format;
  check(qfuse_choose_format(path.c_str(), &format));
  return format;
}

} // namespace

NB_MODULE(_native, module) {
  // Models that are alive at exit are no fault.
  nb::set_leak_warnings(false);
  prepareForExit();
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
      .def(
          nb::init<int32_t, int32_t, int32_t, int32_t, std::string, std::string,
                   std::string, nb::bytes, nb::bytes, int64_t, std::string,
                   std::string, bool, std::vector<std::string>>());
  nb::class_<QuantizeOptions>(module, "QuantizeOptions")
      .def(nb::init<int32_t, int32_t, int32_t, double, std::string, std::string,
                    nb::bytes, nb::bytes, double, int32_t, int32_t, int32_t,
                    int32_t>());
  defineCache(module);
  nb::class_<Executable>(module, "Executable")
      .def("signature", &Executable::getSignature, nb::arg("entry").none())
      .def("ties", &Executable::getTies, nb::arg("entry").none())
      .def("cache", &Executable::makeCache, nb::arg("entry").none(),
           nb::arg("capacity"), nb::arg("batch"))
      .def("run", &Executable::run, nb::arg("entry").none(), nb::arg("inputs"))
      .def("profile", &Executable::profile, nb::arg("entry").none(),
           nb::arg("inputs"))
      .def("digests", &Executable::getDigests)
      .def("report", &Executable::getReport)
      .def("library_path", &Executable::getLibraryPath);
  nb::class_<Source>(module, "Source")
      .def_static("open", &Source::open)
      .def_static("parse", &Source::parse)
      .def("digests", &Source::getDigests)
      .def("define", &Source::define)
      .def("lower", &Source::lower)
      .def("write", &Source::write)
      .def("quantize", &Source::quantize)
      .def("compile_library", &Source::compileLibrary);
  module.def("compile", compile);
  module.def("compile_bytes", compileBytes);
  module.def("view_dlpack", viewDLPack);
  module.def("needs_other_ranks", qfuse_needs_other_ranks);
  module.def("choose_format", chooseFormat);
  module.def("measure_peak", qfuse_measure_peak);
  module.attr("version") = QFUSE_VERSION;
}
