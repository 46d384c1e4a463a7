//===- JIT.cpp - Compiling a model into this process ----------------------===//

#include "Program.h"
#include "WeightStore.h"

#include "Budget.h"
#include "Support/Files.h"
#include "llvm/BinaryFormat/Magic.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

using namespace mlir;
using namespace mlir::qfuse;
using llvm::Error;
using llvm::Expected;

namespace {

/// What a JIT-compiled executable keeps alive.
struct Image {
  WeightStore weights;
  std::shared_ptr<const qfuse_program> program;
};

} // namespace

static Expected<Model> compileInPlace(ModuleOp module, WeightStore::Mode mode,
                                      const CompileOptions &options) {
  Expected<Program> program =
      Program::build(module, Target::getHost(), options);
  if (!program)
    return program.takeError();
  auto image = std::make_unique<Image>();
  if (Error error = image->weights.add(program->weights, mode)
                        .moveInto(program->weightTable))
    return error;
  Expected<std::unique_ptr<llvm::MemoryBuffer>> object = emitObject(*program);
  if (!object)
    return object.takeError();
  if (Error error = loadObject(std::move(*object), options.resolveSymbol)
                        .moveInto(image->program))
    return error;

  qfuse_executable *executable;
  if (Error error = toError(qfuse_executable_create(
          image->program.get(), options.threads, &executable)))
    return error;
  qfuse_executable_set_owner(
      executable, [](void *image) { delete static_cast<Image *>(image); },
      image.release());
  return Model(executable);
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
  Expected<Model> model =
      compileInPlace(source.getModule(), WeightStore::Mode::Take, options);
  source.release();
  if (model) {
    const qfuse_program &program = *qfuse_executable_program(model->get());
    for (const FileRecord &file : source.getFiles())
      dropAllBut(ArrayRef(program.weights, program.weight_count), file);
  }
#ifdef __GLIBC__
  malloc_trim(0); // The IR's pages lie between those that live on.
#endif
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
  if (!isLibrary(path)) {
    Expected<Source> source = Source::load(path, options.overridden);
    if (!source)
      return source.takeError();
    return compile(std::move(*source), options);
  }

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
