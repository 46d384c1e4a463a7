//===- Report.h - What fused, and what nearly did ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_REPORT_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_REPORT_H

#include "Support/Diagnostics.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace mlir::qfuse {

/// A place where a fusion's structure matched and a guard refused it.
struct Miss {
  std::string fusion;
  std::string location;
  std::string reason;
};

/// The outcome of `--qfuse-fuse`. It travels on the module, as the attributes
/// `qfuse.fused` and `qfuse.missed`.
struct FusionReport {
  std::map<std::string, int64_t> fused;
  std::vector<Miss> missed;

  /// Reads the attributes; a module without them has an empty report.
  static FusionReport read(ModuleOp module);
  void write(ModuleOp module) const;

  /// An object with the keys "fused" and "missed".
  llvm::json::Object toJSON() const;

  /// Prints a few lines for people.
  void printSummary(raw_ostream &os) const;

  /// Checks `NAME:COUNT` requirements, and emits an error with the reasons for
  /// the first that is not met.
  LogicalResult require(ArrayRef<std::string> requirements, Location loc) const;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_REPORT_H
