//===- Profile.h - Showing where the time went ------------------*- C++ -*-===//

#ifndef QFUSE_LIB_ENGINE_DRIVER_PROFILE_H
#define QFUSE_LIB_ENGINE_DRIVER_PROFILE_H

#include "Engine/Host/Model.h"
#include "llvm/Support/JSON.h"

namespace mlir::qfuse {

/// The events of `runs` calls that took `totalMs` together.
struct ProfileSummary {
  /// Prints the time of one call by op and kernel, and the slowest call sites.
  void print(llvm::raw_ostream &os) const;

  /// The time of one call by call site, slowest first.
  llvm::json::Array toJSON() const;

  /// Writes every event in the Trace Event format, which Perfetto opens.
  void writeTrace(llvm::raw_ostream &os) const;

  Profile events;
  unsigned runs = 0;
  double totalMs = 0;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_ENGINE_DRIVER_PROFILE_H
