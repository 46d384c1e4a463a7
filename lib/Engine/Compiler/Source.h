//===- Source.h - Reading a model as IR -------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_COMPILER_SOURCE_H
#define QFUSE_LIB_ENGINE_COMPILER_SOURCE_H

#include "Support/FileCopy.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace mlir::qfuse {

/// Where an ONNX model is not to be imported as it would be by default.
struct Overrides {
  /// The inputs that stay inputs although they have an initializer.
  std::vector<std::string> names;
  /// If this is not set, a name that is no input is an error.
  bool allowUnknown = false;
  /// As in `ONNXImportOptions`. Only ONNX can be read with any.
  std::vector<std::string> rankFailures = {};
};

/// A module and the context that only it uses.
class Source {
public:
  /// The deepest nesting of brackets that MLIR text may have.
  static constexpr int kMaxNesting = 256;

  /// Reads ONNX, or MLIR text or bytecode of any stage; `-` is the standard
  /// input. The files may change afterwards. An ONNX input that has an
  /// initializer becomes a constant, unless `overridden` names it.
  static llvm::Expected<Source> load(StringRef path,
                                     const Overrides &overridden = {});

  /// As `load`, from bytes that are not referred to afterwards. Errors call the
  /// model `name`. Its external data, if any, must lie in `dataFolder`.
  static llvm::Expected<Source> parse(StringRef bytes, StringRef name,
                                      StringRef dataFolder = {},
                                      const Overrides &overridden = {});

  Source(Source &&) = default;
  Source &operator=(Source &&) = delete;

  ModuleOp getModule() const { return module.get(); }

  /// The model and its external data, as they were read.
  ArrayRef<FileRecord> getFiles() const { return files; }

  /// Destroys the module and its context.
  void release();

private:
  Source();

  std::unique_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  std::vector<FileRecord> files;
};

/// Runs `action`. If it fails, gives the errors that it emitted on `context`.
llvm::Error captureErrors(MLIRContext *context,
                          function_ref<LogicalResult()> action);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_COMPILER_SOURCE_H
