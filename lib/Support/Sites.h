//===- Sites.h - What compiled code calls its ops ---------------*- C++ -*-===//

#ifndef QFUSE_LIB_SUPPORT_SITES_H
#define QFUSE_LIB_SUPPORT_SITES_H

#include "Support/Diagnostics.h"
#include "llvm/Support/Path.h"

namespace mlir::qfuse {

/// As `describeLocation`, for text that compiled code keeps. It leaves out the
/// source's folder, so that the code is the same wherever it was compiled.
inline std::string describeSite(Location loc) {
  std::string place = describeLocation(loc);
  return loc->findInstanceOf<NameLoc>()
             ? place
             : llvm::sys::path::filename(place).str();
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_SUPPORT_SITES_H
