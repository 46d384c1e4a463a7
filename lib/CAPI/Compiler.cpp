//===- Compiler.cpp - Compiling a model from C ----------------------------===//

#include "Wrap.h"

#include "Engine/Compiler/Budget.h"
#include "Engine/Compiler/Engine.h"
#include "Support/Formats.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "qfuse/Import/ONNX.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static constexpr int64_t kFirstSize =
    offsetof(qfuse_compile_options, map_weights) + sizeof(int64_t);

static Expected<CompileOptions> readOptions(const qfuse_compile_options *given,
                                            bool fused = false) {
  Expected<qfuse_compile_options> record = readRecord(given, kFirstSize);
  if (!record)
    return record.takeError();
  CompileOptions options;
  options.threads = record->threads;
  options.kernels = record->kernels;
  options.int8 = record->int8;
  options.precision = record->precision;
  if (options.kernels < 0 || options.kernels > QFUSE_KERNELS_OWN ||
      options.int8 & ~1 || options.precision < 0 ||
      options.precision > QFUSE_PRECISION_INT8)
    return createStringError(
        "'kernels', 'int8' or 'precision' is out of range");
  options.pipeline.disable = splitList(record->disable);
  options.pipeline.require = splitList(record->require);
  options.pipeline.patterns = StringRef(record->patterns).str();
  options.overridden.names = splitList(record->overridden);
  for (const char *const *text = record->rank_failures; text && *text; ++text)
    options.overridden.rankFailures.emplace_back(*text);
  if (record->cpu)
    options.cpu = record->cpu;
  if (record->cache_limit < 0)
    return createStringError("'cache_limit' is negative");
  options.cache.folder = StringRef(record->cache_dir).str();
  options.cache.limit = record->cache_limit;
  options.outputs.lastPosition = record->last_position;
  options.outputs.entry = StringRef(record->entry).str();
  for (StringRef position : splitList(record->outputs))
    if (position.getAsInteger(10, options.outputs.positions.emplace_back()))
      return createStringError("'" + position +
                               "' is not the position of an output");
  options.fused = fused;
  return options;
}

int32_t qfuse_needs_other_ranks(const char *message) {
  return needsOtherRanks(message);
}

/// Compiles with `make`, and hands the model to C.
static Error
makeExecutable(Expected<CompileOptions> options, qfuse_executable **executable,
               function_ref<Expected<Model>(const CompileOptions &)> make) {
  if (executable)
    *executable = nullptr;
  if (!options)
    return options.takeError();
  if (Error error = requirePointers({executable}))
    return error;
  Expected<Model> model = make(*options);
  if (!model)
    return model.takeError();
  *executable = model->release();
  return Error::success();
}

/// Compiles `input` with options that have been checked.
static Expected<Model> compileInput(ModelInput input,
                                    const qfuse_compile_options *given,
                                    const CompileOptions &options) {
  qfuse_compile_options record = cantFail(readRecord(given, kFirstSize));
  auto visit = [&](const FileRecord &file) {
    if (record.visit_file)
      record.visit_file(record.user, file.location.c_str(), file.digest);
  };
  input.visitFile = visit;
  return compile(input, options);
}

qfuse_status qfuse_compile(const char *path, const qfuse_compile_options *given,
                           qfuse_executable **executable) {
  auto load = [&](const CompileOptions &options) -> Expected<Model> {
    if (Error error = requirePointers({path}))
      return error;
    return isLibrary(path) ? loadModel(path, options)
                           : compileInput({path}, given, options);
  };
  return toStatus(makeExecutable(readOptions(given), executable, load));
}

qfuse_status qfuse_compile_bytes(const void *bytes, int64_t size,
                                 const char *name, const char *dataFolder,
                                 const qfuse_compile_options *given,
                                 qfuse_executable **executable) {
  auto load = [&](const CompileOptions &options) -> Expected<Model> {
    if (Error error = requirePointers({bytes}))
      return error;
    StringRef contents(static_cast<const char *>(bytes),
                       std::max<int64_t>(size, 0));
    return compileInput({name ? name : "<model>", contents, dataFolder}, given,
                        options);
  };
  return toStatus(makeExecutable(readOptions(given), executable, load));
}

static qfuse_status
makeSource(const void *input, Expected<CompileOptions> options,
           qfuse_source **source,
           function_ref<Expected<Source>(const Overrides &)> read) {
  if (source)
    *source = nullptr;
  if (!options)
    return toStatus(options.takeError());
  if (Error error = requirePointers({input, source}))
    return toStatus(std::move(error));
  Expected<Source> made = read(options->overridden);
  if (made)
    *source = new qfuse_source{std::move(*made)};
  return toStatus(made.takeError());
}

qfuse_status qfuse_source_open(const char *path,
                               const qfuse_compile_options *options,
                               qfuse_source **source) {
  auto read = [&](const Overrides &overridden) {
    return Source::load(path, overridden);
  };
  return makeSource(path, readOptions(options), source, read);
}

