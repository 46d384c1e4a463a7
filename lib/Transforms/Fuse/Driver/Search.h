//===- Search.h - Misses that no pattern came near --------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_SEARCH_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_SEARCH_H

#include "PatternSets.h"

namespace mlir::qfuse {

/// Looks in fused IR for the arithmetic of attention, of a norm and of a
/// quantizing transpose. Adds a miss for each that `misses` does not explain.
void searchForMisses(Operation *root, ArrayRef<std::string> disabled,
                     std::vector<LocatedMiss> &misses);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_SEARCH_H
