//===- Engine.h - Compiling a model, now or ahead of time -------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_ENGINE_H
#define QFUSE_LIB_ENGINE_COMPILER_ENGINE_H

#include "Engine/Host/Model.h"
#include "Source.h"
#include "qfuse/Pipelines/Entry.h"
#include "qfuse/Pipelines/Pipelines.h"

namespace mlir::qfuse {

/// Where `loadModel` keeps compiled models.
struct CacheOptions {
  /// Nothing is kept if this is empty.
  std::string folder;
  /// The most bytes that the entries may take together, or 0 for the default.
  uint64_t limit = 0;
};

/// The results of one function that are to be computed.
struct OutputSelection {
  /// Empty for `main`, or for the only function.
  std::string entry;
  /// If this is empty, every function stays whole.
  std::vector<unsigned> positions;
  /// Keeps only the last position of the first output: `--qfuse-last-position`.
  bool lastPosition = false;
};

/// A new field that changes the compiled model belongs in Cache/Key.cpp too.
struct CompileOptions {
  /// The target decides `vectorLanes`.
  PipelineOptions pipeline;

  /// For `loadModel`; see `Source::load`.
  Overrides overridden;

  /// Where `fuse` prints its summary for people.
  raw_ostream *summary = nullptr;

  /// True if `fuse` has seen the module, and must not see it again.
  bool fused = false;

  /// As in `qfuse_model_options`.
  int32_t kernels = QFUSE_KERNELS_AUTO;
  int32_t int8 = QFUSE_INT8_EXACT;
  int32_t precision = QFUSE_PRECISION_F32;
  int32_t threads = 0;

  /// What a library's generated loops may assume: `portable`, `native`, or
  /// `x86-64-v2` to `x86-64-v4`. The JIT always compiles for its own CPU.
  std::string cpu = "portable";

  /// Gives the address of a function that the module declares and does not
  /// define, or null to leave it to the runtime and the C library.
  std::function<void *(StringRef symbol)> resolveSymbol;

  OutputSelection outputs;
  CacheOptions cache;
};

/// A model that has not been read yet, in the terms of `Source`.
struct ModelInput {
  llvm::Expected<Source> read(const Overrides &overridden) const {
    return bytes ? Source::parse(*bytes, name, dataFolder, overridden)
                 : Source::load(name, overridden);
  }

  /// The path of the file, unless `bytes` is set.
  StringRef name;
  std::optional<StringRef> bytes = std::nullopt;
  StringRef dataFolder = {};
  /// Sees each file that the model comes from, even if it is in the cache.
  function_ref<void(const FileRecord &)> visitFile = nullptr;
};

/// Raises and fuses a module that is still on tensors.
llvm::Error fuse(ModuleOp module, const CompileOptions &options = {});

/// Takes a module that `fuse` has seen, or one of a later stage, to `stage`.
llvm::Error lower(ModuleOp module, Stage stage,
                  const CompileOptions &options = {});

/// Compiles a copy of `module`, of any stage. The model copies the weights, and
/// does not need the context afterwards.
llvm::Expected<Model> compile(ModuleOp module,
                              const CompileOptions &options = {});

/// Compiles `source`, takes its weights without a copy, and releases the rest.
llvm::Expected<Model> compile(Source source,
                              const CompileOptions &options = {});

/// Reads and compiles `input`, unless the cache has it.
llvm::Expected<Model> compile(const ModelInput &input,
                              const CompileOptions &options = {});

/// Compiles `source` to a shared library at `path` and a C header beside it.
/// This runs the system's C compiler (`$CC` or `cc`) to link.
llvm::Error compileLibrary(Source source, StringRef path,
                           const CompileOptions &options = {});

/// True if `path` holds a shared library, which is for `Model::open`.
bool isLibrary(StringRef path);

/// Compiles the model at `path`, or opens it if it is a library. Options that
/// would have changed a library are then an error.
llvm::Expected<Model> loadModel(StringRef path,
                                const CompileOptions &options = {});

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_ENGINE_H
