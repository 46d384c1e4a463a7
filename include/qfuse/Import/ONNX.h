//===- ONNX.h - Importing ONNX models ---------------------------*- C++ -*-===//

#ifndef QFUSE_IMPORT_ONNX_H
#define QFUSE_IMPORT_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <string>
#include <vector>

namespace mlir::qfuse {

struct ONNXImportOptions {
  /// The folder that external data must lie in. If empty, it is the model
  /// file's folder, and a model given as bytes may have no external data.
  std::string externalDataFolder;

  /// Lets tensors of 256 KiB and more point into a read-only mapping of their
  /// file. Such data starts at any byte offset, its pages can be dropped at any
  /// time, and the file must not be overwritten while the context lives. All
  /// other tensors are copies, aligned to 64 bytes.
  bool mapWeights = true;

  /// If set, receives the data of each tensor that points into a mapping.
  std::vector<ArrayRef<char>> *mappedWeights = nullptr;

  /// An input that has an initializer becomes a constant, unless it is named
  /// here. Other names are ignored.
  std::vector<std::string> overriddenDefaults;
};

/// Imports the model at `path` as a module with one function, `@main`, and
/// loads the dialects that it needs. On failure it emits a diagnostic and
/// returns null.
OwningOpRef<ModuleOp> importONNXFile(StringRef path, MLIRContext *context,
                                     const ONNXImportOptions &options = {});

/// Imports a serialized ModelProto, which the module does not refer to
/// afterwards. Diagnostics call the model `name`.
OwningOpRef<ModuleOp> importONNXBytes(StringRef bytes, StringRef name,
                                      MLIRContext *context,
                                      const ONNXImportOptions &options = {});

/// Prints the page of supported ops, in Markdown.
void printSupportedONNXOps(raw_ostream &stream);

} // namespace mlir::qfuse

#endif // QFUSE_IMPORT_ONNX_H
