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

  /// Lets tensors of 32 KiB and more point into a private copy of their file.
  /// Such data starts at any byte offset. All other tensors have memory of
  /// their own, aligned to 64 bytes.
  bool mapWeights = true;

  /// An input that has an initializer becomes a constant, unless it is named
  /// here.
  std::vector<std::string> overriddenDefaults;

  /// Whether `overriddenDefaults` may hold names that are no inputs.
  bool allowUnknownOverrides = false;

  /// Messages of failed calls for which `needsOtherRanks` holds. The nodes that
  /// they name get the ranks that those calls needed.
  std::vector<std::string> rankFailures;
};

/// True for the message of a call that failed because a rank depends on the
/// inputs, and the model was imported with another.
bool needsOtherRanks(StringRef failure);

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