qfuse_status qfuse_source_parse(const void *bytes, int64_t size,
                                const char *name, const char *dataFolder,
                                const qfuse_compile_options *options,
                                qfuse_source **source) {
  auto read = [&](const Overrides &overridden) {
    StringRef contents(static_cast<const char *>(bytes),
                       std::max<int64_t>(size, 0));
    return Source::parse(contents, name ? name : "<model>", dataFolder,
                         overridden);
  };
  return makeSource(bytes, readOptions(options), source, read);
}

void qfuse_source_destroy(qfuse_source *source) { delete source; }

qfuse_status qfuse_source_visit_files(qfuse_source *source,
                                      void (*visit)(void *, const char *,
                                                    uint64_t),
                                      void *user) {
  return withSource(source, [&]() -> Error {
    if (Error error = requirePointers({reinterpret_cast<const void *>(visit)}))
      return error;
    for (const FileRecord &file : source->source.getFiles())
      visit(user, file.location.c_str(), file.digest);
    return Error::success();
  });
}

qfuse_status qfuse_source_lower(qfuse_source *source, int32_t stage,
                                const qfuse_compile_options *given) {
  return withSource(source, [&]() -> Error {
    if (stage < QFUSE_STAGE_IMPORTED || stage > QFUSE_STAGE_LLVM)
      return createStringError("unknown stage " + Twine(stage));
    Expected<CompileOptions> options = readOptions(given);
    if (!options || stage == QFUSE_STAGE_IMPORTED)
      return options.takeError();
    ModuleOp module = source->source.getModule();
    if (!std::exchange(source->fused, true))
      if (Error error = fuse(module, *options))
        return error;
    if (stage == QFUSE_STAGE_FUSED)
      return Error::success();
    return lower(module,
                 stage == QFUSE_STAGE_LLVM ? Stage::LLVM : Stage::Runtime,
                 *options);
  });
}

namespace {

class WriterStream : public llvm::raw_ostream {
public:
  WriterStream(qfuse_writer writer, void *user) : writer(writer), user(user) {
    SetBufferSize(1 << 16);
  }
  ~WriterStream() override { flush(); }

private:
  void write_impl(const char *bytes, size_t size) override {
    writer(user, bytes, size);
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  qfuse_writer writer;
  void *user;
  uint64_t position = 0;
};

} // namespace

static Error writeModule(ModuleOp module, int32_t format, raw_ostream &os) {
  switch (format) {
  case QFUSE_FORMAT_TEXT:
    module->print(os, OpPrintingFlags().enableDebugInfo());
    return Error::success();
  case QFUSE_FORMAT_ABRIDGED_TEXT:
    module->print(
        os,
        OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString());
    return Error::success();
  case QFUSE_FORMAT_BYTECODE:
    return captureErrors(module.getContext(),
                         [&] { return writeBytecodeToFile(module, os); });
  default:
    return createStringError("unknown format " + Twine(format));
  }
}

qfuse_status qfuse_choose_format(const char *path, int32_t *format) {
  if (Error error = requirePointers({path, format}))
    return toStatus(std::move(error));
  *format = namesBytecode(path) ? QFUSE_FORMAT_BYTECODE : QFUSE_FORMAT_TEXT;
  return toStatus(checkExtension(path, Format::MLIR));
}

qfuse_status qfuse_source_write(qfuse_source *source, int32_t format,
                                qfuse_writer write, void *user) {
  return withSource(source, [&]() -> Error {
    if (Error error = requirePointers({reinterpret_cast<const void *>(write)}))
      return error;
    ModuleOp module = source->source.getModule();
    return withMemoryFor(format == QFUSE_FORMAT_TEXT ? Work::Print : Work::Copy,
                         module, [&] {
                           WriterStream os(write, user);
                           return writeModule(module, format, os);
                         });
  });
}

qfuse_status qfuse_source_compile(qfuse_source *source,
                                  const qfuse_compile_options *options,
                                  qfuse_executable **executable) {
  auto make = [&](const CompileOptions &options) {
    source->spent = true;
    return compile(std::move(source->source), options);
  };
  return withSource(source, [&] {
    return makeExecutable(readOptions(options, source->fused), executable,
                          make);
  });
}

qfuse_status qfuse_source_compile_library(qfuse_source *source,
                                          const qfuse_compile_options *given,
                                          const char *path) {
  return withSource(source, [&]() -> Error {
    if (Error error = requirePointers({path}))
      return error;
    if (Error error = checkExtension(path, Format::Library))
      return error;
    Expected<CompileOptions> options = readOptions(given, source->fused);
    if (!options)
      return options.takeError();
    source->spent = true;
    return compileLibrary(std::move(source->source), path, *options);
  });
}
