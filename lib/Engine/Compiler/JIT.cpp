//===- JIT.cpp - Compiling a model into this process ----------------------===//

#include "Program.h"
#include "WeightStore.h"

#include "Budget.h"
#include "KernelLibraries.h"
#include "Support/Files.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;
using llvm::Expected;

namespace {

/// What a JIT-compiled executable keeps alive.
struct Image {
  std::shared_ptr<void> weights;
  std::shared_ptr<const qfuse_program> code;
  /// That of `code`, but for the table and the report below.
  qfuse_program program;
  std::vector<qfuse_weight> table;
  std::string report;
};

} // namespace

Expected<Model>
mlir::qfuse::makeModel(std::unique_ptr<llvm::MemoryBuffer> object,
                       std::vector<qfuse_weight> table,
                       std::shared_ptr<void> weights,
                       const CompileOptions &options, llvm::json::Value note) {
  auto image = std::make_unique<Image>();
  auto resolveSymbol = openKernelLibraries(object->getBuffer(), options);
  if (!resolveSymbol)
    return resolveSymbol.takeError();
  if (Error error =
          loadObject(std::move(object), *resolveSymbol).moveInto(image->code))
    return error;
  image->weights = std::move(weights);
  image->table = std::move(table);
  image->program = *image->code;
  image->program.weights = image->table.data();
  image->program.weight_count = image->table.size();
  if (!note.getAsNull()) {
    Expected<llvm::json::Value> report = llvm::json::parse(image->code->report);
    if (!report)
      return report.takeError();
    (*report->getAsObject())["cache"] = std::move(note);
    image->report = llvm::formatv("{0}", *report);
    image->program.report = image->report.c_str();
  }

  qfuse_executable *executable;
  if (Error error = toError(qfuse_executable_create(
          &image->program, options.threads, &executable)))
    return error;
  qfuse_executable_set_owner(
      executable, [](void *image) { delete static_cast<Image *>(image); },
      image.release());
  return Model(executable);
}

static Expected<Model> compileInPlace(ModuleOp module, WeightStore::Mode mode,
                                      const CompileOptions &options,
                                      CodeObserver observe = nullptr) {
  Expected<Program> program =
      Program::build(module, Target::getHost(), options);
  if (!program)
    return program.takeError();
  Expected<std::unique_ptr<llvm::MemoryBuffer>> object = emitObject(*program);
  if (!object)
    return object.takeError();
  llvm::json::Value note = nullptr;
  if (observe)
    note = observe(*program, (*object)->getBuffer());

  auto weights = std::make_shared<WeightStore>();
  Expected<std::vector<qfuse_weight>> table =
      weights->add(program->weights, mode);
  if (!table)
    return table.takeError();
  return makeModel(std::move(*object), std::move(*table), weights, options,
                   std::move(note));
}

Expected<Model> mlir::qfuse::compile(ModuleOp module,
                                     const CompileOptions &options) {
  OwningOpRef<ModuleOp> copy;
  if (Error error = withMemoryFor(Work::Copy, module, [&] {
        copy = module.clone();
        return Error::success();
      }))
    return error;
  return compileInPlace(*copy, WeightStore::Mode::Copy, options);
}

Expected<Model> mlir::qfuse::compile(Source source,
                                     const CompileOptions &options) {
  return compile(std::move(source), options, /*observe=*/nullptr);
}

Expected<Model> mlir::qfuse::compile(Source source,
                                     const CompileOptions &options,
                                     CodeObserver observe) {
  Expected<Model> model = compileInPlace(
      source.getModule(), WeightStore::Mode::Take, options, observe);
  source.release();
  uint64_t weightBytes = 0;
  if (model) {
    const qfuse_program &program = *qfuse_executable_program(model->get());
    ArrayRef weights(program.weights, program.weight_count);
    for (const FileRecord &file : source.getFiles())
      dropAllBut(weights, file);
    for (const qfuse_weight &weight : weights)
      weightBytes += weight.bytes;
  }
  releaseCompilerMemory(weightBytes);
  return model;
}

bool mlir::qfuse::isLibrary(StringRef path) {
  if (!isRegularFile(path))
    return false;
  // Given the path, identify_magic would map the file, which may be changing.
  auto start = llvm::MemoryBuffer::getFileSlice(
      path, /*MapSize=*/64, /*Offset=*/0, /*IsVolatile=*/true);
  return start && llvm::identify_magic((*start)->getBuffer()) ==
                      llvm::file_magic::elf_shared_object;
}

Expected<Model> mlir::qfuse::loadModel(StringRef path,
                                       const CompileOptions &options) {
  if (!isLibrary(path))
    return compile(ModelInput{path}, options);

  if (!options.outputs.positions.empty())
    return llvm::createStringError(
        path + " is compiled already, so 'outputs' cannot apply");
  if (!options.overridden.rankFailures.empty())
    return llvm::createStringError(
        path + " is compiled already, so its ranks are fixed");
  Expected<Model> model = Model::open(path, options.threads);
  if (!model)
    return model;
  const qfuse_program &program = *qfuse_executable_program(model->get());
  auto differs = [](int64_t asked, int64_t has) {
    return asked != 0 && asked != has;
  };
  std::pair<const char *, bool> conflicts[] = {
      {"disable", !options.pipeline.disable.empty()},
      {"require", !options.pipeline.require.empty()},
      {"patterns", !options.pipeline.patterns.empty()},
      {"graph", !options.pipeline.graph.empty()},
      {"last_position", options.outputs.lastPosition},
      {"explain", options.summary != nullptr},
      {"kernels", differs(options.kernels, program.kernels)},
      {"int8", differs(options.int8, program.int8)},
      {"precision", differs(options.precision, program.precision)}};
  for (auto [option, conflict] : conflicts)
    if (conflict)
      return llvm::createStringError(path + " is compiled already; give '" +
                                     option + "' to qfuse-compile");
  return model;
}
