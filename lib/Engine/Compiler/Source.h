//===- Source.h - Reading a model as IR -------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_SOURCE_H
#define QFUSE_LIB_ENGINE_COMPILER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// A module and the context that only it uses.
class Source {
public:
  /// The deepest nesting of brackets that MLIR text may have.
  static constexpr int kMaxNesting = 256;

  /// Reads ONNX, or MLIR text or bytecode of any stage; `-` is the standard
  /// input. Large weights stay in a mapping of the file. An ONNX input that has
  /// an initializer becomes a constant, unless `overridden` names it.
  static llvm::Expected<Source> load(StringRef path,
                                     ArrayRef<std::string> overridden = {});

  /// As `load`, from bytes that are not referred to afterwards. Errors call the
  /// model `name`. Its external data, if any, must lie in `dataFolder`.
  static llvm::Expected<Source> parse(StringRef bytes, StringRef name,
                                      StringRef dataFolder = {},
                                      ArrayRef<std::string> overridden = {});

  Source(Source &&) = default;
  Source &operator=(Source &&) = delete;

  ModuleOp getModule() const { return module.get(); }

  /// Destroys the module and its context.
  void release();

private:
  Source();

  std::unique_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
};

/// Runs `action`. If it fails, gives the errors that it emitted on `context`.
llvm::Error captureErrors(MLIRContext *context,
                          function_ref<LogicalResult()> action);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_SOURCE_H
