//===- Engine.h - Compiling a model, now or ahead of time -------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_ENGINE_H
#define QFUSE_LIB_ENGINE_COMPILER_ENGINE_H

#include "Engine/Host/Model.h"
#include "Source.h"
#include "qfuse/Pipelines/Entry.h"
#include "qfuse/Pipelines/Pipelines.h"

namespace mlir::qfuse {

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
